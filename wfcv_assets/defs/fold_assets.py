"""The partitioned assets of an experiment: `labels`, `boosters` and `signals`."""

from collections import defaultdict

import dagster as dg

from wfcv_assets.defs import metadata
from wfcv_assets.defs.failures import FoldsFailedError, reporting_failure
from wfcv_assets.defs.names import group, partitions
from wfcv_assets.errors import WfcvError, explain, listing
from wfcv_assets.steps.run import Run
from wfcv_assets.store.folds import FoldAsset, FoldPlan
from wfcv_assets.store.plan import Plan

__all__ = ["fold_assets"]


def fold_assets(name: str, dataset: str) -> list[dg.AssetsDefinition]:
    features = [dataset, "features"]
    return [
        _fold_asset(
            name,
            "labels",
            [[name, "returns"], [name, "folds"]],
            "pandas",
            "The purge and the label threshold, from each fold's training rows alone.",
        ),
        _fold_asset(
            name,
            "boosters",
            [[name, "labels"], features],
            "lightgbm",
            "Each fold's fit, with the candidate that did best on the window before.",
        ),
        _fold_asset(
            name,
            "signals",
            [[name, "boosters"], features],
            "lightgbm",
            "Predictions for each validation window, and signals by a training-only threshold.",
        ),
    ]


def _fold_asset(
    name: str, asset: FoldAsset, deps: list[list[str]], kind: str, description: str
) -> dg.AssetsDefinition:
    @dg.asset(
        key=[name, asset],
        deps=[dg.AssetKey(key) for key in deps],
        group_name=group("experiment", name),
        kinds={kind},
        description=description,
        partitions_def=partitions(name),
        # A run per fold would spend more time starting up than fitting.
        backfill_policy=dg.BackfillPolicy.single_run(),
    )
    def fold_asset(context: dg.AssetExecutionContext, run: dg.ResourceParam[Run]) -> None:
        with reporting_failure(run, name, asset):
            plan = Plan(run.project, name)
            folds = _requested_folds(context, plan)
            due = [fold for fold in folds if not fold.record(asset)]
            errors = _store(run, plan, asset, due)
            finished = {
                fold.name: metadata.fold(asset, fold, recomputed=fold in due)
                for fold in folds
                if fold.name not in errors
            }
            if errors:
                # Dagster marks a failed run's whole range as failed, but for what is logged.
                for key, facts in finished.items():
                    context.log_event(
                        dg.AssetMaterialization(context.asset_key, partition=key, metadata=facts)
                    )
                raise _failure(errors) from _unforeseen(errors)
            for key, facts in finished.items():
                context.add_asset_metadata(facts, partition_key=key)

    return fold_asset


def _requested_folds(context: dg.AssetExecutionContext, plan: Plan) -> list[FoldPlan]:
    by_name = {fold.name: fold for fold in plan.folds}
    requested = sorted(context.partition_keys)
    if not requested:
        raise WfcvError("The range holds no fold. Materialize `folds`, then choose again.")
    if retired := [key for key in requested if key not in by_name]:
        raise WfcvError(f"These are folds no longer: {listing(retired)}. Materialize `folds`.")
    return [by_name[key] for key in requested]


def _store(run: Run, plan: Plan, asset: FoldAsset, folds: list[FoldPlan]) -> dict[str, Exception]:
    """Store each fold's result, and return the errors of those that failed."""
    if not folds:
        return {}
    from wfcv_assets.steps import boosters, labels, signals

    store = {
        "labels": labels.store_labels,
        "boosters": boosters.store_boosters,
        "signals": signals.store_signals,
    }[asset]
    errors = {}
    for done, (fold, result) in enumerate(zip(folds, store(run, plan, folds), strict=True), 1):
        run.progress(f"{plan.name}: {asset}", done, len(folds))
        if isinstance(result, Exception):
            errors[fold.name] = result
    return errors


def _failure(errors: dict[str, Exception]) -> FoldsFailedError:
    folds_by_cause = defaultdict(list)
    for fold, error in errors.items():
        folds_by_cause[explain(error)].append(fold)
    lines = [f"Fold {listing(folds, 3)}: {cause}" for cause, folds in folds_by_cause.items()]
    return FoldsFailedError("\n".join(lines[:5]), list(errors))


def _unforeseen(errors: dict[str, Exception]) -> Exception | None:
    return next((error for error in errors.values() if not isinstance(error, WfcvError)), None)
