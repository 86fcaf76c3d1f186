"""`signals[fold]`: predict the validation window and apply the training threshold."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from wfcv_assets.cv.oos import assemble_oos_predictions, fold_status, why_empty
from wfcv_assets.cv.selection import Selection
from wfcv_assets.cv.signals import score_fold
from wfcv_assets.cv.workers import in_threads
from wfcv_assets.models.drift import feature_drift
from wfcv_assets.steps.boosters import predict_once
from wfcv_assets.steps.run import Run
from wfcv_assets.steps.tables import FeatureReader, validation_rows
from wfcv_assets.store import schemas
from wfcv_assets.store.files import write_parquet
from wfcv_assets.store.folds import FoldPlan
from wfcv_assets.store.plan import Plan

__all__ = ["store_signals"]


def store_signals(
    run: Run, plan: Plan, folds: list[FoldPlan]
) -> Iterator[dict[str, Any] | Exception]:
    settings, reader = plan.settings, FeatureReader(plan, folds)

    def score(fold: FoldPlan) -> dict[str, Any]:
        labels, boosters = fold.require("labels")["own"], fold.require("boosters")
        rows, keys = validation_rows(plan, fold), boosters["own"]["fits"]
        if lack := why_empty(labels["rows"], labels["mostly_empty"], len(rows)):
            return fold.save("signals", {"status": "empty", "rows": 0, "signals": 0, "note": lack})
        features, fits = reader(rows.index), [plan.cache.load(key) for key in keys]
        predictions = [predict_once(run, *pair, features) for pair in zip(keys, fits, strict=True)]
        selection = Selection(**boosters["selection"])
        scored = score_fold(
            rows, predictions, fits, selection, labels["threshold"], settings, settings
        )
        oos = schemas.validated(schemas.OOS, assemble_oos_predictions([(fold.fold, scored.oos)]))
        candidates = scored.candidates.reset_index()
        candidates.insert(1, "fold", pd.Categorical([fold.name]).repeat(len(candidates)))
        write_parquet(fold.folder / "oos.parquet", oos.reset_index())
        write_parquet(fold.folder / "candidates.parquet", candidates)
        point, rounds, _ = settings.candidates[selection.chosen]
        record = {
            "status": fold_status(scored.threshold),
            "rows": len(rows),
            "signals": int(oos["signal"].sum()),
            "threshold": scored.threshold,
            "note": _note(labels["threshold"], scored.threshold, selection),
            "candidate_scores": scored.candidate_scores.to_dict("list"),
            "importance": {
                "feature": plan.columns,
                "gain": fits[point].booster().feature_importance("gain", rounds).tolist(),
                "drift": feature_drift(fits[point].profile, features).tolist(),
            },
        }
        return fold.save("signals", record, "oos.parquet", "candidates.parquet")

    return in_threads(score, folds, run.project.compute)


def _note(label_threshold: float, signal_threshold: float, selection: Selection) -> str:
    notes = {
        "the fit is constant and gives no signal": np.isnan(signal_threshold),
        "so many returns are zero that the label threshold is 0, and only bars that moved "
        "count as the tail": label_threshold == 0,
        selection.note: bool(selection.note),
    }
    return "; ".join(note for note, applies in notes.items() if applies)
