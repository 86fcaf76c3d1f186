"""The trials log: what counts as one trial, what is kept of it, and how two copies merge."""

import json
import shutil
from datetime import date
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from wfcv_assets import CME_GLOBEX, load_bars, synthetic_bars
from wfcv_assets.evaluation.series import SessionSeries
from wfcv_assets.project import Project
from wfcv_assets.store import entries
from wfcv_assets.store.logs import now
from wfcv_assets.store.manifests import OosManifest
from wfcv_assets.store.marks import weekly_marks
from wfcv_assets.store.published_trials import PublishedTrial
from wfcv_assets.store.trial_keys import agree, weekly_values
from wfcv_assets.store.trials import Look, trial_log
from wfcv_assets_tests.sandbox import HISTORY, Sandbox

DATASET = {"features": [{}, {"file": "x.csv"}], "feature_digest": "abc"}
APRIL, MAY, JUNE = (date(2023, month, 1) for month in (4, 5, 6))


@pytest.fixture
def box(tmp_path):
    return Sandbox(tmp_path / "project")


def score(box, settings=(), last=MAY, key="", **look):
    """Log a trial as `oos` does, and return it as published."""
    project, tried = Project.load(box.root), {"side": "long", "dataset": DATASET, **dict(settings)}
    given = {"dataset": "fut", "experiment": "long", "scored_at": now(), "last_session": last}
    made = Look(settings=json.dumps(tried), **given | look)
    published = OosManifest(
        trial=trial_log(project).add(made, {}),
        key=key or "key",
        data_digest=key,
        settings={"dataset": made.dataset},
        holdout_start=made.holdout and pd.Timestamp(made.holdout, tz="UTC"),
        **made.model_dump(include={"last_session", "holdout", "opened"}),
    )
    return PublishedTrial(project, made.experiment, published)


def judge(trial, excess):
    days = np.arange("2023-03-01", trial.published.last_session, dtype="M8[D]")
    ones = np.ones(len(days))
    trial.log_series(SessionSeries(days, np.arange(len(days)), excess * ones, ones))
    metrics = {"fold": None, "item": None, "metric": ["excess", "x"], "value": [excess, np.nan]}
    trial.log_result(SimpleNamespace(edge=False, headline="No.", text="Why"), pd.DataFrame(metrics))


def results(box):
    return [json.loads(text)["excess"] for text in box.table("trial_results")["metrics"]]


def files(box):
    return {path.name: path.read_bytes() for path in box.home.glob("logs/trials/*")}


def test_spellings_defaults_and_the_holdout_make_no_new_trial(box):
    respelt = {"features": [{"file": "./x.csv"}, {}], "stamp": "open", "holdout": "2024-01-01"}
    for settings in (
        {"horizon": "4h"},
        {"horizon": "240min", "entry_delay": 0, "half_life": None, "open_holdout": True},
        {"horizon": "4 hours", "dataset": DATASET | respelt},
    ):
        assert len(score(box, settings).trials) == 1
    assert len(score(box, {"horizon": "241min"}).trials) == 2


@pytest.mark.parametrize("row", [0, 499, 700, 2500])
def test_data_that_differs_in_any_finished_week_is_another_trial(row):
    def digests(values, bars=HISTORY):
        closes = bars[["close"]][: len(values)]
        return weekly_values("x", closes, lambda start, stop: values[start:stop], CME_GLOBEX)

    late = np.where(np.arange(len(HISTORY)) < 600, np.nan, HISTORY["volume"])
    other = late.copy()
    other[row] = -1
    assert not agree(digests(late), digests(other))
    assert agree(digests(late), digests(late[: row + 1]))
    revised = HISTORY.assign(close=HISTORY["close"].mask(other == -1, 1.0))
    assert agree(digests(late), digests(other, revised))


def test_a_trial_is_known_again_by_its_data(box):
    one, other = ({"1 x": ("bars", "a"), "2 x": ("bars", value)} for value in "bc")
    counts = [len(score(box, values=v).trials) for v in ({"1 x": one["1 x"]}, one, other, one)]
    assert counts == [1, 1, 2, 2]


def test_marks_outlast_a_format_and_a_bar_size_but_not_a_market(tmp_path):
    def marks(bars, **settings):
        bars.to_csv(tmp_path / "bars.csv")
        return set(weekly_marks(load_bars(tmp_path / "bars.csv", **settings), CME_GLOBEX))

    own, prices = marks(HISTORY), HISTORY[["open", "high", "low", "close"]]
    assert own & marks(prices.astype("float32")[1000:].round(2))
    assert own & marks(prices, resample="1D")
    assert not own & marks(synthetic_bars(24, "1h", seed=7))


