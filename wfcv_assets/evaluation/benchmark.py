"""What a signal adds to the return of a bar: the slope of returns on direction.

The obvious benchmark, the mean of all bars, holds the very falls that set a signal off, so
buying dips beats it on a random walk. The mean of later bars does not, but any long beats that
if the market ends in a fall. So returns are taken less their later mean, and directions less
their earlier mean (recursive demeaning). The first cannot be foreseen under a steady drift, and
the second averages zero for signals that ignore the market, whatever its drift does.

These means are weighted, or signals in calm hours would be lost in the noise of the busy ones.
"""

from typing import NamedTuple

import numpy as np

from wfcv_assets.evaluation.blocks import Blocks, Estimate
from wfcv_assets.evaluation.ranking import mean, share

# Near either end a mean has few rows, so it is padded with this share of rows at the overall mean.
_PADDING = 0.02
# With less of their variance left than this, signals are too like their benchmark to compare.
_LEAST_CONTRAST = 0.25
# No bar counts for more than one of this share of the signals' size: it may not have traded.
_LEAST_SIZE = 0.5
_HISTORY_PER_LAG = 4
_REGIME_FREEDOM = 1.5 * _HISTORY_PER_LAG  # that of a variance with Bartlett's taper


class Sample(NamedTuple):
    """Every bar whose trade is known, signal or not. `returns` are those of a long."""

    direction: np.ndarray
    returns: np.ndarray
    blocks: Blocks


class Matched(NamedTuple):
    """The `excess` over bars of the same cell, and how far cells alone tell the direction.

    `explained` is a share of its variance, and `signal_share` is that of signals in their cells.
    """

    excess: Estimate
    explained: float
    signal_share: float


def excess_over_drift(sample: Sample, cells: np.ndarray, usual: np.ndarray) -> Estimate:
    """The excess return per signal. It is unknown if signals hardly vary, as when always on.

    `usual` is the size to expect of each return, and the bars of a cell run like risks.
    """
    return excess_in_parts(sample, cells, usual, sample.blocks.block)[0]


def excess_in_parts(
    sample: Sample, cells: np.ndarray, usual: np.ndarray, part: np.ndarray
) -> tuple[Estimate, np.ndarray, np.ndarray]:
    """The same, with its numerator and its denominator summed over the rows of each `part`."""
    trust = _trust(sample.direction != 0, usual)
    weights = _weights(sample.direction, trust)
    direction, returns = (values - mean(trust * values) for values in sample[:2])
    sizes = weights * direction
    if not sizes.sum() > _LEAST_CONTRAST * np.sum(sample.direction * direction):
        return Estimate(), np.empty(0), np.empty(0)
    estimate = sample.blocks.ratio(weights * returns, sizes)
    sums = np.bincount(part, weights * returns), np.bincount(part, sizes)
    returns -= estimate.mean * direction
    regimes = _luck_in_regimes(weights, returns, sample.blocks) / sizes.sum() ** 2
    del direction, returns, sizes, trust  # 200 MB on a decade of small bars
    within = (estimate.error * _luck_in_risk(weights, sample.returns, cells)) ** 2
    # Satterthwaite's degrees of freedom: a history holds few regimes, however many blocks.
    parts = within**2 / estimate.freedom + regimes**2 / _REGIME_FREEDOM
    freedom = np.fmin(share((within + regimes) ** 2, parts), estimate.freedom)
    return Estimate(estimate.mean, float(np.sqrt(within + regimes)), float(freedom)), *sums


def excess_over_matched(sample: Sample, cells: np.ndarray) -> Matched:
    """The same slope within cells. It says where an edge lies, and is no test of one."""
    cells, signal = cells.astype(np.intp), sample.direction != 0
    counts = np.maximum(np.bincount(cells), 1)
    direction, terms = (
        values - (np.bincount(cells, values) / counts)[cells] for values in sample[:2]
    )
    terms *= direction
    sizes = np.square(direction, out=direction)
    signals = np.bincount(cells[signal], minlength=len(counts))
    return Matched(
        excess=sample.blocks.ratio(terms, sizes),
        explained=1 - share(sizes.sum(), _spread(sample.direction)),
        signal_share=share((signals**2 / counts).sum(), signals.sum()),
    )


def _trust(signal: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """How much each bar counts in the drift: 1 on average, and the same for every signal.

    Inverse variances would be the most precise. But drift may grow with risk, and then any long
    beats a benchmark that is calmer than itself. So equal weights give way to them only until
    the other bars are, on average, as calm as the signals.
    """
    own, others = mean(usual[signal]), usual[~signal]
    if not 0 < own < mean(others):
        return np.ones(len(signal))
    precision = np.where(signal, own, np.maximum(usual, _LEAST_SIZE * own)) ** -2
    precision /= mean(precision[~signal])
    calmest = mean(precision[~signal] * others)
    tilt = (mean(others) - own) / (mean(others) - min(calmest, own))
    trust = 1 - tilt + tilt * precision
    return trust / mean(trust)


def _weights(direction: np.ndarray, trust: np.ndarray) -> np.ndarray:
    """A row counts once for itself, and again in the benchmark of every row before it."""
    padding = _PADDING * len(direction)
    surprise = direction - trust * mean(direction)
    surprise -= trust * _sums_before(surprise) / (_sums_before(trust) + padding)
    surprise -= trust * _sums_before(surprise / (_sums_before(trust[::-1])[::-1] + padding))
    return surprise - trust * mean(surprise)


def _luck_in_risk(weights: np.ndarray, returns: np.ndarray, cells: np.ndarray) -> float:
    """How much wider the error would be had the signals met their share of the rare, large moves.

    Signals that miss every crash by chance show both a gain and too little risk.
    """
    counts, sizes = np.bincount(cells), np.abs(_centred(returns))
    usual = np.square(np.bincount(cells, sizes) / np.maximum(counts, 1))
    squares, exposure, moving = np.square(sizes, out=sizes), np.square(weights), usual > 0
    wildness = share(
        (np.bincount(cells, squares)[moving] / usual[moving]).sum(), counts[moving].sum()
    )
    expected = wildness * (np.bincount(cells, exposure) * usual).sum()
    return float(np.sqrt(np.fmax(share(expected, (exposure * squares).sum()), 1)))


def _luck_in_regimes(weights: np.ndarray, residuals: np.ndarray, blocks: Blocks) -> float:
    """The variance that arises where both the signals and the drift last from block to block.

    Long spells of signals may meet good years by chance. By Bartlett's formula, each lag adds
    the product of the two autocovariances.
    """
    rows = blocks.sums()
    exposures, returns = blocks.sums(weights), blocks.sums(residuals) / (rows.mean() or 1)
    lags = np.arange(1, len(rows) // _HISTORY_PER_LAG + 1)
    lasting = [np.correlate(one, one, "full")[len(rows) - 1 + lags] for one in (exposures, returns)]
    taper = 1 - lags / (len(lags) + 1)
    return max(2 * share(np.sum(taper * np.multiply(*lasting)), len(rows)), 0.0)


def _spread(direction: np.ndarray) -> float:
    """The sum of squares about the mean."""
    return np.abs(direction).sum() - direction.sum() * mean(direction)


def _centred(values: np.ndarray) -> np.ndarray:
    return values - mean(values)


def _sums_before(values: np.ndarray) -> np.ndarray:
    return np.cumsum(values) - values
