"""Which gaps are rolls, in a series that names no contracts.

A gap is taken for a roll on the evidence of its own bar and earlier ones. Later bars can only cast
doubt on it, which stops the read: they never change a price.
"""

from collections.abc import Sequence
from datetime import date, datetime
from typing import NamedTuple

import numpy as np
import pandas as pd

from wfcv_assets.errors import WfcvError
from wfcv_assets.market.bars.expiries import Cycle
from wfcv_assets.market.bars.gaps import Gaps
from wfcv_assets.market.bars.rows import Rows

__all__ = ["Expiry", "rows_of_roll_dates", "suspect_rolls"]

_HOUR = np.timedelta64(1, "h")


class Expiry(NamedTuple):
    """The row taken for this expiry's roll, the likeliest in hindsight, and any left in doubt."""

    roll: int | None
    likeliest: int | None
    doubts: list[int]


def suspect_rolls(rows: Rows, gaps: Gaps, cycle: Cycle, *, in_points: bool) -> list[Expiry]:
    """At each expiry, the first jump that is like the vendor's earlier rolls."""
    expiries: list[Expiry] = []
    rolls: list[int] = []
    bounds, due = cycle.rows(rows["session"])
    for (start, stop), is_due in zip(bounds, due, strict=True):
        odd = (gaps.jumps[start:stop] | gaps.large[start:stop]) & ~gaps.sudden[start:stop]
        found = start + np.flatnonzero(odd & rows["has_open"][start:stop])
        share = np.abs(gaps.gap[found]) / (np.abs(rows["close"][found - 1]) if in_points else 1)
        familiar = _like_earlier_rolls(rows, gaps, found, rolls[-3:], np.isfinite(cycle.carry))
        fitting = found[familiar & gaps.jumps[found] & gaps.lasts[found] & (share <= cycle.carry)]
        if len(fitting):
            rolls.append(roll := int(fitting[0]))
            rivals = fitting[np.abs(gaps.gap[fitting]) >= np.abs(gaps.gap[roll]) / 2]
            doubts = rivals if len(rivals) > 1 and gaps.large[rivals].any() else rivals[:0]
            expiries.append(Expiry(roll, gaps.widest(fitting), doubts.tolist()))
            continue
        # A vendor that rolls within sessions hides no roll in a pause.
        rolls_within = len(rolls) >= 2 and not gaps.after_pause[rolls[-3:]].any()
        doubts = found[gaps.large[found] & ~(gaps.after_pause[found] & rolls_within)]
        doubts = doubts if is_due else doubts[gaps.jumps[doubts] & gaps.lasts[doubts]]
        if is_due and not len(doubts) and rolls and gaps.after_pause[last := rolls[-1]]:
            # The market's own gap may have hidden part of one like the last.
            pauses = start + np.flatnonzero(gaps.after_pause[start:stop])
            doubts = pauses[gaps.large[last] & (np.abs(gaps.gap[pauses] / gaps.gap[last]) > 0.25)]
        expiries.append(Expiry(None, gaps.widest(doubts), doubts.tolist()))
    return [_unless_alone(at, expiries, due, gaps) for at in range(len(expiries))]


def rows_of_roll_dates(rows: Rows, gaps: Gaps, dates: Sequence[date]) -> list[int]:
    """The one bar of each listed session that carries its roll's gap."""
    days, found = rows["session"], []
    rolled_within: bool | None = False if gaps.why_hidden else None
    for listed in sorted(set(dates), key=lambda day: str(day)):
        is_time = isinstance(listed, datetime)
        times = rows["ts"] if is_time else days
        wanted = pd.Timestamp(listed).to_datetime64().astype(times.dtype)
        start = int(np.searchsorted(times, wanted))
        if start == len(times) or wanted < times[0]:
            continue
        if is_time:
            if times[start] != wanted:
                raise WfcvError(
                    f"roll_dates: no bar opens at {listed}. Give a bar's `ts`, or a date."
                )
            found.append(start)
            continue
        stop = int(np.searchsorted(days, days[start], side="right"))
        session = np.arange(start, stop)
        jumps = session[gaps.jumps[session]]
        lasting = jumps[gaps.lasts[jumps]]
        if len(jumps):
            row = gaps.widest(lasting if len(lasting) else jumps)
            rolled_within = row != start
        elif stop - start > 1 and stop < len(days) and gaps.jumps[stop] and not rolled_within:
            row = stop  # the date was that of the evening on which the new session opens
        elif rolled_within:
            inside = session[~gaps.after_pause[session] & rows["has_open"][session]]
            row = gaps.widest(inside) if stop < len(days) else None
        else:  # until the vendor's habit is known, the session may yet bring a jump
            row = start if stop < len(days) or rolled_within is not None else None
        found += [] if row is None else [row]
    return sorted({row for row in found if gaps.gap[row]})


def _like_earlier_rolls(
    rows: Rows, gaps: Gaps, found: np.ndarray, rolls: list[int], has_carry: bool
) -> np.ndarray:
    """Whether each row shares every trait that these rolls all had."""
    alike = np.ones(len(found), dtype=bool)
    if len(rolls) < 2:
        return alike
    both = np.append(rolls, found)
    ts, paused, gap = rows["ts"][both], gaps.after_pause[both], gaps.gap[both]
    since_open = (ts - rows["ts"][np.searchsorted(rows["session"], rows["session"][both])]) // _HOUR
    utc_hour = ts.astype("M8[h]").astype(int) % 24

    def shares(trait: np.ndarray) -> np.ndarray | None:
        same = trait == trait[0]
        return same[len(rolls) :] if same[: len(rolls)].all() else None

    # A vendor's hour is fixed in UTC or from the open. Until the clocks change, both fit.
    hours = [same for same in map(shares, (since_open, utc_hour)) if same is not None]
    traits = [shares(paused), np.any(hours, axis=0) if hours else None]
    if paused[: len(rolls)].all():  # the market's own gaps go either way, and are mostly small
        traits += [shares(gap > 0) if has_carry else None]
        traits += [shares(gaps.large[both]) if gaps.large[rolls[0]] else None]
    return np.all([alike, *(trait for trait in traits if trait is not None)], axis=0)


def _unless_alone(at: int, expiries: list[Expiry], due: np.ndarray, gaps: Gaps) -> Expiry:
    """A large gap is in doubt if no neighbouring expiry has one of its kind."""
    expiry = expiries[at]
    if expiry.roll is None or expiry.doubts or not gaps.large[expiry.roll]:
        return expiry
    used = np.flatnonzero(due | [other.roll is not None for other in expiries])
    near = [*used[used < at][-2:], *used[used > at][:2]]
    paused = gaps.after_pause[expiry.roll]
    rolls = [roll for other in near if (roll := expiries[other].roll) is not None]
    if paused in gaps.after_pause[rolls] or not (paused or due[near].sum() >= 2):
        return expiry
    return expiry._replace(doubts=[expiry.roll])
