"""A user's estimator, checked and made ready to be cloned for each fit."""

from collections.abc import Mapping
from inspect import Parameter, isclass, signature
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from wfcv_assets.errors import WfcvError, listing, suggestion
from wfcv_assets.models.sklearn.parts import is_code, packages_in, parts

_SEED = 0
_PER_COLUMN = (
    *("categorical_features", "interaction_cst", "monotonic_cst"),
    *("interaction_constraints", "monotone_constraints"),
)
# With no seed these have a fixed one, and with no `n_jobs` they take every core.
BOOSTING_LIBRARIES = ("lightgbm", "xgboost")


def template_of(estimator: Any, point: Mapping[str, Any], classifies: bool) -> Any:
    """An unfitted copy at this point of the grid, seeded and on one thread."""
    if isclass(estimator) or not all(hasattr(estimator, one) for one in ("fit", "get_params")):
        found = "None" if estimator is None else f"a {type(estimator).__name__}"
        found = f"the class {estimator.__name__}" if isclass(estimator) else found
        raise WfcvError(
            f"it is {found}, and not an unfitted scikit-learn estimator such as Ridge(). "
            "A class of your own should inherit from sklearn.base.BaseEstimator."
        )
    template = clone(estimator)
    known = template.get_params()
    for key in point.keys() - known.keys():
        if not any(key.startswith(f"{step}__") for step in point):  # a step that the grid sets
            whole = [one for one in known if one.endswith(f"__{key}")]
            hint = f"Did you mean {whole[-1]!r}?" if whole else suggestion(key, known)
            raise WfcvError(f"it has no parameter {key!r} for `grid` to set. {hint}")
    if point:
        template = clone(template.set_params(**clone(dict(point), safe=False)))
    _check_kind(template, classifies)
    for part in _objects(template):
        if isinstance(part, FrozenEstimator) or str(vars(part).get("cv")) == "prefit":
            raise WfcvError(
                "it holds a model that is already fitted, and so may have seen the future."
            )
        _settle(part)
    return template


def weight_parameter(estimator: Any) -> str:
    """The keyword by which `fit` hands weights to the last step. Empty if that takes none."""
    if isinstance(estimator, Pipeline):
        step, last = estimator.steps[-1]
        return (inner := weight_parameter(last)) and f"{step}__{inner}"
    parameters = signature(estimator.fit).parameters
    if "sample_weight" in parameters:
        return "sample_weight"
    if all(one.kind != Parameter.VAR_KEYWORD for one in parameters.values()):
        return ""
    wrapped = vars(estimator).get("estimator", vars(estimator).get("regressor"))
    return "sample_weight" if wrapped is None else weight_parameter(wrapped)


def positional_parameter(template: Any) -> str:
    """The name of one that picks columns by their position, if there is any."""
    for part in _objects(template):
        choices = {name: [vars(part).get(name)] for name in _PER_COLUMN}
        if isinstance(part, ColumnTransformer):
            choices["ColumnTransformer"] = [columns for _, _, columns in part.transformers]
        for name, values in choices.items():
            if any(map(_counts_columns, values)):
                return name
    return ""


def unpurged_tuning(template: Any, rows: int) -> str:
    """A note on the parts that tune themselves on splits of the training rows that ignore time."""
    found = sorted({type(part).__name__ for part in _objects(template) if _mixes_time(part, rows)})
    return listing(found) and (
        f"{listing(found)} tunes itself on splits that ignore time, where overlapping labels "
        "favour overfitting. Results stay out of sample, but `grid` chooses better"
    )


def _objects(template: Any) -> list[Any]:
    return [part for part in parts(template) if hasattr(part, "__dict__") and not is_code(part)]


def _counts_columns(value: Any) -> bool:
    if isinstance(value, slice):
        value = [value.start, value.stop]
    if isinstance(value, list | tuple | set | np.ndarray):
        return any(map(_counts_columns, value))
    return isinstance(value, Integral | np.bool_)


def _settle(part: Any) -> None:
    boosts = not packages_in(type(part)).isdisjoint(BOOSTING_LIBRARIES)
    if vars(part).get("random_state", _SEED) is None and not boosts:
        part.random_state = _SEED
    if "n_jobs" in vars(part) and (boosts or part.n_jobs is not None):
        part.n_jobs = 1


def _mixes_time(part: Any, rows: int) -> bool:
    settings = vars(part)
    if "cv" in settings:
        return type(settings["cv"]).__name__ not in ("TimeSeriesSplit", "WalkForwardSplit")
    if "validation_fraction" not in settings:
        return False
    stops = settings.get("early_stopping", settings.get("n_iter_no_change"))
    return rows > 10_000 if stops == "auto" else bool(stops)  # as HistGradientBoosting has it


def _check_kind(template: Any, classifies: bool) -> None:
    last = template
    while isinstance(last, Pipeline):
        last = last.steps[-1][1]
    kind = get_tags(last).estimator_type if hasattr(last, "__sklearn_tags__") else None
    scores = hasattr(last, "predict_proba") or hasattr(last, "decision_function")
    if kind is None and (scores or hasattr(last, "predict")):
        kind = "classifier" if scores else "regressor"
    found = f"it is a {type(last).__name__}"
    if kind not in ("classifier", "regressor"):
        raise WfcvError(f"{found}, which is neither a classifier nor a regressor.")
    if classifies != (kind == "classifier"):
        stated, other = ("tail", "return") if classifies else ("return", "tail")
        raise WfcvError(
            f'{found}, a {kind}, which does not suit target = "{stated}". '
            f'Set target = "{other}", or use a {"classifier" if classifies else "regressor"}.'
        )
    if classifies and not scores:
        raise WfcvError(
            f"{found}, which has no predict_proba or decision_function to rank bars by."
        )
