"""The recipe serves any learner, and the platform and the notebook follow the same one."""

import json
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge

import wfcv_assets as wfcv
from wfcv_assets.cv.pipeline import walk_forward
from wfcv_assets.cv.recipe import Recipe
from wfcv_assets.cv.workers import ComputeSettings
from wfcv_assets.models.learner import Fit
from wfcv_assets.settings import ExperimentSettings
from wfcv_assets.targets.task import Task
from wfcv_assets_tests.sandbox import HISTORY, QUICK, Sandbox, until

ALPHAS = (100.0, 1e-3)


@dataclass(frozen=True, kw_only=True)
class RidgeFit(Fit):
    def predict(self, features):
        return np.array(json.loads(self.model)) @ np.nan_to_num(features).T

    def importance(self, candidate):
        return np.abs(json.loads(self.model)[ALPHAS.index(candidate["alpha"])])


class RidgeLearner:
    candidates = tuple({"alpha": alpha} for alpha in ALPHAS)
    version, seed = "1", 0

    def identity(self, data):
        return ALPHAS

    def check(self, columns):
        pass

    def fit(self, data):
        rows = np.nan_to_num(data.features).astype(float)
        weights = np.array([ridge(alpha, rows, data.targets).coef_ for alpha in ALPHAS])
        model = json.dumps(weights.tolist())
        return self.load(model=model, parameters={}, **data.summary(weights @ rows.T))

    def load(self, **fields):
        return RidgeFit(**fields)


def ridge(alpha, rows, targets):
    return Ridge(alpha, fit_intercept=False).fit(rows, np.asarray(targets, float))


def test_another_learner_needs_nothing_but_the_protocol(tmp_path, monkeypatch):
    bars, task = until("2023-04-05"), Task(side="long", target="return", clip_percentile=100)
    recipe = Recipe(task, [RidgeLearner()])
    features = wfcv.builtin_features(bars).filter(like="momentum").fillna(0).astype(float)
    returns, folds = wfcv.forward_returns(bars, "6 bars"), wfcv.generate_folds(bars, 6, 2)
    outcomes = returns.assign(outcome=returns["forward_return"])
    result = walk_forward(recipe, features, outcomes, folds, ComputeSettings())
    for one in result.folds:
        train = wfcv.compute_fold_labels(returns, one.fold, "long").train.index
        alpha, predicted = float(one.settings.removeprefix("alpha=")), result.predictions
        predicted = predicted["prediction"][predicted["fold"] == one.fold.key]
        expected = ridge(alpha, features.loc[train], returns["forward_return"][train])
        np.testing.assert_allclose(
            predicted, expected.predict(features.loc[predicted.index]), atol=1e-9
        )
        assert one.rounds is None

    monkeypatch.setattr(ExperimentSettings, "recipe", lambda *_: recipe)
    project = Sandbox(tmp_path, target="return", include=["momentum_*"])
    assert not project.execute("ingest", "folds")
    np.testing.assert_allclose(project.table("oos")["prediction"], result.predictions["prediction"])


def test_the_notebook_and_the_platform_agree_on_empty_folds(tmp_path):
    bars = HISTORY[(HISTORY.index < "2023-03-04") | (HISTORY.index > "2023-04-29")]
    project = Sandbox(tmp_path, bars)
    project.run()
    tables = [project.table(name) for name in ("features", "returns", "folds")]
    result = wfcv.run_cv_pipeline(
        *tables, "long", rounds=QUICK["rounds"], lightgbm=QUICK["lightgbm"]
    )
    shared = ["status", "train_rows", "label_threshold", "signal_threshold", "rounds", "note"]
    found = pd.DataFrame(map(vars, result.folds))
    pd.testing.assert_frame_equal(found[shared], tables[2][shared], check_dtype=False)
    assert "no bar to score" in set(found["note"])
    assert found["fit"].isna().equals(found["status"] == "empty")
