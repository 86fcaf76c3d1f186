"""Each asset's work. Its docstring is its description, and `graph.py` says what it reads."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial, wraps
from typing import Any, NamedTuple

import dagster as dg
from dagster_duckdb import DuckDBResource

from wfcv_assets.defs import metadata
from wfcv_assets.defs.names import group, partitions
from wfcv_assets.defs.resources import Workspace
from wfcv_assets.errors import WfcvError, explain, listing
from wfcv_assets.graph import Asset
from wfcv_assets.steps import folds as fold_steps
from wfcv_assets.steps.checks import CHECKS
from wfcv_assets.steps.publish import publish_oos
from wfcv_assets.steps.tables import FoldTables
from wfcv_assets.store.datasets import DatasetPlan
from wfcv_assets.store.failures import Failure, keep_failure
from wfcv_assets.store.folds import FOLD_ASSETS, FoldPlan
from wfcv_assets.store.plan import Plan

Context = dg.AssetExecutionContext
Wfcv = dg.ResourceParam[Workspace]
Results = Iterator[dg.MaterializeResult | dg.AssetCheckResult]
Work = Callable[..., Results]


class _Check(NamedTuple):
    name: str
    description: str | None
    blocking: bool = False


class _FoldsFailedError(WfcvError):
    def __init__(self, errors: dict[str, Exception]) -> None:
        by_cause = defaultdict(list)
        for fold, error in errors.items():
            by_cause[explain(error)].append(fold)
        lines = [f"Fold {listing(folds, 3)}: {cause}" for cause, folds in by_cause.items()]
        super().__init__("\n".join(lines[:5]))
        self.folds = list(errors)


_DEFINED: dict[str, tuple[Work, str, Sequence[_Check]]] = {}


def _asset(kind: str, *checks: _Check) -> Callable[[Work], Work]:
    return lambda work: _DEFINED.setdefault(work.__name__, (work, kind, checks))[0]


def build_asset(asset: Asset, upstream: list[Asset]) -> dg.AssetsDefinition:
    work, kind, checks = _DEFINED[asset.name]
    by_fold: dict[str, Any] = {
        "partitions_def": partitions(asset.owner),
        # A run per fold would spend more time starting up than fitting.
        "backfill_policy": dg.BackfillPolicy.single_run(),
    }
    define: Any = dg.asset(
        key=list(asset),
        deps=[dg.AssetKey(other) for other in upstream],
        group_name=group(asset),
        kinds={kind},
        dagster_type=dg.Nothing,  # which keeps the IO manager out of it
        output_required=not any(check.blocking for check in checks),
        check_specs=[dg.AssetCheckSpec(asset=list(asset), **check._asdict()) for check in checks],
        **(by_fold if asset.name in FOLD_ASSETS else {}),
    )
    return define(_keeping_failure(asset, work))


def _keeping_failure(asset: Asset, work: Work) -> Work:
    @wraps(work)
    def materialize(context: Context, wfcv: Workspace, **resources: Any) -> Results:
        wfcv.progress(f"{asset.owner}: {asset.name}", 0, 0)
        try:
            yield from work(context, wfcv, **resources)
        except Exception as error:
            folds = error.folds if isinstance(error, _FoldsFailedError) else []
            keep_failure(wfcv.project, asset, Failure(message=explain(error), folds=folds))
            # Only an error that wfcv did not foresee keeps its traceback, for the run's log.
            cause = error.__cause__ if isinstance(error, WfcvError) else error
            raise dg.Failure(explain(error)) from cause
        keep_failure(wfcv.project, asset, None)

    return materialize


@_asset("parquet", _Check("no_holes_or_spikes", "Warns of what `wfcv inspect` would."))
def bars(context: Context, wfcv: Wfcv) -> Results:
    """One continuous series of bars, stamped at their open and adjusted for rolls."""
    from wfcv_assets.steps.bars import store_bars

    table = store_bars(DatasetPlan(wfcv.project, _owner(context)))
    yield dg.MaterializeResult(metadata=metadata.chunked_table(table) | table.manifest.facts)
    yield _warning("no_holes_or_spikes", table.manifest.warnings, table.manifest.facts)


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
def features(context: Context, wfcv: Wfcv) -> Results:
    """What the models are given, each value known by its bar's close."""
    from wfcv_assets.steps.features import LookAheadError, store_features

    try:
        table = store_features(DatasetPlan(wfcv.project, _owner(context)))
    except LookAheadError as error:
        yield dg.AssetCheckResult(check_name="no_look_ahead", passed=False, description=str(error))
        raise
    found = table.manifest
    yield dg.MaterializeResult(metadata=metadata.chunked_table(table))
    yield _warning("no_look_ahead", found.unverified)
    yield _warning("plausible_and_complete", found.warnings + found.waiting + found.changes)


@_asset("parquet")
def returns(context: Context, wfcv: Wfcv) -> Results:
    """Each bar's forward return, and the time at which its label ends."""
    from wfcv_assets.steps.returns import store_returns

    plan = _plan(context, wfcv)
    table = store_returns(plan)
    yield dg.MaterializeResult(metadata=metadata.returns(table))


