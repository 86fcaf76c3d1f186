"""The stored rows that a set of folds reads."""

from functools import lru_cache
from threading import Lock

import numpy as np
import pandas as pd

from wfcv_assets.cv.workers import usable_memory
from wfcv_assets.market.sessions import instants_of
from wfcv_assets.store.folds import FoldPlan
from wfcv_assets.store.plan import Plan

__all__ = ["FeatureReader", "past_outcomes", "validation_rows"]

_MOST_CACHE_BYTES = 1_500_000_000


def past_outcomes(plan: Plan, folds: list[FoldPlan]) -> pd.DataFrame:
    """`outcome` and `label_end` from the folds' earliest training row to their last."""
    start = min(window.train_start for fold in folds for window in fold.windows.values())
    blocks = plan.returns.between(start, folds[-1].fold.train_end)
    return plan.returns.read(blocks, ["outcome", "label_end"])


def validation_rows(plan: Plan, fold: FoldPlan) -> pd.DataFrame:
    """The returns of a fold's validation bars, less those that still wait for features."""
    start, end = fold.fold.val_start, fold.fold.val_end
    rows = plan.returns.read(plan.returns.between(start, end))
    times = rows.index
    return rows[(times >= start) & (times < end) & (times <= plan.dataset.features.last)]


class FeatureReader:
    """Looks up feature rows by time, holding only about one training window of blocks."""

    def __init__(self, plan: Plan, folds: list[FoldPlan]) -> None:
        self._table, self._columns = plan.dataset.features, plan.columns
        self._starts = np.array([block["first"] for block in self._table.blocks])
        widest = self._table.between(folds[-1].fold.inner.train_start, folds[-1].fold.val_end)
        block_bytes = max(block["rows"] for block in self._table.blocks) * 4 * len(self._columns)
        affordable = min(_MOST_CACHE_BYTES, usable_memory() // 4) // block_bytes
        self._block = lru_cache(min(len(widest) + 2, affordable))(self._read_block)
        self._lock = Lock()

    def __call__(self, times: pd.DatetimeIndex) -> np.ndarray:
        wanted = instants_of(times).view(np.int64)
        matrix = np.empty((len(wanted), len(self._columns)), np.float32)
        bounds = np.append(wanted.searchsorted(self._starts), len(wanted))
        for position in np.flatnonzero(np.diff(bounds)):
            rows = slice(bounds[position], bounds[position + 1])
            with self._lock:
                stamps, values = self._block(position)
            matrix[rows] = values[stamps.searchsorted(wanted[rows])]
        return matrix

    def _read_block(self, position: int) -> tuple[np.ndarray, np.ndarray]:
        table = self._table.read_block(self._table.blocks[position], self._columns)
        values = np.column_stack([table[name].to_numpy() for name in self._columns])
        return table["ts"].to_numpy().view(np.int64), values
