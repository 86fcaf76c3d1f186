"""All that an experiment is judged on."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from wfcv_assets.market.prices import ReturnUnit
from wfcv_assets.market.sessions import Session, instants_of
from wfcv_assets.targets.task import Task


class Opening(NamedTuple):
    """An opened holdout: its first instant, and how many settings have opened it.

    `others` have not, but scored some of it while it was not sealed.
    """

    start: pd.Timestamp
    settings: int
    scored_before: bool
    others: int = 0


@dataclass(frozen=True, eq=False)
class Evidence:
    """An experiment's results, as plain frames.

    `trials` counts the distinct settings ever scored on the dataset. `settings` and `notes` are
    only shown. The frames hold:

    - `bars`, on `ts`: the open and close of those that the signals were made from.
    - `oos`, sorted: ts, known_at, fold, prediction, direction, label, outcome, forward_return,
      volatility, tradable; and with events, event.
    - `folds`: fold, fold_id, train_start, train_end, val_start, val_end, complete, status,
      label_threshold, signal_threshold, rounds, settings, train_rows, rows_purged, note.
    - `candidate_scores`: fold, settings, rounds, cv_loss, oos_loss, chosen.
    - `features`: fold, feature, gain, drift.
    """

    name: str
    dataset: str
    task: Task
    session: Session
    horizon: str
    entry_delay: int
    unit: ReturnUnit
    trials: int
    settings: dict[str, str]
    notes: list[str]
    bars: pd.DataFrame
    oos: pd.DataFrame
    folds: pd.DataFrame
    candidate_scores: pd.DataFrame
    features: pd.DataFrame
    holdout: Opening | None = None

    @property
    def direction(self) -> np.ndarray:
        return self.oos["direction"].to_numpy(np.int8)

    def numbers(self, column: str) -> np.ndarray:
        """A column of `oos` as floats."""
        return self.oos[column].to_numpy(float)

    def instants(self, column: str) -> np.ndarray:
        """A column of `oos` as naive UTC times."""
        return instants_of(self.oos[column])

    def fold_rows(self) -> dict[str, slice]:
        """Where each fold that has rows lies in `oos`."""
        folds = self.oos["fold"].astype("category").array
        starts = np.flatnonzero(np.diff(folds.codes, prepend=np.int8(-1))).tolist()
        return {str(folds[a]): slice(a, b) for a, b in pairwise([*starts, len(folds)])}

    def between(self, first: pd.Timestamp, last: pd.Timestamp) -> Self:
        """Only the bars from `first` to `last`, and the folds that they lie in."""
        times = self.oos["ts"]
        oos = self.oos.iloc[times.searchsorted(first) : times.searchsorted(last, side="right")]
        kept = list(oos["fold"].unique())
        return replace(
            self,
            oos=oos.reset_index(drop=True),
            folds=self.folds[self.folds["fold"].isin(kept)],
            candidate_scores=self.candidate_scores[self.candidate_scores["fold"].isin(kept)],
            features=self.features[self.features["fold"].isin(kept)],
        )
