"""Exactly what a learner is given for one window: purged, labelled and perhaps thinned."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from wfcv_assets.errors import WfcvError, listing
from wfcv_assets.market.sessions import instants_of
from wfcv_assets.models.learner import TrainingSet
from wfcv_assets.targets.task import Limits, Task

_AUTO_MIN_ROWS = 100_000
_AUTO_ROWS_KEPT = 22_000
_AUTO_MAX_THIN = 15
_CALIBRATION_ROWS = 30_000


class Features(NamedTuple):
    """The names of the columns, and their float32 rows `at` any of the bars' times."""

    columns: list[str]
    at: Callable[[pd.DatetimeIndex], np.ndarray]


def training_set(
    rows: pd.DataFrame,
    limits: Limits,
    features: Features,
    task: Task,
    thin: Literal["auto"] | int,
    seed: Any,
    weights: np.ndarray | None = None,
) -> TrainingSet:
    """`rows` have survived the purge, and set the `limits`."""
    thin = _automatic_thinning(len(rows), task) if thin == "auto" else thin
    calibration = None
    if thin > 1:
        tail = task.labels(rows["outcome"].to_numpy(), *limits.thresholds) == 1
        kept = tail | _one_in(thin, rows.index, f"thin {seed}")
        # The kept rows would bias the signal threshold, so it gets a sample blind to the label.
        sampled = _one_in(max(len(rows) // _CALIBRATION_ROWS, 1), rows.index, f"calibrate {seed}")
        calibration = features.at(rows.index[sampled])
        stands_for = np.where(tail, 1, thin)
        rows, weights = rows[kept], (stands_for if weights is None else stands_for * weights)[kept]
    if weights is not None:
        weights = weights.astype(np.float32)
    targets = task.targets(rows["outcome"].to_numpy(), limits).astype(np.float32)
    ends = instants_of(rows["label_end"])
    return TrainingSet(
        features.at(rows.index), targets, ends, weights, calibration, thin, features.columns
    )


def feature_matrix(table: pd.DataFrame) -> np.ndarray:
    """A caller's features as the platform stores them: float32, columns in order of name."""
    if bad := [n for n, kind in table.dtypes.items() if not pd.api.types.is_numeric_dtype(kind)]:
        raise WfcvError(f"These features are not numeric: {listing(bad)}. Encode or drop them.")
    if table.columns.empty or table.columns.has_duplicates:
        raise WfcvError("The features need at least one column, each with a name of its own.")
    matrix = table[sorted(table.columns, key=str)].to_numpy(np.float32, na_value=np.nan)
    return np.ascontiguousarray(np.where(np.isinf(matrix), np.nan, matrix))


def _automatic_thinning(rows: int, task: Task) -> int:
    if rows < _AUTO_MIN_ROWS or not task.is_classifier:
        return 1
    return min(rows // _AUTO_ROWS_KEPT, _AUTO_MAX_THIN)


def _one_in(count: int, times: pd.DatetimeIndex, seed: str) -> np.ndarray:
    """Draw rows by a hash of their time, so that no row's fate depends on another's."""
    salt = pd.util.hash_array(np.array([seed], dtype=object))
    return pd.util.hash_array(instants_of(times).view(np.uint64) ^ salt) % count == 0
