import pickle
import re
import subprocess
import sys

import numpy as np
import pytest

from wfcv_assets import WfcvError
from wfcv_assets.cv.settings import RecipeSettings
from wfcv_assets.models.learner import TrainingSet

ODD = np.array([np.nan, 0, -0.0, 1e-35, -1e-35, 1e-36, -2e-35, 3e38, np.inf, -np.inf], np.float32)


def fitted(target, lightgbm):
    """Of the features, one has gaps, one is mostly zero, one is whole and one is constant."""
    rng = np.random.default_rng(0)
    features = rng.normal(size=(1_500, 5)).astype(np.float32)
    outcome = features[:, :4].sum(axis=1) + rng.normal(size=len(features))
    features[features[:, 0] > 1, 0] = np.nan
    features[np.abs(features[:, 1]) < 1, 1] = 0
    features[:, 2], features[:, 4] = (features[:, 2] + 3).round().clip(0), 1
    targets = (outcome > 1 if target == "tail" else outcome).astype(np.float32)
    settings = RecipeSettings(side="long", target=target, rounds=[1, 9, 20], lightgbm=lightgbm)
    return settings.recipe().learners[0].fit(TrainingSet(features, targets, targets)), features


BUSHY = {"max_depth": -1, "min_data_in_leaf": 1, "min_child_weight": 0, "lambda_l2": 0}


@pytest.mark.parametrize(
    ("target", "lightgbm"),
    [
        ("tail", {}),
        ("tail", {"num_leaves": 2}),
        ("tail", {"use_missing": False}),
        ("tail", {"zero_as_missing": True}),
        ("tail", {"min_data_in_leaf": 1_000}),
        ("return", {"categorical_feature": [2]}),
        ("return", {"learning_rate": 0.5, "min_gain_to_split": 100}),
        ("return", {"objective": "l1"}),
        ("return", BUSHY | {"num_leaves": 256}),
        ("return", BUSHY | {"num_leaves": 257}),
    ],
)
def test_predictions_and_gains_are_lightgbms_own_however_many_rows_are_asked(target, lightgbm):
    fit, features = fitted(target, lightgbm)
    rng, booster = np.random.default_rng(1), fit.booster()
    rows = np.where(rng.random(features.shape) < 0.2, rng.choice(ODD, features.shape), features)
    # On each threshold, and just to either side of it.
    levels = np.array(" ".join(re.findall(r"\nthreshold=(.*)", fit.model)).split(), float)
    levels = levels.clip(-3e38, 3e38).astype(np.float32)[:600]
    edges = np.r_[levels, np.nextafter(levels, np.inf), np.nextafter(levels, -np.inf)]
    rows = np.vstack([rows, np.repeat(edges[:, None], rows.shape[1], axis=1), rows, rows])
    expected = np.array([booster.predict(rows, num_iteration=count) for count in fit.rounds])
    for count in (0, 1, 2, 64, len(rows)):
        np.testing.assert_array_equal(fit.predict(rows[:count]), expected[:, :count])
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fit)).predict(rows), expected)
    for count in fit.rounds:
        gains = booster.feature_importance("gain", count)
        np.testing.assert_array_equal(fit.importance({"rounds": count}), gains)


def test_rows_of_other_features_are_refused():
    fit, features = fitted("tail", {})
    with pytest.raises(WfcvError, match="has 5 features, not 4"):
        fit.predict(features[:, 1:])


@pytest.mark.thorough
def test_predicting_does_not_import_lightgbm():
    code = (
        "import pickle, sys; fit, rows = pickle.load(sys.stdin.buffer); fit.predict(rows);"
        "fit.importance({'rounds': 9}); sys.exit('lightgbm' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], input=pickle.dumps(fitted("tail", {})), check=True)
