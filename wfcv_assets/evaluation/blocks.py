"""Intervals for bars that are not independent: labels overlap, and signals come in bunches."""

from dataclasses import dataclass
from math import ceil
from typing import NamedTuple, Self

import numpy as np
from scipy.special import stdtr, stdtrit

from wfcv_assets.evaluation.ranking import mean, share

LEVEL = 0.05
_LABELS_PER_BLOCK = 3
_PROBES = 20_000


class Estimate(NamedTuple):
    """A mean, its standard error and the degrees of freedom of that error. NaN if unknown."""

    mean: float = np.nan
    error: float = np.nan
    freedom: float = np.nan

    def interval(self, trials: int = 1) -> tuple[float, float]:
        """Bounds that hold for all of `trials` tries at once, however alike they are."""
        margin = -float(stdtrit(self.freedom, LEVEL / 2 / trials)) * self.error
        return self.mean - margin, self.mean + margin

    def p_value(self, trials: int = 1) -> float:
        """Two-sided, with Bonferroni's correction."""
        tail = stdtr(self.freedom, -abs(share(self.mean, self.error)))
        return float(np.minimum(2 * tail * trials, 1))


def effective_count(sizes: np.ndarray) -> float:
    """How many equal groups these are worth: ten days with 91, 1, 1, … signals are worth 1.2."""
    return share(float(sizes.sum()) ** 2, np.square(sizes, dtype=float).sum()) if sizes.any() else 0


@dataclass(frozen=True)
class Blocks:
    """Rows in runs of whole sessions, long enough that a label reaches at most the next run."""

    of_row: np.ndarray
    sessions: int
    label_rows: int

    @classmethod
    def lay(cls, times: np.ndarray, ends: np.ndarray, days: np.ndarray) -> Self:
        """From each row's time, the end of its label (or NaT) and its session's date."""
        session = np.cumsum(np.concatenate([[False], days[1:] != days[:-1]]), dtype=np.int32)
        probes = np.flatnonzero(~np.isnat(ends))
        if not len(probes):
            return cls(session, 1, 1)
        probes = probes[np.linspace(0, len(probes) - 1, min(len(probes), _PROBES), dtype=int)]
        last = times.searchsorted(ends[probes], side="right") - 1
        crossed = session[last] - session[probes]
        sessions = max(1, int(crossed.max()), ceil(_LABELS_PER_BLOCK * crossed.mean()))
        return cls(session // sessions, sessions, max(1, int((last - probes).max())))

    @property
    def count(self) -> int:
        return int(self.of_row[-1]) + 1

    def sums(self, values: np.ndarray) -> np.ndarray:
        """The total of each block."""
        starts = self.of_row.searchsorted(np.arange(self.count, dtype=self.of_row.dtype))
        return np.add.reduceat(values, starts, dtype=float)

    def mean_of(self, values: np.ndarray, chosen: np.ndarray) -> Estimate:
        """The mean of `values` on the `chosen` rows."""
        return self.estimate(mean(values[chosen]), np.where(chosen, values, 0.0), chosen)

    def estimate(self, value: float, terms: np.ndarray, chosen: np.ndarray) -> Estimate:
        """Put an error on a mean over `chosen` rows, given each row's term in its sum.

        Blocks alone flatter a rule that wins a little on most days and has yet to meet its bad
        one. Sums over one label's length see the risk that it ran, so the larger variance counts.
        """
        sizes = self.sums(chosen)
        groups = effective_count(sizes)
        if groups < 2 or np.isnan(value):
            return Estimate(value)
        short_runs = np.add.reduceat(terms, np.arange(0, len(terms), self.label_rows))
        by_block = _variance(self.sums(terms) - value * sizes) * groups / (groups - 1)
        variance = max(by_block, _variance(short_runs))
        return Estimate(value, float(np.sqrt(variance) / sizes.sum()), groups - 1)


def _variance(sums: np.ndarray) -> float:
    """Of a total whose neighbouring parts may overlap. A negative covariance earns no credit."""
    return float(np.sum(sums**2) + 2 * max(np.sum(sums[1:] * sums[:-1]), 0))
