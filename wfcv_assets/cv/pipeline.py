"""The whole method in memory, by the recipe that the assets follow."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from wfcv_assets.cv.fits import Fits
from wfcv_assets.cv.folds import Fold
from wfcv_assets.cv.given_folds import as_folds
from wfcv_assets.cv.labels import rows_between
from wfcv_assets.cv.oos import assemble_oos_predictions, require_a_model
from wfcv_assets.cv.recipe import Recipe
from wfcv_assets.cv.records import FoldRecords
from wfcv_assets.cv.settings import RecipeSettings
from wfcv_assets.cv.training import Features, feature_matrix
from wfcv_assets.cv.workers import ComputeSettings
from wfcv_assets.errors import WfcvError
from wfcv_assets.market.prices import indexed_by_time
from wfcv_assets.market.sessions import CME_GLOBEX, Session
from wfcv_assets.models.learner import Fit
from wfcv_assets.targets.doubts import doubts_about_events, doubts_about_labels
from wfcv_assets.targets.events import counted_events, has_sides, side_for
from wfcv_assets.targets.given_returns import are_own_labels, as_outcomes, kind_of_outcome
from wfcv_assets.targets.given_rows import Given, GivenRows, split_weights
from wfcv_assets.targets.task import Side, Target

_SHOWN = [
    *("known_at", "fold", "prediction", "threshold", "signal", "direction"),
    *("label", "forward_return", "label_end"),
]


@dataclass(frozen=True)
class FoldResult:
    """What one fold decided. An empty fold has no fit, rounds or signal threshold.

    With both sides, the plain thresholds are the long side's. Otherwise the short ones are NaN.
    """

    fold: Fold
    status: str
    train_rows: int
    rows_purged: int
    label_threshold: float
    signal_threshold: float
    rounds: int | None
    settings: str
    note: str
    candidate_scores: pd.DataFrame | None
    fit: Fit | None
    short_label_threshold: float = np.nan
    short_signal_threshold: float = np.nan


class CvResult(NamedTuple):
    """`predictions` is the `oos` table on its `ts` index, and `signals` is its `signal` column."""

    predictions: pd.DataFrame
    signals: pd.Series
    folds: list[FoldResult]


def run_cv_pipeline(
    features: pd.DataFrame,
    returns: pd.DataFrame | pd.Series,
    folds: Iterable[Fold | Mapping[str, Any]] | pd.DataFrame,
    side: Side | None = None,
    label_percentile: float | None = None,
    signal_percentile: float | None = None,
    *,
    target: Target = "tail",
    clip_percentile: float | None = None,
    model: Any = None,
    rounds: Sequence[int] | int | None = None,
    thin: Literal["auto"] | int = "auto",
    lightgbm: Mapping[str, Any] | None = None,
    grid: Mapping[str, Sequence[Any]] | None = None,
    events: Given | None = None,
    weights: Given | str | Sequence[Given | str] | None = None,
    half_life: str | None = None,
    bars: pd.DataFrame | None = None,
    inputs: Mapping[str, pd.DataFrame] | None = None,
    horizon: str | None = None,
    session: Session = CME_GLOBEX,
    gap: str | None = None,
    workers: int = -1,
) -> CvResult:
    """Walk forward, with the same numbers as `wfcv run` gives on the same data.

    From `side` to `half_life`, the parameters are the experiment keys of those names. `events` and
    `weights` may be series, or functions: those are given `bars` and any `inputs` that they name,
    and are checked for look-ahead. `horizon` is for returns with no `label_end`, and `session` and
    `gap` are for hand-written folds. `workers` fit at once; by default, all that can.

    >>> import wfcv_assets as wfcv
    >>> bars = wfcv.synthetic_bars(12, "1h")
    >>> features, returns = wfcv.builtin_features(bars), wfcv.forward_returns(bars, "4h")
    >>> folds = wfcv.generate_folds(bars, train_weeks=8, val_weeks=2)
    >>> result = run_cv_pipeline(features, returns, folds, "long", 70, rounds=[5, 10])
    >>> [(one.fold.key, one.status) for one in result.folds]
    [('2023-03-05', 'ok'), ('2023-03-19', 'ok')]
    """
    outcomes = as_outcomes(returns, horizon, session)
    weights, own_weights = split_weights(weights)
    side = side_for(side, target, has_events=events is not None)
    settings = RecipeSettings.among(locals() | {"outcome": kind_of_outcome(returns)})
    given, doubts = GivenRows(outcomes.index, bars, inputs, session), []
    if events is not None:
        found = given.events(events)
        doubts += doubts_about_events(found, settings.side, "`events`")
        settings = settings.following(has_sides(found))
        outcomes = outcomes.assign(event=counted_events(found, settings, "`events`"))
    if own_weights:
        outcomes = outcomes.assign(weight=np.prod(list(map(given.weights, own_weights)), axis=0))
    if are_own_labels(outcomes):
        doubts += doubts_about_labels(outcomes, settings, outcomes.get("forward_return"))
    for doubt in doubts:
        warnings.warn(doubt, stacklevel=2)
    compute = ComputeSettings(workers=workers if workers > 0 else None)
    return walk_forward(
        settings.recipe(), features, outcomes, as_folds(folds, session, gap), compute
    )


def walk_forward(
    recipe: Recipe,
    table: pd.DataFrame,
    outcomes: pd.DataFrame,
    folds: list[Fold],
    compute: ComputeSettings,
) -> CvResult:
    """`run_cv_pipeline` for any recipe."""
    table = indexed_by_time(table, "features")
    matrix, columns = feature_matrix(table), list(map(str, table.columns))
    features = Features(sorted(columns), lambda times: matrix[table.index.searchsorted(times)])
    for learner in recipe.learners:
        learner.check(columns)
    if (outcomes := outcomes[outcomes.index.isin(table.index)]).empty:
        raise WfcvError("The features and the returns have no time in common.")

    fits, results, parts = Fits(compute), [], []
    labelled = dict(zip(folds, recipe.label(folds, outcomes), strict=True))
    choices = list(recipe.choose(labelled, outcomes, features, fits))
    for (fold, labels), choice in zip(labelled.items(), choices, strict=True):
        if isinstance(choice, Exception):
            raise choice
        rows = rows_between(outcomes, fold.val_start, fold.val_end)
        score, scored = recipe.score(labels, choice, rows, features, fits)
        records = FoldRecords(fold, labels, choice, score)
        found: dict[str, Any] = records.row() | {
            "fold": fold,
            "candidate_scores": None,
            "fit": None,
        }
        if scored and (model := records.model):
            fit = fits.load(model.key, recipe.learners[model.learner])
            found |= {"candidate_scores": scored.candidate_scores, "fit": fit}
            parts.append((fold, scored.oos))
        shown = found.keys() & {one.name for one in fields(FoldResult)}
        results.append(FoldResult(**{name: found[name] for name in shown}))
    require_a_model(result.status for result in results)
    oos = assemble_oos_predictions(parts).filter(_SHOWN)
    return CvResult(oos, oos["signal"], results)
