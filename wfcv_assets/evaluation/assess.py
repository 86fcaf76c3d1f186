"""From an experiment's evidence to its numbers and its verdict."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from wfcv_assets.errors import WfcvError
from wfcv_assets.evaluation import models
from wfcv_assets.evaluation.edge import Earnings, measure_earnings
from wfcv_assets.evaluation.evidence import Evidence
from wfcv_assets.evaluation.scores import bunching, calibration, score_folds
from wfcv_assets.evaluation.verdict import Verdict, reach_verdict
from wfcv_assets.market.sessions import instants_of

_FOLD_DECISIONS = ["label_threshold", "signal_threshold", "rounds", "train_rows", "rows_purged"]
_RETURNS = ["late_return", "excess_return"]


@dataclass(frozen=True, eq=False)
class Assessment:
    """`metrics` is the tidy form (fold, metric, item, value) of the tables after it.

    `curve` is the running total of late and excess returns over the signals, by day.
    """

    verdict: Verdict
    metrics: pd.DataFrame
    pooled: dict[str, float]
    folds: pd.DataFrame
    calibration: pd.DataFrame
    candidates: pd.DataFrame
    features: pd.DataFrame
    curve: pd.DataFrame


def assess(evidence: Evidence) -> Assessment:
    """Measure an experiment and say whether to believe it. See docs/report.md."""
    if evidence.oos.empty:
        raise WfcvError(f"{evidence.name} has no out-of-sample bars to assess. Run it first.")
    earnings = measure_earnings(evidence)
    scores, pooled = score_folds(evidence)
    pooled |= {
        "mean_fold_auc": scores["auc"].mean(),
        "intended_rate": evidence.task.intended_rate,
        **bunching(scores["signals"].to_numpy()),
        **_earnings_metrics(earnings, max(evidence.trials, 1)),
        **models.choice_summary(evidence.candidate_scores),
        **models.importance_stability(evidence.features),
    }
    pooled = {name: float(value) for name, value in pooled.items()}
    verdict = reach_verdict(evidence, pooled)
    pooled["edge"] = float(verdict.edge)

    folds = _fold_table(evidence, scores, earnings)
    bins, features = calibration(evidence), models.summarize_features(evidence.features)
    each = evidence.candidate_scores
    candidates, losses = models.summarize_candidates(each), ["cv_loss", "oos_loss"]
    metrics = [
        _tidy(pd.DataFrame([pooled])),
        _tidy(folds, fold=folds.index),
        _tidy(bins, item=bins.index),
        _tidy(candidates[[*losses, "times_chosen"]], item=candidates.index),
        _tidy(each[[*losses, "chosen"]], fold=each["fold"], item=models.candidate_names(each)),
        _tidy(features, item=features.index),
    ]
    table, curve = pd.concat(metrics, ignore_index=True), _curve(evidence, earnings)
    return Assessment(verdict, table, pooled, folds, bins, candidates, features, curve)


def _earnings_metrics(earnings: Earnings, trials: int) -> dict[str, float]:
    excess = earnings.excess
    metrics: dict[str, float] = {}
    estimates = {
        "prompt_return": earnings.prompt,
        "late_return": earnings.late,
        "excess_return": excess,
        "break_even_cost": earnings.per_trade,
        "move_ratio": earnings.move_size._replace(mean=1 + earnings.move_size.mean),
    }
    for name, estimate in estimates.items():
        low, high = estimate.interval()
        metrics |= {name: estimate.mean, f"{name}_low": low, f"{name}_high": high}
    low, high = excess.interval(trials)
    return metrics | {
        "excess_return_error": excess.error,
        "excess_return_corrected_low": low,
        "excess_return_corrected_high": high,
        "p_value": excess.p_value(),
        "p_value_corrected": excess.p_value(trials),
        "trials": trials,
        "benchmark_signal_share": earnings.benchmark_signal_share,
        "trades": earnings.trades,
        "effective_blocks": earnings.effective_blocks,
        "block_sessions": earnings.block_sessions,
    }


def _fold_table(evidence: Evidence, scores: pd.DataFrame, earnings: Earnings) -> pd.DataFrame:
    """A row of floats for every fold, the empty ones too."""
    returns = earnings.signals.groupby("fold", observed=True)[_RETURNS].mean()
    drift = evidence.features.groupby("fold", observed=True)["drift"].median()
    decisions = evidence.folds.set_index("fold")[_FOLD_DECISIONS]
    tables = [decisions, scores, returns, drift.to_frame("drift_median")]
    first, *rest = (table.set_axis(table.index.astype(str)).astype(float) for table in tables)
    return first.join(rest).fillna({"rows": 0, "labelled_rows": 0, "signals": 0})


def _curve(evidence: Evidence, earnings: Earnings) -> pd.DataFrame:
    first, last = evidence.instants("ts")[[0, -1]].astype("M8[D]")
    days = np.arange(first, last + 2)
    # A day's signals count from the midnight after it, so that the curve starts at zero.
    day = days.searchsorted(instants_of(earnings.signals["ts"]).astype("M8[D]")) + 1
    totals = {name: np.bincount(day, earnings.signals[name], len(days)) for name in _RETURNS}
    return pd.DataFrame(totals, index=days).cumsum(skipna=False)


def _tidy(
    wide: pd.DataFrame, *, fold: Iterable[str] | None = None, item: Iterable[str] | None = None
) -> pd.DataFrame:
    """A row for each cell of `wide`, whose own rows are described by `fold` and `item`."""

    def repeated(labels: Iterable[str] | None) -> np.ndarray:
        each = [None] * len(wide) if labels is None else list(labels)
        return np.repeat(np.array(each, dtype=object), wide.shape[1])

    names = np.tile(wide.columns.to_numpy(object), len(wide))
    texts = {"fold": repeated(fold), "metric": names, "item": repeated(item)}
    return pd.DataFrame(texts, dtype="str").assign(value=wide.astype(float).to_numpy().ravel())
