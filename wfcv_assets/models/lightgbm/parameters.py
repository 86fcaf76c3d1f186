"""The LightGBM settings of a fit, under their main names."""

import re
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from wfcv_assets.errors import WfcvError
from wfcv_assets.models.lightgbm.allowed import OBJECTIVES, as_text, checked_settings

Parameters = dict[str, Any]

DEFAULTS = {
    "learning_rate": 0.01,
    "max_depth": 5,
    "num_leaves": 31,
    "min_sum_hessian_in_leaf": 15,
    "lambda_l2": 2,
    "feature_fraction": 0.7,
    "bagging_fraction": 0.8,
    "bagging_freq": 1,
    "seed": 1,
    "deterministic": True,
    "force_row_wise": True,
}
# One thread per fit makes a result the same on any number of workers.
_FIXED = {"num_threads": 1, "verbosity": -1, "metric": "None"}
_ONE_PER_COLUMN = (
    *("monotone_constraints", "feature_contri", "max_bin_by_feature"),
    *("cegb_penalty_feature_lazy", "cegb_penalty_feature_coupled"),
)
_TREE_SIZE, _BAGGING = {"num_leaves", "max_depth"}, ("bagging_fraction", "bagging_freq")
_POSITIONS = ("interaction_constraints", "categorical_feature")
# Where each robust loss stops being squared error, and LightGBM's default for that.
_LOSS_SCALES = {"huber": ("alpha", 0.9), "fair": ("fair_c", 1)}


def changed_settings(lightgbm: Parameters) -> Parameters:
    """Those of the settings that differ from the defaults, under their main names."""
    named = checked_settings(lightgbm, "lightgbm")
    if OBJECTIVES.get(text_of(named, "objective")) in ("binary", "regression"):
        del named["objective"]
    return {name: value for name, value in named.items() if value != DEFAULTS.get(name, ...)}


def grid_parameters(
    lightgbm: Parameters, points: list[Parameters], objective: str
) -> list[Parameters]:
    """For each grid point, its settings laid over `lightgbm` and the defaults."""
    common = checked_settings(lightgbm, "lightgbm")
    stated = [common | checked_settings(point, "grid") for point in points]
    grid = [_resolve(objective, point) for point in stated]
    needs = [_unmet_needs(parameters) for parameters in grid]
    for name in stated[0]:
        if all(name in unmet for unmet in needs):
            raise WfcvError(f"lightgbm: {name} has no effect without {needs[0][name]}.")
    _refuse_repeats(points, grid)
    return grid


def check_columns(parameters: Parameters, columns: Sequence[str]) -> None:
    """Refuse a setting that was written for other features, or for another order of them."""
    count = len(columns)
    for name in (name for name in (*_ONE_PER_COLUMN, *_POSITIONS) if text_of(parameters, name)):
        items = re.findall(r"[^][,]+", text_of(parameters, name))
        if max(map(int, items)) >= count if name in _POSITIONS else len(items) != count:
            wanted = "positions that count from 0" if name in _POSITIONS else "a value for each"
            raise WfcvError(f"lightgbm: there are {count} features, and {name} needs {wanted}.")
        if list(columns) != sorted(columns):
            raise WfcvError(
                f"lightgbm: {name} counts columns, and models take them in order of name. "
                "Pass features.sort_index(axis=1), and write the setting for that order."
            )


def check_loss_scale(parameters: Parameters, targets: np.ndarray | None = None) -> None:
    """Refuse a robust loss that would be squared error in effect.

    With no `targets` to measure, they are taken for raw returns, which the defaults dwarf.
    """
    if parameters["objective"] not in _LOSS_SCALES:
        return
    name, default = _LOSS_SCALES[parameters["objective"]]
    if targets is None:
        idle, usual = not text_of(parameters, name), "such as 0.002 for 0.2%"
    else:
        scale, spread = number_of(parameters, name, default), float(targets.std())
        idle = len(targets) >= 100 and 0 < max(20 * spread, float(np.ptp(targets))) < scale
        usual = f"about {spread:.1g}"
    if idle:
        raise WfcvError(
            f"lightgbm: objective {parameters['objective']!r} is plain squared error while {name} "
            f"(by default {default}) is far above every return. Set {name} to the size of a usual "
            f'return, {usual}, or use outcome = "scaled".'
        )


def _refuse_repeats(points: list[Parameters], grid: list[Parameters]) -> None:
    """Refuse two values of a key that fit the same model, whatever the grid's other keys are."""
    for name in points[0]:
        models: dict[str, list[Parameters]] = {}
        for point, parameters in zip(points, grid, strict=True):
            models.setdefault(repr(point[name]), []).append(in_effect(parameters))
        for one, other in combinations(models, 2):
            if models[one] == models[other]:
                size = checked_settings({name: points[0][name]}, "grid").keys() & _TREE_SIZE
                limits = " and ".join(f"{key} = {grid[0][key]}" for key in _TREE_SIZE - size)
                why = f", since {limits} is the tighter limit. Raise that, or" if size else ". So"
                raise WfcvError(
                    f"grid: {name} = {one} and {other} fit the same model{why} drop one of them."
                )


