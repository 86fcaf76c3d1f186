"""wfcv among a firm's own definitions and runs. test_daemon.py has the same on PostgreSQL."""

import subprocess
import sys

import dagster as dg
import pytest

from wfcv_assets import WfcvError
from wfcv_assets.defs import build_definitions, sensor
from wfcv_assets.defs.deployment import Deployment
from wfcv_assets_tests.platform.ticker import Ticker

STARTED, FAILURE = dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.FAILURE
STAY_ALIVE = """
import pathlib, sys
from wfcv_assets.defs.liveness import alive
with alive(pathlib.Path(sys.argv[1]), sys.argv[2]):
    print(flush=True)
    sys.stdin.read()
"""


@dg.op
def nothing():
    pass


@dg.job(name="ingest")
def firms_job():
    nothing()


@dg.asset(key=["vendor", "download"])
def download():
    pass


@dg.sensor(name="keep_current", job=firms_job)
def firms_sensor():
    pass


def test_others_runs_are_neither_waited_for_nor_ended(project, ticker, monkeypatch):
    run = ticker.instance.create_run_for_job(firms_job, status=STARTED)
    project.set(signal_percentile=90)
    assert ticker.tick().run_requests
    monkeypatch.setattr(sensor, "START_SECONDS", 0)
    assert ticker.settle()[0] == ["long_folds", "reports"]
    assert ticker.instance.get_run_by_id(run.run_id).status == STARTED


def test_a_run_is_ended_only_when_its_own_process_has_died(project, ticker):
    instance, job = ticker.instance, ticker.definitions.resolve_job_def("reports")
    run = instance.create_run_for_job(job, status=STARTED, tags=Deployment(project.root).tag)
    again = instance.create_run_for_job(job, status=STARTED, tags=run.tags)
    command = [sys.executable, "-c", STAY_ALIVE, project.root, run.run_id]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        assert "Waiting for run" in ticker.tick().skip_message
        assert instance.get_run_by_id(run.run_id).status == STARTED
        process.kill()
    ticker.tick()
    assert [instance.get_run_by_id(one.run_id).status for one in (run, again)] == [FAILURE, STARTED]


def test_a_run_that_never_starts_holds_up_nothing_for_long(project, ticker, monkeypatch):
    job, tags = ticker.definitions.resolve_job_def("reports"), Deployment(project.root).tag
    run = ticker.instance.create_run_for_job(job, status=STARTED, tags=tags)
    project.set(signal_percentile=90)
    assert "Waiting for run" in ticker.tick().skip_message
    monkeypatch.setattr(sensor, "START_SECONDS", 0)
    assert ticker.tick().run_requests
    assert ticker.instance.get_run_by_id(run.run_id).status == STARTED


def test_merges_with_a_firms_names_and_keeps_its_executor(project, finished):
    executor = dg.multiprocess_executor.configured({"max_concurrent": 3})
    resources = dict.fromkeys(("duckdb", "wfcv", "project"), "the firm's")
    firm = dg.Definitions([download], None, [firms_sensor], [firms_job], resources, executor)
    merged = dg.Definitions.merge(
        firm,
        build_definitions(project.root, upstream={"fut": download}),
        build_definitions(str(finished.root), "desk/b", {"fut": "vendor/download"}),
    )
    dg.Definitions.validate_loadable(merged)
    assert merged.executor is executor
    assert merged.resolve_job_def("wfcv_desk_b_long_folds").executor_def.name == "in_process"
    graph = merged.resolve_asset_graph()
    assert graph.get(download.key).child_keys == {
        dg.AssetKey(["fut", "bars"]),
        dg.AssetKey(["desk", "b", "fut", "bars"]),
    }


@pytest.mark.thorough
def test_bars_follow_the_firms_asset_in_a_stock_instance(project, tmp_path, monkeypatch):
    monkeypatch.setattr(sensor, "SETTLE_SECONDS", 0)
    ours = build_definitions(project.root, "a", {"fut": download.key})
    with dg.instance_for_test(temp_dir=str(tmp_path)) as instance:
        ticker = Ticker(project, instance, dg.Definitions.merge(dg.Definitions([download]), ours))
        assert ticker.settle()[0] == ["wfcv_a_ingest", "wfcv_a_long_folds", "wfcv_a_reports"]
        dg.materialize([download], instance=instance)
        assert ticker.settle() == (["wfcv_a_long_update"], "Everything is up to date.")


@pytest.mark.parametrize(
    ("options", "message"),
    [({"upstream": {"futt": download}}, "Did you mean 'fut'"), ({"prefix": "a b"}, "prefix")],
)
def test_bad_arguments_are_named(finished, options, message):
    with pytest.raises(WfcvError, match=message):
        build_definitions(finished.root, **options)
