"""`boosters[fold]`: get the fold's own and inner fits from the cache, and choose a candidate."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
import xxhash

from wfcv_assets.cv.fit import Fit
from wfcv_assets.cv.folds import Window
from wfcv_assets.cv.labels import rows_between, training_rows
from wfcv_assets.cv.selection import select_candidate
from wfcv_assets.cv.training import FitInput, fit_inputs
from wfcv_assets.cv.workers import attempt, fit_all, in_threads
from wfcv_assets.steps.run import Run
from wfcv_assets.steps.tables import FeatureReader, past_outcomes
from wfcv_assets.store.fits import fit_key
from wfcv_assets.store.folds import FoldPlan
from wfcv_assets.store.plan import Plan

__all__ = ["predict_once", "store_boosters"]

_MOST_REMEMBERED_BYTES = 500_000_000


def store_boosters(
    run: Run, plan: Plan, folds: list[FoldPlan]
) -> Iterator[dict[str, Any] | Exception]:
    settings, outcomes, features = (
        plan.settings,
        past_outcomes(plan, folds),
        FeatureReader(plan, folds),
    )
    thresholds = {
        window: labels[role]["threshold"]
        for fold in folds
        if (labels := fold.record("labels"))
        for role, window in reversed(fold.windows.items())
    }
    trained, errors = _train(run, plan, thresholds, outcomes, features)

    def choose(fold: FoldPlan) -> dict[str, Any]:
        fold.require("labels")
        for window in fold.windows.values():
            if window in errors:
                raise errors[window]
        record: dict[str, Any] = {role: trained[window] for role, window in fold.windows.items()}
        inner, inner_fits = fold.fold.inner, record.get("inner", {}).get("fits", [])
        predictions = []
        if inner_fits:
            cv = features(rows_between(outcomes, inner.val_start, inner.val_end).index)
            predictions = [predict_once(run, key, plan.cache.load(key), cv) for key in inner_fits]
        threshold = thresholds.get(inner, np.nan)
        selection = select_candidate(
            fold.fold, outcomes, predictions, threshold, settings, settings
        )
        record |= {"selection": asdict(selection), "fits": record["own"]["fits"] + inner_fits}
        if record["own"]["fits"]:
            point, rounds, text = settings.candidates[selection.chosen]
            facts = plan.cache.facts(key := record["own"]["fits"][point])
            record["model"] = facts | {"key": key, "rounds": rounds, "settings": text}
        return fold.save("boosters", record)

    return in_threads(choose, folds, run.project.compute)


def predict_once(run: Run, key: str, fit: Fit, features: np.ndarray) -> np.ndarray:
    """`fit.predict`, remembered until it is asked for a second time."""
    question = key, xxhash.xxh3_128_hexdigest(features.ravel().data)
    if (remembered := run.predictions.pop(question, None)) is not None:
        return remembered
    predictions = fit.predict(features)
    if len(run.predictions) * predictions.nbytes < _MOST_REMEMBERED_BYTES:
        run.predictions[question] = predictions
    return predictions


def _train(
    run: Run,
    plan: Plan,
    thresholds: dict[Window, float],
    outcomes: pd.DataFrame,
    features: FeatureReader,
) -> tuple[dict[Window, dict[str, Any]], dict[Window, Exception]]:
    """Make sure that each window's fits are cached, and say what rows they were really given."""
    trained: dict[Window, dict[str, Any]] = {}
    errors: dict[Window, Exception] = {}
    dispatched: set[str] = set()
    total = len(thresholds) * len(plan.settings.grid_points)

    def prepare(window: Window) -> dict[str, FitInput]:
        rows, settings = training_rows(outcomes, window), plan.settings
        inputs = fit_inputs(rows, thresholds[window], features, settings, settings)
        keys = [fit_key(given) for given in inputs]
        last = rows["label_end"].max() if len(rows) else None
        trained[window] = {"fits": keys, "rows": len(rows), "last_label_end": last}
        return dict(zip(keys, inputs, strict=True))

    def uncached() -> Iterator[tuple[str, FitInput]]:
        for window in thresholds:
            if isinstance(inputs := attempt(prepare, window), Exception):
                errors[window] = inputs
                continue
            for key, given in inputs.items():
                if key not in dispatched and key not in plan.cache:
                    dispatched.add(key)
                    yield key, given

    failed: dict[str, Exception] = {}
    for done, (key, fit) in enumerate(fit_all(uncached(), run.project.compute), start=1):
        if isinstance(fit, Exception):
            failed[key] = fit
            continue
        plan.cache.save(key, fit)
        run.fits_trained.add(key)
        unseen = total - len(trained) * len(plan.settings.grid_points)
        run.progress(f"{plan.name}: fitting", done, len(dispatched) + unseen)
    for window, record in trained.items():
        for key in failed.keys() & record["fits"]:
            errors[window] = failed[key]
    return trained, errors
