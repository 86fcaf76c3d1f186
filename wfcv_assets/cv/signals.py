"""From predictions to signals, by a threshold that only training rows decide."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np
import pandas as pd

from wfcv_assets.cv.records import Selection, by_side, candidate_columns
from wfcv_assets.errors import WfcvError
from wfcv_assets.models.learner import Candidate, score_summary
from wfcv_assets.targets.task import PERCENTILE_STEPS, Limits, Side, Target, Task, one_side


@dataclass(frozen=True)
class ScoredFold:
    """One validation window: by the chosen candidate, and by each of them."""

    oos: pd.DataFrame
    candidates: pd.DataFrame
    candidate_scores: pd.DataFrame
    thresholds: tuple[float, ...]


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
    given = {"side": one_side(side), "signal_percentile": signal_percentile}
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
    too_many = 1 if task.is_classifier else 0.5 + task.intended_rate
    if task.signals(scores, threshold).mean() >= too_many:
        # The bulk of the rows share this prediction: only those beyond it may signal.
        threshold = np.nextafter(threshold, task.prediction_direction * np.inf)
    return float(threshold)


def score_rows(
    rows: pd.DataFrame,
    candidates: Sequence[Candidate],
    predicted: np.ndarray,
    training_scores: np.ndarray,
    selection: Selection,
    limits: Limits,
    task: Task,
) -> ScoredFold:
    """Signal and label validation `rows`. Both arrays have a row for each candidate.

    A bar that is no event is `predicted` as NaN.
    """
    chosen, sides = selection.chosen, task.sides
    thresholds = np.array([_thresholds(training_scores, side) for side in sides])
    directions = directions_of(predicted, thresholds[..., None], task, rows.get("event"))
    outcomes = task.as_asked(rows)["outcome"].to_numpy()
    oos = rows.assign(
        prediction=predicted[chosen],
        threshold=nearer_threshold(predicted[chosen], thresholds[:, chosen]),
        signal=directions[chosen] != 0,
        direction=directions[chosen],
        label=task.labels(outcomes, *limits.thresholds),
    )
    known, losses = ~np.isnan(outcomes), np.full(len(predicted), np.nan)
    if known.any():
        losses = task.losses(predicted[:, known], task.targets(outcomes[known], limits))
    table = pd.DataFrame(map(candidate_columns, candidates))
    scores = table.assign(
        **by_side("threshold", thresholds),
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
            "signal": directions.T.ravel() != 0,
        },
        index=rows.index.repeat(len(table)),
    )
    return ScoredFold(oos, by_each, scores, tuple(thresholds[:, chosen].tolist()))


def directions_of(
    predicted: np.ndarray, thresholds: np.ndarray, task: Task, events: Any
) -> np.ndarray:
    """+1, 0 or -1, given each side's thresholds. `events` count only where they give the sides."""
    directions = np.zeros(predicted.shape, np.int8)
    for side, levels in zip(task.sides, thresholds, strict=True):
        directions[side.signals(predicted, levels)] += side.direction
    return directions * np.asarray(events, np.int8) if task.side == "rule" else directions


def nearer_threshold(predicted: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """Of two sides' thresholds, a row shows the nearer."""
    first, last = thresholds[0], thresholds[-1]
    return np.where(predicted >= (first + last) / 2, first, last)


def _thresholds(training_scores: np.ndarray, side: Task) -> list[float]:
    way: Side = "long" if side.direction > 0 else "short"
    return [
        calibrate_prediction_threshold(scores, way, side.signal_percentile, side.target)
        for scores in training_scores
    ]
