"""Scores of an ordering. Each is NaN where it is undefined, as with one class.

They equal scikit-learn's and SciPy's, at a fraction of the time and memory on millions of rows.
"""

import numpy as np


def share(part: float, whole: float) -> float:
    """`part / whole`, or NaN of nothing."""
    return float(part / whole) if whole else np.nan


def mean(values: np.ndarray) -> float:
    """The mean, or NaN of nothing."""
    return share(values.sum(), len(values))


def auc(scores: np.ndarray, positive: np.ndarray) -> float:
    """The chance that a positive row outscores a negative one, with ties counted as half."""
    positives, negatives = np.sort(scores[positive]), np.sort(scores[~positive])
    beaten = sum(negatives.searchsorted(positives, side).sum() for side in ("left", "right"))
    return share(beaten / 2, len(positives) * len(negatives))


def average_precision(scores: np.ndarray, positive: np.ndarray) -> float:
    """The mean, over positive rows, of the precision among rows that score at least as high."""
    if positive.all():
        return np.nan
    positives = np.sort(scores[positive])
    hits = len(positives) - positives.searchsorted(positives)
    return mean(hits / (len(scores) - np.sort(scores).searchsorted(positives)))


def rank_correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Spearman's correlation."""
    a, b = _centred_ranks(first), _centred_ranks(second)
    # Not `a @ b`: waking BLAS threads costs more than the sum.
    ab, aa, bb = (np.einsum("i,i", *pair) for pair in ((a, b), (a, a), (b, b)))
    return share(ab, np.sqrt(aa * bb))


def _centred_ranks(values: np.ndarray) -> np.ndarray:
    order = np.argsort(values)
    ranks = values[order].astype(float, copy=False)
    edges = np.flatnonzero(np.concatenate([[True], ranks[1:] != ranks[:-1], [True]]))
    ranks[order] = np.repeat((edges[:-1] + edges[1:] - len(values)) / 2, np.diff(edges))
    return ranks
