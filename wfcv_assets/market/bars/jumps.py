"""Roll gaps in a series that names no contracts. Each bar is judged by the sessions before it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

import numpy as np
import pandas as pd

from wfcv_assets.market.bars.rows import Rows, run_starts
from wfcv_assets.market.bars.settings import RollCycle

__all__ = [
    "Jumps",
    "find_jumps",
    "recurring_cycle",
    "rows_of_roll_dates",
    "suspected_rolls",
    "usual",
]

_SESSIONS_REMEMBERED = 20
_TIMES_THE_USUAL_GAP = 10
_SHARE_OF_AN_HOURS_MOVE = 0.6
_FEW_QUIET_BARS = np.timedelta64(10, "m")


@dataclass(frozen=True)
class Jumps:
    """Bars that open much further from the last close than bars had been doing."""

    row: np.ndarray
    gap: np.ndarray
    day: np.ndarray
    after_pause: np.ndarray


class _Cycle(NamedTuple):
    """A family of products' rolls: in which months, on which days, and how many show a pattern."""

    every: int
    remainder: int  # of the month, counted from 0
    days: Callable[[pd.DatetimeIndex], np.ndarray]
    run: int


def _near_third_friday(days: pd.DatetimeIndex) -> np.ndarray:
    third_friday = 15 + (4 - (days.day_of_week - days.day + 15)) % 7
    return np.asarray((days.day >= third_friday - 11) & (days.day <= third_friday + 3))


_CYCLES: dict[RollCycle, _Cycle] = {
    "index": _Cycle(3, 2, _near_third_friday, 3),  # and currencies
    "bonds": _Cycle(3, 1, lambda days: np.asarray(days.day >= 20), 4),
    "gold": _Cycle(2, 0, lambda days: np.asarray(days.day >= 22), 5),
    "crude": _Cycle(1, 0, lambda days: np.asarray((days.day >= 12) & (days.day <= 23)), 6),
    "gas": _Cycle(1, 0, lambda days: np.asarray(days.day >= 20), 6),  # and refined products
}


def usual(per_session: np.ndarray) -> np.ndarray:
    """The median over the sessions before each. NaN for the first."""
    recent = pd.Series(per_session).rolling(_SESSIONS_REMEMBERED, min_periods=1).median()
    return recent.shift(1).to_numpy()


def find_jumps(rows: Rows, size: np.timedelta64, *, in_points: bool) -> Jumps:
    close, days = rows["close"], rows["session"]
    starts = run_starts(days)
    counts = np.diff(starts, append=len(close))

    def from_last_close(prices: np.ndarray) -> np.ndarray:
        change = np.zeros(len(close))
        np.subtract(prices[1:], close[:-1], out=change[1:])
        if not in_points:
            change[1:] /= close[:-1]
        return change

    move = np.add.reduceat(np.abs(from_last_close(close)), starts) / counts
    hours_move = usual(move) * np.sqrt(np.timedelta64(1, "h") / size)
    gap = from_last_close(rows["open"])
    width = np.abs(gap)
    at_opens = width[starts]
    within = (np.add.reduceat(width, starts) - at_opens) / np.maximum(counts - 1, 1)
    floor = np.maximum(_TIMES_THE_USUAL_GAP * usual(within), _SHARE_OF_AN_HOURS_MOVE * hours_move)
    limit = np.repeat(floor, counts)
    # Prices move while the market is closed, and further over a weekend.
    rested = np.diff(days[starts], prepend=days[0]) > np.timedelta64(1, "D")
    for kind in (rested, ~rested):
        limit[starts[kind]] = np.fmax(floor[kind], _TIMES_THE_USUAL_GAP * usual(at_opens[kind]))
    row = np.flatnonzero(width > limit)
    pause = rows["ts"][row] - rows["ts"][row - 1] - size
    return Jumps(row, gap[row], days[row], (pause > _FEW_QUIET_BARS) | np.isin(row, starts))


