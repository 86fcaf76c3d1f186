"""Intervals for bars that are not independent: trades overlap, and signals come in bunches."""

from dataclasses import dataclass, replace
from math import ceil
from typing import NamedTuple, Self

import numpy as np
from scipy.special import stdtr, stdtrit

from wfcv_assets.evaluation.ranking import share

LEVEL = 0.05
LEAST_TRADES, LEAST_BLOCKS = 30, 10  # for any verdict
_TRADES_PER_BLOCK = 3


class Estimate(NamedTuple):
    """A mean, its standard error and the degrees of freedom of that error. NaN if unknown."""

    mean: float = np.nan
    error: float = np.nan
    freedom: float = np.nan

    @property
    def t(self) -> float:
        return share(self.mean, self.error)

    def scaled(self, factor: float) -> "Estimate":
        return Estimate(self.mean * factor, self.error * factor, self.freedom)

    def interval(self, trials: float = 1) -> tuple[float, float]:
        """Bounds that hold for this many independent `trials` at once."""
        margin = -float(stdtrit(self.freedom, LEVEL / 2 / trials)) * self.error
        return self.mean - margin, self.mean + margin

    def p_value(self, trials: float = 1) -> float:
        """Two-sided, allowing for this many independent `trials`."""
        tail = stdtr(self.freedom, -abs(self.t))
        return float(np.minimum(2 * tail * trials, 1))

    def metrics(self, name: str) -> dict[str, float]:
        low, high = self.interval()
        return {name: self.mean, f"{name}_low": low, f"{name}_high": high}


def effective_count(sizes: np.ndarray) -> float:
    """How many equal groups these are worth: ten days with 91, 1, 1, … signals are worth 1.2."""
    return share(float(sizes.sum()) ** 2, np.square(sizes, dtype=float).sum()) if sizes.any() else 0


@dataclass(frozen=True)
class Blocks:
    """Rows in runs of whole sessions, long enough that a trade reaches at most the next run.

    A `stretch` is a shorter run, of as many rows as the longest trade.
    """

    block: np.ndarray
    stretch: np.ndarray
    sessions: int

    @classmethod
    def lay(cls, session: np.ndarray, rows: np.ndarray, exits: np.ndarray) -> Self:
        """For trades that follow `rows` and end in `exits`, given each row's session number."""
        if not len(rows):
            return cls(rows, rows, 1)
        crossed = session[exits] - session[rows]
        sessions = max(1, int(crossed.max()), ceil(_TRADES_PER_BLOCK * crossed.mean()))
        stretch = (rows - rows[0]) // int((exits - rows).max())
        return cls((session[rows] - session[rows[0]]) // sessions, stretch, sessions)

    def __getitem__(self, rows: np.ndarray) -> Self:
        return replace(self, block=self.block[rows], stretch=self.stretch[rows])

    def sums(self, values: np.ndarray | None = None) -> np.ndarray:
        """The total of each block, or its number of rows."""
        return np.bincount(self.block, values)

    def mean_of(self, values: np.ndarray) -> Estimate:
        """The mean of the values that are known."""
        known = ~np.isnan(values)
        return self[known].ratio(values[known], np.ones(known.sum()))

    def ratio(self, terms: np.ndarray, sizes: np.ndarray) -> Estimate:
        """The sum of `terms` over the sum of `sizes`.

        Blocks alone flatter a rule that wins a little on most days and has yet to meet its bad
        one. Sums over one trade's length see the risk that it ran, so the larger variance counts.
        """
        value, groups = share(terms.sum(), sizes.sum()), effective_count(np.abs(self.sums(sizes)))
        if groups < 2 or np.isnan(value):
            return Estimate(value)
        residuals = terms - value * sizes
        blocks, stretches = self.sums(residuals), np.bincount(self.stretch, residuals)
        overlap = 2 * np.sum(stretches[1:] * stretches[:-1])
        variance = max(np.sum(blocks**2) * groups / (groups - 1), np.sum(stretches**2) + overlap)
        return Estimate(value, float(np.sqrt(variance) / sizes.sum()), groups - 1)
