"""The check of a label: it must be the same on a history that stops at its own `label_end`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
import pandas as pd

from wfcv_assets.errors import WfcvError
from wfcv_assets.functions.cleared import Cleared
from wfcv_assets.functions.columns import ColumnStore
from wfcv_assets.functions.cuts import early_cuts, rows_since_cleared, telling_cuts, week_ends
from wfcv_assets.functions.findings import (
    Findings,
    differing_rows,
    not_deterministic,
    rounding_noise,
)
from wfcv_assets.functions.history import History
from wfcv_assets.market.sessions import instants_of

UNKNOWN = "unknown"
# A label that reads one bar too many shows at one cut only, so the cuts are many and short.
_CUTS = 600
_ROWS_PER_CUT = 250
_FULL_CALLS = 2
_SHORTEST_WARM_UP, _LONGEST_WARM_UP = 32, 256


class Labels(NamedTuple):
    """Each row's outcome, and its `label_end` as a naive UTC time."""

    outcome: np.ndarray
    end: np.ndarray

    @property
    def known(self) -> np.ndarray:
        return ~np.isnan(self.outcome) & ~np.isnat(self.end)

    def rows(self, start: int, stop: int) -> "Labels":
        return Labels(self.outcome[start:stop], self.end[start:stop])

    def describe(self, row: int) -> str:
        if not self.known[row]:
            return UNKNOWN
        return f"{self.outcome[row]:.7g} (label_end {pd.Timestamp(self.end[row], tz='UTC')})"


@dataclass(frozen=True)
class Overrun:
    """The label of the bar at `time` is another once history ends with the bar at `cut`."""

    time: pd.Timestamp
    cut: pd.Timestamp
    full_label: str
    cut_label: str

    def __str__(self) -> str:
        return (
            f"the label looks ahead of its `label_end`: for the bar at {self.time} it is "
            f"{self.full_label} with all the history, but {self.cut_label} with the bars up to "
            f"{self.cut}. Set `label_end` to the last bar that it reads, and scale it "
            "by earlier bars only. Otherwise the purge cannot keep the future out of training."
        )


# A function's labels on the rows of history from a start to a stop.
Labeller = Callable[[int, int], Labels]


def find_overruns(
    function: str, label: Labeller, history: History, full: Labels, appeal: Overrun | None = None
) -> Findings:
    """Make the labels on cut history, and compare with the `full` ones. It stops at one leak.

    On `appeal`, the function is taken to wait for its labels, so none of them is provisional.
    """
    search = _Search(function, label, history, full, provisional=not appeal)
    length, times = len(full.outcome), history.bars.index

    def clear(rows: int) -> Cleared:
        ended = full.end[:rows] < instants_of(times[rows - 1 : rows])
        return Cleared.of(rows, [ended, full.outcome[:rows][ended], full.end[:rows][ended]])

    since, cleared = rows_since_cleared(history), clear(max(length - history.waiting, 1))
    if since and not appeal and clear(since.start + 1) == history.cleared:
        if search.settles(since[:-1]):
            return Findings(cleared=cleared)
    elif history.cleared and 0 < history.cleared.rows < length:
        search.rerun(history.cleared.rows - 1)  # later bars may be why the labels are others
    for cut in [*([int(times.searchsorted(appeal.cut))] if appeal else []), *early_cuts(length)]:
        search.rerun(cut)
    late = [search.rerun(cut) for cut in week_ends(history)[-1:].tolist() or [max(length - 2, 0)]]
    if not search.leaks and not any(late):
        return Findings(obstacle=search.last_error)
    search.explore()
    search.require_repeatable()
    return Findings(search.leaks, cleared=None if search.leaks or appeal else cleared)


