"""Each of LightGBM's settings changes the fit, or is refused when the settings load."""

import numpy as np
import pandas as pd
import pytest
from lightgbm.basic import _ConfigAliases

from wfcv_assets import WfcvError
from wfcv_assets.cv.training import Features, training_set
from wfcv_assets.settings import ExperimentSettings
from wfcv_assets.targets.task import Limits

RNG = np.random.default_rng(0)
TIMES = pd.date_range("2024-01-01", periods=2_000, freq="1min", tz="UTC", unit="us")
FEATURES = np.column_stack([RNG.normal(size=(2_000, 2)), RNG.integers(12, size=2_000)])
RETURNS = (FEATURES[:, 0] + FEATURES[:, 1] ** 2 + FEATURES[:, 2] % 3 + RNG.normal(size=2_000)) / 100
FEATURES[::9, 0], FEATURES[::7, 1] = np.nan, 0

GOSS, CATEGORIES = {"boosting": "goss"}, {"categorical_feature": [2]}
MONOTONE = {"monotone_constraints": [1, 1, 0]}
# A value that changes the model, and the settings that it needs beside it.
EFFECTIVE = {
    "objective": ("mae", {}),
    "alpha": (0.001, {"objective": "huber", "alpha": 0.01}),
    "fair_c": (0.001, {"objective": "fair", "fair_c": 0.01}),
    "boost_from_average": (False, {}),
    "boosting": ("goss", {}),
    "data_sample_strategy": ("goss", {}),
    "top_rate": (0.5, GOSS),
    "other_rate": (0.5, GOSS),
    "learning_rate": (0.1, {}),
    "num_leaves": (3, {}),
    "max_depth": (-1, {}),
    "min_data_in_leaf": (200, {}),
    "min_sum_hessian_in_leaf": (200, {}),
    "min_gain_to_split": (0.01, {}),
    "max_delta_step": (0.001, {}),
    "lambda_l1": (0.1, {}),
    "lambda_l2": (0, {}),
    "path_smooth": (10, {}),
    "bagging_fraction": (1, {}),
    "bagging_freq": (0, {}),
    "feature_fraction": (1.0, {}),
    "feature_fraction_bynode": (0.5, {}),
    "extra_trees": (True, {}),
    "seed": (2, {}),
    "bagging_seed": (2, {}),
    "feature_fraction_seed": (7, {}),
    "extra_seed": (2, {"extra_trees": True}),
    "data_random_seed": (2, {"bin_construct_sample_cnt": 100}),
    "monotone_constraints": ([-1, 0, 0], {}),
    "monotone_constraints_method": ("advanced", MONOTONE),
    "monotone_penalty": (2, MONOTONE),
    "interaction_constraints": ([[0], [1, 2]], {}),
    "feature_contri": ([0.1, 1, 1], {}),
    "cegb_tradeoff": (9, {"cegb_penalty_split": 1e-5}),
    "cegb_penalty_split": (1e-5, {}),
    "cegb_penalty_feature_lazy": ([1, 0, 0], {}),
    "cegb_penalty_feature_coupled": ([9, 0, 0], {}),
    "categorical_feature": ([2], {}),
    "min_data_per_group": (500, CATEGORIES),
    "max_cat_threshold": (1, CATEGORIES),
    "max_cat_to_onehot": (20, CATEGORIES),
    "cat_l2": (500, CATEGORIES),
    "cat_smooth": (500, CATEGORIES),
    "max_bin": (7, {}),
    "max_bin_by_feature": ([3, 4, 5], {}),
    "min_data_in_bin": (100, {}),
    "bin_construct_sample_cnt": (100, {}),
    "use_missing": (False, {}),
    "zero_as_missing": (True, {}),
}
# Values that are about speed, or say what holds anyway.
HARMLESS = {
    **dict.fromkeys(["feature_pre_filter", "is_enable_sparse", "enable_bundle"], False),
    **dict.fromkeys(["deterministic", "is_unbalance", "linear_tree"], False),
    **dict.fromkeys(["scale_pos_weight", "pos_bagging_fraction", "neg_bagging_fraction"], 1.0),
    **{"histogram_pool_size": 64, "num_class": 1, "task": "train", "force_row_wise": True},
    **{"device_type": "cpu", "tree_learner": "serial", "verbosity": -1},
}
ALIASES = _ConfigAliases._get_all_param_aliases()


def settings(lightgbm, **keys):
    table = {"dataset": "nq", "side": "long", "target": "return", "rounds": [2, 6]}
    return ExperimentSettings.parse(table | {"lightgbm": lightgbm} | keys)


def parameters_of(settings):
    return [learner.parameters for learner in settings.recipe().learners]


def predictions(lightgbm, **keys):
    both = settings({"learning_rate": 0.5} | lightgbm, **keys)
    rows = pd.DataFrame({"outcome": RETURNS, "label_end": TIMES}, TIMES)
    matrix, [learner] = FEATURES.astype(np.float32), both.recipe().learners
    features = Features(list("abc"), lambda times: matrix[TIMES.searchsorted(times)])
    fit = learner.fit(training_set(rows, Limits((0.04,)), features, both, both.recipe().thinning))
    found = fit.predict(matrix)
    np.testing.assert_array_equal(found[-1], fit.booster().predict(matrix))
    np.testing.assert_allclose(fit.scores, np.sort(found), atol=1e-12)
    return found


