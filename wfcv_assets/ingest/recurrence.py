"""Whether a series jumps at one expiry after another, as only rolls make it do.

This reads the whole series, so it may stop a read but must never decide a price.
"""

from collections.abc import Iterator
from itertools import accumulate
from math import ceil, log

import numpy as np

from wfcv_assets.ingest.expiries import CYCLES, Cycle, RollCycle
from wfcv_assets.ingest.gaps import Gaps
from wfcv_assets.ingest.rows import Rows

_BY_CHANCE = 0.006
_SEEN = 0.8  # the share of rolls whose gaps stand out
_CLEAR_LEAD = 2


def recurring_cycle(rows: Rows, gaps: Gaps, stated: RollCycle | None) -> RollCycle | None:
    """The cycle that best explains such jumps. The stated one, or "index", has the first claim."""
    roll_like = gaps.lasts & ~gaps.sudden
    jumps = np.flatnonzero(roll_like & gaps.jumps)
    weekends = np.flatnonzero(gaps.large & gaps.after_weekend)
    windows = {name: cycle.rows(rows["session"]) for name, cycle in CYCLES.items()}
    found = {
        name: list(_patterns(gaps, CYCLES[name], jumps, weekends, *windows[name]))
        for name in CYCLES
    }
    if not any(map(any, found.values())):
        return None
    if any(patterns[0] or patterns[3] for patterns in found.values()):
        jumps = jumps[~gaps.after_pause[jumps]]
    elif any(patterns[-1] for patterns in found.values()):
        jumps = np.union1d(jumps, weekends)
    fits = {name: _fit(jumps, len(rows["ts"]), *windows[name]) for name in CYCLES}
    best, first = max(fits, key=lambda name: fits[name]), stated or "index"
    clearly = fits[best][0] > fits[first][0] + _CLEAR_LEAD and fits[best][1] >= 1.5 * fits[first][1]
    return best if clearly or not fits[first][1] else first


def _fit(jumps: np.ndarray, rows: int, bounds: np.ndarray, due: np.ndarray) -> tuple[float, int]:
    """The log likelihood of a roll in most windows and news at any time; and how many are rolls."""
    hits = np.diff(np.searchsorted(jumps, bounds), axis=1).ravel() > 0
    news = len(jumps) - int(hits.sum())
    of_rolls = float(np.log(_SEEN / np.diff(bounds[hits], axis=1)).sum())
    of_misses = (due & ~hits).sum() * log(1 - _SEEN)
    return of_rolls + of_misses + news * (log(max(news, 1) / rows) - 1), int(hits.sum())


def _patterns(
    gaps: Gaps,
    cycle: Cycle,
    jumps: np.ndarray,
    weekends: np.ndarray,
    bounds: np.ndarray,
    due: np.ndarray,
) -> Iterator[bool]:
    def at_expiries(among: np.ndarray) -> list[int | None]:
        spans = among.searchsorted(bounds).tolist()
        each = [gaps.widest(among[first:end]) if first < end else None for first, end in spans]
        return [row for row, is_due in zip(each, due, strict=True) if is_due or row is not None]

    def shows(among: np.ndarray, hits: int, of: int, *, one_way: bool) -> bool:
        """Whether `hits` of `of` successive expiries have a jump, with few as large between."""
        each = at_expiries(among) if 0 < hits <= len(among) else []
        seen = list(accumulate((row is not None for row in each), initial=0))
        for first in range(len(each) - of + 1 if each else 0):
            if seen[first + of] - seen[first] >= hits:
                chain = [row for row in each[first : first + of] if row is not None]
                gap = gaps.gap[chain]
                during = (
                    among if of == len(each) else among[(among >= chain[0]) & (among <= chain[-1])]
                )
                rivals = (np.abs(gaps.gap[during]) >= np.abs(gap).min() / 2).sum() - len(chain)
                if rivals <= (len(chain) - 1) // 2 and (not one_way or np.ptp(np.sign(gap)) == 0):
                    return True
        return False

    # The more of the year the windows cover, the longer a run of small jumps must be. A vendor
    # rolls either at opens or within sessions, and news seldom strikes between two bars.
    run, paused = ceil(log(_BY_CHANCE, cycle.share_of_days)), gaps.after_pause[jumps]
    for among, length in ((jumps[~paused], run - 1), (jumps[paused], run), (jumps, run)):
        yield shows(among, length, length, one_way=length < 5)
    # Large jumps within sessions are so rare that most expiries of a year, or of all there is, will
    # do. Real markets have a few a year at opens.
    large = jumps[gaps.large[jumps]]
    within = large[~gaps.after_pause[large]]
    year = min(max(sum(map(str.isupper, cycle.months)), 5), len(at_expiries(within)))
    yield shows(within, ceil(0.6 * year), year, one_way=False)
    has_carry, years = bool(np.isfinite(cycle.carry)), min(run + 3, len(at_expiries(large)))
    yield shows(large, max(ceil(0.7 * years), min(run, 5)), years, one_way=has_carry)
    # Many weekends bring a large gap, but not the same way at one expiry after another.
    sides = (weekends[gaps.gap[weekends] > 0], weekends[gaps.gap[weekends] < 0])
    counts = [np.array([row is not None for row in at_expiries(side)], int) for side in sides]
    runs = [(run + 1, run + 1), (run + 3, run + 5)]
    yield any(
        np.convolve(hits, np.ones(of)).max() >= least
        for hits in counts
        if len(hits)
        for least, of in runs
    )