@_asset("python")
def folds(context: Context, wfcv: Wfcv) -> Results:
    """The training and validation windows. Each becomes a partition."""
    plan = _plan(context, wfcv)
    laid, columns = plan.lay_folds(), plan.columns
    fold_steps.store_folds(plan.folder, plan.folds_key, laid)
    name, keys = str(partitions(plan.name).name), [fold.key for fold in laid]
    known = list(context.instance.get_dynamic_partitions(name))
    # Ranges follow the order of insertion. A key that is added again keeps its history.
    for key in known if known != keys[: len(known)] else ():
        context.instance.delete_dynamic_partition(name, key)
    context.instance.add_dynamic_partitions(name, keys)
    yield dg.MaterializeResult(metadata=metadata.folds(laid) | {"features": len(columns)})


@_asset("pandas")
def labels(context: Context, wfcv: Wfcv) -> Results:
    """The purge and the label threshold, from each fold's training rows alone."""
    return _for_each_fold(context, wfcv, fold_steps.store_labels)


@_asset("lightgbm")
def boosters(context: Context, wfcv: Wfcv) -> Results:
    """Each fold's fit, with the candidate that did best on the window before."""
    progress = partial(wfcv.progress, f"{_owner(context)}: fitting")
    store = partial(fold_steps.store_boosters, fits=wfcv.fits, progress=progress)
    return _for_each_fold(context, wfcv, store)


@_asset("lightgbm")
def signals(context: Context, wfcv: Wfcv) -> Results:
    """Predictions for each validation window, and signals by a training-only threshold."""
    return _for_each_fold(context, wfcv, partial(fold_steps.store_signals, fits=wfcv.fits))


@_asset("duckdb", *(_Check(check.__name__, check.__doc__, blocking=True) for check in CHECKS))
def oos(context: Context, wfcv: Wfcv, duckdb: DuckDBResource) -> Results:
    """The out-of-sample series and its candidates, published if every check passes."""
    plan = _plan(context, wfcv)
    with duckdb.get_connection() as con:
        results = publish_oos(plan, con)
    if not (faults := [result.message for result in results.values() if not result.passed]):
        yield dg.MaterializeResult(metadata=metadata.oos(plan.published.reread()))
    for check, (passed, message) in results.items():
        yield dg.AssetCheckResult(check_name=check, passed=passed, description=message)
    if faults:
        raise WfcvError("Not published. " + "\n".join(faults))


@_asset("python")
def report(context: Context, wfcv: Wfcv) -> Results:
    """Whether to believe it: the verdict, the metrics and one HTML page."""
    from wfcv_assets.steps.report import store_report

    plan = _plan(context, wfcv)
    plots = store_report(plan)
    yield dg.MaterializeResult(metadata=metadata.report(plan.report.reread(), plots))


def _for_each_fold(
    context: Context, wfcv: Workspace, store: Callable[..., Iterator[Exception | None]]
) -> Results:
    """Store those of the requested folds that are due, and give each partition its own facts."""
    plan, asset = _plan(context, wfcv), context.asset_key.path[-1]
    requested = _requested_folds(sorted(context.partition_keys), plan.folds)
    due = [fold for fold in requested if not fold.partition(asset).current]
    errors: dict[str, Exception] = {}
    if due:
        windows = [one for fold in due for one in plan.recipe.windows(fold.fold).values()]
        tables = FoldTables(plan.returns, plan.dataset.features, plan.columns, windows)
        results = zip(due, store(plan.recipe, due, tables), strict=True)
        for done, (fold, error) in enumerate(results, start=1):
            wfcv.progress(f"{plan.name}: {asset}", done, len(due))
            errors |= {fold.name: error} if error else {}
    for fold in (fold for fold in requested if fold.name not in errors):
        facts = metadata.fold(fold, asset, recomputed=fold in due)
        if errors:  # Dagster fails every partition of the range that has no event of its own.
            event = dg.AssetMaterialization(context.asset_key, partition=fold.name, metadata=facts)
            context.log_event(event)
        else:
            context.add_asset_metadata(facts, partition_key=fold.name)
    if errors:
        unforeseen = (error for error in errors.values() if not isinstance(error, WfcvError))
        raise _FoldsFailedError(errors) from next(unforeseen, None)
    yield dg.MaterializeResult()


def _requested_folds(keys: list[str], folds: list[FoldPlan]) -> list[FoldPlan]:
    by_name = {fold.name: fold for fold in folds}
    if not keys:
        raise WfcvError("The range holds no fold. Materialize `folds`, then choose again.")
    if retired := [key for key in keys if key not in by_name]:
        raise WfcvError(f"These are folds no longer: {listing(retired)}. Materialize `folds`.")
    return [by_name[key] for key in keys]


def _owner(context: Context) -> str:
    return context.asset_key.path[-2]


def _plan(context: Context, wfcv: Workspace) -> Plan:
    return Plan(wfcv.project, _owner(context))


def _warning(check: str, warnings: list[str], facts: Any = None) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(
        check_name=check,
        passed=not warnings,
        severity=dg.AssetCheckSeverity.WARN,
        description="\n".join(warnings) or None,
        metadata=facts,
    )
