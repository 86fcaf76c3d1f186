"""Exactly what LightGBM is given for one window: purged, labelled and perhaps thinned."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from wfcv_assets.errors import WfcvError, listing
from wfcv_assets.market.sessions import instants_of
from wfcv_assets.models.lightgbm.parameters import check_loss_scale, grid_parameters
from wfcv_assets.models.lightgbm.settings import ModelSettings
from wfcv_assets.targets.task import Task

__all__ = ["FeatureLookup", "FitInput", "feature_matrix", "fit_inputs"]

# The float32 feature rows at the given times.
FeatureLookup = Callable[[pd.DatetimeIndex], np.ndarray]

_AUTO_MIN_ROWS = 100_000
_AUTO_ROWS_KEPT = 22_000
_AUTO_MAX_THIN = 15
_AUTO_MAX_BIN = 63
_CALIBRATION_ROWS = 30_000


@dataclass(frozen=True)
class FitInput:
    """All that decides a fit. `calibration` rows stand for all training rows of a thinned one."""

    features: np.ndarray
    targets: np.ndarray
    weights: np.ndarray | None
    calibration: np.ndarray | None
    parameters: dict[str, Any]
    rounds: tuple[int, ...]
    thin: int


def fit_inputs(
    rows: pd.DataFrame, threshold: float, features: FeatureLookup, task: Task, model: ModelSettings
) -> list[FitInput]:
    """One input per grid point for these training rows, all sharing their arrays."""
    if len(rows) <= 1:  # LightGBM cannot bag a single row
        return []
    thin, outcomes = _thinning(len(rows), task, model), rows["outcome"].to_numpy()
    automatic = {"max_bin": _AUTO_MAX_BIN} if model.thin == "auto" and thin > 1 else {}
    grid = grid_parameters(model, task.objective, automatic)
    for parameters in grid:
        check_loss_scale(parameters, outcomes)
    times, weights, calibration = rows.index, None, None
    if thin > 1:
        seed = grid[0]["seed"]
        tail = task.labels(outcomes, threshold) == 1
        kept = tail | _one_in(thin, times, f"thin {seed}")
        # The kept rows would bias the signal threshold, so it gets a sample blind to the label.
        sampled = _one_in(max(len(rows) // _CALIBRATION_ROWS, 1), times, f"calibrate {seed}")
        calibration = features(times[sampled])
        times, outcomes = times[kept], outcomes[kept]
        weights = np.where(tail[kept], 1, thin).astype(np.float32)
    matrix, targets = features(times), task.targets(outcomes, threshold).astype(np.float32)
    return [
        FitInput(matrix, targets, weights, calibration, parameters, model.rounds, thin)
        for parameters in grid
    ]


def feature_matrix(table: pd.DataFrame) -> np.ndarray:
    """A caller's features as the platform stores them: float32, columns in order of name."""
    if bad := [n for n, kind in table.dtypes.items() if not pd.api.types.is_numeric_dtype(kind)]:
        raise WfcvError(f"These features are not numeric: {listing(bad)}. Encode or drop them.")
    if table.columns.empty or table.columns.has_duplicates:
        raise WfcvError("The features need at least one column, each with a name of its own.")
    matrix = table[sorted(table.columns, key=str)].to_numpy(np.float32, na_value=np.nan)
    return np.ascontiguousarray(np.where(np.isinf(matrix), np.nan, matrix))


def _thinning(rows: int, task: Task, model: ModelSettings) -> int:
    if model.thin != "auto":
        return model.thin
    if rows < _AUTO_MIN_ROWS or not task.is_classifier:
        return 1
    return min(rows // _AUTO_ROWS_KEPT, _AUTO_MAX_THIN)


def _one_in(count: int, times: pd.DatetimeIndex, seed: str) -> np.ndarray:
    """Draw rows by a hash of their time, so that no row's fate depends on another's."""
    salt = pd.util.hash_array(np.array([seed], dtype=object))
    return pd.util.hash_array(instants_of(times).view(np.uint64) ^ salt) % count == 0
