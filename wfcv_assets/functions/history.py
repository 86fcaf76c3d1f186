"""The bars that a function is given."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from wfcv_assets.functions.cleared import Cleared


@dataclass(frozen=True)
class History:
    """A dataset's bars, and those of the function's inputs.

    The last `waiting` bars lack an input. `cleared` is from the last check of the same code.
    """

    bars: pd.DataFrame
    inputs: Mapping[str, pd.DataFrame]
    waiting: int = 0
    cleared: Cleared | None = None

    def cut(self, start: int, stop: int) -> "History":
        """A private copy of these bars, and of no input bar known later than the last of them."""
        inputs = {}
        for name, bars in self.inputs.items():
            known_at = self.bars["known_at"].iloc[[start, stop - 1]]
            begin, end = bars["known_at"].searchsorted(known_at, side="right")
            inputs[name] = _copy(bars.iloc[max(begin - 1, 0) if start else 0 : end])
        return History(_copy(self.bars.iloc[start:stop]), inputs)


def _copy(bars: pd.DataFrame) -> pd.DataFrame:
    return bars.copy().set_axis(bars.index.copy(deep=True))
