"""A bar more is one run, and no report."""

import os
import shutil

import dagster as dg
import pandas as pd
import pytest

from wfcv_assets.cli.local import runner
from wfcv_assets.cv.recipe import Recipe
from wfcv_assets.defs.watch import Watch
from wfcv_assets_tests.sandbox import until


def jobs_of(project):
    with project.instance() as instance:
        before = instance.get_runs_count()
    summary = project.run()
    with project.instance() as instance:
        runs = instance.get_runs()
    return [run.job_name for run in reversed(runs[: len(runs) - before])], summary


def test_the_report_waits_for_the_next_session(project, ticker):
    project.write_bars(until("2023-04-05 09:00"))
    jobs, summary = jobs_of(project)
    assert not jobs
    assert "leaves out this session's latest bars" in summary["experiments"]["long"]["notes"][-1]
    assert project.status()["up_to_date"]
    with pytest.warns(UserWarning, match="leave out this session's latest bars"):
        project.table("metrics")
    project.assert_equals_a_fresh_run()

    assert ticker.settle() == (["long_update"], "Everything is up to date.")
    made = ticker.instance.get_latest_materialization_event(dg.AssetKey(["long", "oos"]))
    assert made.asset_materialization.metadata["dagster/row_count"].value == len(
        project.table("oos")
    )
    project.write_bars(until("2023-04-05 10:00"))
    assert ticker.settle() == (["long_update"], "Everything is up to date.")
    project.write_bars(until("2023-04-05 18:00"))
    assert ticker.settle()[0] == ["long_update", "reports"]
    fresh = project.copy(project.root.with_name("fresh"), results=False)
    fresh.run()
    pd.testing.assert_frame_equal(project.table("metrics"), fresh.table("metrics"))


def test_a_failure_within_a_session_is_left_to_dagster(project, ticker, monkeypatch):
    project.write_bars(until("2023-04-05 09:00"))
    with monkeypatch.context() as patch:
        patch.setattr(Recipe, "score", lambda *_, **__: 1 / 0)
        assert "division by zero" in project.error()
    assert project.status()["failed_folds"] == ["2023-04-02"]
    assert jobs_of(project)[0]
    assert project.status()["up_to_date"]


def test_a_revised_bar_of_the_same_session_renews_the_report(project, ticker):
    project.write_bars(bars := until("2023-04-05 09:00").copy())
    assert ticker.settle()[0] == ["long_update"]
    bars.iloc[-2, bars.columns.get_loc("high")] *= 1.001
    project.write_bars(bars)
    assert ticker.settle()[0] == ["long_update", "reports"]


@pytest.mark.thorough
def test_an_update_may_retire_the_fold_that_it_ranges_over(project, ticker):
    project.write_bars(until("2023-03-29"))
    assert jobs_of(project)[0] == ["long_update", "reports"]
    folds = project.table("folds")["fold"].tolist()
    assert list(ticker.instance.get_dynamic_partitions("long_fold")) == folds
    assert len(folds) == 3
    assert not ticker.settle()[0]


@pytest.mark.thorough
def test_experiments_on_one_dataset_read_its_bars_once(project):
    project.config["experiments"]["short"] = project.config["experiments"]["long"] | {
        "side": "short"
    }
    project.save()
    project.run()
    project.write_bars(until("2023-04-06 09:00"))
    assert jobs_of(project)[0] == ["long_update", "short_update", "reports"]
    with project.instance() as instance:
        _, last = instance.get_runs(limit=2)
    assert {key.path[0] for key in last.asset_selection} == {"short"}


def test_a_run_with_nothing_to_do_needs_no_dagster_until_something_is_touched(project, monkeypatch):
    project.run()
    asked, run = [], runner.run_experiments
    monkeypatch.setattr(runner, "run_experiments", lambda *given: asked.append(1) or run(*given))
    project.run()
    assert not asked
    with project.instance() as instance:
        instance.delete_dynamic_partition("long_fold", "2023-04-02")
    assert jobs_of(project)[0] == ["ingest"]
    shutil.rmtree(project.home / "experiments" / "long" / "report")
    assert jobs_of(project)[0] == ["reports"]
    project.run()
    assert len(asked) == 2


def test_a_watch_wakes_for_a_write_a_new_file_or_a_condition(tmp_path):
    (file := tmp_path / "bars.csv").write_text("ts")
    for change in (lambda: file.write_text("ts,close"), (tmp_path / "more.csv").touch):
        os.utime(tmp_path, (0, 0))  # or a coarse clock might not show the change
        watch = Watch(file).begun()
        assert not watch.wait(0)
        change()
        assert watch.wait(0)
    (watch := Watch(file)).until(lambda: True)
    assert watch.wait(0)
