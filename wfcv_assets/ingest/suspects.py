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
from wfcv_assets.ingest.expiries import Cycle
from wfcv_assets.ingest.gaps import Gaps
from wfcv_assets.ingest.rows import Rows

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
            if gaps.after_pause[roll]:  # the real one may be a gap that a weekend half hides
                fitting = np.union1d(fitting, found[gaps.large[found] & (share <= cycle.carry)])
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


def listed_rolls(rows: Rows, gaps: Gaps, dates: Sequence[date]) -> list[Expiry]:
    """The bar at each listed time, or the first of each listed session that may be its roll."""
    days, found = rows["session"], []
    at_opens: bool | None = True if gaps.why_hidden else None  # the vendor's habit, once known
    for listed in sorted(set(dates), key=str):
        times = rows["ts"] if isinstance(listed, datetime) else days
        wanted = pd.Timestamp(listed).to_datetime64().astype(times.dtype)
        start = int(np.searchsorted(times, wanted))
        if start == len(times) or wanted < times[0]:
            continue
        if isinstance(listed, datetime):
            if times[start] != wanted:
                raise WfcvError(f"roll_dates: no bar opens at {listed}. Give a bar's `ts`.")
            found.append(Expiry(start, start, []))
            continue
        stop = int(np.searchsorted(days, days[start], side="right"))
        session = np.arange(start, stop)
        likely = gaps.jumps[session] & ~(gaps.sudden[session] | gaps.after_weekend[session])
        likely[0] = gaps.notable[start] if at_opens is None else at_opens and bool(gaps.gap[start])
        likely[0] |= gaps.jumps[start] and not gaps.after_weekend[start]
        candidates = session[likely]
        if not len(candidates) and stop < len(days) and gaps.jumps[stop] and at_opens is not False:
            candidates = np.array([stop])  # the date was that of the evening on which it opens
        if len(candidates) and (widest := gaps.widest(candidates)) is not None:
            roll = int(candidates[0])
            dwarfed = gaps.large[widest] and abs(gaps.gap[widest]) > 1.5 * abs(gaps.gap[roll])
            found.append(Expiry(roll, widest, [roll, widest] if dwarfed else []))
            at_opens = bool(gaps.after_pause[widest])
    return found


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
    """A roll is in doubt unless its neighbours bear it out. One over a pause needs them all."""
    expiry = expiries[at]
    if expiry.roll is None or expiry.doubts:
        return expiry
    used = np.flatnonzero(due | [other.roll is not None for other in expiries])
    near = [*used[used < at][-2:], *used[used > at][:2]]
    paused = gaps.after_pause[expiry.roll]
    rolls = [roll for other in near if (roll := expiries[other].roll) is not None]
    kinds = gaps.after_pause[rolls]
    if paused:
        is_alone = not kinds.all() or (gaps.large[expiry.roll] and not rolls)
    else:
        is_alone = gaps.large[expiry.roll] and kinds.all() and due[near].sum() >= 2
    if not is_alone:
        return expiry
    return expiry._replace(doubts=[expiry.roll])
