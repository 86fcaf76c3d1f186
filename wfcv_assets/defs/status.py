"""`wfcv status`, shown in Dagster as the check `up_to_date` on each `oos`."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import dagster as dg
from dagster._core.definitions.asset_checks.asset_check_evaluation import (
    AssetCheckEvaluationPlanned,
    AssetCheckEvaluationTargetMaterializationData,
)
from dagster._core.instance.utils import RUNLESS_JOB_NAME, RUNLESS_RUN_ID
from dagster._core.storage.asset_check_execution_record import AssetCheckExecutionRecordStatus
from dagster._record import replace

from wfcv_assets.defs.backfills import resume_backfills
from wfcv_assets.defs.deployment import Deployment
from wfcv_assets.defs.liveness import end_dead_runs
from wfcv_assets.defs.markdown import as_markdown
from wfcv_assets.defs.resources import Workspace
from wfcv_assets.defs.rounds import Rounds
from wfcv_assets.errors import WfcvError, explain, listing
from wfcv_assets.graph import Asset, Graph
from wfcv_assets.notify.tell import tell_at
from wfcv_assets.project import Project, is_locked
from wfcv_assets.store.plan import Plan
from wfcv_assets.store.status import Status, experiment_status

CHECK = "up_to_date"
_PLANNED = AssetCheckExecutionRecordStatus.PLANNED


def up_to_date(deployment: Deployment, experiment: str) -> dg.AssetChecksDefinition:
    key = deployment.key(Asset(experiment, "oos"))

    @dg.asset_check(asset=key, name=CHECK)
    def check() -> dg.AssetCheckResult:
        """What `wfcv status` says: it warns of stale folds, and fails on an error or a stall."""
        found = _evaluation(key, _statuses(deployment.root, [experiment])[experiment])
        return dg.AssetCheckResult(
            passed=found.passed, severity=found.severity, description=found.description
        )

    return check


def show_status(
    deployment: Deployment, graph: Graph, checks: Sequence[dg.AssetCheckKey]
) -> dg.SensorDefinition:
    rounds = Rounds(deployment.root, [asset.owner for asset in graph if asset.name == "oos"])

    @dg.sensor(
        name=deployment.name("show_status"),
        minimum_interval_seconds=1,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description=f"Keeps the check `{CHECK}` on each `oos` true, tells `notify` of stalls, "
        "and tidies up after runs.",
    )
    def sensor(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        instance, root = context.instance, deployment.root
        end_dead_runs(root, instance)
        resume_backfills(context, deployment, graph)
        if not (busy := is_locked(root)):
            last = instance.get_run_records(dg.RunsFilter(tags=deployment.tag), limit=1)
            if rounds.restart_if_changed(
                [(one.storage_id, one.dagster_run.status) for one in last]
            ):
                clear_unrun_checks(instance, checks)
        if due := rounds.due():
            statuses = _statuses(root, due)
            tell_at(root, due, [name for name in due if statuses[name]["errors"]])
            for name, status in statuses.items():
                if rounds.put_off(name, status):
                    continue
                # Midway through a run all is out of date, but one that hangs must not hide a stall.
                if not busy or status.get("stalled"):
                    report_status(instance, deployment.key(Asset(name, "oos")), status)
                rounds.seen(name, status)
        return dg.SkipReason(
            "Waiting for a run." if busy else f"See the check {CHECK} on each oos."
        )

    return sensor


def report_run(instance: dg.DagsterInstance, workspace: Workspace, name: str, failed: bool) -> None:
    """After a run of the command line, which may have stopped short of the check."""
    project, oos = workspace.project, workspace.deployment.key(Asset(name, "oos"))
    green = not failed and (shown := shown_status(instance, oos)) and shown.passed
    if not green or Plan(project, name).waiting:
        report_status(instance, oos, _status(project, name))


def report_status(instance: dg.DagsterInstance, oos: dg.AssetKey, status: Status) -> None:
    """Log the status, unless Dagster shows just that already."""
    found, shown = _evaluation(oos, status), shown_status(instance, oos)
    if not shown or shown.description != found.description:
        # Untied, it would be hidden if it came in the same second as `oos`.
        tied = replace(found, target_materialization_data=_latest(instance, oos))
        instance.report_runless_asset_event(tied)


def shown_status(instance: dg.DagsterInstance, oos: dg.AssetKey) -> dg.AssetCheckEvaluation | None:
    """Dagster hides an evaluation of any but the latest `oos`."""
    last = instance.get_latest_asset_check_evaluation_record(dg.AssetCheckKey(oos, CHECK))
    found = last.evaluation if last and last.status != _PLANNED else None
    return found if found and found.target_materialization_data == _latest(instance, oos) else None


def _latest(
    instance: dg.DagsterInstance, oos: dg.AssetKey
) -> AssetCheckEvaluationTargetMaterializationData | None:
    for made in instance.fetch_materializations(oos, limit=1).records:
        return AssetCheckEvaluationTargetMaterializationData(
            storage_id=made.storage_id, run_id=made.run_id, timestamp=made.timestamp
        )
    return None


def clear_unrun_checks(instance: dg.DagsterInstance, keys: Sequence[dg.AssetCheckKey]) -> None:
    """Dagster shows a check as failed if the run that planned it failed before reaching it.

    One that is planned by no run shows as not evaluated.
    """
    latest = instance.event_log_storage.get_latest_asset_check_execution_by_key(keys)
    for key, last in latest.items():
        run = instance.get_run_by_id(last.run_id) if last.status == _PLANNED else None
        if run and run.is_failure:
            event = dg.DagsterEvent(
                dg.DagsterEventType.ASSET_CHECK_EVALUATION_PLANNED.value,
                RUNLESS_JOB_NAME,
                event_specific_data=AssetCheckEvaluationPlanned(
                    asset_key=key.asset_key, check_name=key.name
                ),
            )
            instance.report_dagster_event(event, RUNLESS_RUN_ID)


def _statuses(root: Path, names: Iterable[str]) -> dict[str, Status]:
    try:
        project = Project.load(root)
    except (WfcvError, OSError) as error:
        return {name: {"errors": [explain(error)]} for name in names}
    return {name: _status(project, name) for name in names}


def _status(project: Project, name: str) -> Status:
    """It has only `errors` if there is no more to tell."""
    try:
        return experiment_status(project, name)
    except (WfcvError, OSError) as error:
        return {"errors": [explain(error)]}


def _evaluation(key: dg.AssetKey, status: Status) -> dg.AssetCheckEvaluation:
    if "folds" not in status:
        return dg.AssetCheckEvaluation(
            key, CHECK, False, description=as_markdown(*status["errors"])
        )
    folds = [
        f"{len(names)} {state}: {listing(names, 40)}."
        for state in ("failed", "stale", "missing")
        if (names := status[f"{state}_folds"])
    ]
    shrank, stalled = status["notes"][:1] if status["shrank"] else [], status["stalled"] or ""
    waiting = [text for text in status["waiting"] if text not in stalled]
    lines = [*status["errors"], *shrank, stalled or "Out of date.", *waiting, *folds]
    # This runs right after `oos`, when the report is always still to come.
    passed = (status["up_to_date"] or status["report_due"]) and not status["errors"]
    return dg.AssetCheckEvaluation(
        key,
        CHECK,
        passed,
        severity=dg.AssetCheckSeverity["ERROR" if status["errors"] or stalled else "WARN"],
        description="Up to date." if passed else as_markdown(*lines),
    )
