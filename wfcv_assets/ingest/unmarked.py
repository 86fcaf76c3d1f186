"""What to do about the rolls of a ready-made series: remove them, or ask."""

import json
import re
from collections.abc import Sequence
from pathlib import PurePath

import numpy as np
import pandas as pd

from wfcv_assets.errors import WfcvError, listing
from wfcv_assets.ingest.expiries import CYCLES
from wfcv_assets.ingest.gaps import Gaps
from wfcv_assets.ingest.parse import ParsedFile
from wfcv_assets.ingest.recurrence import recurring_cycle
from wfcv_assets.ingest.rows import Rows, run_starts, show_time
from wfcv_assets.ingest.settings import BarSettings
from wfcv_assets.ingest.summary import Summary
from wfcv_assets.ingest.suspects import Expiry, listed_rolls, suspect_rolls

# A shorter series may hold no expiry, so it is questioned only if it jumps.
_SESSIONS_WITH_AN_EXPIRY = 40
_BY_DIFFERENCE = re.compile(r"^@|absolute.?adj|back.?adj|panama", re.IGNORECASE)
_IF_ADJUSTED = (
    'If it is already adjusted, or is no future, set adjustment = "ratio"; if it is adjusted by '
    'difference, set adjustment = "difference" and returns = "points".'
)


def unmarked_rolls(
    rows: Rows, gaps: Gaps, files: Sequence[ParsedFile], settings: BarSettings, summary: Summary
) -> list[int]:
    """The rows at which to adjust a series whose contracts are not named."""
    source, in_points = files[-1].source, settings.unit == "points"
    recurring = recurring_cycle(rows, gaps, settings.roll_cycle)
    cycle = recurring or settings.roll_cycle or "index"
    expiries = suspect_rolls(rows, gaps, CYCLES[cycle], in_points=in_points)
    rolls = [expiry.roll for expiry in expiries if expiry.roll is not None]
    if isinstance(settings.roll_dates, tuple):
        expiries = listed_rolls(rows, gaps, settings.roll_dates)
        _refuse_doubts(rows, gaps, expiries, source)
        listed = [expiry.roll for expiry in expiries if expiry.roll]
        unlisted = np.setdiff1d(rows["session"][rolls], rows["session"][listed]).tolist()
        if recurring and settings.roll_dates and unlisted:
            summary.doubts.append(
                f"Jumps on {listing(reversed(unlisted))} look like rolls, but are not in "
                "`roll_dates`, so they can become labels."
            )
        return listed

    unadjusted = settings.adjustment == "none" or settings.roll_dates == "suspected"
    other_cycle = f'roll_cycle = "{cycle}"' * (cycle != (settings.roll_cycle or "index"))
    is_long = len(run_starts(rows["session"])) >= _SESSIONS_WITH_AN_EXPIRY
    if not unadjusted and is_long and (shifted := list(filter(_may_be_shifted, files))):
        raise WfcvError(
            f"{shifted[0].source} seems to be a continuous contract that its vendor adjusts by "
            'difference, which makes percent returns wrong. If so, set adjustment = "difference" '
            'and returns = "points". If not, state its `adjustment`: "ratio" or "none".'
        )
    if gaps.why_hidden and (is_long or (gaps.jumps & gaps.large).any()):
        raise WfcvError(
            f"{source} names no contracts and has {gaps.why_hidden}, so a roll's gap cannot be "
            f"told from a move. {_IF_ADJUSTED * (not unadjusted)} To remove its gaps, list the "
            "first session of each new contract in `roll_dates`; roll_dates = [] leaves them in."
        )
    if not unadjusted and recurring:
        suspected = " and ".join(filter(None, ['adjustment = "none"', other_cycle]))
        widest = np.abs(gaps.gap[[one.likeliest or 0 for one in expiries]]).max(initial=0)
        raise WfcvError(
            f"{source} jumps by up to {f'{widest:g} points' if in_points else f'{widest:.2%}'} "
            "near one expiry after another, like a continuous series with its roll gaps left in. "
            + (
                "To remove them, "
                if any(expiry.doubts for expiry in expiries)
                else f"To remove these and future ones, set {suspected}. Or "
            )
            + f"check and set:\n{_as_setting(rows, gaps, expiries)}\n{_IF_ADJUSTED}"
        )
    if not unadjusted or gaps.why_hidden:
        return []
    _refuse_doubts(rows, gaps, expiries, source)
    if other_cycle:
        raise WfcvError(
            f"{source} jumps near other expiries than those of {settings.roll_cycle or 'index'!r}, "
            f"on {listing(rows['session'][rolls])}. Add {other_cycle}, or the product's own cycle."
        )
    _refuse_unexplained(rows, gaps, expiries, source, settings)
    return rolls


def _refuse_doubts(rows: Rows, gaps: Gaps, expiries: list[Expiry], source: str) -> None:
    if doubts := [row for expiry in expiries for row in expiry.doubts]:
        raise WfcvError(
            f"{source}: it is unclear which of the jumps at "
            f"{listing(map(show_time, rows['ts'][doubts]))} are rolls and which are the market's. "
            "These are the likeliest rolls; check them, and set:\n"
            + _as_setting(rows, gaps, expiries)
        )


def _may_be_shifted(file: ParsedFile) -> bool:
    return "up" in file.columns or bool(_BY_DIFFERENCE.search(PurePath(file.source).name))


def _refuse_unexplained(
    rows: Rows, gaps: Gaps, expiries: list[Expiry], source: str, settings: BarSettings
) -> None:
    """Stop if the cycle misses rolls while large jumps come at other times."""
    rolls = [expiry.roll for expiry in expiries if expiry.roll is not None]
    others = np.setdiff1d(
        np.flatnonzero(gaps.jumps & gaps.large & gaps.lasts & ~gaps.sudden), rolls
    )
    within = not gaps.after_pause[others].all()
    if (len(rolls) <= len(expiries) / 2 and len(others) > len(rolls)) or (
        within and len(rolls) < len(expiries) - 1
    ):
        others = np.union1d(others[~gaps.after_pause[others]] if within else others, rolls)
        days = ", ".join(f'"{day}"' for day in np.unique(rows["session"][others.astype(int)]))
        raise WfcvError(
            f"{source} jumps away from the expiries of {settings.roll_cycle or 'index'!r}. Set "
            f"`roll_cycle` to the product's own ({', '.join(CYCLES)}), or keep those of these that "
            f"are rolls:\nroll_dates = [{days}]"
        )


def _as_setting(rows: Rows, gaps: Gaps, expiries: list[Expiry]) -> str:
    """The likeliest rolls by their dates or, if those would mean other bars, by their times."""
    likeliest = [expiry.likeliest for expiry in expiries if expiry.likeliest is not None]
    within = [row for row in likeliest if not gaps.after_pause[row]]
    likeliest = within if 2 * len(within) >= len(likeliest) else likeliest  # a vendor has one habit
    days = rows["session"][likeliest].tolist()
    by_date = listed_rolls(rows, gaps, days)
    times = pd.DatetimeIndex(rows["ts"][likeliest], tz="UTC").map(pd.Timestamp.isoformat)
    same = by_date == [Expiry(row, row, []) for row in likeliest]
    return f"roll_dates = {json.dumps(list(map(str, days if same else times)))}"
