"""The whole method in memory, from the same per-fold functions that the assets call."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from wfcv_assets.cv.fit import Fit, fit_booster
from wfcv_assets.cv.folds import Fold, Window
from wfcv_assets.cv.given_folds import as_folds
from wfcv_assets.cv.labels import label_window, mostly_empty, rows_between, training_rows
from wfcv_assets.cv.oos import assemble_oos_predictions, fold_status, require_a_model, why_empty
from wfcv_assets.cv.selection import select_candidate
from wfcv_assets.cv.signals import score_fold
from wfcv_assets.cv.training import feature_matrix, fit_inputs
from wfcv_assets.errors import WfcvError
from wfcv_assets.market.prices import indexed_by_time
from wfcv_assets.market.sessions import CME_GLOBEX, Session
from wfcv_assets.models.lightgbm.parameters import check_columns, grid_parameters, positional
from wfcv_assets.models.lightgbm.settings import ModelSettings
from wfcv_assets.targets.given_returns import as_outcomes, kind_of_outcome
from wfcv_assets.targets.task import Side, Target, Task

__all__ = ["CvResult", "FoldResult", "run_cv_pipeline"]

_OOS_COLUMNS = ["known_at", "fold", "prediction", "threshold", "signal", "direction"]
_OUTCOME_COLUMNS = ["label", "forward_return", "label_end"]


@dataclass(frozen=True)
class FoldResult:
    """What one fold decided. An empty fold has no fit, rounds or signal threshold."""

    fold: Fold
    status: str
    train_rows: int
    rows_purged: int
    label_threshold: float
    signal_threshold: float = np.nan
    rounds: int | None = None
    settings: str = ""
    note: str = ""
    candidate_scores: pd.DataFrame | None = None
    fit: Fit | None = None


class CvResult(NamedTuple):
    """`predictions` is the `oos` table on its `ts` index, and `signals` is its `signal` column."""

    predictions: pd.DataFrame
    signals: pd.Series
    folds: list[FoldResult]


def run_cv_pipeline(
    features: pd.DataFrame,
    returns: pd.DataFrame | pd.Series,
    folds: Iterable[Fold | Mapping[str, Any]] | pd.DataFrame,
    side: Side,
    label_percentile: float | None = None,
    signal_percentile: float | None = None,
    *,
    target: Target = "tail",
    horizon: str | None = None,
    session: Session = CME_GLOBEX,
    gap: str | None = None,
    workers: int = -1,
    **options: Any,
) -> CvResult:
    """Walk forward, with the same numbers as `wfcv run` gives on the same data.

    `options` are the experiment keys `rounds`, `thin`, `lightgbm` and `grid`. `horizon` is for
    returns with no `label_end`; `session` and `gap` are for hand-written folds.
    """
    model, checked = ModelSettings.parse(options), as_folds(folds, session, gap)
    table = indexed_by_time(features, "features")
    times, matrix = table.index, feature_matrix(table)
    outcomes = as_outcomes(returns, horizon, session)
    outcomes = outcomes[outcomes.index.isin(times)]
    if outcomes.empty:
        raise WfcvError("The features and the returns have no time in common.")
    percentiles = {"label_percentile": label_percentile, "signal_percentile": signal_percentile}
    kind = {"side": side, "target": target, "outcome": kind_of_outcome(outcomes)}
    task = Task.parse(kind | percentiles)
    _check_positions(table, grid_parameters(model, task.objective))

    def lookup(wanted: pd.DatetimeIndex) -> np.ndarray:
        return matrix[times.searchsorted(wanted)]

    def train(window: Window) -> _Trained:
        labels, rows = label_window(outcomes, window, task), training_rows(outcomes, window)
        inputs = fit_inputs(rows, labels.threshold, lookup, task, model)
        fits = [fit_booster(given) for given in inputs]
        validation = lookup(labels.validation.index)
        predictions = [fit.predict(validation) for fit in fits]
        return _Trained(labels.threshold, len(rows), labels.rows_purged, fits, predictions)

    nested = len(model.candidates) > 1
    windows = {fold.outer: None for fold in checked} | {f.inner: None for f in checked if nested}
    done = Parallel(workers, backend="threading")(delayed(train)(window) for window in windows)
    trained = dict(zip(windows, done, strict=True))

    results, parts = [], []
    for fold in checked:
        own, inner = trained[fold.outer], trained[fold.inner if nested else fold.outer]
        counts = own.rows, own.rows_purged, own.threshold
        rows = rows_between(outcomes, fold.val_start, fold.val_end)
        if lack := why_empty(own.rows, mostly_empty(outcomes, fold), len(rows)):
            results.append(FoldResult(fold, "empty", *counts, note=lack))
            continue
        choice = select_candidate(fold, outcomes, inner.predictions, inner.threshold, task, model)
        scored = score_fold(rows, own.predictions, own.fits, choice, own.threshold, task, model)
        point, rounds, settings = model.candidates[choice.chosen]
        results.append(
            FoldResult(
                fold,
                fold_status(scored.threshold),
                *counts,
                signal_threshold=scored.threshold,
                rounds=rounds,
                settings=settings,
                note=choice.note,
                candidate_scores=scored.candidate_scores,
                fit=own.fits[point],
            )
        )
        parts.append((fold, scored.oos))
    require_a_model(result.status for result in results)
    oos = assemble_oos_predictions(parts).filter(_OOS_COLUMNS + _OUTCOME_COLUMNS)
    return CvResult(oos, oos["signal"], results)


def _check_positions(features: pd.DataFrame, grid: list[dict[str, Any]]) -> None:
    check_columns(grid, len(features.columns))
    in_order = list(features.columns) == sorted(features.columns, key=str)
    if not in_order and (names := [name for point in grid for name in positional(point)]):
        raise WfcvError(
            f"lightgbm: {names[0]} counts columns, and models take them in order of name. "
            "Pass features.sort_index(axis=1), and write the setting for that order."
        )


class _Trained(NamedTuple):
    threshold: float
    rows: int
    rows_purged: int
    fits: list[Fit]
    predictions: list[np.ndarray]
