"""From predictions to signals, by a threshold that only training rows decide."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np
import pandas as pd

from wfcv_assets.cv.records import Selection, candidate_columns
from wfcv_assets.errors import WfcvError
from wfcv_assets.models.learner import Candidate, score_summary
from wfcv_assets.targets.task import PERCENTILE_STEPS, Side, Target, Task


@dataclass(frozen=True)
class ScoredFold:
    """One validation window: by the chosen candidate, and by each of them."""

    oos: pd.DataFrame
    candidates: pd.DataFrame
    candidate_scores: pd.DataFrame
    threshold: float


def calibrate_prediction_threshold(
    train_predictions: Any,
    side: Side,
    signal_percentile: float | None = None,
    target: Target | None = None,
) -> float:
    """The prediction at which signals begin, or NaN if the model is constant.

    A short side needs `target`: a classifier signals on its highest predictions of a fall, and
    a regression on its lowest predicted returns.

    >>> calibrate_prediction_threshold(range(101), "short", 5, target="tail")
    95.0
    >>> calibrate_prediction_threshold(range(101), "short", 5, target="return")
    5.0
    """
    given = {"side": side, "signal_percentile": signal_percentile}
    targets = [target] if target else get_args(Target)
    tasks = [Task.parse(given | {"target": one}) for one in targets]
    if len({task.prediction_direction for task in tasks}) > 1:
        raise WfcvError(
            'A short signal needs target="tail" (predictions are the chance of a fall) or '
            'target="return" (they are returns): the two signal on opposite ends.'
        )
    task, scores = tasks[0], score_summary(np.asarray(train_predictions, dtype=float))
    if not len(scores) or np.isnan(scores).any():
        raise WfcvError("The training predictions are empty or hold NaN.")
    if scores[0] == scores[-1]:
        return np.nan
    rank = round(task.prediction_percentile * 100) * (len(scores) - 1) / PERCENTILE_STEPS
    threshold = np.interp(rank, np.arange(len(scores)), scores)
    if task.signals(scores, threshold).all():
        # Nearly all rows share the weakest prediction: only those beyond it may signal.
        threshold = np.nextafter(threshold, task.prediction_direction * np.inf)
    return float(threshold)


def score_rows(
    rows: pd.DataFrame,
    candidates: Sequence[Candidate],
    predicted: np.ndarray,
    training_scores: np.ndarray,
    selection: Selection,
    label_threshold: float,
    task: Task,
) -> ScoredFold:
    """Signal and label validation `rows`. Both arrays have a row for each candidate."""
    chosen = selection.chosen
    thresholds = np.array(
        [
            calibrate_prediction_threshold(scores, task.side, task.signal_percentile, task.target)
            for scores in training_scores
        ]
    )
    signals = task.signals(predicted, thresholds[:, None])
    outcomes = rows["outcome"].to_numpy()
    oos = rows.assign(
        prediction=predicted[chosen],
        threshold=thresholds[chosen],
        signal=signals[chosen],
        direction=(signals[chosen] * task.direction).astype(np.int8),
        label=task.labels(outcomes, label_threshold),
    )
    known, losses = ~np.isnan(outcomes), np.full(len(predicted), np.nan)
    if known.any():
        losses = task.losses(predicted[:, known], task.targets(outcomes[known], label_threshold))
    table = pd.DataFrame(map(candidate_columns, candidates))
    scores = table.assign(
        threshold=thresholds,
        cv_loss=selection.losses,
        oos_loss=losses,
        chosen=table.index == chosen,
    )
    each = np.tile(table.index, len(rows))
    by_each = pd.DataFrame(
        {
            "settings": pd.Categorical(table["settings"]).take(each),
            "rounds": table["rounds"].to_numpy()[each],
            "prediction": predicted.T.ravel(),
            "signal": signals.T.ravel(),
        },
        index=rows.index.repeat(len(table)),
    )
    return ScoredFold(oos, by_each, scores, float(thresholds[chosen]))