def suspected_rolls(jumps: Jumps, cycle: RollCycle) -> np.ndarray:
    """The rows of the jumps near this cycle's expiries."""
    return _without_news(jumps, *_near_expiry(jumps, _CYCLES[cycle]))


def recurring_cycle(jumps: Jumps) -> RollCycle | None:
    """The cycle whose expiries have jumps that recur as only rolls do.

    This reads the whole series, so it may stop a run but must never decide a price.
    """
    for name, cycle in _CYCLES.items():
        inside, period = _near_expiry(jumps, cycle)
        # A vendor rolls either at opens or within sessions. News seldom strikes between two
        # adjacent bars, so a shorter run of those is enough.
        patterns = (
            (np.where(jumps.after_pause, 0, jumps.gap), cycle.run - 1),
            (np.where(jumps.after_pause, jumps.gap, 0), cycle.run),
            (jumps.gap, cycle.run),
        )
        if any(_recur(gap, inside, period, run) for gap, run in patterns):
            return name
    return None


def _near_expiry(jumps: Jumps, cycle: _Cycle) -> tuple[np.ndarray, np.ndarray]:
    """Whether each jump is near an expiry, and the number of that expiry."""
    months = jumps.day.astype("M8[M]").astype(np.int64)
    inside = (months % cycle.every == cycle.remainder) & cycle.days(pd.DatetimeIndex(jumps.day))
    return inside, months // cycle.every


def _largest_of_each(gap: np.ndarray, inside: np.ndarray, period: np.ndarray) -> dict[int, int]:
    candidates = np.flatnonzero(inside & (gap != 0))
    return {period[at]: at for at in candidates[np.argsort(np.abs(gap[candidates]))]}


def _recur(gap: np.ndarray, inside: np.ndarray, period: np.ndarray, run: int) -> bool:
    """Whether `run` successive expiries have a like jump, with few as large between them."""
    largest = _largest_of_each(gap, inside, period)
    for first in largest:
        if all(first + step in largest for step in range(run)):
            chain = gap[[largest[first + step] for step in range(run)]]
            during = (period >= first) & (period < first + run)
            rivals = (during & (np.abs(gap) >= np.abs(chain).min() / 2)).sum() - run
            alike = abs(np.sign(chain).sum()) == run or run >= 5
            if alike and rivals <= (run - 1) // 2:
                return True
    return False


def _without_news(jumps: Jumps, inside: np.ndarray, period: np.ndarray) -> np.ndarray:
    """After two rolls of one kind, over a pause or not, a jump of the other is the market's."""
    largest = _largest_of_each(jumps.gap, inside, period)
    news = np.zeros(len(period), dtype=bool)
    for kind in (jumps.after_pause, ~jumps.after_pause):
        rolled = [each for each, at in largest.items() if kind[at]]
        news |= ~kind & np.isin(period - 1, rolled) & np.isin(period - 2, rolled)
    return jumps.row[inside & ~news]


def rows_of_roll_dates(rows: Rows, jumps: Jumps, dates: Sequence[date]) -> np.ndarray:
    """The bars that carry the gaps of rolls on these dates.

    Picking a day's largest gap would need its later bars, so every jump of the session counts.
    So does its open, unless the vendor has been rolling within sessions and the open is calm.
    """
    days = rows["session"]
    found: list[int] = []
    last_jump_was_inside = False
    for day in np.array(sorted(set(dates)), dtype="M8[D]"):
        start = int(np.searchsorted(days, day))
        if start == len(days) or day < days[0]:
            continue
        end = int(np.searchsorted(days, days[start], side="right"))
        of_the_day = jumps.row[(jumps.row >= start) & (jumps.row < end)].tolist()
        if not of_the_day and end - start > 1 and end in jumps.row:
            of_the_day = [end]  # the date was that of the evening on which the new session opens
        found += of_the_day + [start] * (start > 0 and not last_jump_was_inside)
        last_jump_was_inside = any(start < row < end for row in of_the_day)
    return np.unique(np.array(found, dtype=np.int64))
