"""Old history goes, and nothing that the UI shows or the sensor counts changes with it."""

import sqlite3
import sys
from contextlib import closing, nullcontext
from uuid import uuid4

import dagster as dg
import pytest
from dagster._core.definitions.run_request import InstigatorType
from dagster._core.execution.backfill import BulkActionStatus, PartitionBackfill
from dagster._core.remote_origin import (
    RegisteredCodeLocationOrigin,
    RemoteInstigatorOrigin,
    RemoteRepositoryOrigin,
)
from dagster._core.scheduler.instigation import (
    InstigatorState,
    InstigatorStatus,
    TickData,
    TickStatus,
)

from wfcv_assets.defs import build_definitions, retries, sensor
from wfcv_assets.defs.deployment import Deployment, experiment_tag
from wfcv_assets.defs.retention import own, runs, ticks, trim
from wfcv_assets_tests.platform.screens import asking_in_process, marks
from wfcv_assets_tests.platform.test_daemon import postgres
from wfcv_assets_tests.platform.ticker import Ticker
from wfcv_assets_tests.sandbox import HISTORY, until

Status = dg.DagsterRunStatus
OOS = dg.AssetKey(["long", "oos"])
_SHOWN = """{assetNodes {
    assetKey {path} staleStatus dataVersion
    assetMaterializations(limit: 1) {timestamp tags {key value} runOrError {__typename}}
    assetChecksOrError {... on AssetChecks {checks {executionForLatestMaterialization {id status}}}}
} folds: assetNodes(assetKeys: [{path: ["long", "labels"]}, {path: ["long", "boosters"]}]) {
    staleStatusByPartition dataVersionByPartition partitionStats {numMaterialized numFailed}
    latestMaterializationByPartition {timestamp metadataEntries {label} runOrError {__typename}}
}}"""


@pytest.fixture
def eager(monkeypatch):
    """Trim at every chance, and keep no run only for being recent."""
    monkeypatch.setattr(trim, "EVENTS_BETWEEN_TRIMS", 0)
    monkeypatch.setattr(trim, "RECENT_RUNS", 0)


@pytest.fixture(autouse=True)
def _in_the_project(project, monkeypatch):
    monkeypatch.chdir(project.root)


def add_sessions(project, count):
    project.write_bars(HISTORY.iloc[: len(until("2023-04-05")) + 23 * count])


def add_run(instance, tags, status=Status.SUCCESS):
    return instance.add_run(dg.DagsterRun("job", str(uuid4()), tags=tags, status=status)).run_id


def shown(project, instance):
    """With the cache of statuses dropped, so that they must follow from the events."""
    for key in instance.get_asset_keys():
        instance.event_log_storage.wipe_asset_cached_status(key)
    return asking_in_process(project, instance)(_SHOWN)


