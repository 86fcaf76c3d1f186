"""No grid fits one model under two names."""

import numpy as np
import pytest

from wfcv_assets import WfcvError
from wfcv_assets.cv.settings import RecipeSettings
from wfcv_assets_tests.models.test_parameters import predictions

SCALED = {"target": "return", "outcome": "scaled"}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (SCALED | {"grid": {"max_depth": [3, 5, 8]}}, "3 and 5 .* num_leaves = 4 is the tighter"),
        (SCALED | {"lightgbm": {"max_depth": 8}}, "raise num_leaves"),
        ({"grid": {"max_leaves": [63, 127], "eta": [0.1, 1]}}, "max_depth = 5 is the tighter"),
        ({"grid": {"bagging_freq": [1, 5]}, "lightgbm": {"subsample": 1}}, "the same model"),
        (SCALED | {"grid": {"objective": ["l2", "mse"]}}, "the same model"),
        ({"grid": {"num_leaves": [7, 7]}}, "lists 7 twice"),
    ],
)
def test_values_that_fit_one_model_are_refused(keys, message):
    with pytest.raises(WfcvError, match=message):
        RecipeSettings.parse({"side": "long"} | keys)


def test_a_value_needs_to_count_at_only_one_grid_point():
    grid = {"max_depth": [3, 8], "num_leaves": [4, 31]}
    assert len(RecipeSettings.parse({"side": "long", "grid": grid} | SCALED).recipe().learners) == 4


@pytest.mark.parametrize(
    ("fixed", "name", "values"),
    [
        *(({"num_leaves": 4}, "max_depth", pair) for pair in ([1, 2], [2, 3], [3, 4], [3, -1])),
        *(({"max_depth": 2}, "num_leaves", pair) for pair in ([3, 4], [4, 5])),
    ],
)
def test_what_is_refused_is_what_lightgbm_fits_alike(fixed, name, values):
    keys = {"side": "long", "lightgbm": fixed, "grid": {name: values}}
    if np.array_equal(*(predictions(fixed | {name: value}) for value in values)):
        with pytest.raises(WfcvError, match="the same model"):
            RecipeSettings.parse(keys)
    else:
        RecipeSettings.parse(keys)
