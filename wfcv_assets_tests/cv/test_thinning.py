import numpy as np
import pandas as pd
import pytest

from wfcv_assets.cv.settings import RecipeSettings
from wfcv_assets.cv.thinning import Density, Thinning, overlap
from wfcv_assets.cv.training import Features, training_set

COUNT = 340_000
TIMES = pd.date_range("2024-01-01", periods=COUNT + 100, freq="1min", tz="UTC", unit="us")
WALK = np.random.default_rng(0).normal(size=len(TIMES)).cumsum()
REGRESSION, SCALED = {"target": "return"}, {"target": "return", "outcome": "scaled"}


def labelled(horizon, delay=0, count=COUNT):
    entry = np.arange(count) + delay
    outcome = WALK[entry + horizon] - WALK[entry]
    return pd.DataFrame({"outcome": outcome, "label_end": TIMES[entry + horizon]}, TIMES[:count])


def prepared(rows, weights=None, **keys):
    """A learner, and its training set. The features are a row's outcome and its position."""
    recipe = RecipeSettings(side="long", **keys).recipe()
    matrix = np.c_[rows["outcome"], np.arange(len(rows))].astype(np.float32)
    features = Features(["a", "b"], lambda times: matrix[rows.index.searchsorted(times)])
    limits = recipe.task.limits(rows["outcome"].to_numpy())
    data = training_set(rows, limits, features, recipe.task, recipe.thinning, weights)
    return recipe.learners[0], data


@pytest.mark.parametrize(
    ("rows", "keys", "step"),
    [
        (lambda: labelled(15), {}, 15),
        (lambda: labelled(60), {}, 15),
        (lambda: labelled(4), {}, 4),
        (lambda: labelled(1), {}, 1),
        (lambda: labelled(1, delay=20), {}, 1),
        (lambda: labelled(4, delay=15), {}, 4),
        (lambda: labelled(4, delay=15), REGRESSION, 2),
        (lambda: labelled(3, delay=15), SCALED, 1),
        (lambda: labelled(15, count=99_999), {}, 1),
        (lambda: labelled(6)[::3], {}, 2),
        (lambda: labelled(3)[::3], {}, 1),
        (lambda: labelled(15), REGRESSION, 10),
        (lambda: labelled(1), REGRESSION, 1),
        (lambda: labelled(15), SCALED, 7),
        (lambda: labelled(15), REGRESSION | {"model": "ridge"}, 1),
        (lambda: labelled(1), REGRESSION | {"thin": 7}, 7),
    ],
)
def test_rows_are_thinned_as_far_as_their_labels_overlap(rows, keys, step):
    _, data = prepared(rows := rows(), **keys)
    assert data.thin == step
    assert (len(data.targets) == len(rows)) == (data.weights is None) == (step == 1)


def test_a_few_long_labels_do_not_thin_the_short_ones():
    rows = labelled(2, count=5_000)
    rows.loc[rows.index[::10], "label_end"] = TIMES[-1]
    assert overlap(rows) == 2


def test_labels_of_two_values_overlap_as_far_as_the_returns_behind_them():
    rows = labelled(15)
    assert overlap(rows.assign(outcome=np.sign(rows["outcome"]))) == 15
    late = labelled(5, delay=40)
    assert overlap(late.assign(outcome=late["outcome"] > 0).astype({"outcome": float})) == 6


def test_volatility_that_clusters_is_no_overlap():
    rows = labelled(1, delay=30)
    sizes = rows["outcome"].abs() * np.exp(np.sin(np.arange(COUNT) / 500))
    assert overlap(rows.assign(outcome=sizes)) == 1


def test_labels_that_never_vary_do_not_overlap():
    assert overlap(labelled(15).assign(outcome=1.0)) == 1


def test_another_density_makes_stored_folds_stale():
    assert Thinning(Density(48_000, 2)).versions != Thinning(Density(48_000, 3)).versions


def test_weights_that_rest_on_few_rows_leave_them_all():
    recent = 0.5 ** (np.arange(COUNT)[::-1] / 20_000)
    assert prepared(labelled(15), recent / recent.mean())[1].thin == 1


