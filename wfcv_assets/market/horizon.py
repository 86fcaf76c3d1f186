"""Where a label ends: after so many bars, or after so much clock time."""

import re
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from wfcv_assets.errors import WfcvError
from wfcv_assets.market.sessions import Session, instants_of
from wfcv_assets.validation import describe_duration, parse_duration

_HOLE = np.timedelta64(5, "D")


class Reach(NamedTuple):
    """For each bar: the last row within its horizon, and whether the horizon ends there."""

    row: np.ndarray
    ends: np.ndarray


@dataclass(frozen=True)
class Horizon:
    """A number of `bars`, which span `clock` time if the horizon was given that way."""

    bars: int
    clock: pd.Timedelta | None = None

    @staticmethod
    def read(text: str) -> int | pd.Timedelta:
        """Read "15 bars" or "15min"."""
        rows = re.fullmatch(r"\s*(\d{1,9})\s*bars?\s*", text, re.IGNORECASE)
        try:
            length = int(rows[1]) if rows else parse_duration(text)
        except WfcvError:
            length = 0
        if not length:
            raise WfcvError(f'{text!r} is not a horizon. Write it like "15min", "4h" or "15 bars".')
        return length

    @classmethod
    def resolve(cls, text: str, bar_size: pd.Timedelta) -> Self:
        length = cls.read(text)
        if isinstance(length, int):
            return cls(length)
        if bar_size >= pd.Timedelta(days=1):
            raise WfcvError(f'On daily bars, write horizon {text!r} as a count, like "5 bars".')
        if length % bar_size:
            nearest = describe_duration(max(round(length / bar_size), 1) * bar_size)
            raise WfcvError(
                f"horizon {text!r} is not a whole number of bars: the bar size is "
                f'{describe_duration(bar_size)}. Use "{nearest}", or a count like "4 bars".'
            )
        return cls(length // bar_size, length)

    @property
    def most_rows(self) -> int:
        """How many bars it can span: each session's last may be short, and so let one more in."""
        return self.bars if self.clock is None else self.bars + self.clock.days + 1

    def reach(self, times: pd.DatetimeIndex, session: Session, max_gap: pd.Timedelta) -> Reach:
        rows = np.arange(len(times))
        if self.clock is None:
            last = np.minimum(rows + self.bars, last_row_before_hole(times))
            return Reach(last, last == rows + self.bars)
        stamps, targets = instants_of(times), instants_of(times + self.clock)
        last = np.searchsorted(stamps, targets, side="right") - 1
        # Vendors omit bars with no trade; across such a pause the last close still stands.
        day = session.locate(times).day
        brief_pause = np.append((np.diff(stamps) <= max_gap) & (day[1:] == day[:-1]), False)
        return Reach(last, (stamps[last] == targets) | (brief_pause[last] & (last > rows)))

    def ends_in_session(self, times: pd.DatetimeIndex, session: Session) -> np.ndarray:
        """False where the weekly hours alone put the horizon's end in a closure."""
        if self.clock is None:
            return np.ones(len(times), dtype=bool)
        return session.locate(times + self.clock).is_open


def default_max_gap(bar_size: pd.Timedelta) -> pd.Timedelta:
    """The longest pause in trading that a clock horizon may end in."""
    return max(pd.Timedelta(minutes=30), 2 * bar_size)


def last_row_before_hole(times: pd.DatetimeIndex) -> np.ndarray:
    """For each row, the last one that it reaches without a gap of more than five days."""
    edges = np.append(np.flatnonzero(np.diff(instants_of(times)) > _HOLE), len(times) - 1)
    return edges[np.searchsorted(edges, np.arange(len(times)))]
