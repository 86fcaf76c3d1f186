"""How large a move to expect after each bar, from that bar and earlier ones alone.

Much of a move's size is its time of day. Trailing volatility misses that: it is low just before
the cash open, so a model of returns scaled by it learns the clock instead of the direction.
"""

from dataclasses import dataclass
from itertools import pairwise
from math import ceil, prod
from typing import Self

import numpy as np
import pandas as pd

from wfcv_assets.market.horizon import Horizon, last_row_before_hole
from wfcv_assets.market.prices import ReturnUnit, move
from wfcv_assets.market.rolling import lagged, ratio, trailing
from wfcv_assets.market.sessions import Session

_DAY, _LONGEST_DAY, _MINUTE = map(pd.Timedelta, ("24h", "25h", "1min"))
_USUAL_DAYS, _FEWEST_DAYS = 40, 5
# The share of the forecast that ignores recent volatility, since that fades over the horizon.
_FADED = 1 / 7
# A normal variable's standard deviation over its mean size. Sizes suffer less from outliers.
_DEVIATION_PER_SIZE = np.sqrt(np.pi / 2)


def expected_size(
    close: pd.Series,
    bar_size: pd.Timedelta,
    horizon: Horizon,
    volatility_bars: int,
    session: Session,
    unit: ReturnUnit,
    last: int | None = None,
) -> np.ndarray:
    """The standard deviation to expect of the return over the horizon: each bar's, or the `last`.

    It is the usual size of the bars ahead at their times of day, times how large recent bars were
    for theirs. It is NaN at first, and final once `warm_up_rows` precede it.
    """
    prices, times = close.to_numpy(), close.index
    after_hole = lagged(last_row_before_hole(times), 1) < np.arange(len(times))
    sizes = np.where(after_hole, np.nan, np.abs(move(lagged(prices, 1), prices, unit)))
    windows, last = _windows(volatility_bars), last or len(times)
    first = max(len(times) - last - max(windows), 0)
    usual, ahead = _usual_sizes(sizes, times, bar_size, horizon, session, first)
    recent = np.mean([_against_usual(sizes[first:], usual, w) for w in windows], axis=0)
    recent[:volatility_bars] = np.nan
    return (_DEVIATION_PER_SIZE * ahead * (_FADED + (1 - _FADED) * recent))[-last:]


def warm_up_rows(bar_size: pd.Timedelta, volatility_bars: int) -> int:
    """How many earlier bars an expected size can read."""
    return max(_windows(volatility_bars)) + (_USUAL_DAYS + 1) * ceil(_LONGEST_DAY / bar_size)


def _windows(volatility_bars: int) -> tuple[int, int, int]:
    return ceil(volatility_bars / 3), volatility_bars, 4 * volatility_bars


def _against_usual(sizes: np.ndarray, usual: np.ndarray, window: int) -> np.ndarray:
    """The size of the last `window` bars over their usual size, as far as both are known."""
    known = ~np.isnan(sizes + usual)

    def total(values: np.ndarray) -> np.ndarray:
        padded = np.append(np.zeros(window), np.where(known, values, 0))
        return trailing(np.add, padded, window)[window:]

    return ratio(total(sizes), total(usual))


def _usual_sizes(
    sizes: np.ndarray,
    times: pd.DatetimeIndex,
    bar_size: pd.Timedelta,
    horizon: Horizon,
    session: Session,
    first: int,
) -> tuple[np.ndarray, np.ndarray]:
    """The usual size of each bar from the `first`, and of its horizon's move, by earlier days."""
    # The market's own clock, with each day begun at the open, so daylight saving moves nothing.
    clock = session.wall_clock(times) - session.open_offset
    dates, slot_size = clock.normalize(), max(bar_size, _MINUTE)
    day, slot = pd.factorize(dates)[0], ((clock - dates) // slot_size).to_numpy()

    known, shape = ~np.isnan(sizes), (day[-1] + 1, ceil(_DAY / slot_size))
    cells = np.ravel_multi_index((day[known], slot[known]), shape)
    totals, counts = (
        np.bincount(cells, weights, prod(shape)).reshape(shape) for weights in (sizes[known], None)
    )

    clock, dates, day, slot = (values[first:] for values in (clock, dates, day, slot))
    # Where each bar ends, and where a clock horizon from there does, counted in slots.
    start = ((clock - dates) // bar_size + 1).to_numpy() * (bar_size / slot_size)
    length = horizon.clock or pd.Timedelta(0)
    end = start + (length - _days_off(clock, length, session)) / slot_size

    usual, ahead = np.full((2, len(day)), np.nan)
    edges = np.searchsorted(day, np.arange(day[0], shape[0] + 1))
    for today, bounds in enumerate(pairwise(edges), day[0]):
        rows, past = slice(*bounds), slice(max(today - _USUAL_DAYS, 0), today)
        if today < _FEWEST_DAYS or not totals[past].any():
            continue
        typical = _UsualDay.of(totals[past], counts[past])
        usual[rows] = typical.sizes[slot[rows]]
        bars = typical.bars_between(start[rows], end[rows]) if horizon.clock else horizon.bars
        # A bar has a return only if another follows it.
        ahead[rows] = typical.size_of_next(np.maximum(bars, 1), start[rows])
    return usual, ahead


def _days_off(clock: pd.DatetimeIndex, length: pd.Timedelta, session: Session) -> np.ndarray:
    """The time that each clock horizon spends in whole days with no session."""
    first = clock.to_numpy("M8[D]") + 1
    last = np.maximum((clock + length).to_numpy("M8[D]"), first)
    return last - np.busday_count(first, last, session.weekmask) - first


@dataclass(frozen=True)
class _UsualDay:
    """A bar's mean size in each slot of the day, and running totals at the slots' edges."""

    sizes: np.ndarray
    edges: np.ndarray
    bars: np.ndarray
    variance: np.ndarray

    @classmethod
    def of(cls, totals: np.ndarray, counts: np.ndarray) -> Self:
        """From the total size and the number of bars, by day and slot."""
        total, count = totals.sum(axis=0), counts.sum(axis=0)
        # One average bar joins each slot, so a slot that seldom trades or moves has a size too.
        sizes = (total + total.sum() / count.sum()) / (count + 1)
        bars = count / len(counts)
        running = (np.append(0, np.cumsum(values)) for values in (bars, bars * sizes**2))
        return cls(sizes, np.arange(len(sizes) + 1), *running)

    def bars_between(self, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        return _daily(end, self.edges, self.bars) - _daily(start, self.edges, self.bars)

    def size_of_next(self, bars: np.ndarray, start: np.ndarray) -> np.ndarray:
        """The size of the move over so many bars after `start`. Their variances add up."""
        before = _daily(start, self.edges, self.bars)
        begun, ended = (_daily(n, self.bars, self.variance) for n in (before, before + bars))
        return np.sqrt(ended - begun)


def _daily(at: np.ndarray, known: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Interpolate a running total whose day repeats."""
    days, rest = np.divmod(at, known[-1])
    return days * totals[-1] + np.interp(rest, known, totals)
