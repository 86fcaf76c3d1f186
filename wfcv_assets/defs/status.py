"""`wfcv status`, shown in Dagster as the check `up_to_date` on each `oos`."""

from collections.abc import Sequence

import dagster as dg
from dagster._core.definitions.asset_checks.asset_check_evaluation import (
    AssetCheckEvaluationPlanned,
)
from dagster._core.instance.utils import RUNLESS_JOB_NAME, RUNLESS_RUN_ID
from dagster._core.storage.asset_check_execution_record import AssetCheckExecutionRecordStatus

from wfcv_assets.defs.backfills import resume_backfills
from wfcv_assets.defs.deployment import Deployment, asset_at
from wfcv_assets.defs.liveness import end_dead_runs
from wfcv_assets.defs.markdown import as_markdown
from wfcv_assets.errors import WfcvError, explain, listing
from wfcv_assets.graph import Asset, Graph
from wfcv_assets.project import Project, is_locked

CHECK = "up_to_date"
_PLANNED = AssetCheckExecutionRecordStatus.PLANNED


def up_to_date(deployment: Deployment, experiment: str) -> dg.AssetChecksDefinition:
    key = deployment.key(Asset(experiment, "oos"))

    @dg.asset_check(asset=key, name=CHECK)
    def check() -> dg.AssetCheckResult:
        """What `wfcv status` says: it warns of stale folds, and fails on an error."""
        found = _evaluation(deployment, key)
        return dg.AssetCheckResult(
            passed=found.passed, severity=found.severity, description=found.description
        )

    return check


def show_status(
    deployment: Deployment, graph: Graph, checks: Sequence[dg.AssetCheckKey]
) -> dg.SensorDefinition:
    @dg.sensor(
        name=deployment.name("show_status"),
        minimum_interval_seconds=1,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description=f"Keeps the check `{CHECK}` on each `oos` true, and tidies up after runs.",
    )
    def sensor(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        end_dead_runs(deployment.root, context.instance)
        resume_backfills(context, deployment, graph)
        if is_locked(deployment.root):
            return dg.SkipReason("Waiting for a run.")
        clear_unrun_checks(context.instance, checks)
        for oos in (deployment.key(asset) for asset in graph if asset.name == "oos"):
            report_status(context.instance, deployment, oos)
        return dg.SkipReason(f"See the check {CHECK} on each oos.")

    return sensor


def report_status(instance: dg.DagsterInstance, deployment: Deployment, oos: dg.AssetKey) -> None:
    """Log the status, unless Dagster shows just that already."""
    found, shown = _evaluation(deployment, oos), shown_status(instance, oos)
    if not shown or shown.description != found.description:
        instance.report_runless_asset_event(found)


def shown_status(instance: dg.DagsterInstance, oos: dg.AssetKey) -> dg.AssetCheckEvaluation | None:
    last = instance.get_latest_asset_check_evaluation_record(dg.AssetCheckKey(oos, CHECK))
    if not last or last.status == _PLANNED:
        return None
    # Dagster hides an evaluation that may be older than its asset.
    made = instance.get_latest_materialization_event(oos)
    hidden = made and made.run_id != last.run_id and made.timestamp >= last.create_timestamp
    return None if hidden else last.evaluation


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


def _evaluation(deployment: Deployment, key: dg.AssetKey) -> dg.AssetCheckEvaluation:
    from wfcv_assets.store.status import experiment_status  # pandera is slow to import

    try:
        status = experiment_status(Project.load(deployment.root), asset_at(key).owner)
    except (WfcvError, OSError) as error:
        return dg.AssetCheckEvaluation(key, CHECK, False, description=as_markdown(explain(error)))
    folds = [
        f"{len(names)} {state}: {listing(names, 40)}."
        for state in ("failed", "stale", "missing")
        if (names := status[f"{state}_folds"])
    ]
    shrank = status["notes"][:1] if status["shrank"] else []
    lines = [*status["errors"], *shrank, "Out of date.", *status["waiting"], *folds]
    # This runs right after `oos`, when the report is always still to come.
    passed = status["up_to_date"] or (status["report_due"] and not status["errors"])
    return dg.AssetCheckEvaluation(
        key,
        CHECK,
        passed,
        severity=dg.AssetCheckSeverity["ERROR" if status["errors"] else "WARN"],
        description="Up to date." if passed else as_markdown(*lines),
    )