class _Search:
    def __init__(
        self, function: str, label: Labeller, history: History, full: Labels, provisional: bool
    ) -> None:
        self._function, self._label, self._history, self._full = function, label, history, full
        self._provisional = provisional
        self._stamps = instants_of(history.bars.index)
        self._noise = rounding_noise(full.outcome)
        self._rows_left = 0
        self._compared: set[int] = set()  # cuts whose labels have been reproduced, or have leaked
        self.leaks: list[Overrun] = []
        self.last_error: str | None = None
        # The last row that each label may read, and the first label to end at each row.
        rows = np.arange(len(self._stamps))
        last = self._stamps.searchsorted(full.end, side="right") - 1
        self._last_row = np.where(np.isnat(full.end), rows, np.maximum(last, rows))
        self._first_label = rows.copy()
        np.minimum.at(self._first_label, self._last_row, rows)

    def rerun(self, cut: int) -> bool:
        """Compare every label up to `cut`. False if the function refuses so short a history."""
        if self.leaks:
            return True
        try:
            short = self._run(0, cut + 1)
        except WfcvError as error:
            self.last_error = str(error)
            return False
        if (rows := self._differences(self._full.rows(0, cut + 1), short, cut)).size:
            time, last = self._history.bars.index[[row := rows[0], cut]]
            self.leaks.append(Overrun(time, last, self._full.describe(row), short.describe(row)))
        self._compared.add(cut)
        return True

    def explore(self) -> None:
        self._try(self._cuts()[:_CUTS])

    def settles(self, cuts: range) -> bool:
        """Whether the labels are proved at each cut. A long memory may make that too dear."""
        self._try(cuts)
        return not self.leaks and self._compared.issuperset(cuts)

    def _try(self, cuts: Iterable[int]) -> None:
        """Try the cuts on cheap excerpts, then in full where those settle nothing."""
        allowance = _CUTS * _ROWS_PER_CUT + _FULL_CALLS * len(self._stamps)
        self._rows_left, warm_up, unsettled = allowance, _SHORTEST_WARM_UP, []
        for cut in cuts:
            if self.leaks or self._rows_left <= 0:
                break
            if not self._settled_by_excerpt(cut, warm_up):
                unsettled.append(cut)
                warm_up = min(2 * warm_up, _LONGEST_WARM_UP)
        self._rows_left = allowance // 2
        for cut in unsettled:
            if cut < self._rows_left:
                self.rerun(cut)

    def require_repeatable(self) -> None:
        """Labels that differ even on the same history have not been shown to leak."""
        if not self.leaks:
            return
        once, twice = (self._label(0, len(self._stamps)) for _ in range(2))
        if self._differences(once, twice, len(self._stamps) - 1).size:
            raise not_deterministic(self._function, "its labels")

    def _cuts(self) -> list[int]:
        """In turn, the last ends before a purge, of an unusual label, and by an unusual bar."""
        lengths = self._last_row - np.arange(len(self._stamps))
        values = ColumnStore([("outcome", self._full.outcome), ("length", lengths)])
        telling = list(telling_cuts(self._history, values, 0, further=_CUTS))
        ends = np.flatnonzero(np.bincount(np.append(0, self._last_row[~np.isnat(self._full.end)])))
        kinds = week_ends(self._history)[::-1], self._last_row[telling], telling
        rows = [row for rows in zip_longest(*kinds) for row in rows if row is not None]
        return list(dict.fromkeys(ends[ends.searchsorted(rows, side="right") - 1].tolist()))

    def _settled_by_excerpt(self, cut: int, warm_up: int) -> bool:
        """Whether a few bars up to `cut` reproduce the labels that end near it, or show a leak."""
        first = int(self._first_label[self._first_label[cut]])
        if (start := first - warm_up) <= 0:
            return self.rerun(cut)
        tested = warm_up, cut + 1 - start
        try:
            short = self._run(start, cut + 1).rows(*tested)
            if not self._differences(self._full.rows(first, cut + 1), short, cut).size:
                self._compared.add(cut)
                return True
            stop = min(cut + _SHORTEST_WARM_UP, len(self._stamps))
            moving = self._differences(self._run(start, stop).rows(*tested), short, cut).size
        except WfcvError:
            return False
        # An excerpt only raises suspicion: a leak is reported from real history alone.
        return bool(moving) and self.rerun(cut)

    def _run(self, start: int, stop: int) -> Labels:
        self._rows_left -= stop - start
        return self._label(start, stop)

    def _differences(self, long: Labels, short: Labels, cut: int) -> np.ndarray:
        """The rows that had ended by `cut`, by either account, and yet differ.

        A provisional label runs to the last bar that there is, and goes on with more bars.
        """
        last = self._stamps[cut]
        after = self._stamps[cut + 1] if cut + 1 < len(self._stamps) else last
        known = ~np.isnan(short.outcome)
        differs = known & (long.end != short.end) & ~np.isnat(short.end)
        differs[differing_rows(long.outcome, short.outcome, self._noise)] = True
        final = known & (short.end < (last if self._provisional else after))
        return np.flatnonzero(differs & ((long.end < after) | final))
