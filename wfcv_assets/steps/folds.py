"""`folds`, and each fold's `labels`, `boosters` and `signals`: the recipe's steps, stored."""

import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

import pandas as pd

from wfcv_assets.cv.fits import Fits
from wfcv_assets.cv.folds import Fold
from wfcv_assets.cv.oos import assemble_oos_predictions
from wfcv_assets.cv.recipe import Recipe
from wfcv_assets.cv.workers import attempt, in_threads
from wfcv_assets.steps.tables import FoldTables
from wfcv_assets.store.folds import FOLD_ASSETS, FoldPlan
from wfcv_assets.store.manifests import FoldsManifest
from wfcv_assets.store.schemas import validated
from wfcv_assets.store.snapshot import staging

# For each fold in turn, its error if it failed. One fold's failure spares the others.
Errors = Iterator[Exception | None]


def store_folds(folder: Path, key: str, folds: list[Fold]) -> None:
    """Store an experiment's folds, and drop the results of any others."""
    names = [fold.key for fold in folds]
    with staging(folder / "folds") as stage:
        stage.publish(FoldsManifest(key=key, folds=names))
    for asset in FOLD_ASSETS:
        for partition in folder.glob(f"{asset}/[!.]*/"):
            if partition.name not in names:
                shutil.rmtree(partition)


def store_labels(recipe: Recipe, folds: list[FoldPlan], tables: FoldTables) -> Errors:
    labelled = recipe.label([one.fold for one in folds], tables.outcomes())
    return (attempt(one.labels.save, labels) for one, labels in zip(folds, labelled, strict=True))


def store_boosters(
    recipe: Recipe,
    folds: list[FoldPlan],
    tables: FoldTables,
    fits: Fits,
    progress: Callable[[int, int], None],
) -> Errors:
    labelled = {one.fold: labels for one in folds if (labels := one.labels.current)}
    choices = recipe.choose(labelled, tables.outcomes(), tables.features, fits, progress)
    for one in folds:
        choice = next(choices) if one.fold in labelled else one.labels.lack
        yield choice if isinstance(choice, Exception) else attempt(one.boosters.save, choice)


def store_signals(recipe: Recipe, folds: list[FoldPlan], tables: FoldTables, fits: Fits) -> Errors:
    def store(one: FoldPlan) -> None:
        labels, choice, rows = one.labels.require(), one.boosters.require(), tables.scored(one.fold)
        score, scored = recipe.score(labels, choice, rows, tables.features, fits)
        if scored is None:
            return one.signals.save(score)
        oos = assemble_oos_predictions([(one.fold, scored.oos)]).reset_index()
        each = scored.candidates.reset_index()
        each.insert(1, "fold", pd.Categorical([one.name]).repeat(len(each)))
        stored = {
            "oos": validated(oos, "oos", "signals"),
            "candidates": validated(each, "candidates"),
        }
        return one.signals.save(score, stored)

    return in_threads(store, folds, fits.compute)
