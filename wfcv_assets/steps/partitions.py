"""One of `labels`, `boosters` and `signals`, over some of an experiment's folds."""

from functools import partial

from wfcv_assets.cv.fits import Fits
from wfcv_assets.steps.folds import store_boosters, store_labels, store_signals
from wfcv_assets.steps.progress import Progress
from wfcv_assets.steps.tables import FoldTables
from wfcv_assets.steps.trials import log_trial
from wfcv_assets.store.folds import FoldPlan
from wfcv_assets.store.plan import Plan


def store_partitions(
    plan: Plan, asset: str, folds: list[FoldPlan], fits: Fits, progress: Progress = lambda *_: None
) -> dict[str, Exception | None]:
    """Store those that are due, and return each of them with its error, if it failed."""
    if not (due := [fold for fold in folds if not fold.partition(asset).current]):
        return {}
    if plan.settings.open_holdout:  # a fold shows its losses, whether or not `oos` follows
        log_trial(plan)
    windows = [one for fold in due for one in plan.recipe.windows(fold.fold).values()]
    given = plan.recipe, due, FoldTables(plan.returns, plan.dataset.features, plan.columns, windows)
    match asset:
        case "labels":
            errors = store_labels(*given)
        case "boosters":
            errors = store_boosters(*given, fits, partial(progress, f"{plan.name}: fitting"))
        case _:
            errors = store_signals(*given, fits)
    results = {}
    for fold, error in zip(due, errors, strict=True):
        results[fold.name] = error
        progress(f"{plan.name}: {asset}", len(results), len(due))
    return results
