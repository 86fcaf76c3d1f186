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
    """Labelled rows, turned so that more `strength` should mean more `gain` on either side."""

    strength: np.ndarray
    gain: np.ndarray
    volatility: np.ndarray
    signal: np.ndarray
    wanted: np.ndarray
    opposite: np.ndarray

    def part(self, rows: slice) -> "_Rows":
        return _Rows(*(column[rows] for column in self))


def score_folds(evidence: Evidence) -> tuple[pd.DataFrame, dict[str, float]]:
    """The scores of each fold that has rows, indexed by fold, and those of all rows together."""
    fired, tradable = (evidence.oos[name].to_numpy(bool) for name in ("signal", "tradable"))
    labelled = ~np.isnan(evidence.numbers("label"))
    rows, by_fold, start = _labelled_rows(evidence, labelled), {}, 0
    for fold, span in evidence.fold_rows().items():
        stop = start + int(labelled[span].sum())
        by_fold[fold] = _counts(fired[span], tradable[span]) | _scores(
            rows.part(slice(start, stop))
        )
        start = stop
    return pd.DataFrame.from_dict(by_fold, orient="index"), _counts(fired, tradable) | _scores(rows)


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
    for edge in np.quantile(strength, _CALIBRATION_QUANTILES) if len(target) else ():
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
    thresholds = dict(zip(evidence.folds["fold"], evidence.folds["label_threshold"], strict=True))
    wanted, opposite = evidence.numbers("label") == 1, np.zeros(len(outcome), bool)
    for fold, span in evidence.fold_rows().items():
        # The same test of the mirrored outcome: as far, the other way.
        opposite[span] = task.labels(-outcome[span], thresholds[fold]) == 1
    return _Rows(
        strength=task.prediction_direction * evidence.numbers("prediction")[labelled],
        gain=task.direction * evidence.numbers("forward_return")[labelled],
        volatility=evidence.numbers("volatility")[labelled],
        signal=evidence.oos["signal"].to_numpy(bool)[labelled],
        wanted=wanted[labelled],
        opposite=opposite[labelled],
    )


def _counts(signal: np.ndarray, tradable: np.ndarray) -> dict[str, float]:
    return {
        "rows": len(signal),
        "signals": int(signal.sum()),
        "untradable_signals": int((signal & ~tradable).sum()),
        "signal_rate": mean(signal),
    }


def _scores(rows: _Rows) -> dict[str, float]:
    strength, gain, volatility, signal, wanted, opposite = rows
    warm, one_tail = ~np.isnan(volatility), wanted ^ opposite
    return {
        "labelled_rows": len(strength),
        "auc": auc(strength, wanted),
        "average_precision": average_precision(strength, wanted),
        "lift": share(mean(wanted[signal]), mean(wanted)),
        "rank_ic": rank_correlation(strength, gain),
        "volatility_auc": auc(volatility[warm], wanted[warm]),
        "opposite_auc": auc(strength, opposite),
        "direction_auc": auc(strength[one_tail], wanted[one_tail]),
        "wanted_tail_rate": mean(wanted[signal]),
        "opposite_tail_rate": mean(opposite[signal]),
        "wanted_tail_base_rate": mean(wanted),
        "opposite_tail_base_rate": mean(opposite),
    }
