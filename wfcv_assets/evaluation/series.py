"""A trial's excess return by session: all that is needed to tell how alike two trials are."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from typing import Self

import numpy as np
import pandas as pd

from wfcv_assets.evaluation.ranking import share


@dataclass(frozen=True, eq=False)
class SessionSeries:
    """The excess return per signal is the sum of `gain` over the sum of `size`.

    Each array has a row for every session in which a trade could be judged, and none if the
    excess is unknown. Sessions of one `block` are not independent, since their trades overlap.
    """

    day: np.ndarray  # datetime64[D]
    block: np.ndarray
    gain: np.ndarray
    size: np.ndarray

    @classmethod
    def from_frame(cls, frame: pd.DataFrame) -> Self:
        numbers = (frame[name].to_numpy(float) for name in ("gain", "size"))
        return cls(frame["day"].to_numpy("M8[D]"), frame["block"].to_numpy(np.int64), *numbers)

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(vars(self) | {"day": self.day.astype("M8[us]")})

    def __len__(self) -> int:
        return len(self.day)

    @property
    def luck(self) -> np.ndarray:
        """What each session added to the error of the excess return. It sums to zero."""
        total = self.size.sum()
        return (self.gain - share(self.gain.sum(), total) * self.size) / total

    @property
    def block_sessions(self) -> int:
        return int(np.bincount(self.block).max(initial=1))


def by_block(
    series: Sequence[SessionSeries], longest: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Luck and gain, with a column for each series and a row for each block of the slowest.

    The calendar holds the sessions of all of them, so a column is zero outside its own period.
    """
    days = np.unique(np.concatenate([one.day for one in series]))
    length = min(max(one.block_sessions for one in series), longest or len(days))
    luck, gain = np.zeros((2, ceil(len(days) / length), len(series)))
    for column, one in enumerate(series):
        block = days.searchsorted(one.day) // length
        luck[:, column] = np.bincount(block, one.luck, len(luck))
        gain[:, column] = np.bincount(block, one.gain, len(gain))
    return luck, gain


def summed_luck(series: Sequence[SessionSeries], scales: np.ndarray) -> SessionSeries:
    """One whose luck is in proportion to the sum of theirs, each times its scale."""
    days = np.unique(np.concatenate([one.day for one in series]))
    blocks = np.arange(len(days)) // max(one.block_sessions for one in series)
    luck, _ = by_block(series, longest=1)
    return SessionSeries(days, blocks, luck @ scales, np.ones(len(days)))
