"""A prediction as a base value, plus what each feature adds to it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Contributions(NamedTuple):
    """For each row, its `base` and its row of `terms` add up to its prediction."""

    base: np.ndarray
    terms: np.ndarray


def in_probability(log_odds: Contributions) -> Contributions:
    """Share the move from the base probability among the features as their log odds share it."""
    from scipy.special import expit

    base, total = expit(log_odds.base), log_odds.terms.sum(axis=1)
    tangent, move = base * (1 - base), expit(log_odds.base + total) - base
    slope = np.divide(move, total, out=tangent, where=np.abs(total) > 1e-9)
    return Contributions(base, log_odds.terms * slope[:, None])


def shapley_values(
    predict: Callable[[np.ndarray], np.ndarray], features: np.ndarray, background: np.ndarray
) -> Contributions:
    """Estimate them for any model, by turning each `background` row into the row to explain.

    The features change one at a time, in a random order and in its reverse. That is exact for a
    model whose features act alone or in pairs, and always adds up.
    """
    count, random = features.shape[1], np.random.default_rng(0)
    terms = np.zeros(features.shape)
    for start in background:
        turns = random.permutation(count)  # when each feature changes
        changed = turns < np.arange(count + 1)[:, None]
        for row, found in zip(features, terms, strict=True):
            paths = np.where([changed, ~changed], row, start)
            there, back = np.diff(predict(paths.reshape(-1, count)).reshape(2, -1))
            found += (there - back)[turns] / (2 * len(background))
    return Contributions(np.full(len(features), predict(background).mean()), terms)


def reliance(predict: Callable[[np.ndarray], np.ndarray], rows: np.ndarray) -> np.ndarray:
    """How far predictions move, on average, when each feature is taken from another row."""
    count, other = rows.shape[1], np.roll(rows, len(rows) // 2 - 1, axis=0)
    usual, found = predict(rows), []
    for some in np.array_split(np.arange(count), 1 + count * rows.size // 4_000_000):
        swapped = np.where((some[:, None] == np.arange(count))[:, None], other, rows)
        moves = predict(swapped.reshape(-1, count)).reshape(len(some), len(rows)) - usual
        found.append(np.abs(moves).mean(axis=1))
    return np.concatenate(found)
