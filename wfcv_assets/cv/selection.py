"""Nested selection: the candidate that did best on the window before the one to be predicted."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from wfcv_assets.cv.folds import Fold
from wfcv_assets.cv.labels import rows_between, training_rows
from wfcv_assets.models.lightgbm.settings import ModelSettings
from wfcv_assets.targets.task import Task

__all__ = ["Selection", "by_candidate", "select_candidate"]


@dataclass(frozen=True)
class Selection:
    """`chosen` and `losses` follow the order of `ModelSettings.candidates`."""

    chosen: int
    losses: list[float]
    cv_rows: int = 0
    note: str = ""


def by_candidate(per_grid_point: Sequence[np.ndarray]) -> np.ndarray:
    """Merge each fit's rows, one per entry of `rounds`, into a row per candidate."""
    stacked = np.stack(per_grid_point, axis=1)
    return stacked.reshape(stacked.shape[0] * stacked.shape[1], stacked.shape[2])


def select_candidate(
    fold: Fold,
    outcomes: pd.DataFrame,
    inner_predictions: Sequence[np.ndarray],
    inner_threshold: float,
    task: Task,
    model: ModelSettings,
) -> Selection:
    """Choose by CV loss, given each inner fit's predictions for the inner validation window."""
    count = len(model.candidates)
    if count == 1:
        return Selection(0, [np.nan])
    cv = training_rows(outcomes, fold.cv)
    if not inner_predictions or cv.empty:
        lack = "CV row" if inner_predictions else "inner model"
        return Selection(count // 2, [np.nan] * count, note=f"no {lack}, so the middle candidate")
    predicted = rows_between(outcomes, fold.inner.val_start, fold.inner.val_end).index
    predictions = by_candidate(inner_predictions)[:, predicted.searchsorted(cv.index)]
    losses = task.losses(predictions, task.targets(cv["outcome"].to_numpy(), inner_threshold))
    return Selection(int(np.argmin(losses)), losses.tolist(), len(cv))
