"""What a trading program may hand over, and what is refused."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

from wfcv_assets import Live, WfcvError, load_bars
from wfcv_assets_tests.live.test_following import with_a_roll
from wfcv_assets_tests.sandbox import HISTORY, Sandbox, until

STORED = len(until("2023-04-05"))
# From Wednesday until after the weekend.
NEXT = HISTORY.iloc[STORED : STORED + 70]
HOUR = pd.Timedelta(hours=1)


def assert_same(found, expected):
    expected = expected.reset_index(drop=True)
    pd.testing.assert_frame_equal(found.reset_index(drop=True), expected, check_exact=True)


def add(project, bars):
    project.write_bars(bars, "later.parquet")
    assert not project.execute("ingest", "folds")
    return project.table("signals")


@pytest.fixture(scope="module")
def expected(finished, tmp_path_factory):
    """The rows that a run gives the next bars."""
    return add(finished.copy(tmp_path_factory.mktemp("later") / "project"), NEXT).tail(len(NEXT))


@pytest.fixture
def live(finished):
    return Live("long", finished.root)


@pytest.fixture
def project(finished, tmp_path):
    return finished.copy(tmp_path / "project")


def test_bars_one_by_one_give_a_runs_rows_and_write_nothing(finished, live, expected):
    def files():
        return {path: path.stat().st_mtime_ns for path in finished.root.rglob("*")}

    before = files()
    assert_same(pd.concat(live.update(NEXT.iloc[[row]]) for row in range(30)), expected[:30])
    assert files() == before


@pytest.mark.parametrize(
    "shape",
    [
        lambda bars: bars.tz_convert("Asia/Tokyo").rename(columns=str.upper),
        lambda bars: bars.reset_index().rename(columns={"ts": "Timestamp"}).assign(symbol="NQ"),
        lambda bars: bars.assign(
            known_at=bars.index + HOUR, raw_close=bars["close"], contract=None
        ),
        lambda bars: pd.concat([bars[::-1], bars[:3]]),
        lambda bars: bars.asfreq("1h", method="ffill"),  # with bars in breaks and the weekend
    ],
)
def test_any_shape_of_frame_gives_the_same_rows(live, expected, shape):
    assert_same(live.update(shape(NEXT)), expected)


def test_bars_seen_before_give_their_rows_again(finished, live, expected):
    live.update(NEXT[:5])
    signals = pd.concat([finished.table("signals"), expected[:8]])
    assert_same(live.update(HISTORY[: STORED + 8]), signals)
    assert_same(live.update(NEXT[2:3]), expected[2:3])
    assert_same(live.update(NEXT[:0]), expected[:0])


@pytest.mark.parametrize(
    ("bars", "message"),
    [
        (NEXT[3:4], "hole: 1h bars are missing from 2023-04-05 07:00 UTC"),
        (NEXT[2:9].drop(NEXT.index[5]), "hole"),
        (NEXT[1:3].assign(volume=1), "another `volume` than before"),
        (HISTORY[900:901] * 1.001, "another `close` than before"),
        (pd.concat([NEXT[2:3], NEXT[2:3] * 1.001]), "given twice"),
        (NEXT[2:3].shift(freq="10min"), "not on the grid of 1h bars"),
        (NEXT[2:3].shift(freq=f"{52 * 7 * 100}D"), "has not closed yet"),
        (NEXT[2:3].assign(known_at=NEXT.index[4]), "is not 1h long"),
        (NEXT[2:3].tz_localize(None), "no time zone"),
        (NEXT[2:3].reset_index(drop=True), "needs its `ts`"),
        (NEXT[2:3].drop(columns=["low", "volume"]), "lack low, volume"),
        (NEXT[2:3].assign(close=np.nan), "price that is missing"),
        (NEXT[2:3].assign(close="n/a"), "must be numbers"),
        (NEXT[2:3] * 100, "too far from the last close"),
        (NEXT[2:4].assign(contract=["NQM3", "NQU3"]), "only a run can price a roll"),
        (NEXT[2:3].assign(raw_close=1.0), "adjusted otherwise"),
        (HISTORY[STORED + 2 : STORED + 200], "no model yet"),
        (NEXT.iloc[2], "must be a frame"),
    ],
)
def test_a_refusal_names_its_cause_and_changes_nothing(live, expected, bars, message):
    live.update(NEXT[:2])
    with pytest.raises(WfcvError, match=message):
        live.update(bars)
    assert_same(live.update(NEXT[2:4]), expected[2:4])


@pytest.mark.thorough
def test_a_hole_is_passed_on_the_callers_word_or_once_it_is_stored(project):
    bars, live, other = NEXT.drop(NEXT.index[3:30]), *(Live("long", project.root) for _ in "ab")
    found = live.update(bars, allow_holes=True)
    with pytest.raises(WfcvError, match="comes after later ones"):
        live.update(NEXT[3:4])
    assert_same(add(project, bars[:5]).tail(5), found[:5])
    assert_same(other.update(bars[5:]), found[5:])
    assert_same(live.update(bars), found)


@pytest.mark.parametrize("key", ["signal_percentile = 90", "returns = 'points'"])
def test_edited_settings_are_refused_until_they_are_undone(project, expected, key):
    live, text = Live("long", project.root), (config := project.root / "wfcv.toml").read_text()
    live.update(NEXT[:1])
    table = "[datasets.fut]" if "returns" in key else "[experiments.long]"
    config.write_text(text.replace(table, f"{table}\n{key}"))
    with pytest.raises(WfcvError, match="not what its settings and code now call for"):
        live.update(NEXT[1:2])
    config.write_text(text)
    assert_same(live.update(NEXT[1:2]), expected[1:2])


@pytest.mark.thorough
def test_it_goes_on_from_a_run_under_way_but_not_with_a_model_of_revised_bars(project, expected):
    live = Live("long", project.root)
    project.write_bars(NEXT[:5], "later.parquet")
    project.execute("ingest", only=["bars"])
    assert_same(live.update(NEXT[4:9]), expected[4:9])

    revised = until("2023-04-05")
    project.write_bars(revised.assign(volume=revised["volume"].to_numpy()[::-1]))
    project.execute("ingest", only=["bars"])
    with pytest.raises(WfcvError, match="revised since the models"):
        live.update(NEXT[9:10])
    add(project, NEXT[:5])
    found = live.update(NEXT[9:20])
    assert_same(found, add(project, NEXT[:20]).tail(11))
    assert not found["prediction"].isin(expected["prediction"]).all()


@pytest.mark.thorough
def test_a_roll_waits_for_a_run_whether_or_not_it_is_named(tmp_path):
    bars = with_a_roll(until("2023-03-16"))
    roll = int(bars["contract"].eq("NQM3").argmax())
    project = Sandbox(tmp_path, bars[: roll - 3])
    project.execute("ingest", "folds")
    live, nameless = Live("long", project.root), bars.drop(columns="contract")
    rows = [live.update(bars[roll - 3 : roll].assign(contract="NQH23"))]
    for given, message in ((bars, "is of NQM3, not NQH3"), (nameless, "first after a roll")):
        with pytest.raises(WfcvError, match=message):
            live.update(given[roll : roll + 1])
    add(project, bars[roll - 3 : roll + 1])
    rows.append(live.update(nameless[roll : roll + 20]))
    project.write_bars(bars[roll - 3 :], "later.parquet")
    adjusted = load_bars(project.raw)[roll + 20 :]
    with pytest.raises(WfcvError, match="seems to have adjusted prices"):
        live.update(adjusted.drop(columns="raw_close"))
    found = pd.concat([*rows, live.update(adjusted)])
    assert_same(found, add(project, bars[roll - 3 :]).tail(len(found)))


@pytest.mark.thorough
def test_a_sealed_holdout_and_an_edited_function_give_no_signal(project):
    (code := project.root / "my.py").write_text("def build(bars): return bars['close'].diff()")
    project.set_dataset(holdout=date(2023, 4, 6), features=["builtin", "my.py:build"])
    project.execute("ingest", "folds")
    live = Live("long", project.root)
    assert len(live.update(NEXT[:2])) == 2
    with pytest.raises(WfcvError, match="holdout is sealed from 2023-04-06"):
        live.update(NEXT)
    code.write_text("def build(bars): return bars['close'].diff(2)")
    with pytest.raises(WfcvError, match="has changed or moved since the last run"):
        live.update(NEXT[2:3])
    project.execute("ingest")
    with pytest.raises(WfcvError, match="not what its settings and code now call for"):
        live.update(NEXT[2:3])
