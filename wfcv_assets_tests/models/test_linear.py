"""The built-in linear models are scikit-learn's, on features that training rows prepare."""

import numpy as np
import pandas as pd
import pytest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Lasso, LassoCV, LogisticRegression, Ridge
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from wfcv_assets import WfcvError
from wfcv_assets.cv.settings import RecipeSettings
from wfcv_assets.models.learner import TrainingSet
from wfcv_assets.models.sklearn.linear import KINDS
from wfcv_assets_tests.models import examples
from wfcv_assets_tests.models.examples import FEATURES, walk

PLAIN = {
    "ridge": Ridge(),
    "lasso": Lasso(max_iter=10_000),
    "logistic": LogisticRegression(max_iter=10_000),
}


def prepared(last):
    steps = SimpleImputer(strategy="median", keep_empty_features=True), StandardScaler(), last
    return Pipeline(list(zip(("impute", "scale", "last"), steps, strict=True)))


def learner_of(name, **keys):
    keys |= {"side": "long", "model": name, "target": KINDS[name].target}
    return RecipeSettings.parse(keys).recipe().learners[0]


@pytest.mark.parametrize("name", PLAIN)
def test_each_equals_a_plain_script(name):
    kind = KINDS[name]
    script = examples.plain_script(prepared(PLAIN[name]), f"last__{kind.parameter}", kind.penalties)
    result = walk(name, target=kind.target)
    examples.assert_equals_script(result, *script)
    assert {fold.rounds for fold in result.folds} == {None}


def test_lasso_chooses_what_lasso_cv_chooses_on_the_same_rows():
    alphas, chosen = np.geomspace(1e-5, 1e-2, 25), set()
    for fold in walk("lasso", grid={"alpha": alphas}).folds:
        train, cv, y = examples.inner_window(pd.Timestamp(fold.fold.key), classifies=False)
        x = prepared("passthrough").fit(FEATURES[train].astype(float)).transform(FEATURES)
        split = np.flatnonzero(train), np.flatnonzero(cv)
        search = LassoCV(alphas=alphas, cv=[split], tol=1e-6).fit(x, y.fillna(0))
        assert fold.settings == f"alpha={search.alpha_}"
        np.testing.assert_allclose(fold.candidate_scores["cv_loss"], search.mse_path_, rtol=1e-2)
        chosen.add(search.alpha_)
    assert chosen - {alphas[0], alphas[-1]}


@pytest.mark.parametrize("name", PLAIN)
def test_weights_count_and_a_row_is_predicted_alike_in_any_company(name):
    random, parameter = np.random.default_rng(0), KINDS[name].parameter
    x, weights = random.normal(size=(300, 9)).astype(np.float32), random.exponential(size=300)
    y = (x[:, 0] + random.normal(size=300) > 0).astype(np.float32)
    x[::5, 0], x[:, 1], x[:, 2] = np.nan, np.nan, 7
    learner = learner_of(name, grid={parameter: [0.01]})
    fit = learner.fit(TrainingSet(x, y, np.arange(300), weights))
    table = pd.DataFrame(x, columns=list("abcdefghi"), dtype=float)
    plain = prepared(PLAIN[name]).set_params(**{f"last__{parameter}": 0.01})
    plain.fit(table, y.astype(float), last__sample_weight=weights)
    [found] = fit.predict(x)
    for model in (plain, fit.estimator(learner.candidates[0], table.columns)):
        expected = model.predict_proba(table)[:, 1] if name == "logistic" else model.predict(table)
        np.testing.assert_allclose(found, expected, atol=1e-8)
    assert [fit.predict(row[None])[0, 0] for row in x] == found.tolist()


@pytest.mark.parametrize("only", [0, 1])
def test_one_class_gives_a_constant(only):
    x = np.arange(20, dtype=np.float32).reshape(10, 2)
    fit = learner_of("logistic").fit(TrainingSet(x, np.full(10, only, np.float32), np.arange(10)))
    np.testing.assert_allclose(fit.predict(x), only, atol=1e-12)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"model": "rigde"}, "Did you mean 'ridge'"),
        ({"model": "my/model.py"}, "does not name a file and a function"),
        ({"target": "tail"}, 'Set target = "return", or use "logistic"'),
        ({"model": "logistic"}, 'Set target = "tail", or use "ridge" or "lasso"'),
        ({"rounds": 100}, "`rounds` has no effect"),
        ({"lightgbm": {"eta": 0.1}}, "`lightgbm` has no effect"),
        ({"grid": {"num_leaves": [3]}}, "only its penalty, 'alpha'"),
        ({"grid": {"alpha": [1, 0]}}, "above 0, not 0"),
        ({"grid": {"alpha": ["1"]}}, "above 0, not '1'"),
        ({"grid": {"alpha": [1, 1.0]}}, "lists 1.0 twice"),
    ],
)
def test_bad_settings_are_refused_as_they_load(keys, message):
    with pytest.raises(WfcvError, match=message):
        RecipeSettings.parse({"side": "long", "target": "return", "model": "ridge"} | keys)


def test_stored_settings_show_none_of_lightgbms_and_read_back():
    keys = {"side": "both", "target": "return", "outcome": "scaled", "model": "Ridge"}
    stored = (settings := RecipeSettings.parse(keys)).model_dump(mode="json")
    assert stored.keys().isdisjoint({"rounds", "lightgbm"})
    assert RecipeSettings.parse(stored) == settings