@pytest.mark.parametrize("name", EFFECTIVE)
def test_a_setting_changes_the_model(name):
    value, beside = EFFECTIVE[name]
    assert not np.array_equal(predictions(beside | {name: value}), predictions(beside))


def test_harmless_settings_fit_the_same_model():
    np.testing.assert_allclose(predictions(HARMLESS), predictions({}), atol=1e-9)


def test_every_alias_names_its_setting_and_every_other_setting_is_refused():
    accepted = EFFECTIVE | {name: (value, {}) for name, value in HARMLESS.items()}
    for name, aliases in ALIASES.items():
        for alias in aliases:
            if name not in accepted:
                with pytest.raises(WfcvError, match=f"'{alias}' cannot be set: "):
                    settings({alias: 1})
                continue
            value, beside = accepted[name]
            grids = [settings(beside | {key: value}) for key in (name, alias)]
            assert parameters_of(grids[0]) == parameters_of(grids[1])
            for wrong in ("many", {"a": 1}, [0.5, "x"], float("nan")):
                with pytest.raises(WfcvError, match=f"{alias} cannot be "):
                    settings(beside | {alias: wrong})


@pytest.mark.parametrize(
    ("spelt", "meant"),
    [
        ({"objective": "l2"}, {}),
        ({"objective": "RMSE"}, {}),
        ({"objective": "mae"}, {"objective": "regression_l1"}),
        ({"boosting": "gbrt"}, {"boosting": "gbdt"}),
        (GOSS, GOSS | {"bagging_freq": 0}),
    ],
)
def test_other_spellings_share_their_fits(spelt, meant):
    ours, theirs = (parameters_of(settings(one)) for one in (spelt, meant))
    assert ours == theirs


def test_goss_fits_a_thinned_classifier():
    assert predictions(GOSS, target="tail", thin=3).std() > 0.01


@pytest.mark.parametrize(
    ("lightgbm", "keys", "message"),
    [
        ({"learnig_rate": 0.1}, {}, "Did you mean 'learning_rate'"),
        ({"n_estimators": 10}, {}, "set `rounds`"),
        ({"early_stopping_rounds": 10}, {}, "nested selection"),
        ({"ignore_column": 1}, {}, "`exclude`"),
        ({"weight_column": 1}, {}, "input and output files"),
        ({"boosting": "dart"}, {}, "must be 'gbdt'"),
        ({"linear_tree": True}, {}, "constant leaves"),
        ({"is_unbalance": True}, {}, "unweighted log loss"),
        ({}, {"grid": {"scale_pos_weight": [1, 19]}}, "grid: scale_pos_weight cannot be 19"),
        ({"neg_bagging_fraction": 0.1}, {}, "unweighted log loss"),
        ({"objective": "l2"}, {"target": "tail"}, "does not suit"),
        ({"objective": "huber"}, {}, "Set alpha to the size of a usual return"),
        ({"objective": "fair"}, {}, "Set fair_c"),
        ({"alpha": 0.1}, {}, 'no effect without objective = "huber"'),
        ({"top_rate": 0.3}, {}, "no effect without data_sample_strategy"),
        ({"subsample": 0.5, "subsample_freq": 0}, {}, "no effect without a bagging_freq"),
        (GOSS | {"subsample": 0.5}, {}, "in place of bagging"),
        (GOSS | {"top_rate": 0.95}, {}, "at most 1"),
        (MONOTONE | {"objective": "l1"}, {}, "with an L1 objective"),
        ({"num_leaves": 1}, {}, "whole number from 2"),
        ({"num_leaves": 7.0}, {}, "whole number"),
        ({"num_leaves": [7, 31]}, {}, "whole number"),
        ({"extra_trees": 1}, {}, "'true' or 'false'"),
        ({"feature_fraction": 70}, {}, "at most 1"),
        ({"eta": 0.1, "learning_rate": 0.1}, {}, "name the same setting"),
        ({}, {"grid": {"horizon": ["1h", "4h"]}}, "grid: .*'horizon'.* add an experiment"),
    ],
)
def test_bad_settings_are_refused_as_they_load(lightgbm, keys, message):
    with pytest.raises(WfcvError, match=message):
        settings(lightgbm, **keys)


def test_a_setting_needs_to_count_at_only_one_grid_point():
    mixed = settings({"top_rate": 0.3}, grid={"boosting": ["gbdt", "goss"]})
    assert [point["bagging_freq"] for point in parameters_of(mixed)] == [1, 0]


def test_a_robust_loss_must_be_on_the_scale_of_its_targets():
    assert settings({"objective": "huber"}, outcome="scaled")
    with pytest.raises(WfcvError, match=r"plain squared error .* about 0\.02"):
        predictions({"objective": "huber", "alpha": 0.9})


@pytest.mark.parametrize(
    "lightgbm", [MONOTONE, CATEGORIES, {"interaction_constraints": [[0], [1, 2]]}]
)
def test_positional_settings_must_fit_the_columns(lightgbm):
    assert settings(lightgbm).select(["a", "b", "c"])
    with pytest.raises(WfcvError, match="there are 2 features"):
        settings(lightgbm).select(["a", "b"])
