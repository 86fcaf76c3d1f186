"""Which of LightGBM's settings can be given, under what names, and with what values.

They are listed here because LightGBM takes seconds to import, finds a bad value only in a fit,
and passes over a setting that it has no use for.
"""

import re
from collections.abc import Callable
from math import inf
from typing import Any, NamedTuple

from wfcv_assets.errors import WfcvError, suggestion

OBJECTIVES = {
    "binary": "binary",
    **dict.fromkeys(
        ("regression", "regression_l2", "l2", "mse", "mean_squared_error"), "regression"
    ),
    **dict.fromkeys(("l2_root", "rmse", "root_mean_squared_error"), "regression"),
    **dict.fromkeys(("regression_l1", "l1", "mae", "mean_absolute_error"), "regression_l1"),
    "huber": "huber",
    "fair": "fair",
}


class _Values(NamedTuple):
    """A description, and a test of the text that LightGBM would be given."""

    wanted: str
    accepts: Callable[[str], object]


def _whole(least: int, most: int = 2**31 - 1) -> _Values:
    return _Values(
        f"a whole number from {least} to {most}",
        lambda text: re.fullmatch(r"-?\d+", text) and least <= int(text) <= most,
    )


def _number(wanted: str, fits: Callable[[float], bool]) -> _Values:
    return _Values(wanted, lambda text: re.fullmatch(_DECIMAL, text) and fits(float(text)))


def _one_of(*choices: str, since: str = "") -> _Values:
    wanted = " or ".join(map(repr, choices)) + (since and f", since {since}")
    return _Values(wanted, lambda text: text in choices)


def _list_of(item: _Values) -> _Values:
    return _Values(
        f"a list, each item {item.wanted}",
        lambda text: not text or all(map(item.accepts, text.split(","))),
    )


_DECIMAL = r"-?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?"
_FLAG = _one_of("true", "false")
_ANY_WHOLE = _Values("a whole number", re.compile(r"-?\d+").fullmatch)
_ANY_NUMBER = _number("a number", lambda value: abs(value) < inf)
_NOT_NEGATIVE = _number("a number of 0 or more", lambda value: 0 <= value < inf)
_POSITIVE = _number("a number above 0", lambda value: 0 < value < inf)
_SHARE = _number("a number above 0 and at most 1", lambda value: 0 < value <= 1)
_GROUPS = _Values(
    "a list of lists of column positions", re.compile(r"(\[\d+(,\d+)*\](,|$))*").fullmatch
)
_ONE_FIT = "every candidate must be the first trees of one plain boosted fit"
_UNWEIGHTED = (
    "candidates are judged by unweighted log loss, and `signal_percentile` already sets how "
    "often a model signals"
)
_EVEN_WEIGHT = _number(f"1, since {_UNWEIGHTED}", lambda value: value == 1)
_ROW_WISE = "fits are row-wise so that they repeat exactly"
_ONE_THREAD = "each fit has one CPU thread; set `workers` or `dask` under [compute]"

