"""Each asset's work. Its docstring is its description, and `graph.py` says what it reads."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import dagster as dg

from wfcv_assets.defs import metadata
from wfcv_assets.defs.deployment import Deployment, asset_at
from wfcv_assets.defs.history import CODE_VERSION
from wfcv_assets.defs.markdown import as_markdown
from wfcv_assets.defs.outline import Node
from wfcv_assets.defs.partitions import (
    FoldsFailedError,
    for_each_fold,
    is_in_run,
    register_folds,
    with_own_range,
)
from wfcv_assets.defs.resources import Workspace
from wfcv_assets.errors import WfcvError, explain
from wfcv_assets.functions.findings import LookAheadError
from wfcv_assets.graph import Asset
from wfcv_assets.notify.tell import telling
from wfcv_assets.steps.checks import CHECKS
from wfcv_assets.steps.folds import store_folds
from wfcv_assets.steps.publish import publish_oos
from wfcv_assets.store.datasets import DatasetPlan
from wfcv_assets.store.failures import Failure, keep_failure
from wfcv_assets.store.folds import FOLD_ASSETS
from wfcv_assets.store.plan import Plan
from wfcv_assets.store.studies import StudyPlan
from wfcv_assets.store.unrecorded import mark_recorded

Context = dg.AssetExecutionContext
Results = Iterator[dg.MaterializeResult | dg.AssetCheckResult]
Work = Callable[[Context, Workspace], Results]


class _Check(NamedTuple):
    name: str
    description: str | None
    blocking: bool = False


_DEFINED: dict[str, tuple[Work, str, Sequence[_Check]]] = {}


def _asset(kind: str, *checks: _Check) -> Callable[[Work], Work]:
    return lambda work: _DEFINED.setdefault(work.__name__, (work, kind, checks))[0]


def build_asset(deployment: Deployment, node: Node) -> dg.AssetsDefinition:
    asset, key = node.asset, deployment.key(node.asset)
    work, kind, checks = _DEFINED[asset.name]
    by_fold: dict[str, Any] = {
        "partitions_def": deployment.partitions(asset.owner),
        # A run per fold would spend more time starting up than fitting.
        "backfill_policy": dg.BackfillPolicy.single_run(),
    }
    define: Any = dg.asset(
        key=key,
        description=work.__doc__,
        deps=[*map(deployment.key, node.upstream), *deployment.writers(asset)],
        group_name=deployment.name(*node.group),
        kinds={kind},
        code_version=node.version,
        required_resource_keys={deployment.resource},
        dagster_type=dg.Nothing,  # which keeps the IO manager out of it
        output_required=not any(check.blocking for check in checks),
        check_specs=[dg.AssetCheckSpec(asset=key, **check._asdict()) for check in checks],
        **(by_fold if asset.name in FOLD_ASSETS else {}),
    )

    def materialize(context: Context) -> Results:
        wfcv: Workspace = getattr(context.resources, deployment.resource)
        wfcv.progress(f"{asset.owner}: {asset.name}", 0, 0)
        with telling(wfcv.project, asset):
            try:
                yield from (_versioned(result, asset, wfcv) for result in work(context, wfcv))
            except Exception as error:
                folds = error.folds if isinstance(error, FoldsFailedError) else []
                keep_failure(wfcv.project, asset, Failure(message=explain(error), folds=folds))
                # Only an error that wfcv did not foresee keeps its traceback, for the log.
                cause = error.__cause__ if isinstance(error, WfcvError) else error
                raise dg.Failure(explain(error)) from cause
            keep_failure(wfcv.project, asset, None)
            mark_recorded(wfcv.project, asset)

    return define(materialize)


def _versioned(result: Any, asset: Asset, wfcv: Workspace) -> Any:
    """Stamp a materialization with the settings that made it, which may be newer than the code.

    They are the data version too, of all but `bars`. If that followed the contents, each new bar
    would unsync every fold.
    """
    if not isinstance(result, dg.MaterializeResult):
        return result
    version = wfcv.versions[asset]
    return dg.MaterializeResult(
        metadata=result.metadata,
        data_version=result.data_version or dg.DataVersion(version),
        tags={CODE_VERSION: version},
    )


@_asset(
    "parquet",
    _Check("no_holes_or_spikes", "Warns of long holes, and of prices that leap."),
    _Check("no_skipped_files", "Warns of files among the bars that were not read."),
    _Check("rows_read_as_given", "Warns of rows that were set aside, revised or are in doubt."),
)
def bars(context: Context, wfcv: Workspace) -> Results:
    """One continuous series of bars, stamped at their open and adjusted for rolls."""
    from wfcv_assets.steps.bars import store_bars

    table = store_bars(plan := DatasetPlan(wfcv.project, _owner(context)))
    found = table.manifest
    yield dg.MaterializeResult(
        metadata=metadata.chunked_table(table, plan.settings.holdout_start) | found.facts,
        data_version=dg.DataVersion(found.digest),
    )
    warnings = defaultdict(list, found.warnings_by_kind)
    yield _warning("no_holes_or_spikes", warnings["jumps"], found.facts)
    yield _warning("no_skipped_files", warnings["files"])
    yield _warning("rows_read_as_given", warnings["rows"])


@_asset(
    "parquet",
    _Check(
        "no_look_ahead",
        "Each of your functions gives the same past on a history cut short. "
        "Files cannot be rerun, and get a warning.",
        blocking=True,
    ),
    _Check(
        "plausible_and_complete",
        "Warns of sparse columns, late files, and columns too good to be true.",
    ),
)
def features(context: Context, wfcv: Workspace) -> Results:
    """What the models are given, each value known by its bar's close."""
    from wfcv_assets.steps.features import store_features

    try:
        table = store_features(plan := DatasetPlan(wfcv.project, _owner(context)))
    except LookAheadError as error:
        yield _result("no_look_ahead", False, str(error))
        raise
    found = table.manifest
    yield dg.MaterializeResult(metadata=metadata.chunked_table(table, plan.settings.holdout_start))
    yield _warning("no_look_ahead", found.unverified)
    yield _warning("plausible_and_complete", found.warnings + found.waiting + found.changes)


