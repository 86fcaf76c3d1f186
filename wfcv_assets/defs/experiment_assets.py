"""The unpartitioned assets of an experiment: `returns`, `folds`, `oos` and `report`."""

import dagster as dg
from dagster_duckdb import DuckDBResource

from wfcv_assets.defs import metadata
from wfcv_assets.defs.dataset_assets import NOTHING, Results
from wfcv_assets.defs.failures import reporting_failure
from wfcv_assets.defs.names import group, partitions
from wfcv_assets.errors import WfcvError
from wfcv_assets.steps.checks import CHECKS
from wfcv_assets.steps.run import Run
from wfcv_assets.store.plan import Plan

__all__ = ["experiment_assets"]


def experiment_assets(name: str, dataset: str) -> list[dg.AssetsDefinition]:
    @dg.asset(
        key=[name, "returns"],
        deps=[dg.AssetKey([dataset, "bars"])],
        group_name=group("experiment", name),
        kinds={"parquet"},
        description="Each bar's forward return, and the time at which its label ends.",
    )
    def returns(context: dg.AssetExecutionContext, run: dg.ResourceParam[Run]) -> None:
        with reporting_failure(run, name, "returns"):
            from wfcv_assets.steps.returns import store_returns

            table = store_returns(Plan(run.project, name))
            nulls = {"share of null returns": table.manifest["null_share"]}
            notes = {"notes": " ".join(table.manifest["notes"]) or "none"}
            context.add_asset_metadata(metadata.block_table(table) | nulls | notes)

    @dg.asset(
        key=[name, "folds"],
        deps=[dg.AssetKey([dataset, "features"])],
        group_name=group("experiment", name),
        kinds={"python"},
        description="The training and validation windows. Each becomes a partition.",
    )
    def folds(context: dg.AssetExecutionContext, run: dg.ResourceParam[Run]) -> None:
        with reporting_failure(run, name, "folds"):
            from wfcv_assets.steps.folds import store_windows

            laid = store_windows(Plan(run.project, name))
            _register(context.instance, name, [fold.key for fold in laid])
            context.add_asset_metadata(metadata.folds(laid))

    @dg.asset(
        key=[name, "oos"],
        deps=[dg.AssetKey([name, "signals"])],
        group_name=group("experiment", name),
        kinds={"duckdb"},
        dagster_type=NOTHING,
        output_required=False,
        description="The out-of-sample series and its candidates, published if every check passes.",
        check_specs=[
            dg.AssetCheckSpec(
                check.__name__, asset=[name, "oos"], blocking=True, description=check.__doc__
            )
            for check in CHECKS
        ],
    )
    def oos(run: dg.ResourceParam[Run], duckdb: DuckDBResource) -> Results:
        with reporting_failure(run, name, "oos"):
            from wfcv_assets.steps.publish import publish_oos

            with duckdb.get_connection() as con:
                findings = publish_oos(Plan(run.project, name), con)
            faults = [finding.message for finding in findings.values() if not finding.passed]
            if not faults:
                yield dg.MaterializeResult(metadata=metadata.oos(Plan(run.project, name)))
            for check, (passed, message) in findings.items():
                yield dg.AssetCheckResult(check_name=check, passed=passed, description=message)
            if faults:
                raise WfcvError("Not published. " + "\n".join(faults))

    @dg.asset(
        key=[name, "report"],
        deps=[dg.AssetKey([name, "oos"])],
        group_name=group("experiment", name),
        kinds={"python"},
        description="Whether to believe it: the verdict, the metrics and one HTML page.",
    )
    def report(context: dg.AssetExecutionContext, run: dg.ResourceParam[Run]) -> None:
        with reporting_failure(run, name, "report"):
            from wfcv_assets.steps.report import store_report

            plan = Plan(run.project, name)
            context.add_asset_metadata(metadata.report(plan, store_report(plan)))

    return [returns, folds, oos, report]


def _register(instance: dg.DagsterInstance, experiment: str, keys: list[str]) -> None:
    """Make the experiment's partitions exactly `keys`, in that order."""
    name = str(partitions(experiment).name)
    known = list(instance.get_dynamic_partitions(name))
    # Ranges follow the order of insertion. A key that is added again keeps its history.
    if known != keys[: len(known)]:
        for key in known:
            instance.delete_dynamic_partition(name, key)
    instance.add_dynamic_partitions(name, keys)
