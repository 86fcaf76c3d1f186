"""Nested selection for any time-ordered rows and any scikit-learn estimator."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import GridSearchCV
from sklearn.utils import _safe_indexing, check_consistent_length

from wfcv_assets.cv.purge import survives_purge
from wfcv_assets.errors import WfcvError

Split = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class NestedTimeSeriesSplit:
    """Train, CV and test windows in time order. Each test window is the next fold's CV window.

    The rows fall into `n_splits + 2` equal blocks, and the first takes any that are left over.
    `gap` is how many rows ahead a label ends: so many are purged before the CV window when
    tuning, and before the test window both when tuning and when refitting.

    `split` yields `(train_cv, test, inner_cv)`. The positions in `inner_cv` count within
    `train_cv`, so it goes straight into
    `LassoCV(cv=inner_cv).fit(X.iloc[train_cv], y.iloc[train_cv])`.

    >>> for train_cv, test, [(train, cv)] in NestedTimeSeriesSplit(2, gap=1).split(range(12)):
    ...     print(train, cv, test, "refit on", train_cv)
    [0 1] [3 4] [6 7 8] refit on [0 1 2 3 4]
    [0 1 2 3 4] [6 7] [ 9 10 11] refit on [0 1 2 3 4 5 6 7]
    """

    n_splits: int = 5
    gap: int = 0

    def __post_init__(self) -> None:
        for name, value, least in (("n_splits", self.n_splits, 1), ("gap", self.gap, 0)):
            if isinstance(value, bool) or not isinstance(value, Integral) or value < least:
                raise WfcvError(f"{name} must be a whole number, {least} or more, not {value!r}.")

    def split(
        self, X: Any, y: Any = None, groups: Any = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray, list[Split]]]:
        """Each fold's rows to refit on, its test rows, and its one split to tune on."""
        _require_time_order(X)
        count = X.shape[0] if hasattr(X, "shape") else len(X)
        size = count // (self.n_splits + 2)
        if size <= self.gap:
            raise WfcvError(
                f"{count} rows are too few for n_splits={self.n_splits} and gap={self.gap}: "
                f"{(self.n_splits + 2) * (self.gap + 1)} are needed. Lower either one."
            )
        rows = np.arange(count)
        label_end = rows + self.gap
        for test_start in range(count - self.n_splits * size, count, size):
            cv_start = test_start - size
            train_cv = rows[survives_purge(label_end, test_start)]
            train = rows[survives_purge(label_end, cv_start)]
            yield train_cv, rows[test_start : test_start + size], [(train, train_cv[cv_start:])]

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits


class NestedScores(NamedTuple):
    """Each fold's test score, their mean, and each fold's choice and refitted estimator."""

    scores: np.ndarray
    mean: float
    best_params: list[dict[str, Any]]
    estimators: list[Any]


def nested_cross_validate(
    estimator: Any,
    X: Any,
    y: Any,
    param_grid: Mapping[str, Any] | Sequence[Mapping[str, Any]],
    *,
    cv: NestedTimeSeriesSplit,
    scoring: Any = None,
    n_jobs: int | None = None,
) -> NestedScores:
    """Tune on each CV window, refit on train and CV together, and score the test window.

    `param_grid`, `scoring` (one metric) and `n_jobs` are those of `GridSearchCV`.

    >>> from sklearn.linear_model import Lasso
    >>> X = np.arange(50.0).reshape(-1, 1) % 7
    >>> grid, cv = {"alpha": [0.001, 10]}, NestedTimeSeriesSplit(3, gap=1)
    >>> result = nested_cross_validate(Lasso(), X, 2 * X[:, 0], grid, cv=cv)
    >>> result.scores.round(3).tolist(), result.best_params[0]
    ([1.0, 1.0, 1.0], {'alpha': 0.001})
    """
    if not isinstance(cv, NestedTimeSeriesSplit):
        raise WfcvError(f"cv must be like NestedTimeSeriesSplit(5, gap=15), not {cv!r}.")
    check_consistent_length(X, y)
    if all(isinstance(d, pd.DataFrame | pd.Series) for d in (X, y)) and not X.index.equals(y.index):
        raise WfcvError("X and y have different indexes. Align them first: y = y.loc[X.index].")
    scores, searches = [], []
    for train_cv, test, inner_cv in cv.split(X):
        search = GridSearchCV(
            estimator, param_grid, scoring=scoring, n_jobs=n_jobs, cv=inner_cv, error_score="raise"
        )
        search.fit(_safe_indexing(X, train_cv), _safe_indexing(y, train_cv))
        scores.append(search.score(_safe_indexing(X, test), _safe_indexing(y, test)))
        searches.append(search)
    return NestedScores(
        np.array(scores),
        float(np.mean(scores)),
        [search.best_params_ for search in searches],
        [search.best_estimator_ for search in searches],
    )


def _require_time_order(X: Any) -> None:
    index = getattr(X, "index", None)
    if isinstance(index, pd.DatetimeIndex | pd.PeriodIndex) and not index.is_monotonic_increasing:
        raise WfcvError("The rows of X are not in time order. Sort them: X.sort_index().")
