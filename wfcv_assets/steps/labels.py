"""`labels[fold]`: the threshold and purge of a fold's own window and of its inner one."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from wfcv_assets.cv.folds import Window
from wfcv_assets.cv.labels import label_window, mostly_empty
from wfcv_assets.cv.workers import attempt
from wfcv_assets.steps.run import Run
from wfcv_assets.steps.tables import past_outcomes
from wfcv_assets.store.folds import FoldPlan
from wfcv_assets.store.plan import Plan

__all__ = ["store_labels"]


def store_labels(
    run: Run, plan: Plan, folds: list[FoldPlan]
) -> Iterator[dict[str, Any] | Exception]:
    outcomes = past_outcomes(plan, folds)

    @cache
    def describe(window: Window) -> dict[str, Any]:
        labels = label_window(outcomes, window, plan.settings)
        return {
            "threshold": labels.threshold,
            "rows": len(labels.train),
            "rows_purged": labels.rows_purged,
            "mostly_empty": mostly_empty(outcomes, window),
            "tail_rows": int(labels.train.sum()),
            "purge_at": window.purge_at,
        }

    def store(fold: FoldPlan) -> dict[str, Any]:
        return fold.save("labels", {role: describe(w) for role, w in fold.windows.items()})

    return (attempt(store, fold) for fold in folds)
