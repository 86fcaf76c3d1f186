"""The UI shows what `wfcv status` says. test_daemon.py shows the same under the real daemon."""

import time
from contextlib import chdir

import dagster as dg
import pytest
from dagster._core.events import StepMaterializationData

from wfcv_assets.cv.recipe import Recipe
from wfcv_assets_tests.platform.screens import asking_in_process, disagreements, marks
from wfcv_assets_tests.sandbox import until

FOLDS = "2023-02-19, 2023-03-05, 2023-03-19, 2023-04-02"


@pytest.fixture
def ui(project, ticker):
    """The UI, just reloaded."""

    def reloaded():
        with chdir(project.root):
            return asking_in_process(project, ticker.instance)

    return reloaded


def latest(instance, *path):
    event = instance.get_latest_materialization_event(dg.AssetKey(path))
    return {name: one.value for name, one in event.asset_materialization.metadata.items()}


def test_new_bars_unsync_no_fold_and_new_settings_do(project, ticker, ui):
    project.write_bars(until("2023-04-06"), "more.parquet")
    ticker.settle()
    assert marks(ui()) == {}
    project.set(lightgbm={"learning_rate": 0.3, "min_child_weight": 1})
    ticker.tick("show_status")
    assert marks(ui()) == {
        **{f"long/{name}": "STALE" for name in ("boosters", "signals", "oos", "report")},
        "long/oos:up_to_date": f"WARN: Out of date.\n\n4 stale: {FOLDS}.",
    }


def test_a_failure_that_was_undone_turns_green(project, ticker, ui):
    (project.raw / "bad.parquet").write_bytes(b"PAR1 and no more")
    project.run(ok=False)
    shown = marks(ui())
    assert shown["fut/bars"] == "FAILED"
    assert shown["fut/features:no_look_ahead"] == "SKIPPED"
    assert "bad.parquet" in shown["long/oos:up_to_date"]
    assert disagreements(project, ui()) == {}
    (project.raw / "bad.parquet").unlink()
    assert project.run()["fits_trained"] == 0
    assert marks(ui()) == {}


@pytest.mark.thorough
def test_folds_that_outlive_a_failure_stay_in_sync(project, ticker, ui, monkeypatch):
    project.set(signal_percentile=90)
    score = Recipe.score
    with monkeypatch.context() as patch:
        patch.setattr(Recipe, "score", lambda *a: score(*a) if len(a[3]) > 100 else 1 / 0)
        ticker.settle()
    assert project.status()["failed_folds"] == ["2023-04-02"]
    assert disagreements(project, ui()) == {}
    project.write_bars(until("2023-04-06"), "more.parquet")
    ticker.settle()
    assert marks(ui()) == {}


def test_a_status_is_shown_however_soon_after_oos_it_comes(project, ticker, ui):
    """Dagster would compare their times, of which SQLite has the status's only to the second."""
    oos = dg.AssetMaterialization(["long", "oos"])
    made = dg.DagsterEvent(
        "ASSET_MATERIALIZATION", "job", event_specific_data=StepMaterializationData(oos)
    )
    run = ticker.instance.get_runs(limit=1)[0].run_id
    ticker.instance.report_dagster_event(made, run, timestamp=time.time() + 60)
    project.set(signal_percentile=90)
    ticker.tick("show_status")
    assert marks(ui())["long/oos:up_to_date"].startswith("WARN: Out of date.")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda project: project.set(horizn="4h"), "Did you mean 'horizon'"),
        (lambda project: project.set(dataset="futt"), "no dataset 'futt'"),
        (lambda project: (project.root / "wfcv.toml").write_text("[[["), "not valid"),
        (lambda project: (project.raw / "bars.parquet").unlink(), "data/raw"),
    ],
)
def test_what_stops_updates_is_red_even_after_a_reload(project, ticker, ui, spoil, message):
    spoil(project)
    assert message in ticker.settle()[1]
    said = marks(ui())["long/oos:up_to_date"]
    assert said.startswith("ERROR")
    assert message in said


@pytest.mark.thorough
def test_a_range_that_leads_to_oos_takes_in_the_folds_that_it_needs(project, ticker, ui):
    project.set(signal_percentile=90)
    project.write_bars(until("2023-04-18"), "more.parquet")
    project.execute("ingest")
    assert project.execute("folds", "report", folds=["2023-03-05"]) == {}
    project.write_bars(until("2023-04-19"), "more.parquet")
    ticker.settle()
    assert marks(ui()) == {}
    project.assert_equals_a_fresh_run()


def test_a_skipped_file_has_a_check_of_its_own(project, ticker, ui):
    (project.raw / "notes.txt").write_text("bought in May")
    ticker.settle()
    [(check, said)] = marks(ui()).items()
    assert check == "fut/bars:no_skipped_files"
    assert "notes.txt" in said


def test_oos_shows_the_latest_signal(finished):
    signals = finished.table("signals")
    last = signals.iloc[-1]
    with finished.instance() as instance:
        shown = latest(instance, "long", "oos")
    assert shown["latest signal"] == ["none", "long"][last["direction"]]
    assert shown["latest signal known at"] == str(last["known_at"])
    assert shown["latest prediction"] == last["prediction"]
    assert shown["signal rate"] == pytest.approx(signals["direction"].mean(), rel=0.01)
    assert len(str(shown["signal rate"])) <= 6
