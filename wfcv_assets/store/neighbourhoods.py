"""A chunk of bars with its surroundings, for tables that look back or ahead."""

from collections.abc import Callable
from functools import lru_cache

import pandas as pd

from wfcv_assets.store.chunks import ChunkedTable, frame_digest
from wfcv_assets.store.manifests import BarsManifest


class Neighbourhoods:
    """Computes a chunk of a table from that chunk of bars and so many rows on either side."""

    def __init__(self, bars: ChunkedTable[BarsManifest], before: int, after: int = 0) -> None:
        self._bars, self._before, self._after = bars, before, after
        by_file = {chunk.file: chunk for chunk in bars.chunks}
        self._read = lru_cache(maxsize=8)(lambda file: bars.read([by_file[file]]))

    def key(self, position: int) -> list[str]:
        chunks, newest = (
            self._bars.around(position, self._before, self._after),
            self._bars.chunks[-1],
        )
        keys = [chunk.key for chunk in chunks]
        if chunks[-1] is newest and position < len(self._bars.chunks) - 1:
            # That one grows with every bar, and only its first rows are read.
            keys[-1] = frame_digest(self._read(newest.file).iloc[: self._after])
        return keys

    def compute(
        self, position: int, function: Callable[[pd.DataFrame], pd.DataFrame]
    ) -> pd.DataFrame:
        own = self._bars.chunks[position]
        chunks = self._bars.around(position, self._before, self._after)
        start = sum(chunk.rows for chunk in chunks[: chunks.index(own)])
        rows = pd.concat([self._read(chunk.file) for chunk in chunks])
        first, last = rows.index[[start, start + own.rows - 1]]
        needed = rows.iloc[max(start - self._before, 0) : start + own.rows + self._after]
        return function(needed).loc[first:last]
