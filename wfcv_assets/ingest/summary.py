"""What was understood of a source, in words."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from wfcv_assets.errors import listing
from wfcv_assets.ingest.quality import Hole
from wfcv_assets.ingest.rolls import Roll
from wfcv_assets.ingest.rows import show_time
from wfcv_assets.validation import describe_duration

# Why bars are set aside, where that deserves a warning.
OUTSIDE_HOURS = "outside the session's hours"
NO_PRICES = "with no prices"
OFF_GRID = "off the bars' grid"
STRAY_TIMES = "far from all other bars"
BAD_PRINTS = "with bad prints"
# And where it does not.
HALF_WRITTEN = "half written"

_FOOTER = re.compile(r"downloaded from|total|^```", re.IGNORECASE)
_LONG_HOLE = 3  # sessions; holidays take up to two


class Finer(NamedTuple):
    """The bars that were resampled, of which the last few may wait in a bar that is forming."""

    size: np.timedelta64
    bars: int
    waiting: int


@dataclass
class Summary:
    """Filled in by the steps of a read."""

    bar_size: np.timedelta64
    files: int
    columns: list[str]
    clock: str
    strays: list[str]
    skipped_lines: list[str]
    set_aside: Counter[str]
    bars: int = 0
    span: tuple[np.datetime64, ...] = ()
    contracts: list[str] = field(default_factory=list)
    rolls: list[Roll] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    duplicates: int = 0
    revised: int = 0
    revisions: list[str] = field(default_factory=list)
    forming: int = 0
    holes: list[Hole] = field(default_factory=list)
    spikes: list[np.datetime64] = field(default_factory=list)
    finer: Finer | None = None

    def facts(self) -> dict[str, str]:
        """Labels and their texts, in the order in which to show them."""
        set_aside = [f"{count:,} {reason}" for reason, count in self.set_aside.items() if count]
        longest_first = sorted(self.holes, key=lambda hole: -hole.sessions)
        forming = self.forming + bool(self.finer and self.finer.waiting)
        return {
            "Files": f"{self.files:,}",
            "Columns": "; ".join(self.columns[:3]),
            "Clock": self.clock,
            "Bar size": describe_duration(self.bar_size),
            "Bars": f"{self.bars:,}",
            **({"Resampled from": _show_finer(self.finer)} if self.finer else {}),
            "Range": " to ".join(map(show_time, self.span)),
            "Contracts": _counted(self.contracts, most=12) if self.contracts else "not named",
            "Rolls": _counted([_show_roll(roll) for roll in self.rolls], most=len(self.rolls)),
            "Duplicates": f"{self.duplicates:,}",
            "Revised bars": f"{self.revised:,}",
            "Bars set aside": ", ".join(set_aside) or "0",
            "Forming bars": f"{forming:,}",
            "Stray files": f"{len(self.strays):,}",
            "Skipped lines": _counted([repr(line) for line in self.skipped_lines], most=2),
            "Holes": _counted([_show_hole(hole) for hole in longest_first], most=3),
            "Price spikes": _counted([show_time(ts) for ts in self.spikes], most=3),
        }

    def warnings(self) -> list[str]:
        """What may be wrong, though the bars could be read."""
        return [warning for some in self.warnings_by_kind().values() for warning in some]

    def warnings_by_kind(self) -> dict[str, list[str]]:
        long_holes = [_show_hole(hole) for hole in self.holes if hole.sessions >= _LONG_HOLE]
        outside = self.set_aside[OUTSIDE_HOURS]
        odd = [
            f"{self.set_aside[why]:,} {why}"
            for why in (NO_PRICES, OFF_GRID, STRAY_TIMES, BAD_PRINTS)
            if self.set_aside[why]
        ]
        unread = [repr(line) for line in self.skipped_lines if not _FOOTER.search(line)]
        spikes = listing(map(show_time, self.spikes), 5)
        jumps = {
            f"The data has long holes: {listing(long_holes, 3)}.": long_holes,
            f"Prices leap at {spikes}. Check that those moves are real.": self.spikes,
        }
        rows = {
            f"{outside:,} bars lie {OUTSIDE_HOURS} and were set aside. Check `timezone` and "
            "`session`.": outside > 0.02 * (self.finer or self).bars,
            f"Lines that hold no bar were skipped: {listing(unread, 3)}.": unread,
            f"Rows were set aside: {listing(odd)}.": odd,
            f"{self.forming:,} bars had not closed when their file was read, and were set aside. "
            "Check `timezone`.": self.forming > max(len(self.contracts), 1) * self.files,
        }
        return {
            "jumps": list(filter(jumps.get, jumps)),
            "rows": [*filter(rows.get, rows), *self.doubts, *self.revisions[:5]],
            "files": [f"Skipped: {reason}" for reason in self.strays[:5]],
        }


def _counted(texts: list[str], most: int) -> str:
    return f"{len(texts):,}: {listing(texts, most)}" if texts else "0"


def _show_finer(finer: Finer) -> str:
    waiting = f", with {finer.waiting:,} in a bar that is still forming" * bool(finer.waiting)
    return f"{finer.bars:,} bars of {describe_duration(finer.size)}{waiting}"


def _show_hole(hole: Hole) -> str:
    sessions = "1 session" if hole.sessions == 1 else f"{hole.sessions} sessions"
    return f"{sessions} between {show_time(hole.after)} and {show_time(hole.before)}"


def _show_roll(roll: Roll) -> str:
    old, new = roll.contracts
    names = f" {old} to {new}" if new else ""
    return f"{show_time(roll.ts)}{names} ({roll.new_price - roll.old_price:+g})"
