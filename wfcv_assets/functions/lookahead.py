"""The look-ahead check: a value that changes when later bars are taken away has read them."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import chain

import numpy as np
import pandas as pd

from wfcv_assets.errors import WfcvError, listing
from wfcv_assets.functions.cleared import Cleared
from wfcv_assets.functions.columns import ColumnStore
from wfcv_assets.functions.cuts import early_cuts, late_cuts, rows_since_cleared, telling_cuts
from wfcv_assets.functions.findings import (
    Findings,
    differing_rows,
    not_deterministic,
    rounding_noise,
)
from wfcv_assets.functions.history import History

# Beyond the fixed cuts, the search may make so many calls. Their rows may add up to a few full
# calls, plus an allowance for each that costs less than the call's own overhead.
_CALLS, _CALLS_PER_COLUMN, _MOST_CALLS = 150, 4, 400
_ROWS_PER_CALL = 500
_SHORTEST_EXCERPT, _LONGEST_EXCERPT = 256, 4096

# A function's float32 columns, by name, on the rows of history from a start to a stop.
Columns = Callable[[int, int], Iterator[tuple[str, np.ndarray]]]


@dataclass(frozen=True)
class Leak:
    """The bar at `first_time` has another value once history ends at `cut`, a `known_at`."""

    column: str
    first_time: pd.Timestamp
    cut: pd.Timestamp
    full_value: float
    cut_value: float

    def __str__(self) -> str:
        return (
            f"{self.column!r} looks ahead: its value for the bar at {self.first_time} is "
            f"{self.full_value:.7g} with all the history, but {self.cut_value:.7g} with only "
            f"what was known at {self.cut}. Compute it from that bar and earlier ones."
        )


def find_leaks(
    function: str, columns: Columns, history: History, values: ColumnStore, further_cuts: int = 0
) -> Findings:
    """Make the `columns` on cut history, and compare with their `values` on all of it."""

    def clear(rows: int) -> Cleared:
        names = np.frombuffer(repr(values.names).encode(), np.uint8)
        return Cleared.of(rows, chain([names], (values.read(n, 0, rows) for n in values.names)))

    search, since = _Search(function, columns, history, values), rows_since_cleared(history)
    cleared = clear(values.length - history.waiting)
    if since and clear(since.start + 1) == history.cleared:
        # The first is cleared, and the last has no future to read.
        if search.settles(since[1:-1]):
            return Findings(cleared=cleared)
    elif history.cleared and 0 < history.cleared.rows < values.length:
        search.rerun(history.cleared.rows - 1)  # later bars may be why the values are others
    refused = [cut for cut in early_cuts(values.length) if not search.rerun(cut)]
    late = [search.rerun(cut) for cut in late_cuts(history, values)]
    if any(late):
        search.explore(first=2 * max(refused) + 2 if refused else 0, further=further_cuts)
    search.require_repeatable()
    obstacle = None if any(late) else search.last_error or "there is only one bar"
    return Findings(search.leaks, obstacle, None if search.leaks or obstacle else cleared)


class _Search:
    def __init__(
        self, function: str, columns: Columns, history: History, values: ColumnStore
    ) -> None:
        self._function, self._columns = function, columns
        self._history, self._values = history, values
        self._noise = cache(lambda name: rounding_noise(values.read(name)))
        self._found: dict[str, Leak] = {}
        self._tried: set[int] = set()
        self._compared: set[int] = set()  # cuts whose last row has been reproduced, or has leaked
        self._rows_left = self._calls_left = 0
        self.last_error: str | None = None

    @property
    def leaks(self) -> list[Leak]:
        return [self._found[name] for name in self._values.names if name in self._found]

    def rerun(self, cut: int) -> bool:
        """Compare every row up to `cut`. False if the function refuses so short a history."""
        self._tried.add(cut)
        if not self._suspects():
            return True
        leaks = []
        try:
            for name, column in self._run(0, cut + 1):
                full = self._values.read(name, 0, cut + 1)
                if (rows := self._differences(name, full, column)).size:
                    leaks.append(self._leak(name, rows[0], cut, full, column))
        except WfcvError as error:
            self.last_error = str(error)
            return False
        self._found |= {leak.column: leak for leak in leaks}
        self._compared.add(cut)
        return True

    def require_repeatable(self) -> None:
        """A column that differs even on the same history has not been shown to leak."""
        if not self._found:
            return
        once, twice = (
            ColumnStore(
                one for one in self._columns(0, self._values.length) if one[0] in self._found
            )
            for _ in range(2)
        )
        unstable = [
            name
            for name in once.names
            if name not in twice.names
            or self._differences(name, once.read(name), twice.read(name)).size
        ]
        if unstable:
            raise not_deterministic(self._function, listing(map(repr, unstable)))

    def explore(self, first: int, further: int) -> None:
        calls = min(_CALLS + _CALLS_PER_COLUMN * len(self._values.names), _MOST_CALLS) + further
        self._try(telling_cuts(self._history, self._values, first, further), first, calls)

    def settles(self, cuts: range) -> bool:
        """Whether each of these rows is proved causal. A long memory may make that too dear."""
        # Too short an excerpt can agree by chance, as on a flag that is off. Real history cannot.
        for cut in late_cuts(self._history, self._values) if cuts else ():
            if cut in cuts:
                self.rerun(cut)
        self._try({cut: set(self._values.names) for cut in cuts}, first=0, calls=_MOST_CALLS)
        return not self._found and self._compared.issuperset(cuts)

    def _try(self, cuts: dict[int, set[str]], first: int, calls: int) -> None:
        """Try the cuts on cheap excerpts, then in full where those settle nothing."""
        length = self._values.length
        self._allow(calls, full_calls=1)
        reach = max(min(max(length // 128, _SHORTEST_EXCERPT), _LONGEST_EXCERPT), first + 1)
        unsettled, doubts = [], Counter[str]()
        for cut, aims in cuts.items():
            if not self._worth_trying(cut, aims) or not self._affords(min(cut + 1, 2 * reach)):
                continue
            if cut < 2 * reach:
                self.rerun(cut)
                continue
            doubtful, moving = self._try_excerpt(cut, reach)
            doubts.update(doubtful)
            if moving:
                # An excerpt only raises suspicion: a leak is reported from real history alone.
                self.rerun(cut)
            elif not doubtful:
                self._compared.add(cut)
            elif doubtful & aims:
                unsettled.append((cut, doubtful & aims))
        # Excerpts never reproduce a long memory. A column that they seldom miss is more suspect.
        unsettled.sort(key=lambda item: min(doubts[name] for name in item[1]))
        self._allow(calls // 4, full_calls=2)
        for cut, aims in unsettled:
            if self._worth_trying(cut, aims) and self._affords(cut + 1):
                self.rerun(cut)

    def _try_excerpt(self, cut: int, reach: int) -> tuple[set[str], bool]:
        """Which columns the `reach` bars up to `cut` fail to reproduce there, and whether any
        of those moves when later bars are added. The rest are proved causal at this row."""
        start = cut + 1 - reach
        try:
            doubtful = {
                name: column[-1:]
                for name, column in self._run(start, cut + 1)
                if self._differences(name, self._values.read(name, cut, cut + 1), column[-1:]).size
            }
            longer = self._run(start, min(cut + reach, self._values.length)) if doubtful else ()
            moving = any(
                self._differences(name, column[reach - 1 : reach], doubtful[name]).size
                for name, column in longer
                if name in doubtful
            )
        except WfcvError:
            return set(self._suspects()), False
        return set(doubtful), moving

    def _run(self, start: int, stop: int) -> Iterator[tuple[str, np.ndarray]]:
        """The columns not yet known to leak."""
        self._rows_left -= stop - start
        self._calls_left -= 1
        missing = set(self._suspects())
        for name, column in self._columns(start, stop):
            if name in missing:
                missing.remove(name)
                yield name, column
        for name in sorted(missing):
            # One-hot columns appear with their first 1. Until then they are zero, or empty.
            full = self._values.read(name, start, stop)
            yield name, np.where(full == 0, full, np.nan)

    def _differences(self, name: str, expected: np.ndarray, got: np.ndarray) -> np.ndarray:
        return differing_rows(expected, got, self._noise(name))

    def _leak(self, name: str, row: int, cut: int, full: np.ndarray, column: np.ndarray) -> Leak:
        bars = self._history.bars
        times = bars.index[row], bars["known_at"].iloc[cut]
        return Leak(name, *times, float(full[row]), float(column[row]))

    def _suspects(self) -> list[str]:
        return [name for name in self._values.names if name not in self._found]

    def _worth_trying(self, cut: int, aims: set[str]) -> bool:
        return cut not in self._tried and not aims.issubset(self._found)

    def _allow(self, calls: int, full_calls: int) -> None:
        self._calls_left = calls
        self._rows_left = full_calls * self._values.length + _ROWS_PER_CALL * calls

    def _affords(self, rows: int) -> bool:
        return self._calls_left > 0 and rows <= self._rows_left
