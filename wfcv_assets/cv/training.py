"""Exactly what a learner is given for one window: purged, labelled and perhaps thinned."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from wfcv_assets.cv.thinning import Thinning
from wfcv_assets.errors import WfcvError, listing
from wfcv_assets.market.sessions import instants_of
from wfcv_assets.models.learner import TrainingSet
from wfcv_assets.targets.task import Limits, Task


class Features(NamedTuple):
    """The names of the columns, and their float32 rows `at` any of the bars' times."""

    columns: list[str]
    at: Callable[[pd.DatetimeIndex], np.ndarray]


def training_set(
    rows: pd.DataFrame,
    limits: Limits,
    features: Features,
    task: Task,
    thinning: Thinning,
    weights: np.ndarray | None = None,
) -> TrainingSet:
    """`rows` have survived the purge, and set the `limits`."""
    targets = task.targets(rows["outcome"].to_numpy(), limits).astype(np.float32)
    calibration, thin = None, 1
    if kept := thinning.keep(rows, targets == 1 if task.is_classifier else None, weights):
        # Read together, so that a long window's features are gone through once.
        wanted = np.zeros(len(rows), bool)
        wanted[kept.rows] = wanted[kept.calibration] = True
        matrix, place = features.at(rows.index[wanted]), np.flatnonzero(wanted).searchsorted
        calibration, thin = matrix.take(place(kept.calibration), axis=0), kept.step
        matrix = matrix.take(place(kept.rows), axis=0)
        weights = kept.stands_for * (1 if weights is None else weights[kept.rows])
        rows, targets = rows.iloc[kept.rows], targets[kept.rows]
    else:
        matrix = features.at(rows.index)
    if weights is not None:
        weights = weights.astype(np.float32)
    ends = instants_of(rows["label_end"])
    return TrainingSet(matrix, targets, ends, weights, calibration, thin, features.columns)


def feature_matrix(table: pd.DataFrame) -> np.ndarray:
    """A caller's features as the platform stores them: float32, columns in order of name."""
    if bad := [n for n, kind in table.dtypes.items() if not pd.api.types.is_numeric_dtype(kind)]:
        raise WfcvError(f"These features are not numeric: {listing(bad)}. Encode or drop them.")
    if table.columns.empty or table.columns.has_duplicates:
        raise WfcvError("The features need at least one column, each with a name of its own.")
    matrix = table[sorted(table.columns, key=str)].to_numpy(np.float32, na_value=np.nan)
    return np.ascontiguousarray(np.where(np.isinf(matrix), np.nan, matrix))
