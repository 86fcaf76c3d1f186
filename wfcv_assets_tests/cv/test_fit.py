import numpy as np
import pandas as pd
import pytest

from wfcv_assets import WfcvError, calibrate_prediction_threshold
from wfcv_assets.cv.settings import RecipeSettings
from wfcv_assets.cv.thinning import Thinning
from wfcv_assets.cv.training import Features, training_set
from wfcv_assets.models.drift import feature_drift, feature_profile
from wfcv_assets.models.learner import score_summary
from wfcv_assets.targets.task import Limits


def given(count=3_000, target="tail", thin=1):
    rng = np.random.default_rng(0)
    times = pd.date_range("2024-01-01", periods=count, freq="1min", tz="UTC", unit="us")
    matrix = rng.normal(size=(count, 4)).astype(np.float32)
    rows = pd.DataFrame(
        {"outcome": matrix[:, 0] + rng.normal(size=count), "label_end": times}, times
    )
    features = Features(list("abcd"), lambda wanted: matrix[times.searchsorted(wanted)])
    return training_set(
        rows, Limits((2.3,)), features, RecipeSettings(side="long", target=target), Thinning(thin)
    )


def learner(**settings):
    return RecipeSettings(side="long", **settings).recipe().learners[0]


@pytest.mark.parametrize("target", ["tail", "return"])
def test_each_candidate_equals_lightgbms_own_prediction_to_the_bit(target):
    data = given(target=target)
    fit = learner(target=target, rounds=[1, 30, 61]).fit(data)
    plain = np.array([fit.booster().predict(data.features, num_iteration=n) for n in fit.rounds])
    np.testing.assert_array_equal(fit.predict(data.features), plain)
    np.testing.assert_array_equal(fit.scores, np.sort(plain))


def test_a_fit_that_stops_growing_records_its_trees():
    data = given()
    fit = learner(rounds=[2, 100], lightgbm={"learning_rate": 0.5, "min_gain_to_split": 30}).fit(
        data
    )
    assert 2 < fit.trees < 100
    np.testing.assert_array_equal(fit.scores[1], np.sort(fit.booster().predict(data.features)))


def test_a_constant_model_has_no_threshold():
    fit = learner(rounds=[5]).fit(given(count=100))
    assert fit.trees == 1
    assert np.isnan(calibrate_prediction_threshold(fit.scores[0], "long"))


def test_a_nearly_constant_model_does_not_signal_on_every_bar():
    scores = np.array([0.1] * 98 + [0.5] * 2)
    assert (scores >= calibrate_prediction_threshold(scores, "long")).sum() == 2


@pytest.mark.parametrize("percentile", [50, 95, 99.93])
def test_the_score_summary_keeps_every_allowed_percentile(percentile):
    scores = np.random.default_rng(1).normal(size=54_321)
    found = calibrate_prediction_threshold(score_summary(scores), "long", percentile)
    assert found == pytest.approx(np.percentile(scores, percentile), abs=1e-12)


def test_a_short_threshold_needs_the_target():
    with pytest.raises(WfcvError, match="needs target"):
        calibrate_prediction_threshold(np.arange(101), "short", 5)
    assert calibrate_prediction_threshold(np.arange(101), "short", 5, "tail") == 95
    assert calibrate_prediction_threshold(np.arange(101), "short", 5, "return") == 5


def test_thinning_keeps_the_tail_and_reweights_the_rest():
    whole, thinned = given(60_000, thin=1), given(60_000, thin=10)
    assert thinned.targets.sum() == whole.targets.sum()
    assert thinned.weights[thinned.targets == 0] == pytest.approx(10, rel=0.001)
    assert thinned.weights.sum() == pytest.approx(60_000, rel=0.03)
    # The threshold's sample looks like all rows, not like those that were kept.
    assert abs(thinned.calibration[:, 0].mean()) < 0.03 < thinned.features[:, 0].mean()


def test_drift_shows_a_shift_and_new_gaps():
    train, scored = np.random.default_rng(0).normal(size=(2, 5_000, 3)).astype(np.float32)
    scored[:, 1] += 1
    scored[::2, 2] = np.nan
    same, shifted, gappy = feature_drift(feature_profile(train), scored)
    assert same < 0.02
    assert min(shifted, gappy) > 0.5