@_asset(
    "parquet",
    _Check(
        "no_look_ahead",
        "Your events and weights give the same past on a history cut short, "
        "and your labels read nothing after their `label_end`.",
        blocking=True,
    ),
)
def returns(context: Context, wfcv: Workspace) -> Results:
    """Each bar's forward return, and the time at which its label ends."""
    from wfcv_assets.steps.returns import store_returns

    plan = _plan(context, wfcv)
    try:
        table = store_returns(plan)
    except LookAheadError as error:
        yield _result("no_look_ahead", False, str(error))
        raise
    yield dg.MaterializeResult(metadata=metadata.returns(table))
    doubts = [doubt for one in plan.functions.values() for doubt in one.found.unverified]
    yield _warning("no_look_ahead", doubts)


@_asset("python")
def folds(context: Context, wfcv: Workspace) -> Results:
    """The training and validation windows. Each becomes a partition."""
    plan = _plan(context, wfcv)
    laid, columns = plan.lay_folds(), plan.columns
    store_folds(plan.folder, plan.folds_key, laid)
    register_folds(context, wfcv, with_own_range(context, [fold.key for fold in laid]))
    yield dg.MaterializeResult(metadata=metadata.folds(laid) | {"features": len(columns)})


@_asset("pandas")
def labels(context: Context, wfcv: Workspace) -> Results:
    """The purge and the label threshold, from each fold's training rows alone."""
    return for_each_fold(context, wfcv)


@_asset("lightgbm")
def boosters(context: Context, wfcv: Workspace) -> Results:
    """Each fold's fit, with the candidate that did best on the window before."""
    return for_each_fold(context, wfcv)


@_asset("lightgbm")
def signals(context: Context, wfcv: Workspace) -> Results:
    """Predictions for each validation window, and signals by a training-only threshold."""
    return for_each_fold(context, wfcv)


@_asset("duckdb", *(_Check(check.__name__, check.__doc__, blocking=True) for check in CHECKS))
def oos(context: Context, wfcv: Workspace) -> Results:
    """The out-of-sample series and its candidates, published if every check passes."""
    from dagster_duckdb import DuckDBResource

    plan = _plan(context, wfcv)
    if is_in_run(context, wfcv, "folds"):
        register_folds(context, wfcv, plan.laid.manifest.folds)
    with DuckDBResource(database=":memory:").get_connection() as con:
        results = publish_oos(plan, con)
    if not (faults := [result.message for result in results.values() if not result.passed]):
        yield dg.MaterializeResult(metadata=metadata.oos(plan.published.reread()))
    for check, (passed, message) in results.items():
        yield _result(check, passed, message)
    if faults:
        raise WfcvError("Not published. " + "\n".join(faults))


@_asset("python")
def report(context: Context, wfcv: Workspace) -> Results:
    """Whether to believe it: the verdict, the metrics and one HTML page."""
    from wfcv_assets.steps.report import store_report

    plan = _plan(context, wfcv)
    plots = store_report(plan)
    yield dg.MaterializeResult(metadata=metadata.report(plan.report.reread(), plots))


@_asset("python")
def ranking(context: Context, wfcv: Workspace) -> Results:
    """A study's members over their common period, best first, and which of them to believe."""
    from wfcv_assets.steps.study import store_study

    plan = StudyPlan(wfcv.project, _owner(context))
    store_study(plan)
    yield dg.MaterializeResult(metadata=metadata.ranking(plan.stored.reread()))


def _owner(context: Context) -> str:
    return asset_at(context.asset_key).owner


def _plan(context: Context, wfcv: Workspace) -> Plan:
    return Plan(wfcv.project, _owner(context))


def _result(check: str, passed: bool, *lines: str, **more: Any) -> dg.AssetCheckResult:
    said = as_markdown(*lines) or None
    return dg.AssetCheckResult(check_name=check, passed=passed, description=said, **more)


def _warning(check: str, warnings: list[str], facts: Any = None) -> dg.AssetCheckResult:
    severity = dg.AssetCheckSeverity.WARN
    return _result(check, not warnings, *warnings, severity=severity, metadata=facts)
