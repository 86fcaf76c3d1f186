"""LightGBM's trees, read from its text and followed in NumPy to the very same leaves.

A run that only predicts then never imports LightGBM, which takes a second. And with a bit for
each row, one operation takes 64 rows through a split, which is several times faster than its own.
"""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from wfcv_assets.errors import WfcvError

_LEAVES_PER_PASS = 300_000  # reached ones, so that a pass stays in the CPU's cache
_ROWS_PER_WORD, _MOST_WORDS = 64, 64
_MOST_LEAVES = 256  # a leaf's number is one byte
_ZERO = np.float32(1e-35)  # LightGBM takes anything smaller for 0
# The bits of a split's `decision_type`.
_CATEGORICAL, _MISSING_GO_LEFT, _ZERO_IS_MISSING, _NAN_IS_MISSING = 1, 2, 4, 8

# Given some rows' features, the leaf that each reaches: a row for each tree.
Reach = Callable[[np.ndarray], np.ndarray]


class Forest:
    """Splits are numbered through all the trees, and so are leaves."""

    def __init__(self, model: str) -> None:
        self._model = model
        self.columns = int(self.field("max_feature_idx", int)[0]) + 1
        self.leaves = self.field("num_leaves", int)
        self.first_leaf = np.cumsum(self.leaves) - self.leaves
        self.first_split = self.first_leaf - np.arange(len(self.leaves))
        self.values = self.field("leaf_value", float)
        self.features = self.field("split_feature", int)
        self.kinds = self.field("decision_type", int)

    def field(self, name: str, kind: type) -> np.ndarray:
        """Every tree's numbers of that name, in one array."""
        return np.array(" ".join(re.findall(f"\n{name}=(.*)", self._model)).split(), kind)

    @property
    def is_plain(self) -> bool:
        """Whether `Splits` can follow its trees."""
        unusual = self.kinds & (_CATEGORICAL | _ZERO_IS_MISSING)
        return self.leaves.max() <= _MOST_LEAVES and not unusual.any()

    def gains(self, rounds: int) -> np.ndarray:
        """Each feature's total gain in the first so many trees."""
        splits = slice((self.leaves[:rounds] - 1).sum())
        gains = self.field("split_gain", np.float32)[splits].clip(0)
        return np.bincount(self.features[splits], gains, self.columns).astype(float)

    def scores(self, features: np.ndarray, rounds: Sequence[int], reach: Reach) -> np.ndarray:
        """A row of raw scores for each number of `rounds`, all for the price of the largest.

        Summing stages would differ in the last bit, and that flips the signal of each row that
        ties with the threshold. So leaves are added one tree at a time, as LightGBM does.
        """
        if features.shape[1] != self.columns:
            raise WfcvError(f"The model has {self.columns} features, not {features.shape[1]}.")
        lasts = np.minimum(rounds, len(self.leaves)) - 1
        scores = np.empty((len(rounds), len(features)))
        words = np.clip(_LEAVES_PER_PASS // len(self.leaves) // _ROWS_PER_WORD, 1, _MOST_WORDS)
        for start in range(0, len(features), per_pass := words * _ROWS_PER_WORD):
            rows = features[start : start + per_pass]
            # Whole words of rows. Across several columns, NumPy also sums strictly in order.
            padded = np.pad(rows, [(0, -len(rows) % _ROWS_PER_WORD), (0, 0)])
            values = self.values.take(reach(padded) + self.first_leaf[:, None])
            for first, last in pairwise([0, *lasts]):
                values[last] = values[first : last + 1].sum(axis=0)
            scores[:, start : start + len(rows)] = values[lasts, : len(rows)]
        return scores


class Splits:
    """Takes rows down all of a plain forest's trees at once, a level at a time."""

    def __init__(self, forest: Forest) -> None:
        thresholds, kinds = forest.field("threshold", float), forest.kinds
        # Where training saw no missing value, one counts as 0.
        missing_left = np.where(kinds & _NAN_IS_MISSING, kinds & _MISSING_GO_LEFT, thresholds >= 0)
        # Many splits ask the same question, so each is answered once.
        levels, level = np.unique(thresholds, return_inverse=True)
        shape = forest.features.max(initial=0) + 1, len(levels), 2
        questions = np.ravel_multi_index((forest.features, level, missing_left != 0), shape)
        distinct, asks = np.unique(questions, return_inverse=True)
        self._feature, level, self._missing_left = np.unravel_index(distinct, shape)
        self._threshold = _rounded_down(levels)[level, None]

        # A child is a split's number within its tree, or the complement of a leaf's.
        children = np.array([forest.field(f"{side}_child", int) for side in ("left", "right")])
        trees = np.flatnonzero(forest.leaves > 1)
        self._shape = len(forest.leaves), int(forest.leaves.max())
        self._levels = []
        splits = forest.first_split[trees]
        while len(splits):
            below, trees = children[:, splits].ravel(), np.tile(trees, 2)
            ends, goes_on = np.flatnonzero(below < 0), np.flatnonzero(below >= 0)
            self._levels.append((asks[splits], ends, (~below[ends], trees[ends]), goes_on))
            trees = trees[goes_on]
            splits = forest.first_split[trees] + below[goes_on]

    def reach(self, features: np.ndarray) -> np.ndarray:
        """The leaf that each row reaches in each tree. There are whole words of rows."""
        answers = self._answers(features)
        trees, leaves = self._shape
        in_leaf = np.zeros((leaves, trees, answers.shape[1]), np.uint64)
        here = ~np.zeros(1, np.uint64)  # every row is at every root
        for asks, ends, leaf, goes_on in self._levels:
            left = here & answers.take(asks, axis=0)
            below = np.concatenate([left, here ^ left])
            in_leaf[leaf], here = below.take(ends, axis=0), below.take(goes_on, axis=0)
        reached = np.zeros((trees, len(features)), np.uint8)
        for digit in 2 ** np.arange((leaves - 1).bit_length(), dtype=np.uint8):
            has_digit = np.bitwise_or.reduce(in_leaf[np.arange(leaves) & digit != 0])
            reached += np.unpackbits(has_digit.view(np.uint8), axis=1) * digit
        return reached

    def _answers(self, features: np.ndarray) -> np.ndarray:
        """For each question, the rows that go left."""
        columns = np.where(np.abs(features) <= _ZERO, 0, features).T.astype(np.float32, order="C")
        left = np.empty((len(self._feature), len(features)), bool)
        bounds = pairwise(self._feature.searchsorted(range(len(columns) + 1)))
        for column, (start, stop) in zip(columns, bounds, strict=True):
            np.less_equal(column, self._threshold[start:stop], out=left[start:stop])
        missing = _packed(np.isnan(columns)).take(self._feature, axis=0)
        return _packed(left) | missing * (self._missing_left[:, None] == 1)


def _rounded_down(thresholds: np.ndarray) -> np.ndarray:
    """As float32, like the features, which then fall on the same sides."""
    with np.errstate(over="ignore"):
        nearest = thresholds.astype(np.float32)
    return np.nextafter(nearest, -np.inf, out=nearest, where=nearest > thresholds)


def _packed(flags: np.ndarray) -> np.ndarray:
    return np.packbits(flags, axis=1).view(np.uint64)
