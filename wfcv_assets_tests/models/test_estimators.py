"""Any scikit-learn estimator, given as a value."""

import lightgbm
import numpy as np
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LassoCV, LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import KFold, TimeSeriesSplit
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from xgboost import XGBClassifier, XGBRegressor

from wfcv_assets import WfcvError
from wfcv_assets.cv.fits import fit_key
from wfcv_assets.cv.settings import RecipeSettings
from wfcv_assets.models.learner import TrainingSet
from wfcv_assets_tests.models import examples
from wfcv_assets_tests.models.examples import FEATURES, FULL, walk

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(200, 3)).astype(np.float32)
Y = (X[:, 0] + X[:, 1] * X[:, 2] + RANDOM.normal(size=200) > 0).astype(np.float32)


def learner_of(model, target="return", **keys):
    settings = RecipeSettings.parse({"side": "long", "target": target, "model": model} | keys)
    return settings.recipe().learners[0]


def rows(weights=None, targets=Y, columns="abc"):
    return TrainingSet(X, targets, np.arange(len(X)), weights, columns=list(columns))


class Unseeded(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.weights_ = np.random.default_rng().normal(size=X.shape[1])
        return self

    def predict(self, X):
        return X @ self.weights_


class Blank(Ridge):
    def predict(self, X):
        return np.full(len(X), np.nan)


@pytest.mark.parametrize(
    ("model", "parameter", "values", "target"),
    [
        (XGBClassifier(n_estimators=5, subsample=0.8), "max_depth", [1, 3], "tail"),
        (
            make_pipeline(
                make_column_transformer((SimpleImputer(), list(FEATURES)[:4])),
                StandardScaler(),
                Ridge(),
            ),
            "ridge__alpha",
            [1e4, 1.0],
            "return",
        ),
    ],
)
def test_an_estimator_equals_a_plain_script(model, parameter, values, target):
    result = walk(model, target=target, grid={parameter: values})
    examples.assert_equals_script(result, *examples.plain_script(model, parameter, values))
    assert not hasattr(model, "n_features_in_")


@pytest.mark.parametrize(
    ("model", "keyword"),
    [
        (Ridge(), "sample_weight"),
        (make_pipeline(StandardScaler(), make_pipeline(Ridge())), "pipeline__ridge__sample_weight"),
        (TransformedTargetRegressor(make_pipeline(Ridge())), "ridge__sample_weight"),
    ],
)
def test_weights_reach_the_last_step(model, keyword):
    weights = RANDOM.exponential(size=len(X))
    [found] = learner_of(model).fit(rows(weights)).predict(X)
    expected = model.fit(X.astype(float), Y.astype(float), **{keyword: weights}).predict(X)
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_an_estimator_that_takes_no_weights_is_never_thinned_unasked():
    settings = RecipeSettings.parse({"side": "long", "model": KNeighborsRegressor()})
    assert settings.recipe().thinning.thin == 1
    with pytest.raises(WfcvError, match="takes no sample_weight"):
        walk(KNeighborsRegressor(), FULL, thin=2)


def test_margins_become_probabilities_in_the_same_order():
    [found] = learner_of(RidgeClassifier(), "tail").fit(rows()).predict(X)
    margins = RidgeClassifier().fit(X.astype(float), Y).decision_function(X)
    assert np.argsort(found).tolist() == np.argsort(margins).tolist()
    assert found.mean() == pytest.approx(Y.mean(), abs=1e-3)


def test_one_class_gives_a_constant():
    fit = learner_of(LogisticRegression(), "tail").fit(rows(targets=np.zeros_like(Y)))
    assert not fit.predict(X).any()


def test_an_unset_seed_is_zero():
    [found] = learner_of(make_pipeline(RandomForestRegressor(3, n_jobs=-1))).fit(rows()).predict(X)
    assert found.tolist() == RandomForestRegressor(3, random_state=0).fit(X, Y).predict(X).tolist()


@pytest.mark.parametrize("model", [XGBRegressor(), lightgbm.LGBMRegressor(verbose=-1)])
def test_boosters_take_features_of_any_name(model):
    fit = learner_of(model.set_params(n_estimators=2)).fit(rows(columns=["a[1]", "a<1 ", 'é:"']))
    assert fit.predict(X).std() > 0


@pytest.mark.parametrize(
    ("model", "noted"),
    [
        (LassoCV(alphas=3, cv=KFold(2, shuffle=True)), True),
        (LassoCV(alphas=3, cv=TimeSeriesSplit(2)), False),
        (HistGradientBoostingRegressor(max_iter=2, early_stopping=True), True),
        (HistGradientBoostingRegressor(max_iter=2), False),
    ],
)
def test_tuning_that_ignores_time_is_noted(model, noted):
    assert ("splits that ignore time" in learner_of(model).fit(rows()).note) == noted


def test_the_key_covers_every_parameter_and_the_names():
    def key(alpha=1.0, function=np.tanh, array=(0,) * 2_000, columns="abc"):
        step = FunctionTransformer(function, kw_args={"out": np.array(array)})
        return fit_key(learner_of(make_pipeline(step, Ridge(alpha))), rows(columns=columns))

    middle = (0,) * 1_000 + (1,) + (0,) * 999  # which no `repr` would show
    others = key(alpha=2.0), key(function=np.sin), key(array=middle), key(columns="abd")
    assert len({key(), key(), *others}) == 5


def picking(columns):
    return make_pipeline(make_column_transformer(("passthrough", columns)), Ridge())


def test_columns_that_are_picked_by_name_may_come_in_any_order():
    named = walk(picking([FULL.columns[0]]), FULL.iloc[:, ::-1])
    assert named.predictions.equals(walk(picking([0]), FULL).predictions)


def after(function):
    return make_pipeline(FunctionTransformer(function), Ridge())


@pytest.mark.parametrize(
    ("model", "keys", "message"),
    [
        (Ridge(), {"features": FEATURES}, f"missing values: {FEATURES.columns[0]}.*SimpleImputer"),
        (Ridge(), {"target": "tail"}, 'a regressor, which does not suit target = "tail"'),
        (make_pipeline(LogisticRegression()), {}, "LogisticRegression, a classifier"),
        (StandardScaler(), {}, "neither a classifier nor a regressor"),
        (lambda: None, {}, "it is None, and not an unfitted"),
        (lambda: Ridge, {}, "the class Ridge"),
        (lambda: 1 / 0, {}, r"test_estimators.py, line \d+: ZeroDivisionError"),
        (lambda: Ridge(RANDOM.random()), {}, "two calls gave different estimators"),
        (Unseeded(), {}, "Unseeded failed to fit: it is not deterministic"),
        (Blank(), {}, "predict gave NaN"),
        (FrozenEstimator(Ridge().fit(X, Y)), {}, "may have seen the future"),
        (after(np.tanh), {"grid": {"alpha": [1]}}, "Did you mean 'ridge__alpha'"),
        (Ridge(), {"grid": {"alpha": [-1]}}, "'alpha' parameter of Ridge must be"),
        (after(lambda x: x.shift(-1).fillna(0)), {}, "may look ahead"),
        (after(lambda x: x - x.mean()), {}, "may look ahead"),
        (picking([0]), {"features": FULL.iloc[:, ::-1]}, "ColumnTransformer counts columns"),
        ("my/model.py:make", {}, "Import the function"),
    ],
)
def test_a_faulty_model_is_named(model, keys, message):
    with pytest.raises(WfcvError, match=message):
        walk(model, **{"features": FULL} | keys)
