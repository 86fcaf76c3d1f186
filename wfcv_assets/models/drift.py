"""How far features have moved between a fit's training rows and the rows that it scores."""

import numpy as np

_SAMPLE_ROWS = 4_000
_EDGES = 9
_SMALLEST_SHARE = 1e-3


def feature_profile(features: np.ndarray) -> np.ndarray:
    """A row per feature: nine deciles, then the share of rows in each bin and of missing ones."""
    ordered = np.sort(_sample(features), axis=0)
    known = np.count_nonzero(~np.isnan(ordered), axis=0)
    ranks = (np.arange(1, _EDGES + 1)[:, None] * known) // (_EDGES + 1)
    edges = np.take_along_axis(ordered, ranks, axis=0)
    return np.vstack([edges, _shares(ordered, edges)]).T


def feature_drift(profile: np.ndarray, features: np.ndarray) -> np.ndarray:
    """Each feature's population stability index against its training profile."""
    if not len(features):
        return np.full(len(profile), np.nan)
    edges, expected = profile.T[:_EDGES], profile.T[_EDGES:]
    actual = _shares(_sample(features), edges)
    return ((actual - expected) * np.log(actual / expected)).sum(axis=0)


def _sample(features: np.ndarray) -> np.ndarray:
    # Evenly spread, but not by a fixed stride, which could fall in step with the time of day.
    count = min(len(features), _SAMPLE_ROWS)
    return features[np.arange(count) * len(features) // count]


def _shares(features: np.ndarray, edges: np.ndarray) -> np.ndarray:
    known = np.count_nonzero(~np.isnan(features), axis=0)
    above = np.count_nonzero(features > edges[:, None], axis=1)
    in_bin = -np.diff([known, *above], axis=0, append=0)
    return np.maximum(np.vstack([in_bin, len(features) - known]) / len(features), _SMALLEST_SHARE)