def test_a_live_feed_keeps_two_results_a_session_and_one_series(box):
    judge(score(box, last=APRIL, key="april"), -1)
    for minute in range(8):
        judge(trial := score(box, key=str(minute)), minute)
        if minute == 1:
            count = len(files(box))
    assert results(box) == [-1, 0, 7]
    assert len(files(box)) == count
    assert [series.gain[0] for series in trial.series().values()] == [7]
    before = files(box)
    judge(score(box, key="7"), 7)
    assert files(box) == before


def test_two_copies_merge_by_copying_files(box, tmp_path):
    judge(score(box, last=APRIL), 0)
    other = box.copy(tmp_path / "other")
    for number, one in enumerate((box, other), start=1):
        judge(score(one, key=str(number)), number)
        score(one, {"entry_delay": number})
        score(one, {"entry_delay": 9}, values={f"{n} x": ("bars", "a") for n in range(number)})
    ours, theirs = files(box), files(other)
    assert all(ours[name] == theirs[name] for name in ours.keys() & theirs.keys())
    for path in other.home.glob("logs/trials/*"):
        shutil.copy(path, box.home / "logs/trials")
    assert len(box.table("trials")) == 4
    assert results(box) == [0, 1, 2]
    judge(score(box, last=JUNE, key="june"), 3)
    assert results(box) == [0, 1, 2, 3]


def test_a_file_that_is_lost_with_its_copy_is_said_and_set_aside(box):
    score(box)
    for path in box.home.glob("logs/trials/tried.*"):
        path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(Exception, match="is damaged"):
        box.table("trials")
    trial = score(box, {"entry_delay": 1})
    assert "only in" in trial_log(trial.project).notes[0]
    assert len(list(box.home.glob("logs/trials/*.damaged-*"))) == 2
    assert len(box.table("trials")) == 1


def test_plans_share_one_reading_of_the_log(box, monkeypatch):
    published = [score(box, {"entry_delay": n}).published for n in range(5)]
    scans, scan = [], entries.EntryLog._scan
    monkeypatch.setattr(entries.EntryLog, "_scan", lambda log: scans.append(1) or scan(log))
    project = Project.load(box.root)
    assert len({PublishedTrial(project, "long", one).key for one in published}) == 1
    assert len(scans) == 1


def test_a_sealed_trial_is_given_no_series_that_saw_the_holdout(box):
    before = {"holdout": MAY, "last": APRIL}
    judge(sealed := score(box, **before), 1)
    judge(score(box, {"entry_delay": 1}, last=JUNE), 2)
    opened = score(box, experiment="chosen", holdout=MAY, opened=True, last=JUNE)
    judge(opened, 3)
    assert opened.name == sealed.name
    assert [one and one.gain[0] for one in sealed.series().values()] == [1, None]
    assert [one.gain[0] for one in opened.series().values()] == [3, 2]


@pytest.mark.parametrize(
    ("day", "opened_by", "scored_unsealed"),
    [(date(2023, 3, 1), 2, 3), (MAY, 2, 0), (JUNE, 1, 0), (date(2023, 6, 2), 0, 0)],
)
def test_openings_go_by_the_period_wherever_the_date_moves(box, day, opened_by, scored_unsealed):
    score(box, last=APRIL)
    score(box, {"entry_delay": 1}, holdout=MAY, opened=True, last=date(2023, 5, 9))
    for last in (MAY, JUNE):
        score(box, {"entry_delay": 2}, holdout=MAY, opened=True, last=last)
    holdout = score(box, holdout=day, last=date(2023, 2, 1)).holdout
    assert (holdout.opened_by, holdout.scored_unsealed) == (opened_by, scored_unsealed)


def test_a_holdout_counts_each_setting_that_saw_it_once(box):
    for delay in (0, 1, 2):
        score(box, {"entry_delay": delay}, last=JUNE)
    holdout = score(box, holdout=MAY, opened=True, last=JUNE).holdout
    assert (holdout.opened_by, holdout.seen_by) == (1, 3)


def test_the_same_settings_on_bars_of_another_size_are_another_trial(box):
    counts = [len(score(box, bar_size=size).trials) for size in ("", "1h", "5min", "1h")]
    assert counts == [1, 1, 2, 2]
