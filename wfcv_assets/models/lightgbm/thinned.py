"""How LightGBM's settings change for a fit on thinned rows."""

from math import ceil

import numpy as np

from wfcv_assets.models.lightgbm.parameters import (
    DEFAULTS,
    Parameters,
    in_effect,
    number_of,
    text_of,
)

_MOST_LEAVES_OF_SMALL_TREES = 8
_LEAF_SIZES = {"min_data_in_leaf", "min_sum_hessian_in_leaf"}
_COARSER_BINS = {"max_bin": 63, "bin_construct_sample_cnt": 10_000}
_USUAL_BINS, _ROWS_LOOKED_AT = 255, 500
# A classifier ranks better, and fits sooner, if no leaf rests on a few heavy rows.
_LARGER_LEAVES = {"min_data_in_leaf": 100}
# Small trees spend half of their time on copying each round's sample of rows and columns.
_NO_COPIES = {"bagging_freq": 0, "force_row_wise": False, "force_col_wise": True}


def have_small_trees(grid: list[Parameters]) -> bool:
    return all(in_effect(point)["num_leaves"] <= _MOST_LEAVES_OF_SMALL_TREES for point in grid)


def shortcuts(grid: list[Parameters]) -> Parameters:
    """What `thin = "auto"` lays over a thinned fit's settings, sparing any that were changed."""
    changed = {name for point in grid for name in point if point[name] != DEFAULTS.get(name)}
    taken: Parameters = {name: one for name, one in _COARSER_BINS.items() if name not in changed}
    if "max_bin_by_feature" in changed:
        taken.pop("max_bin", None)
    if grid[0]["objective"] == "binary" and not changed & _LEAF_SIZES:
        taken |= _LARGER_LEAVES
    if have_small_trees(grid) and not any(name.startswith("bagging") for name in changed):
        taken |= _NO_COPIES
    return taken


def with_fine_clocks(taken: Parameters, features: np.ndarray) -> Parameters:
    """These `shortcuts`, but with LightGBM's usual bins for features that are whole numbers.

    Such are clocks, where a few minutes matter: 63 bins cannot tell when the market opens.
    """
    if "max_bin" not in taken:
        return taken
    some = features[:: len(features) // _ROWS_LOOKED_AT + 1]
    bins = np.where((some % 1 > 0).any(axis=0), taken["max_bin"], _USUAL_BINS)
    return taken | {"max_bin_by_feature": bins.tolist()}


def for_fewer_rows(parameters: Parameters, stands_for: float) -> Parameters:
    """With those that count rows restated, where a row `stands_for` so many on average.

    The rest, like `min_sum_hessian_in_leaf` and `lambda_l2`, go by the rows' weights.
    """
    restated: Parameters = {}
    for name in ("min_data_in_leaf", "min_data_per_group"):
        if count := number_of(parameters, name, 0):
            restated[name] = ceil(count / stands_for)
    if smoothing := number_of(parameters, "path_smooth", 0):
        restated["path_smooth"] = smoothing / stands_for
    for name in ("cegb_penalty_split", "cegb_penalty_feature_lazy"):  # each is paid by the row
        if penalties := text_of(parameters, name):
            restated[name] = ",".join(str(float(one) * stands_for) for one in penalties.split(","))
    return parameters | restated
