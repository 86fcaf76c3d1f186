"""The look-ahead check: a value that changes when later bars are taken away has read them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from wfcv_assets.errors import WfcvError, listing
from wfcv_assets.features.columns import ColumnStore
from wfcv_assets.features.cuts import early_cuts, late_cuts, telling_cuts
from wfcv_assets.features.functions import History, UserFunction

# Beyond the fixed cuts, the search may make so many calls. Their rows may add up to a few full
# calls, plus an allowance for each that costs less than the call's own overhead.
_CALLS, _CALLS_PER_COLUMN, _MOST_CALLS = 150, 4, 400
_ROWS_PER_CALL = 500
_SHORTEST_EXCERPT, _LONGEST_EXCERPT = 256, 4096
_SCALE_SAMPLE = 20_000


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


class Findings(NamedTuple):
    """`obstacle` says why the function could not be checked, if so."""

    leaks: list[Leak]
    obstacle: str | None


def find_leaks(function: UserFunction, history: History, values: ColumnStore) -> Findings:
    """Rerun `function` on cut history, and compare with the `values` that it gave on all of it."""
    search = _Search(function, history, values)
    refused = [cut for cut in early_cuts(values.length) if not search.rerun(cut)]
    late = [search.rerun(cut) for cut in late_cuts(history, values)]
    if not any(late):
        return Findings(search.leaks, search.last_error or "there is only one bar")
    search.explore(first=2 * max(refused) + 2 if refused else 0)
    return Findings(search.leaks, None)


class _Search:
    def __init__(self, function: UserFunction, history: History, values: ColumnStore) -> None:
        self._function, self._history, self._values = function, history, values
        self._noise = {name: _rounding_noise(values.read(name)) for name in values.names}
        self._found: dict[str, Leak] = {}
        self._tried: set[int] = set()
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
        leaks, changed = [], {}
        try:
            for name, column in self._run(0, cut + 1):
                full = self._values.read(name, 0, cut + 1)
                if (rows := self._differences(name, full, column)).size:
                    leaks.append(self._leak(name, rows[0], cut, full, column))
                    changed[name] = rows[:_SCALE_SAMPLE], column[rows[:_SCALE_SAMPLE]]
        except WfcvError as error:
            self.last_error = str(error)
            return False
        if leaks:
            self._require_repeatable(cut, changed)
            self._found |= {leak.column: leak for leak in leaks}
        return True

    def explore(self, first: int) -> None:
        """Try the telling cuts on cheap excerpts, then in full where those settle nothing."""
        length, columns = self._values.length, len(self._values.names)
        calls = min(_CALLS + _CALLS_PER_COLUMN * columns, _MOST_CALLS)
        self._allow(calls, full_calls=1)
        reach = max(min(max(length // 128, _SHORTEST_EXCERPT), _LONGEST_EXCERPT), first + 1)
        unsettled, doubts = [], Counter[str]()
        for cut, aims in telling_cuts(self._history, self._values, first).items():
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
        for name, column in self._function(self._history, start, stop):
            if name in missing:
                missing.remove(name)
                yield name, column
        for name in sorted(missing):
            # One-hot columns appear with their first 1. Until then they are zero, or empty.
            full = self._values.read(name, start, stop)
            yield name, np.where(full == 0, full, np.nan)

    def _require_repeatable(
        self, cut: int, changed: dict[str, tuple[np.ndarray, np.ndarray]]
    ) -> None:
        unstable = [
            name
            for name, column in self._run(0, cut + 1)
            if name in changed
            and self._differences(name, changed[name][1], column[changed[name][0]]).size
        ]
        if unstable:
            raise WfcvError(
                f"{self._function.source} is not deterministic: two calls on the same bars gave "
                f"different values of {listing(map(repr, unstable))}. Seed any random numbers "
                "inside the function, and keep no state between calls."
            )

    def _differences(self, name: str, expected: np.ndarray, got: np.ndarray) -> np.ndarray:
        """The rows that differ by more than rounding."""
        rows = (expected != got).nonzero()[0]
        if not rows.size:
            return rows
        with np.errstate(over="ignore"):
            close = np.isclose(got[rows], expected[rows], 2e-6, self._noise[name], equal_nan=True)
        return rows[~close]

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


def _rounding_noise(column: np.ndarray) -> float:
    """A difference too small to be information: a thousandth of the column's usual step."""
    stride = max(len(column) // _SCALE_SAMPLE, 1)
    steps = np.abs(column[1::stride].astype(float) - column[:-1:stride])
    steps = steps[steps > 0]
    # Where the true value is 0, an FFT leaves float64 dust in proportion to the largest value.
    dust = min(1e-13 * float(np.fmax.reduce(np.abs(column), initial=0)), 1e-9)
    return max(1e-3 * float(np.quantile(steps, 0.25)) if steps.size else 0, dust)
