"""Purged splitters for scikit-learn."""

from collections.abc import Iterator
from datetime import date
from typing import Any, Literal

import numpy as np
import pandas as pd
from sklearn.model_selection import BaseCrossValidator

from wfcv_assets.cv.folds import FoldSettings, lay_folds
from wfcv_assets.cv.labels import is_event, mostly_empty, rows_between, training_rows
from wfcv_assets.cv.nested import Split
from wfcv_assets.errors import WfcvError
from wfcv_assets.market.horizon import Horizon
from wfcv_assets.market.prices import indexed_by_time
from wfcv_assets.market.sessions import CME_GLOBEX, Session
from wfcv_assets.targets.given_returns import as_outcomes
from wfcv_assets.targets.given_rows import GivenRows


class WalkForwardSplit(BaseCrossValidator):
    """The platform's folds and purge, as `cv=` for `GridSearchCV`, `cross_validate` and others.

    Give `returns` (the table from `forward_returns`, or a series of label ends indexed by `ts`)
    or a `horizon`. With `returns`, the training rows are exactly the platform's, less any that
    `X` lacks. With a horizon, only the rows of `X` are known, and a clock horizon may have been
    counted in rows, so it may purge a few more than it must, and never fewer.

    Rows are matched by the time index of `X`. An array has none, and `LassoCV` and its kin turn
    `X` into one: pass them `cv=list(splitter.split(X))`. A fold that would be `empty` is
    left out. With `events`, a series, only those rows are trained on and tested, and `X` need
    hold no others. The other parameters are the experiment keys of those names.

    >>> noon = pd.bdate_range("2024-01-08 12:00", periods=15, normalize=False, tz="America/Chicago")
    >>> X = pd.DataFrame({"x": range(15)}, index=noon)
    >>> for train, test in WalkForwardSplit(1, 1, horizon="2 bars").split(X):
    ...     print(train, test)
    [0 1 2] [5 6 7 8 9]
    [5 6 7] [10 11 12 13 14]
    """

    def __init__(
        self,
        train_weeks: int = 52,
        val_weeks: int = 4,
        *,
        returns: pd.DataFrame | pd.Series | None = None,
        horizon: str | None = None,
        events: pd.Series | None = None,
        window: Literal["rolling", "expanding"] = "rolling",
        train_from: date | str | None = None,
        anchor: date | str | None = None,
        gap: str | None = None,
        session: Session = CME_GLOBEX,
    ) -> None:
        self.settings = FoldSettings.among(locals())
        self.session = session
        if returns is None and horizon is None:
            raise WfcvError(
                "WalkForwardSplit cannot purge without knowing when labels end. Pass "
                'returns=forward_returns(...), or horizon="15min" or horizon="15 bars".'
            )
        if horizon is not None:
            Horizon.read(horizon)
        self.horizon, self.events = horizon, events
        self._outcomes = None
        if returns is not None:
            self._outcomes = as_outcomes(_as_returns(returns), horizon, session)

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Split]:
        """The positions in `X` of each fold's training and validation rows."""
        rows = _positions(X)
        outcomes = self._outcomes
        if outcomes is None:
            # Any row may have a label, so a clock horizon may have been counted in rows.
            outcomes = as_outcomes(pd.Series(0.0, rows.index), self.horizon, self.session)
        # Laid over the returns, the folds stay put when the first rows of X are dropped.
        folds = lay_folds(outcomes.index[0], outcomes.index[-1], self.settings, self.session)
        outcomes = outcomes[["outcome", "label_end"]].join(rows)
        if self.events is not None:
            given = GivenRows(outcomes.index, None, None, self.session)
            outcomes["event"] = given.events(self.events)
        # Other bars than events still tell rare events from a hole in the data.
        others = outcomes[~is_event(outcomes)]
        outcomes = outcomes[is_event(outcomes)].dropna(subset="position").astype({"position": int})
        with_others = pd.concat([outcomes, others]).sort_index()
        if outcomes.empty:
            raise WfcvError("X and the returns have no time in common.")
        splits = []
        for fold in folds:
            train = outcomes.loc[training_rows(outcomes, fold).index, "position"]
            test = rows_between(outcomes, fold.val_start, fold.val_end)["position"]
            if len(train) and len(test) and not mostly_empty(with_others, fold):
                splits.append((train.to_numpy(copy=True), test.to_numpy(copy=True)))
        if not splits:
            raise WfcvError(
                "No fold has rows of X both to train on and to score. "
                "Add history, or shorten train_weeks or the horizon."
            )
        return iter(splits)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """How many folds `X` has."""
        return sum(1 for _ in self.split(X))

    def __repr__(self) -> str:
        settings = self.settings.model_dump(exclude_defaults=True)
        shown = [f"{name}={value!r}" for name, value in settings.items()]
        purge = f"horizon={self.horizon!r}" if self._outcomes is None else "returns=..."
        return f"WalkForwardSplit({', '.join([*shown, purge])})"


def _as_returns(returns: pd.DataFrame | pd.Series) -> pd.DataFrame | pd.Series:
    """Label ends alone will do: the splitter needs no return's value."""
    if isinstance(returns, pd.Series) and returns.dtype.kind == "M":
        returns = returns.to_frame("label_end")
    if isinstance(returns, pd.DataFrame) and "forward_return" not in returns:
        ends_alone = "label_end" in returns and "outcome" not in returns
        return returns.assign(forward_return=0.0) if ends_alone else returns
    return returns


def _positions(X: Any) -> pd.DataFrame:
    """Where each time stands in `X`, which may be in any order."""
    if not isinstance(X, pd.DataFrame | pd.Series) or not len(X):
        raise WfcvError(
            "WalkForwardSplit needs X as a DataFrame with rows, indexed by time. For an estimator "
            "that turns X into an array, like LassoCV, pass cv=list(splitter.split(X))."
        )
    times = pd.Index(X["ts"]) if isinstance(X, pd.DataFrame) and "ts" in X else X.index
    return indexed_by_time(pd.DataFrame({"position": np.arange(len(X))}, times), "rows of X")
