"""What a trade after a bar would have made, at prices that could be had.

No trade is dropped for what happened once it was entered. Labels are, where a halt swallows
their end, and halts come with falls.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from wfcv_assets.errors import WfcvError
from wfcv_assets.evaluation.fills import filled_while_shut, first_traded, with_copies_flattened
from wfcv_assets.market.horizon import Horizon, last_row_before_hole
from wfcv_assets.market.opens import repeats_the_close
from wfcv_assets.market.prices import ReturnUnit, as_bars, move
from wfcv_assets.market.sessions import Session, instants_of

_DAY = pd.Timedelta(days=1)
_OPENS_JUDGED_TOGETHER = 200
# An open on a side of the book of its own repeats the last close half of the time at most.
_MOST_REPEATS = 0.6
# A true open lies beyond both closes around it, on one side, a third of the time at most.
_MOST_ASTRAY = 0.8
_FEWEST_TO_TELL = 50


class Trades(NamedTuple):
    """Long trades: the first and last row that each is held in, and its return or NaN."""

    first: np.ndarray
    last: np.ndarray
    returns: np.ndarray


@dataclass(frozen=True, eq=False)
class Market:
    """Bars to trade on, with the number of each one's session and its hour of the day.

    An open is `stale` where opens are `absent`, or most of those around it, or of its hour
    of the day, are `repeats` of the close before. `middles` are those of the bars' ranges, if
    they have any. A `shut` bar was filled in for a break or a weekend.
    """

    index: pd.DatetimeIndex
    sessions: np.ndarray
    days: np.ndarray  # of each session
    hours: np.ndarray
    opens: np.ndarray
    closes: np.ndarray
    middles: np.ndarray | None
    absent: np.ndarray
    repeats: np.ndarray
    stale: np.ndarray
    shut: np.ndarray
    last_before_hole: np.ndarray
    bar_size: pd.Timedelta
    horizon: Horizon
    unit: ReturnUnit

    @classmethod
    def of(
        cls, prices: pd.DataFrame | pd.Series, horizon: str, session: Session, unit: ReturnUnit
    ) -> Self:
        bars, bar_size = as_bars(prices, unit)
        if np.isinf(bars["close"]).any():
            raise WfcvError("The bars have an infinite close.")
        bars = with_copies_flattened(bars)
        length = Horizon.resolve(horizon, bar_size)
        opens, closes = bars["open"].to_numpy(float), bars["close"].to_numpy(float)
        before = np.append(closes[0], closes[:-1])
        # A table with no opens of its own has them filled in with its closes.
        absent = ~np.isfinite(opens) | (_local_share(opens == closes) == 1)
        if unit == "percent":
            absent |= opens <= 0
        for astray in (opens > np.maximum(before, closes), opens < np.minimum(before, closes)):
            if len(bars) >= _FEWEST_TO_TELL and _local_share(astray & ~absent).max() > _MOST_ASTRAY:
                absent = np.ones_like(absent)  # only the opens, or only the closes, were adjusted
        ranged = (bars["high"] > bars["low"]).any()
        middles = ((bars["high"] + bars["low"]) / 2).to_numpy(float) if ranged else None
        repeats = repeats_the_close(bars)
        hours = bars.index.hour.to_numpy(np.int8)
        copied = np.maximum(_local_share(repeats), hourly_share(repeats, hours))
        stale = absent | (copied > _MOST_REPEATS)
        opens = np.where(absent, before, opens) if absent.any() else opens
        holes = last_row_before_hole(bars.index).astype(np.int32)
        days, _, is_open = session.locate(bars.index)
        shut = filled_while_shut(closes == before, is_open)
        opening = np.append(True, days[1:] != days[:-1])
        calendar = bars.index, np.cumsum(opening, dtype=np.int32) - 1, days[opening], hours
        prices, flags = (opens, closes, middles), (absent, repeats, stale, shut)
        return cls(*calendar, *prices, *flags, holes, bar_size, length, unit)

    @property
    def is_daily(self) -> bool:
        return self.bar_size >= _DAY

    @property
    def times(self) -> np.ndarray:
        return instants_of(self.index)

    def trades(
        self, rows: np.ndarray, delay: np.ndarray | int, *, at_close: bool = False
    ) -> Trades:
        """Let `delay` bars pass after each row, enter at the next open, and hold for the horizon.

        A trade leaves at an open too, or it would dodge a halt at its start and risk none at its
        end; but it does not wait for the next session. `at_close` trades from close to close.
        """
        final, wanted = len(self.times) - 1, rows + delay + 1
        first = np.minimum(wanted, final)
        last, overdue = self._ends(first)
        unknown = (wanted > self.last_before_hole[rows]) | (last > final)
        last = np.minimum(last, final)
        # A shut bar shows a price that has passed, so the entry is where the market reopens.
        entered = first_traded(self.shut, first)
        unknown |= entered > last
        entry = self.closes[first - 1] if at_close else self.opens.take(entered, mode="clip")
        leaving = self.closes[last]
        if not at_close:
            after = np.minimum(last + 1, final)
            goes_on = (self.sessions[after] == self.sessions[last]) & (after > last)
            np.copyto(leaving, self.opens[after], where=goes_on)
        np.copyto(leaving, self.opens[last], where=overdue & ~self.stale[last])
        return Trades(first, last, np.where(unknown, np.nan, move(entry, leaving, self.unit)))

    def stale_after(self, rows: np.ndarray) -> np.ndarray:
        return self.stale.take(rows + 1, mode="clip")

    def _ends(self, first: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The last row of each trade, and whether the horizon ran out in a pause before it."""
        last, overdue = first + (self.horizon.bars - 1), np.zeros(len(first), bool)
        if self.horizon.clock is not None:
            due = self.times[first] + (self.horizon.clock - self.bar_size).to_timedelta64()
            # Searching is slow, and only a pause calls for it.
            paused = (self.times.take(last, mode="clip") != due) | (last >= len(self.times))
            last[paused] = self.times.searchsorted(due[paused])
            resumed = self.times.take(last[paused], mode="clip")
            overdue[paused] = resumed >= due[paused] + self.bar_size
        return last, overdue


def non_overlapping(first: np.ndarray, last: np.ndarray) -> list[int]:
    """The trades taken by someone who holds one position at a time."""
    next_free = first.searchsorted(last, side="right").tolist()
    taken, row = [], 0
    while row < len(next_free):
        taken.append(row)
        row = max(next_free[row], row + 1)
    return taken


def hourly_share(flags: np.ndarray, hours: np.ndarray) -> np.ndarray:
    """For each row, the share of flags in its hour of the day: nights are thinner than days."""
    return (np.bincount(hours, flags) / np.maximum(np.bincount(hours), _FEWEST_TO_TELL))[hours]


def _local_share(flags: np.ndarray) -> np.ndarray:
    """For each row, the share of flags in its part of the history: vendors change their ways."""
    parts = max(len(flags) // _OPENS_JUDGED_TOGETHER, 1)
    edges = np.linspace(0, len(flags), parts + 1, dtype=int)
    sizes = np.diff(edges)
    return np.repeat(np.add.reduceat(flags, edges[:-1], dtype=int) / sizes, sizes)
