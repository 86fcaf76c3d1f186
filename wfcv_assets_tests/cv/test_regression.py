"""Clipped targets, both sides at once, and the defaults of a scaled regression."""

import numpy as np
import pandas as pd
import pytest

import wfcv_assets as wfcv
from wfcv_assets import WfcvError
from wfcv_assets.cv.settings import RecipeSettings
from wfcv_assets_tests.sandbox import until

BARS = until("2023-04-05")
FEATURES, FOLDS = wfcv.builtin_features(BARS), wfcv.generate_folds(BARS, 6, 2)
RETURNS = wfcv.forward_returns(BARS, "2 bars")


def walk(side, percentile=None, returns=RETURNS, features=FEATURES, **keys):
    return wfcv.run_cv_pipeline(
        features, returns, FOLDS, side, percentile, percentile, target="return", rounds=20, **keys
    ).predictions


@pytest.mark.parametrize("outcome", ["return", "scaled", "barrier"])
@pytest.mark.parametrize(("high", "low"), [(None, None), (77.3, 22.7)])
def test_both_sides_are_the_long_and_its_mirror_image(outcome, high, low):
    returns = wfcv.forward_returns(BARS, "2 bars", outcome=outcome, barrier=1.0)
    both, long = (walk(side, high, returns) for side in ("both", "long"))
    short = walk("short", low, returns)
    assert set(both["direction"]) == {-1, 0, 1}
    for column in ("direction", "label"):
        assert both[column].equals(long[column] + short[column])
    for one in (long, short):
        assert both["threshold"][one["signal"]].equals(one["threshold"][one["signal"]])


@pytest.mark.parametrize("effect", [1, -1])
def test_the_bulk_of_rows_that_share_a_prediction_do_not_signal(effect):
    rare = pd.Series(np.arange(len(BARS)) % 25 == 0, BARS.index, name="rare")
    returns = RETURNS.assign(forward_return=RETURNS["forward_return"] + 0.05 * effect * rare)
    found = walk("both", None, returns, rare.to_frame(), lightgbm={"min_data": 5, "min_hessian": 1})
    assert found["direction"].tolist() == (effect * rare[found.index]).tolist()


def test_how_wild_an_outlier_is_changes_no_prediction():
    def predictions(size, **keys):
        returns = RETURNS.copy()
        returns.loc[returns.index[[300, 500]], "forward_return"] = size, -size
        return walk("long", None, returns, **keys)["prediction"]

    assert predictions(0.2).equals(predictions(2000))
    assert not predictions(0.2, clip_percentile=100).equals(predictions(2000, clip_percentile=100))


def test_outcomes_that_are_nearly_all_zero_are_not_clipped_away():
    task, outcomes = RecipeSettings(side="long", target="return"), np.append(np.zeros(99), 1)
    assert task.targets(outcomes, task.limits(outcomes)).sum() == 1


@pytest.mark.parametrize(
    ("keys", "leaves", "rounds"),
    [
        ({"target": "return", "outcome": "Scaled"}, 4, 1),
        ({"target": "return", "outcome": "scaled", "lightgbm": {"max_leaves": 31}}, 31, 1),
        ({"target": "return", "outcome": "scaled", "grid": {"max_leaves": [9]}}, 9, 1),
        ({"target": "return", "outcome": "barrier", "rounds": [5, 9]}, 4, 2),
        ({"target": "return"}, 31, 10),
        ({"outcome": "scaled"}, 31, 10),
    ],
)
def test_only_a_scaled_regression_has_small_trees_and_fixed_rounds(keys, leaves, rounds):
    settings = RecipeSettings.parse({"side": "long", **keys})
    [learner] = settings.recipe().learners
    assert (learner.parameters["num_leaves"], len(learner.candidates)) == (leaves, rounds)
    assert RecipeSettings.parse(settings.model_dump()).canonical() == settings.canonical()


def test_keys_tell_a_scaled_regressions_defaults_from_the_classic_ones():
    def key(**lightgbm):
        keys = {"side": "both", "target": "return", "outcome": "scaled", "lightgbm": lightgbm}
        return RecipeSettings.parse(keys).canonical("boosters")

    assert key() == key(max_leaves=4) != key(num_leaves=31)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: wfcv.run_cv_pipeline(FEATURES, RETURNS, FOLDS, "both"), 'needs target = "return"'),
        (lambda: walk("both", 5), "Did you mean 95"),
        (lambda: walk("both", clip_percentile=2), "greater than 50"),
        (lambda: RecipeSettings.parse({"side": "long", "clip_percentile": 99}), "no effect"),
        (lambda: wfcv.create_labels(RETURNS, "both", 0.01), "a threshold of its own"),
        (lambda: wfcv.compute_fold_labels(RETURNS, FOLDS[0], "both"), "a threshold of its own"),
        (lambda: wfcv.calibrate_prediction_threshold([1, 2], "both"), "a threshold of its own"),
    ],
)
def test_what_has_no_meaning_is_refused(call, message):
    with pytest.raises(WfcvError, match=message):
        call()
