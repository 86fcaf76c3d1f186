"""Training rows, and the labels whose threshold they alone decide."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np
import pandas as pd

from wfcv_assets.cv.folds import Fold, Window
from wfcv_assets.cv.given_folds import as_folds
from wfcv_assets.cv.purge import survives_purge
from wfcv_assets.market.sessions import CME_GLOBEX, Session
from wfcv_assets.targets.given_returns import as_outcomes, kind_of_outcome
from wfcv_assets.targets.task import Limits, Side, Task, one_side

_WEEK, _CLOCK_CHANGE = pd.Timedelta(weeks=1), pd.Timedelta(hours=1)


@dataclass(frozen=True)
class FoldLabels:
    """A window's limits, and the labels that they give."""

    limits: Limits
    train: pd.Series
    validation: pd.Series
    rows_purged: int

    @property
    def threshold(self) -> float:
        """NaN with nothing to train on."""
        return self.limits.thresholds[0]


def rows_between(table: pd.DataFrame, start: pd.Timestamp, end: pd.Timestamp) -> pd.DataFrame:
    """The rows from `start` up to, but not including, `end`."""
    return table.iloc[table.index.searchsorted(start) : table.index.searchsorted(end)]


def is_event(rows: pd.DataFrame) -> np.ndarray:
    """Without `events`, every bar is one."""
    return rows["event"].to_numpy() != 0 if "event" in rows else np.ones(len(rows), bool)


def training_rows(outcomes: pd.DataFrame, window: Window) -> pd.DataFrame:
    """The rows of the training window that have an outcome and survive the purge."""
    rows = rows_between(outcomes, window.train_start, window.train_end)
    rows = rows.filter(["outcome", "label_end", "weight"])
    return rows[rows["outcome"].notna() & survives_purge(rows["label_end"], window.purge_at)]


def mostly_empty(outcomes: pd.DataFrame, window: Window) -> bool:
    """Whether over half of the training window's weeks lack their rows with an outcome.

    Events may be rare, so a bar that is none needs no outcome.
    """
    bars = rows_between(outcomes, window.train_start, window.train_end)
    known = bars["outcome"][bars["outcome"].notna().to_numpy() | ~is_event(bars)]
    weeks = ceil((window.train_end - window.train_start - _CLOCK_CHANGE) / _WEEK)
    opens = pd.date_range(window.train_start - _CLOCK_CHANGE, periods=weeks, freq="168h")
    rows = np.diff(known.index.searchsorted(opens), append=len(known))
    # A week with fewer rows than usual counts in part, so stray bars do not fill a hole.
    return known.empty or bool(np.minimum(rows / np.median(rows[rows > 0]), 1).sum() < weeks / 2)


def label_window(outcomes: pd.DataFrame, window: Window, task: Task) -> FoldLabels:
    train = training_rows(outcomes, window)["outcome"]
    validation = rows_between(outcomes, window.val_start, window.val_end)["outcome"]
    limits = task.limits(train.to_numpy())
    unpurged = rows_between(outcomes, window.train_start, window.train_end)["outcome"].count()
    return FoldLabels(
        limits,
        _labels(train, task, *limits.thresholds),
        _labels(validation, task, *limits.thresholds),
        rows_purged=int(unpurged) - len(train),
    )


def create_labels(returns: pd.Series | pd.DataFrame, side: Side, threshold: float) -> pd.Series:
    """1 where a return reaches `threshold` on the side's tail, else 0; null stays null.

    The threshold is asked for because a percentile of these same returns would look ahead.
    `compute_fold_labels` takes it from a fold's training rows.

    >>> create_labels(pd.Series([-0.02, 0.01, None]), "short", threshold=-0.01).tolist()
    [1.0, 0.0, nan]
    """
    if isinstance(returns, pd.DataFrame):
        returns = returns["outcome" if "outcome" in returns else "forward_return"]
    return _labels(returns, Task.parse({"side": one_side(side)}), threshold)


def compute_fold_labels(
    returns: pd.DataFrame | pd.Series,
    fold: Fold | Mapping[str, Any],
    side: Side,
    label_percentile: float | None = None,
    *,
    horizon: str | None = None,
    session: Session = CME_GLOBEX,
) -> FoldLabels:
    """Label one fold's training and validation rows by its purged training rows' percentile.

    >>> import wfcv_assets as wfcv
    >>> bars = wfcv.synthetic_bars(6, "1h")
    >>> [fold] = wfcv.generate_folds(bars, train_weeks=4, val_weeks=2)
    >>> labels = compute_fold_labels(wfcv.forward_returns(bars, "3 bars"), fold, "long", 90)
    >>> labels.rows_purged, round(float(labels.train.mean()), 2)
    (3, 0.1)
    """
    outcomes = as_outcomes(returns, horizon, session)
    task = {
        "side": one_side(side),
        "label_percentile": label_percentile,
        "outcome": kind_of_outcome(returns),
    }
    return label_window(outcomes, as_folds([fold], session)[0], Task.parse(task))


def _labels(outcomes: pd.Series, task: Task, *thresholds: float) -> pd.Series:
    labels = task.labels(outcomes.to_numpy(float), *thresholds)
    return pd.Series(labels, outcomes.index, name="label")
