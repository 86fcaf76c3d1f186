"""The LightGBM settings of a fit, under their main names."""

from functools import cache
from typing import Any

from wfcv_assets.errors import WfcvError, suggestion

__all__ = ["DEFAULTS", "positional", "resolve_parameters"]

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
_OBJECTIVES = {
    "binary": ("binary",),
    "regression": ("regression", "regression_l1", "huber", "fair"),
}
_POSITIONAL = (
    *("monotone_constraints", "interaction_constraints", "feature_contri", "max_bin_by_feature"),
    *("categorical_feature", "cegb_penalty_feature_lazy", "cegb_penalty_feature_coupled"),
)
_ONE_FIT_SERVES_ALL = "every candidate must be the first trees of one plain boosted fit"
_REFUSED = {
    "num_iterations": "set `rounds` instead",
    "early_stopping_round": "`rounds` is chosen by nested selection instead",
    "metric": "the loss follows from `target`",
    "num_threads": "each fit has one thread; set `workers` under [compute]",
    "linear_tree": _ONE_FIT_SERVES_ALL,
    "sigmoid": "predictions are plain probabilities",
    "reg_sqrt": "predictions are plain returns",
    "use_quantized_grad": "it crashes LightGBM when rows have weights",
    "forcedsplits_filename": "a change to the file would go unnoticed",
    "forcedbins_filename": "a change to the file would go unnoticed",
    "force_col_wise": "fits are row-wise so that they repeat exactly",
}


def resolve_parameters(objective: str, *layers: dict[str, Any]) -> dict[str, Any]:
    """Lay each of `layers` over the defaults, whichever of LightGBM's aliases they use."""
    parameters = {"objective": objective, **DEFAULTS}
    for layer in layers:
        named = {_main_name(name): value for name, value in layer.items()}
        if len(named) < len(layer):
            raise WfcvError(f"lightgbm: two of {', '.join(layer)} name the same setting.")
        parameters |= named
    if parameters.get("boosting", "gbdt") not in ("gbdt", "goss"):
        raise WfcvError(f"lightgbm: boosting must be 'gbdt', since {_ONE_FIT_SERVES_ALL}.")
    if parameters["objective"] not in _OBJECTIVES[objective]:
        hint = suggestion(parameters["objective"], _OBJECTIVES[objective])
        raise WfcvError(
            f"lightgbm: objective {parameters['objective']!r} does not suit `target`. {hint}"
        )
    return parameters | _FIXED


def positional(names: list[str]) -> list[str]:
    """Those of the settings that refer to features by their position."""
    return [name for name in names if _main_name(name) in _POSITIONAL]


def _main_name(name: str) -> str:
    main_names = _main_names()
    if name not in main_names:
        raise WfcvError(f"lightgbm: unknown setting {name!r}. {suggestion(name, main_names)}")
    if reason := _REFUSED.get(main_names[name]):
        raise WfcvError(f"lightgbm: {name!r} cannot be set: {reason}.")
    return main_names[name]


@cache
def _main_names() -> dict[str, str]:
    # LightGBM ignores a misspelt setting, and has no public list of the right ones.
    from lightgbm.basic import _ConfigAliases

    aliases = _ConfigAliases._get_all_param_aliases()
    return {alias: name for name, spellings in aliases.items() for alias in spellings}