def in_effect(parameters: Parameters) -> Parameters:
    """Those that count, with a tree's size as its two limits leave it."""
    leaves, depth = (
        int(number_of(parameters, name, DEFAULTS[name])) for name in ("num_leaves", "max_depth")
    )
    depth = min(depth if depth > 0 else leaves, leaves - 1)
    idle = {*_unmet_needs(parameters), *(() if _bags(parameters) else _BAGGING)}
    counted = {name: value for name, value in parameters.items() if name not in idle}
    return counted | {"num_leaves": min(leaves, 2**depth), "max_depth": depth}


def _resolve(objective: str, stated: Parameters) -> Parameters:
    # A default that is stated keeps its own spelling, 2 and not 2.0, and so the same fit.
    changed = {name: value for name, value in stated.items() if value != DEFAULTS.get(name, ...)}
    parameters = {"objective": objective, **DEFAULTS, **changed, **_FIXED}
    parameters["objective"] = OBJECTIVES[text_of(parameters, "objective") or objective]
    if (parameters["objective"] == "binary") != (objective == "binary"):
        raise WfcvError(
            f"lightgbm: objective {stated['objective']!r} does not suit `target`. "
            '"tail" takes "binary", and "return" takes the others.'
        )
    if text_of(parameters, "boosting") == "gbrt":
        parameters["boosting"] = "gbdt"
    if method := text_of(parameters, "monotone_constraints_method"):
        parameters["monotone_constraints_method"] = method  # LightGBM takes it only in lower case
    if _uses_goss(parameters) and _bags(parameters):
        if stated.keys() & {"bagging_fraction", "bagging_freq"}:
            raise WfcvError("lightgbm: 'goss' samples rows in place of bagging. Set only one.")
        parameters["bagging_freq"] = 0
    if number_of(parameters, "top_rate", 0.2) + number_of(parameters, "other_rate", 0.1) > 1:
        raise WfcvError("lightgbm: top_rate and other_rate (0.2 and 0.1) must add up to at most 1.")
    if parameters["objective"] == "regression_l1" and text_of(parameters, "monotone_constraints"):
        raise WfcvError("lightgbm: LightGBM cannot keep monotone_constraints with an L1 objective.")
    return parameters


def _unmet_needs(parameters: Parameters) -> dict[str, str]:
    """The settings that LightGBM would pass over, each with what it lacks."""
    fraction, objective = number_of(parameters, "bagging_fraction", 1), parameters["objective"]
    by_node = number_of(parameters, "feature_fraction_bynode", 1) < 1
    penalties = [name for name in parameters if name.startswith("cegb_penalty")]
    needs = [
        ("alpha", 'objective = "huber"', objective == "huber"),
        ("fair_c", 'objective = "fair"', objective == "fair"),
        ("top_rate other_rate", 'data_sample_strategy = "goss"', _uses_goss(parameters)),
        ("bagging_fraction", "a bagging_freq above 0", _bags(parameters) or fraction == 1),
        ("bagging_seed", "bagging", _bags(parameters) or _uses_goss(parameters)),
        ("extra_seed", "extra_trees = true", text_of(parameters, "extra_trees") == "true"),
        ("cegb_tradeoff", "a cegb_penalty", penalties),
        (
            "feature_fraction_seed",
            "a feature_fraction under 1",
            by_node or number_of(parameters, "feature_fraction", 1) < 1,
        ),
        (
            "monotone_constraints_method",
            "feature_fraction_bynode = 1",
            not by_node or text_of(parameters, "monotone_constraints_method") == "basic",
        ),
        (
            "monotone_constraints_method monotone_penalty",
            "monotone_constraints",
            text_of(parameters, "monotone_constraints"),
        ),
        (
            "min_data_per_group max_cat_threshold max_cat_to_onehot cat_l2 cat_smooth",
            "categorical_feature",
            text_of(parameters, "categorical_feature"),
        ),
    ]
    return {name: need for names, need, met in needs if not met for name in names.split()}


def _uses_goss(parameters: Parameters) -> bool:
    return "goss" in (text_of(parameters, "boosting"), text_of(parameters, "data_sample_strategy"))


def _bags(parameters: Parameters) -> bool:
    often = number_of(parameters, "bagging_freq", 0) > 0
    return often and number_of(parameters, "bagging_fraction", 1) < 1


def number_of(parameters: Parameters, name: str, default: float) -> float:
    return float(text_of(parameters, name) or default)


def text_of(parameters: Parameters, name: str) -> str:
    """Empty for a setting that is left to LightGBM."""
    return "" if parameters.get(name) is None else as_text(parameters[name])
