"""The stored rows that a set of folds reads."""

from functools import lru_cache
from threading import Lock

import numpy as np
import pandas as pd

from wfcv_assets.cv.folds import Window
from wfcv_assets.cv.labels import rows_between
from wfcv_assets.cv.training import Features
from wfcv_assets.cv.workers import usable_memory
from wfcv_assets.market.sessions import instants_of
from wfcv_assets.store.chunks import ChunkedTable
from wfcv_assets.store.manifests import FeaturesManifest, ReturnsManifest

_MOST_CACHE_BYTES = 1_000_000_000
_FEWEST_CACHED = 4


class FoldTables:
    """Holds only about one training window of features at a time."""

    def __init__(
        self,
        returns: ChunkedTable[ReturnsManifest],
        features: ChunkedTable[FeaturesManifest],
        columns: list[str],
        windows: list[Window],
    ) -> None:
        self.features = Features(columns, self._features_at)
        self._returns, self._table, self._columns = returns, features, columns
        self._span = min(w.train_start for w in windows), max(w.train_end for w in windows)
        self._starts = np.array([chunk.first for chunk in self._table.chunks])
        widest = features.between(windows[-1].train_start, max(w.val_end for w in windows[-2:]))
        chunk_bytes = max(chunk.rows for chunk in self._table.chunks) * 4 * len(self._columns)
        affordable = min(_MOST_CACHE_BYTES, usable_memory() // 4) // chunk_bytes
        # Each window is read in order, so a cache that cannot hold all of one would never hit.
        held = len(widest) + 2 if len(widest) + 2 <= affordable else min(_FEWEST_CACHED, affordable)
        self._chunk = lru_cache(held)(self._read_chunk)
        self._lock = Lock()

    def outcomes(self) -> pd.DataFrame:
        """What labels and weights are made from, from the earliest training row to the last."""
        own = [name for name in ("event", "weight") if name in self._returns.manifest.columns]
        return self._returns.read(
            self._returns.between(*self._span), ["outcome", "label_end", *own]
        )

    def scored(self, window: Window) -> pd.DataFrame:
        """The returns of its validation bars, less those that still wait for features."""
        bounds = window.val_start, window.val_end
        rows = rows_between(self._returns.read(self._returns.between(*bounds)), *bounds)
        return rows[rows.index <= self._table.last]

    def _features_at(self, times: pd.DatetimeIndex) -> np.ndarray:
        wanted = instants_of(times).view(np.int64)
        matrix = np.empty((len(wanted), len(self._columns)), np.float32)
        bounds = np.append(wanted.searchsorted(self._starts), len(wanted))
        for position in np.flatnonzero(np.diff(bounds)):
            rows = slice(bounds[position], bounds[position + 1])
            with self._lock:
                stamps, values = self._chunk(position)
            matrix[rows] = values[stamps.searchsorted(wanted[rows])]
        return matrix

    def _read_chunk(self, position: int) -> tuple[np.ndarray, np.ndarray]:
        table = self._table.read_chunk(self._table.chunks[position], self._columns)
        values = np.column_stack([table[name].to_numpy() for name in self._columns])
        return table["ts"].to_numpy().view(np.int64), values
