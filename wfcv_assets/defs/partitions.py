"""A step over a range of folds: which to work on, and what each partition is told."""

from collections import defaultdict
from collections.abc import Iterator

import dagster as dg

from wfcv_assets.defs import metadata
from wfcv_assets.defs.deployment import RANGE_TAGS, asset_at
from wfcv_assets.defs.history import CODE_VERSION, DATA_VERSION
from wfcv_assets.defs.resources import Workspace
from wfcv_assets.errors import WfcvError, explain, listing
from wfcv_assets.graph import Asset
from wfcv_assets.steps.partitions import store_partitions
from wfcv_assets.store.folds import FoldPlan
from wfcv_assets.store.plan import Plan

Context = dg.AssetExecutionContext


class FoldsFailedError(WfcvError):
    def __init__(self, errors: dict[str, Exception]) -> None:
        by_cause = defaultdict(list)
        for fold, error in errors.items():
            by_cause[explain(error)].append(fold)
        lines = [f"Fold {listing(folds, 3)}: {cause}" for cause, folds in by_cause.items()]
        super().__init__("\n".join(lines[:5]))
        self.folds = list(errors)


def register_folds(context: Context, wfcv: Workspace, keys: list[str]) -> None:
    name = str(wfcv.deployment.partitions(asset_at(context.asset_key).owner).name)
    known = list(context.instance.get_dynamic_partitions(name))
    # Ranges follow the order of insertion. A key that is added again keeps its history.
    for key in known if known != keys[: len(known)] else ():
        context.instance.delete_dynamic_partition(name, key)
    context.instance.add_dynamic_partitions(name, keys)


def with_own_range(context: Context, keys: list[str]) -> list[str]:
    """A run needs the ends of its own range until its folds are done, even if it retires them."""
    ends = (context.run.tags.get(tag) for tag in RANGE_TAGS)
    return list(dict.fromkeys([*keys, *filter(None, ends)]))


def for_each_fold(context: Context, wfcv: Workspace) -> Iterator[dg.MaterializeResult]:
    """Store those of the wanted folds that are due, and give each partition its own facts."""
    asset = asset_at(context.asset_key)
    plan, requested = Plan(wfcv.project, asset.owner), set(context.partition_keys)
    wanted = _wanted(context, wfcv, plan)
    stored = store_partitions(plan, asset.name, wanted, wfcv.fits, wfcv.progress)
    errors = {name: error for name, error in stored.items() if error}
    # Dagster logs the requested range, and only if all of it succeeds.
    beyond = any(fold.name not in requested for fold in wanted)
    tags = _provenance(context, wfcv, asset) if errors or beyond else {}
    for fold in (fold for fold in wanted if fold.name not in errors):
        facts = metadata.fold(fold, asset.name, recomputed=fold.name in stored)
        if errors or fold.name not in requested:
            context.log_event(
                dg.AssetMaterialization(
                    context.asset_key, partition=fold.name, metadata=facts, tags=tags
                )
            )
        else:
            context.add_asset_metadata(facts, partition_key=fold.name)
    if errors:
        unforeseen = (error for error in errors.values() if not isinstance(error, WfcvError))
        raise FoldsFailedError(errors) from next(unforeseen, None)
    yield dg.MaterializeResult()


def is_in_run(context: Context, wfcv: Workspace, name: str) -> bool:
    """Whether this run also makes that asset of the same experiment."""
    key = wfcv.deployment.key(Asset(asset_at(context.asset_key).owner, name))
    return key in context.job_def.asset_layer.executable_asset_keys


def _wanted(context: Context, wfcv: Workspace, plan: Plan) -> list[FoldPlan]:
    """`oos` needs every fold: stale ones, which Dagster shows as done, and any laid since."""
    if not (requested := set(context.partition_keys)):
        raise WfcvError("The range holds no fold. Materialize `folds`, then choose again.")
    retired = sorted(requested - {fold.name for fold in plan.folds})
    if retired and not is_in_run(context, wfcv, "folds"):
        raise WfcvError(f"These are folds no longer: {listing(retired)}. Materialize `folds`.")
    needed = plan.unpublished if _leads_to_oos(context, wfcv) else []
    names = requested | {fold.name for fold in needed}
    return [fold for fold in plan.folds if fold.name in names]


def _leads_to_oos(context: Context, wfcv: Workspace) -> bool:
    """A backfill gives `oos` a later run of its own."""
    oos = wfcv.deployment.key(Asset(asset_at(context.asset_key).owner, "oos"))
    backfill_id = context.run.tags.get("dagster/backfill")
    backfill = context.instance.get_backfill(backfill_id) if backfill_id else None
    later = (backfill and backfill.asset_selection) or ()
    return is_in_run(context, wfcv, "oos") or oos in later


def _provenance(context: Context, wfcv: Workspace, asset: Asset) -> dict[str, str]:
    """The tags that Dagster gives its own events. Without them, any update unsyncs a fold."""
    tags = dict.fromkeys((CODE_VERSION, DATA_VERSION), wfcv.versions[asset])
    for other in wfcv.versions.graph[asset]:
        key = wfcv.deployment.key(other)
        latest = context.instance.fetch_materializations(key, limit=1).records
        pointer = str(latest[0].storage_id) if latest else "NULL"
        tags[f"dagster/input_data_version/{key.to_user_string()}"] = wfcv.versions[other]
        tags[f"dagster/input_event_pointer/{key.to_user_string()}"] = pointer
    return tags