def rows(project):
    counts = {}
    for file in project.home.glob("dagster/*/*.db"):
        with closing(sqlite3.connect(file)) as db:
            for (table,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'"):
                counts[table] = db.execute(f"SELECT count(*) FROM {table}").fetchone()[0]
    return counts


@pytest.mark.thorough
def test_more_updates_leave_no_more_rows_or_files(project, eager):
    def after(sessions):
        for count in sessions:
            add_sessions(project, count)
            project.run()
        return rows(project), [
            len(list(project.home.glob(f"{folder}/**/*"))) for folder in ("dagster", "logs", "runs")
        ]

    assert after([1, 2]) == after([3])
    with project.instance() as instance:
        assert marks(asking_in_process(project, instance)) == {}
        kept = instance.get_run_ids()
        project.run()
        assert instance.get_run_ids() == kept


@pytest.mark.thorough
def test_prune_frees_history_and_the_ui_looks_the_same(project):
    add_sessions(project, 1)
    project.run()
    # What `boosters` was made from is then the only use of one run.
    for asset in ("labels", "boosters", "signals", "labels", "labels"):
        project.execute("folds", only=[asset])
    with project.instance() as instance:
        before, count = shown(project, instance), instance.get_runs_count()
    size = (project.home / "dagster/events/event_log.db").stat().st_size
    said = project.invoke("prune", "--dry-run").stdout
    assert rows(project)["runs"] == count
    done = project.invoke("prune").stdout
    gone = count - rows(project)["runs"]
    assert gone > 0
    assert f"Would delete {gone} runs" in said
    assert f"Deleted {gone} runs" in done
    assert (project.home / "dagster/events/event_log.db").stat().st_size < size
    with project.instance() as instance:
        assert shown(project, instance) == before


def test_prune_forgets_a_removed_experiment(project):
    project.rename(experiments={"long": "other"})
    project.invoke("prune")
    with project.instance() as instance:
        assert [run.job_name for run in instance.get_runs()] == ["ingest"]
        assert {key.path[0] for key in instance.get_asset_keys()} == {"fut"}


def test_what_is_at_work_or_counted_stays(project, eager, monkeypatch):
    monkeypatch.setattr(runs, "FAILED_RUNS", 1)
    with project.instance() as instance:
        state = set(instance.get_run_ids())
        for name, status in (("going", "REQUESTED"), ("ended", "COMPLETED_SUCCESS")):
            instance.add_backfill(
                PartitionBackfill(
                    name, BulkActionStatus[status], False, {}, 0.0, asset_selection=[OOS]
                )
            )
        long = experiment_tag("long")
        add_run(instance, {"dagster/backfill": "ended"})
        add_run(instance, long, Status.FAILURE)
        kept = [
            parent := add_run(instance, {}),
            add_run(instance, {"dagster/parent_run_id": parent}, Status.STARTING),
            add_run(instance, {"dagster/backfill": "going"}),
            add_run(instance, long),
            *(add_run(instance, long, Status.FAILURE) for _ in (0, *retries.RETRY_SECONDS)),
            add_run(instance, {}, Status.FAILURE),
        ]
        trim.trim_history(instance, Deployment(project.root))
        assert set(instance.get_run_ids()) == state | set(kept)


def test_a_long_history_goes_in_steps_and_then_waits_for_more(project, monkeypatch):
    for name, value in {
        "EVENTS_BETWEEN_TRIMS": 5,
        "RECENT_RUNS": 1,
        "MOST_RUNS_AT_ONCE": 2,
    }.items():
        monkeypatch.setattr(trim, name, value)
    with project.instance() as instance:
        state, left = instance.get_runs_count(), []
        for more in (4, 0, 1):
            for _ in range(more):
                add_run(instance, {})
            trim.trim_history(instance, Deployment(project.root))
            left.append(instance.get_runs_count() - state)
    assert left == [2, 1, 2]


def test_old_statuses_snapshots_and_free_pages_go(project, eager, monkeypatch):
    monkeypatch.setattr(trim, "RECENT_STATUSES", 2)
    monkeypatch.setattr(own, "_NEWEST_SNAPSHOTS", 0)
    monkeypatch.setattr(own, "_WASTEFUL_BYTES", 0)
    before, key = rows(project), dg.AssetCheckKey(OOS, "up_to_date")
    with project.instance() as instance:
        dg.materialize([], instance=instance)
        for number in range(12):
            said = f"{number} " * 100_000 if number < 10 else str(number)
            instance.report_runless_asset_event(
                dg.AssetCheckEvaluation(OOS, key.name, False, description=said)
            )
        trim.trim_history(instance, Deployment(project.root))
        latest = instance.event_log_storage.get_asset_check_execution_history(key, limit=2)
    assert [one.evaluation.description for one in latest] == ["11", "10"]
    grown = {table: count - before[table] for table, count in rows(project).items()}
    assert {table: more for table, more in grown.items() if more and table != "kvs"} == {
        "event_logs": 2,
        "asset_check_executions": 2,
    }
    assert (project.home / "dagster/events/event_log.db").stat().st_size < 2_000_000


def test_only_the_recent_ticks_of_its_own_sensors_stay(project, monkeypatch):
    monkeypatch.setattr(ticks, "RECENT_TICKS", 2)
    with project.instance() as instance:
        sensors = []
        for location, name in (("ours", "mine"), ("ours", "theirs"), ("other", "mine")):
            repository = RemoteRepositoryOrigin(RegisteredCodeLocationOrigin(location), "a")
            origin = RemoteInstigatorOrigin(repository, name)
            state = InstigatorState(origin, InstigatorType.SENSOR, InstigatorStatus.RUNNING)
            instance.add_instigator_state(state)
            sensors.append(ids := (state.instigator_origin_id, state.selector_id))
            for at, status in enumerate([TickStatus.SKIPPED, *[TickStatus.SUCCESS] * 3], start=1):
                tick = ids[0], name, InstigatorType.SENSOR, status, float(at)
                instance.create_tick(TickData(*tick, run_ids=[], selector_id=ids[1]))
        ticks.trim_ticks(instance, "ours", ["mine"])
        left = [[tick.timestamp for tick in instance.get_ticks(*ids)] for ids in sensors]
    assert left == [[4, 3, 1], [4, 3, 2, 1], [4, 3, 2, 1]]


def test_an_interrupted_trim_is_finished_by_the_next(project, eager, monkeypatch):
    before = rows(project)
    with project.instance() as instance:
        for _ in range(2):
            run = instance.get_run_by_id(add_run(instance, {"some": "tag"}))
            instance.report_engine_event("Something happened.", run)
        with monkeypatch.context() as patch:
            patch.setattr(own, "delete_run_folder", lambda *_: sys.exit())
            with pytest.raises(SystemExit):
                trim.trim_history(instance, Deployment(project.root))
        trim.trim_history(instance, Deployment(project.root))
    assert rows(project) == before | {"kvs": 1}


@pytest.fixture(
    params=[
        pytest.param("sqlite", marks=pytest.mark.thorough),
        pytest.param("postgres", marks=pytest.mark.slow),
    ]
)
def firms_home(request, tmp_path):
    (home := tmp_path / "firm").mkdir()
    with postgres() if request.param == "postgres" else nullcontext() as url:
        storage = f"storage: {{postgres: {{postgres_url: '{url}'}}}}" if url else ""
        (home / "dagster.yaml").write_text(f"telemetry: {{enabled: false}}\n{storage}")
        yield home


def test_in_a_firms_instance_only_its_own_runs_go(project, eager, firms_home, monkeypatch):
    monkeypatch.setattr(sensor, "SETTLE_SECONDS", 0)
    monkeypatch.setattr(trim, "RECENT_STATUSES", 0)
    with dg.DagsterInstance.from_config(str(firms_home)) as instance:
        theirs = {add_run(instance, tags) for tags in ({}, {"wfcv/project": "another"})}
        instance.report_runless_asset_event(dg.AssetCheckEvaluation(OOS, "theirs", True))
        ticker = Ticker(project, instance, build_definitions(project.root))
        for count in (0, 1):
            add_sessions(project, count)
            ticker.settle()
        instance.report_runless_asset_event(dg.AssetCheckEvaluation(OOS, "up_to_date", True))
        before = set(instance.get_run_ids())
        ticker.tick("tidy_history")
        assert theirs < set(instance.get_run_ids()) < before
        assert instance.get_latest_asset_check_evaluation_record(dg.AssetCheckKey(OOS, "theirs"))
        assert not ticker.tick().run_requests
    sensors = build_definitions(project.root, keep_history=True).sensors
    assert "wfcv_tidy_history" not in [one.name for one in sensors]