def test_rows_of_no_weight_share_no_label_and_take_no_place():
    every_third = 3.0 * (np.arange(COUNT) % 3 == 0)
    assert prepared(labelled(3), every_third)[1].thin == 1
    _, data = prepared(labelled(3), every_third, **REGRESSION, thin=3)
    assert set(data.weights) == {9}


def test_a_window_of_one_class_is_thinned_too():
    _, data = prepared(labelled(15, count=1_000).assign(outcome=0.0), thin=10)
    assert (data.only_target, len(data.targets)) == (0, 100)


@pytest.mark.parametrize("keys", [{}, {"label_percentile": 75}, {"label_percentile": 50}])
def test_each_class_keeps_its_weight_and_the_threshold_its_percentile(keys):
    rows, percentile = labelled(15), keys.get("label_percentile", 95)
    _, data = prepared(rows, **keys)
    assert len(data.targets) < 50_000
    assert data.weights.sum() == pytest.approx(COUNT)
    assert np.average(data.targets, weights=data.weights) == pytest.approx(1 - percentile / 100)
    threshold = np.percentile(data.calibration[:, 0], 95)
    assert (rows["outcome"] >= threshold).mean() == pytest.approx(0.05, rel=0.05)


def test_a_regression_keeps_rows_evenly_at_every_minute_with_their_own_targets_and_weights():
    rows, weights = labelled(15), np.linspace(0.9, 1.1, COUNT)
    _, data = prepared(rows, weights, **REGRESSION, thin=10, clip_percentile=100)
    kept = data.features[:, 1].astype(int)
    np.testing.assert_array_equal(kept // 10, np.arange(COUNT // 10))
    assert (np.diff(kept) == 10).mean() > 0.95
    assert np.bincount(kept % 60, minlength=60).min() > 0.6 * len(kept) / 60
    np.testing.assert_array_equal(data.targets, data.features[:, 0])
    np.testing.assert_array_equal(data.label_end, TIMES.tz_convert(None)[kept + 15])
    np.testing.assert_allclose(data.weights, 10 * weights[kept], rtol=1e-6)


def test_too_large_a_step_still_leaves_rows_to_fit():
    learner, data = prepared(labelled(2, count=50), **REGRESSION, thin=1000, rounds=2)
    assert data.weights.tolist() == [25, 25]
    assert learner.fit(data).rows == 2


@pytest.mark.parametrize("setting", ["min_data_in_leaf", "min_child_weight"])
def test_a_least_size_of_leaves_counts_the_rows_before_thinning(setting):
    keys = REGRESSION | {"thin": 10, "rounds": 1, "lightgbm": {setting: 4_000, "bagging_freq": 0}}
    keys["lightgbm"] |= {"feature_fraction": 1}
    rows = labelled(15, count=20_000)
    learner, data = prepared(rows, **keys)
    _, sizes = np.unique(learner.fit(data).predict(data.features), return_counts=True)
    assert len(sizes) > 2
    assert 10 * sizes.min() >= 4_000


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, (63, 1, 100)),
        ({"thin": 5}, (None, 1, None)),
        ({"lightgbm": {"max_bin": 200, "min_child_weight": 1}}, (200, 1, None)),
        (SCALED, (63, 0, None)),
        (SCALED | {"grid": {"bagging_fraction": [0.8, 0.5]}}, (63, 1, None)),
    ],
)
def test_auto_takes_shortcuts_only_in_settings_that_were_left_alone(keys, expected):
    learner, data = prepared(labelled(15, count=150_000), **keys)
    parameters = learner.identity(data)[0]
    assert tuple(map(parameters.get, ("max_bin", "bagging_freq", "min_data_in_leaf"))) == expected


@pytest.mark.parametrize(("stated", "bins"), [(None, [63, 255]), ([9, 9], [9, 9])])
def test_a_feature_of_whole_numbers_keeps_its_fine_bins(stated, bins):
    lightgbm = {"max_bin_by_feature": stated} if stated else {}
    learner, data = prepared(labelled(15, count=150_000), lightgbm=lightgbm, rounds=1)
    assert learner.fit(data).parameters["max_bin_by_feature"] == bins
