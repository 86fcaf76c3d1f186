"""What like bars earned: those with the same volatility at the same time of day.

The obvious benchmark, the mean of all like bars, is biased. It holds the very moves that set a
signal off, so buying after a fall seems to beat it even on a random walk. A signal cannot
depend on what comes after it, so it is compared with like bars in later blocks. Earlier blocks
join in only where too few are left, and its own block and both neighbours never do.
"""

from typing import NamedTuple

import numpy as np

from wfcv_assets.evaluation.blocks import Blocks, Estimate
from wfcv_assets.evaluation.ranking import mean

# Finer at the top, where signals gather.
_VOLATILITY_QUANTILES = (0.2, 0.4, 0.6, 0.8, 0.9, 0.97)
_TIME_BAND = np.timedelta64(30, "m")
_QUANTILE_ROWS = 200_000
_BLOCK, _VOLATILITY, _TIME = range(3)


class _Match(NamedTuple):
    """A meaning of "like": what it ignores, and how much must be left to compare with."""

    ignored: tuple[int, ...]
    least_blocks: int
    least_share: float


_MATCHES = (_Match((), 5, 0.2), _Match((_TIME,), 5, 0.2), _Match((_VOLATILITY, _TIME), 1, 0.2))


class Excess(NamedTuple):
    """The mean excess return of the signals, and that of each.

    `signal_share` of the benchmark is itself signals, so that much of a real edge is subtracted.
    """

    estimate: Estimate
    per_signal: np.ndarray
    signal_share: float


def excess_over_like_bars(
    returns: np.ndarray,
    signal: np.ndarray,
    volatility: np.ndarray,
    since_open: np.ndarray,
    blocks: Blocks,
) -> Excess:
    """Compare the `signal` rows, whose returns must be known, with like bars."""
    known = ~np.isnan(returns)
    # Centring changes no excess, but keeps the drift out of its variance.
    centred = np.where(known, returns - mean(returns[known]), 0.0)
    cell, shape = _cells(volatility, since_open, blocks)
    rows, totals, waiting = (
        np.bincount(cell, weights, np.prod(shape)).reshape(shape)
        for weights in (known, centred, signal)
    )
    benchmark, borrowed = np.full(shape, np.nan), np.zeros(shape)
    for match in _MATCHES:
        means, weights = _compare(rows, totals, waiting, match)
        benchmark = np.where(np.isnan(benchmark), means, benchmark)
        waiting = waiting * np.isnan(means)
        borrowed += weights
    per_signal = centred[signal] - benchmark.ravel()[cell[signal]]
    # A row adds to the sum as a signal and takes from it as a benchmark; both carry noise.
    centred *= signal - borrowed.ravel()[cell]
    estimate = blocks.estimate(mean(per_signal), centred, signal)
    return Excess(estimate, per_signal, mean(borrowed.ravel()[cell[signal]]))


def _cells(
    volatility: np.ndarray, since_open: np.ndarray, blocks: Blocks
) -> tuple[np.ndarray, tuple[int, int, int]]:
    """Each row's place in a table of block by volatility band by time of day."""
    sample = volatility[:: 1 + len(volatility) // _QUANTILE_ROWS]
    sample = sample[~np.isnan(sample)]
    band = np.zeros(len(volatility), np.int8)
    for edge in np.quantile(sample, _VOLATILITY_QUANTILES) if len(sample) else ():
        band += volatility > edge
    band[np.isnan(volatility)] = len(_VOLATILITY_QUANTILES) + 1
    # A bar stamped while the market is shut shares the day's last band.
    time = np.minimum(since_open, np.timedelta64(1, "D")) // _TIME_BAND
    shape = blocks.count, int(band.max()) + 1, int(time.max()) + 1
    return np.ravel_multi_index((blocks.of_row, band, time), shape), shape


def _compare(
    rows: np.ndarray, totals: np.ndarray, signals: np.ndarray, match: _Match
) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's benchmark (NaN if too thin), and the weight of its rows in all benchmarks."""
    rows, totals, signals = (
        table.sum(axis=match.ignored, keepdims=True) for table in (rows, totals, signals)
    )
    least_rows, present = match.least_share * rows.sum(axis=_BLOCK), rows > 0
    look_back = (_later(rows) < least_rows) | (_later(present) < match.least_blocks)

    def pooled(table: np.ndarray) -> np.ndarray:
        return _later(table) + look_back * _earlier(table)

    size = pooled(rows)
    size[(size < least_rows) | (pooled(present) < match.least_blocks)] = np.nan
    demand = np.nan_to_num(signals / size)
    return pooled(totals) / size, _earlier(demand) + _later(look_back * demand)


def _earlier(table: np.ndarray) -> np.ndarray:
    """For each block, the sum of those before its neighbour."""
    sums = np.zeros(table.shape)
    np.cumsum(table[:-2], axis=_BLOCK, out=sums[2:])
    return sums


def _later(table: np.ndarray) -> np.ndarray:
    return _earlier(table[::-1])[::-1]