# Each key is a setting's main name, then its aliases.
_SETTINGS = {
    "objective objective_type app application loss": _one_of(*OBJECTIVES),
    "alpha": _POSITIVE,
    "fair_c": _POSITIVE,
    "boost_from_average": _FLAG,
    "boosting boosting_type boost": _one_of("gbdt", "gbrt", "goss", since=_ONE_FIT),
    "learning_rate shrinkage_rate eta": _POSITIVE,
    # Trees
    "num_leaves num_leaf max_leaves max_leaf max_leaf_nodes": _whole(2, 131_072),
    "max_depth": _ANY_WHOLE,
    "min_data_in_leaf min_data_per_leaf min_data min_child_samples min_samples_leaf": _whole(0),
    "min_sum_hessian_in_leaf min_sum_hessian_per_leaf min_sum_hessian min_hessian "
    "min_child_weight": _NOT_NEGATIVE,
    "min_gain_to_split min_split_gain": _NOT_NEGATIVE,
    "max_delta_step max_tree_output max_leaf_output": _ANY_NUMBER,
    "lambda_l1 reg_alpha l1_regularization": _NOT_NEGATIVE,
    "lambda_l2 reg_lambda lambda l2_regularization": _NOT_NEGATIVE,
    "path_smooth": _NOT_NEGATIVE,
    # Sampling
    "data_sample_strategy": _one_of("bagging", "goss"),
    "bagging_fraction sub_row subsample bagging": _SHARE,
    "bagging_freq subsample_freq": _ANY_WHOLE,
    "top_rate": _SHARE,
    "other_rate": _SHARE,
    "feature_fraction sub_feature colsample_bytree": _SHARE,
    "feature_fraction_bynode sub_feature_bynode colsample_bynode": _SHARE,
    "extra_trees extra_tree": _FLAG,
    "seed random_seed random_state": _ANY_WHOLE,
    "bagging_seed bagging_fraction_seed": _ANY_WHOLE,
    "feature_fraction_seed": _ANY_WHOLE,
    "extra_seed": _ANY_WHOLE,
    "data_random_seed data_seed": _ANY_WHOLE,
    # Single features
    "monotone_constraints mc monotone_constraint monotonic_cst": _list_of(_whole(-1, 1)),
    "monotone_constraints_method monotone_constraining_method mc_method": _one_of(
        "basic", "intermediate", "advanced"
    ),
    "monotone_penalty monotone_splits_penalty ms_penalty mc_penalty": _NOT_NEGATIVE,
    "interaction_constraints": _GROUPS,
    "feature_contri feature_contrib fc fp feature_penalty": _list_of(_NOT_NEGATIVE),
    "cegb_tradeoff": _NOT_NEGATIVE,
    "cegb_penalty_split": _NOT_NEGATIVE,
    "cegb_penalty_feature_lazy": _list_of(_NOT_NEGATIVE),
    "cegb_penalty_feature_coupled": _list_of(_NOT_NEGATIVE),
    "categorical_feature cat_feature categorical_column cat_column categorical_features": _list_of(
        _whole(0)
    ),
    "min_data_per_group": _whole(1),
    "max_cat_threshold": _whole(1),
    "max_cat_to_onehot": _whole(1),
    "cat_l2": _NOT_NEGATIVE,
    "cat_smooth": _NOT_NEGATIVE,
    # Bins and memory
    "max_bin max_bins": _whole(2),
    "max_bin_by_feature": _list_of(_whole(2)),
    "min_data_in_bin": _whole(1),
    "bin_construct_sample_cnt subsample_for_bin": _whole(1),
    "use_missing": _FLAG,
    "zero_as_missing": _FLAG,
    "feature_pre_filter": _FLAG,
    "is_enable_sparse is_sparse enable_sparse sparse": _FLAG,
    "enable_bundle is_enable_bundle bundle": _FLAG,
    "histogram_pool_size hist_pool_size": _ANY_NUMBER,
    "deterministic": _FLAG,
    # These may only say what holds anyway.
    "is_unbalance unbalance unbalanced_sets": _one_of("false", since=_UNWEIGHTED),
    "scale_pos_weight": _EVEN_WEIGHT,
    "pos_bagging_fraction pos_sub_row pos_subsample pos_bagging": _EVEN_WEIGHT,
    "neg_bagging_fraction neg_sub_row neg_subsample neg_bagging": _EVEN_WEIGHT,
    "linear_tree linear_trees": _one_of("false", since="predictions add up constant leaves"),
    "num_class num_classes": _one_of("1", since="a model makes one prediction for a bar"),
    "task task_type": _one_of("train"),
    "force_row_wise": _one_of("true", since=_ROW_WISE),
    "device_type device": _one_of("cpu", since=_ONE_THREAD),
    "tree_learner tree tree_type tree_learner_type": _one_of("serial", since=_ONE_THREAD),
    "verbosity verbose": _number("0 or less, since fits are silent", lambda value: value <= 0),
}
_BY_NAME = {
    name: (names.split()[0], values)
    for names, values in _SETTINGS.items()
    for name in names.split()
}
# Why the rest are refused, by a pattern of their main names.
_REFUSALS = {
    "num_iterations": "set `rounds` instead",
    "^early_stopping|first_metric": "`rounds` is chosen by nested selection instead",
    "metric|eval_at|auc_mu|multi_error": "the loss follows from `target`",
    "num_threads|gpu|machine|port|time_out|top_k|pre_partition": _ONE_THREAD,
    "force_col_wise": _ROW_WISE,
    "drop|dart|input_model|refit|linear": _ONE_FIT,
    "sigmoid": "predictions are plain probabilities",
    "reg_sqrt": "predictions are plain returns",
    "quant|stochastic_rounding": "quantized gradients crash LightGBM when rows have weights",
    "forced": "a change to the file would go unnoticed",
    "ignore_column": "choose columns with `include` and `exclude`",
    "rank|query|group|label_gain|objective_seed|poisson|tweedie": "no allowed objective uses it",
    "pred": "wfcv makes the predictions, and passes them no setting",
    "": "it is for LightGBM's own input and output files, which wfcv does not use",
}


def checked_settings(given: dict[str, Any], table: str) -> dict[str, Any]:
    """The settings in the table `lightgbm` or `grid`, under their main names."""
    named = {}
    for name, value in given.items():
        if name not in _BY_NAME:
            raise WfcvError(f"{table}: {_refusal(name, table)}")
        main_name, values = _BY_NAME[name]
        if value is not None and not values.accepts(as_text(value)):
            raise WfcvError(f"{table}: {name} cannot be {value!r}. It must be {values.wanted}.")
        if main_name in named:
            raise WfcvError(f"{table}: two of {', '.join(given)} name the same setting.")
        named[main_name] = value
    return named


def as_text(value: Any) -> str:
    """A value as LightGBM's parser sees it.

    >>> as_text(True), as_text([[0, 1], [2]])
    ('true', '[0,1],[2]')
    """
    if isinstance(value, str) or not hasattr(value, "__iter__") or isinstance(value, dict):
        return str(value).lower()
    return ",".join(
        f"[{as_text(item)}]" if isinstance(item, list) else as_text(item) for item in value
    )


def _refusal(name: str, table: str) -> str:
    # LightGBM has no public list of its settings.
    from lightgbm.basic import _ConfigAliases

    for main_name, aliases in _ConfigAliases._get_all_param_aliases().items():
        if name in aliases:
            reason = next(why for names, why in _REFUSALS.items() if re.search(names, main_name))
            return f"{name!r} cannot be set: {reason}."
    return (
        f"unknown setting {name!r}. {suggestion(name, _BY_NAME)} `{table}` takes only LightGBM's "
        "settings. To compare values of an experiment's own key, add an experiment for each."
    )
