"""A block of bars with its surroundings, for tables that look back or ahead."""

from collections.abc import Callable
from functools import lru_cache

import pandas as pd

from wfcv_assets.store.chunks import BlockTable

__all__ = ["Neighbourhoods"]


class Neighbourhoods:
    """Computes a block of a table from that block of bars and so many rows on either side."""

    def __init__(self, bars: BlockTable, before: int, after: int = 0) -> None:
        self._bars, self._before, self._after = bars, before, after
        by_file = {block["file"]: block for block in bars.blocks}
        self._read = lru_cache(maxsize=4)(lambda file: bars.read([by_file[file]]))

    def key(self, position: int) -> list[str]:
        return [block["key"] for block in self._bars.around(position, self._before, self._after)]

    def compute(
        self, position: int, function: Callable[[pd.DataFrame], pd.DataFrame]
    ) -> pd.DataFrame:
        own = self._bars.blocks[position]
        blocks = self._bars.around(position, self._before, self._after)
        start = sum(block["rows"] for block in blocks[: blocks.index(own)])
        rows = pd.concat([self._read(block["file"]) for block in blocks])
        first, last = rows.index[[start, start + own["rows"] - 1]]
        needed = rows.iloc[max(start - self._before, 0) : start + own["rows"] + self._after]
        return function(needed).loc[first:last]
