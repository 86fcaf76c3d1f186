"""Following a file that has grown again before each tick and each run, and ceasing to."""

from itertools import count

import dagster as dg
import pytest
from dagster._core.definitions.reconstruct import ReconstructableRepository
from dagster._core.definitions.run_request import InstigatorType
from dagster._core.remote_origin import (
    RegisteredCodeLocationOrigin,
    RemoteInstigatorOrigin,
    RemoteRepositoryOrigin,
)
from dagster._core.scheduler.instigation import InstigatorState, InstigatorStatus

from wfcv_assets.cv.recipe import Recipe
from wfcv_assets.defs import definitions, retries, sensor
from wfcv_assets.steps import report
from wfcv_assets_tests.platform.ticker import Ticker
from wfcv_assets_tests.sandbox import HISTORY, until


@pytest.fixture
def grow(project):
    sizes = count(len(until("2023-04-05")) + 1)
    return lambda: project.write_bars(HISTORY.iloc[: next(sizes)])


def follow(ticker, grow, ticks):
    """Return the jobs that ran. Of those asked for together, `ingest` wins the lock."""
    jobs = []
    for _ in range(ticks):
        grow()
        for request in sorted(ticker.tick().run_requests, key=lambda one: one.job_name):
            grow()
            ticker.execute(request)
            jobs.append(request.job_name)
    return jobs


@pytest.mark.thorough
def test_a_failure_that_new_bars_do_not_mend_is_tried_slowly_but_never_given_up(
    project, ticker, grow, monkeypatch
):
    monkeypatch.setattr(retries, "RETRY_SECONDS", (600, 600, 600))
    with monkeypatch.context() as patch:
        patch.setattr(Recipe, "score", lambda *_, **__: 1 / 0)
        follow(ticker, grow, 4)
        assert not follow(ticker, grow, 1)
        assert "division by zero" in ticker.tick().skip_message
        monkeypatch.setattr(retries, "RETRY_SECONDS", (0, 600, 600))
        assert follow(ticker, grow, 1)
    follow(ticker, grow, 2)
    assert project.plan().current


@pytest.mark.thorough
def test_a_failing_report_does_not_take_turns_with_every_update(project, ticker, grow, monkeypatch):
    monkeypatch.setattr(retries, "RETRY_SECONDS", (600,))
    monkeypatch.setattr(report, "judge", lambda *_: 1 / 0)
    (project.plan().report.folder / "report.html").unlink()
    assert follow(ticker, grow, 4).count("reports") == 1


@pytest.mark.thorough
def test_one_experiments_updates_do_not_starve_a_new_one(project, ticker, grow):
    experiments = project.config["experiments"]
    experiments["short"] = experiments["long"] | {"side": "short"}
    project.save()
    follow(Ticker(project, ticker.instance), grow, 2)
    assert not project.plan("short").oos_due
    assert not project.plan("long").oos_due


@pytest.mark.thorough
def test_a_sensor_that_is_stopped_while_it_watches_starts_nothing(ticker, grow, monkeypatch):
    here = RegisteredCodeLocationOrigin("wfcv")
    origin = RemoteInstigatorOrigin(RemoteRepositoryOrigin(here, "__repository__"), "keep_current")

    def stop_and_wake(*_):
        stopped = InstigatorState(origin, InstigatorType.SENSOR, InstigatorStatus.STOPPED)
        ticker.instance.add_instigator_state(stopped)
        grow()
        return True

    monkeypatch.setattr(sensor, "_TICK_SECONDS", 600)
    monkeypatch.setattr(sensor.Watch, "wait", stop_and_wake)
    monkeypatch.setattr(dg.SensorEvaluationContext, "code_location_origin", here)
    monkeypatch.setattr(dg.SensorEvaluationContext, "sensor_name", "keep_current")
    assert not ticker.tick().run_requests


def test_an_export_of_metrics_says_that_they_trail(project, grow):
    def warning(table):
        return project.invoke("export", "long", table, f"{table}.csv").stderr

    assert "latest bars" not in warning("metrics")
    grow()
    project.run()
    assert "latest bars" in warning("metrics")
    assert "latest bars" not in warning("folds")


@pytest.mark.thorough
def test_a_run_that_is_cancelled_as_it_starts_ends(project, ticker, monkeypatch):
    monkeypatch.setattr("gc.freeze", lambda: None)
    from wfcv_assets.cli.local import worker

    monkeypatch.chdir(project.root)
    job = ReconstructableRepository.for_module(
        definitions.__name__, "defs"
    ).get_reconstructable_job("ingest")
    run = ticker.instance.create_run_for_job(
        job.get_definition(),
        status=dg.DagsterRunStatus.STARTING,
        job_code_origin=job.get_python_origin(),
    )
    assert ticker.instance.run_launcher.terminate(run.run_id)
    worker.execute(ticker.instance, run.run_id)
    assert ticker.instance.get_run_by_id(run.run_id).status.value == "CANCELED"
