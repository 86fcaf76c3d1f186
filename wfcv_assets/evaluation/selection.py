"""What picking the best of several members is worth. A row is a block, and a column a member."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy.special import ndtr

from wfcv_assets.evaluation.blocks import LEVEL, Estimate
from wfcv_assets.evaluation.trials import resampled

_MOST_SLICES = 16


def differences_from_the_first(
    excesses: Sequence[Estimate], luck: np.ndarray
) -> list[tuple[float, float, float]]:
    """Each member's t less the first one's, and bounds on that.

    Luck that two members share cancels, so near twins get narrow bounds. These hold for all
    pairs at once, since any member might have come first.
    """
    scores, blocks = np.array([one.t for one in excesses]), len(luck)
    unit = luck / np.linalg.norm(luck, axis=0)
    # A block moves a t through its error as well as through its mean.
    sway = (unit - scores / 2 * (unit**2 - 1 / blocks)) * np.sqrt(blocks / (blocks - 1))
    errors = np.array([np.linalg.norm(sway - column[:, None], axis=0) for column in sway.T])
    pairs = _independent_pairs(resampled(sway), errors)
    gaps = [
        Estimate(score - scores[0], error, min(one.freedom, excesses[0].freedom))
        for one, score, error in zip(excesses, scores, errors[0], strict=True)
    ]
    return [(gap.mean, *gap.interval(pairs)) for gap in gaps]


def _independent_pairs(draws: np.ndarray, errors: np.ndarray) -> float:
    """How many independent comparisons would give as wide a widest gap as all pairs do."""
    members, widest = len(errors), np.zeros(len(draws))
    scales = np.divide(1, errors, out=np.zeros_like(errors), where=errors > 1e-9)
    for one in range(1, members):
        gaps = np.abs(draws[:, :one] - draws[:, [one]]) * scales[one, :one]
        widest = np.maximum(widest, gaps.max(axis=1))
    chance = 2 * ndtr(-np.quantile(widest, 1 - LEVEL))
    return float(max(LEVEL / max(chance, LEVEL / (members * (members - 1) / 2)), 1))


def overfitting(gains: np.ndarray) -> float:
    """How often the best member on half of the history is in the worse half on the rest.

    This is the probability of backtest overfitting, over every way to halve the slices of the
    history. A member that ties with the median counts as half.
    """
    slices = np.array_split(gains, min(_MOST_SLICES, len(gains) // 2 * 2))
    sums, squares = (np.array([(part**n).sum(axis=0) for part in slices]) for n in (1, 2))
    chosen = np.array(list(combinations(range(len(slices)), len(slices) // 2)))
    halves = np.eye(len(slices))[chosen].sum(axis=1)
    scores = halves @ sums / np.sqrt(np.maximum(halves @ squares, np.finfo(float).tiny))
    # In this order, the other half of the first way is the last way.
    others = np.round(scores[::-1], 9)
    picked = others[np.arange(len(others)), scores.argmax(axis=1), None]
    return float(np.mean((1 + np.sign(np.sign(others - picked).sum(axis=1))) / 2))
