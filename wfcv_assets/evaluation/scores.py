"""How well predictions order the outcomes, per fold and pooled, and what else would do as well."""

from math import ceil
from typing import NamedTuple

import numpy as np
import pandas as pd

from wfcv_assets.evaluation.evidence import Evidence
from wfcv_assets.evaluation.ranking import auc, average_precision, mean, rank_correlation, share

# Finer at the strong end, where signals come from.
_CALIBRATION_QUANTILES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


class _Rows(NamedTuple):
    """Labelled rows, turned so that `strength` should find `wanted` and `order` follow `gain`."""

    strength: np.ndarray
    order: np.ndarray
    gain: np.ndarray
    volatility: np.ndarray
    signal: np.ndarray
    wanted: np.ndarray
    opposite: np.ndarray

    def part(self, rows: slice) -> "_Rows":
        return _Rows(*(column[rows] for column in self))


def score_folds(evidence: Evidence) -> tuple[pd.DataFrame, dict[str, float]]:
    """The scores of each fold that has rows, indexed by fold, and those of all rows together."""
    fired, tradable = evidence.direction != 0, evidence.oos["tradable"].to_numpy(bool)
    predicted = ~np.isnan(evidence.numbers("prediction"))  # only events are
    labelled = predicted & ~np.isnan(evidence.numbers("label"))
    rows, by_fold, start = _labelled_rows(evidence, labelled), {}, 0
    for fold, span in evidence.fold_rows().items():
        stop = start + int(labelled[span].sum())
        by_fold[fold] = _counts(fired[span], tradable[span], predicted[span]) | _scores(
            rows.part(slice(start, stop))
        )
        start = stop
    overall = _counts(fired, tradable, predicted) | _scores(rows)
    return pd.DataFrame.from_dict(by_fold, orient="index"), overall


def bunching(signals_per_fold: np.ndarray) -> dict[str, float]:
    """How unevenly the signals fall: the share of them in the busiest tenth of the folds."""
    busiest = ceil(len(signals_per_fold) / 10)
    in_busiest = np.sort(signals_per_fold)[-busiest:].sum()
    return {
        "folds": len(signals_per_fold),
        "folds_without_signals": int((signals_per_fold == 0).sum()),
        "busiest_folds": busiest,
        "busiest_folds_share": share(in_busiest, signals_per_fold.sum()),
    }


def calibration(evidence: Evidence) -> pd.DataFrame:
    """Mean prediction against mean target, in bins from the weakest predictions up."""
    task = evidence.task
    target = evidence.numbers("label" if task.is_classifier else "outcome")
    known = ~np.isnan(target)
    target, prediction = target[known], evidence.numbers("prediction")[known]
    strength, bins = task.prediction_direction * prediction, np.zeros(len(target), np.int8)
    cuts = (0.01, 0.05) * (task.side == "both") + _CALIBRATION_QUANTILES
    for edge in np.quantile(strength, cuts) if len(target) else ():
        bins += strength > edge
    sizes = np.bincount(bins)
    used = np.flatnonzero(sizes)
    columns = {
        "calibration_rows": sizes[used],
        "calibration_predicted": np.bincount(bins, prediction)[used] / sizes[used],
        "calibration_observed": np.bincount(bins, target)[used] / sizes[used],
    }
    return pd.DataFrame(columns, index=[f"bin {number + 1}" for number in used])


def _labelled_rows(evidence: Evidence, labelled: np.ndarray) -> _Rows:
    task, outcome = evidence.task, evidence.numbers("outcome")
    prediction, in_tail = evidence.numbers("prediction"), evidence.numbers("label") == 1
    if task.side == "both":
        lean = np.where(evidence.direction != 0, evidence.direction, np.sign(prediction))
        strength, order, gain_sign = np.abs(prediction), prediction, 1
        wanted, opposite = in_tail & (lean * outcome > 0), in_tail & (lean * outcome < 0)
    else:
        strength = order = task.prediction_direction * prediction
        wanted, opposite, gain_sign = in_tail, _in_mirrored_tail(evidence), task.direction
    gain, volatility = (
        gain_sign * evidence.numbers("forward_return"),
        evidence.numbers("volatility"),
    )
    columns = strength, order, gain, volatility, evidence.direction != 0, wanted, opposite
    return _Rows(*(column[labelled] for column in columns))


def _in_mirrored_tail(evidence: Evidence) -> np.ndarray:
    """Whether each outcome went as far as its fold's label threshold, but the other way."""
    thresholds = dict(zip(evidence.folds["fold"], evidence.folds["label_threshold"], strict=True))
    outcome, mirrored = evidence.numbers("outcome"), np.zeros(len(evidence.oos), bool)
    for fold, span in evidence.fold_rows().items():
        mirrored[span] = evidence.task.labels(-outcome[span], thresholds[fold]) == 1
    return mirrored


def _counts(signal: np.ndarray, tradable: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    return {
        "rows": len(signal),
        "signals": int(signal.sum()),
        "untradable_signals": int((signal & ~tradable).sum()),
        "signal_rate": mean(signal[predicted]),
    }


def _scores(rows: _Rows) -> dict[str, float]:
    strength, order, gain, volatility, signal, wanted, opposite = rows
    warm = ~np.isnan(volatility)
    ended = ~np.isnan(gain)  # a label of the user's may be known where the return is not
    return {
        "labelled_rows": len(strength),
        "auc": auc(strength, wanted),
        "average_precision": average_precision(strength, wanted),
        "lift": share(mean(wanted[signal]), mean(wanted)),
        "rank_ic": rank_correlation(order[ended], gain[ended]),
        "volatility_auc": auc(volatility[warm], wanted[warm]),
        "opposite_auc": auc(strength, opposite),
        "wanted_tail_rate": mean(wanted[signal]),
        "opposite_tail_rate": mean(opposite[signal]),
        "wanted_tail_base_rate": mean(wanted),
        "opposite_tail_base_rate": mean(opposite),
    }
