"""Models other than LightGBM in a project: stored, loaded, edited and sent to a cluster."""

import json
import pickletools
from zipfile import ZipFile

import numpy as np
import pytest
from distributed import LocalCluster
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeRegressor

import wfcv_assets as wfcv
from wfcv_assets.defs import sensor
from wfcv_assets_tests.platform.ticker import Ticker
from wfcv_assets_tests.sandbox import Sandbox

DEPTH = "decisiontreeregressor__max_depth"
OWN = """
import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeRegressor

from shared import Scale


class Shrunk(RegressorMixin, BaseEstimator):
    def __init__(self, depth=2):
        self.depth = depth

    def fit(self, X, y):
        print("fitting")  # which must not spoil any command's JSON
        self.tree_ = DecisionTreeRegressor(max_depth=self.depth, random_state=0).fit(X, y)
        self.scale_ = Scale(0.5)
        return self

    def predict(self, X):
        return self.scale_.of(self.tree_.predict(X))


def make():
    double, bend = FunctionTransformer(lambda x: 2 * x), FunctionTransformer(lambda x: np.tanh(x))
    return make_pipeline(SimpleImputer(), double, bend, Shrunk())
"""
SHARED = """
class Scale:
    def __init__(self, by):
        self.by = by

    def of(self, values):
        return self.by * values
"""
XGBOOST = """
from xgboost import XGBClassifier

def make():
    return XGBClassifier(n_estimators=5, subsample=0.8)
"""


def project_with(root, code=OWN, **settings):
    project = Sandbox(root, **{"model": "my/model.py:make", "target": "return"} | settings)
    for key in ("rounds", "lightgbm"):
        del project.config["experiments"]["long"][key]
    project.save()
    (root / "my").mkdir()
    (root / "my" / "model.py").write_text(code)
    (root / "my" / "shared.py").write_text(SHARED)
    return project


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    project = project_with(tmp_path_factory.mktemp("own"), grid={"shrunk__depth": [2, 3]})
    assert project.run()["fits_trained"] == 10
    return project


def in_memory(project, **keys):
    tables = [project.table(name) for name in ("features", "returns", "folds")]
    return wfcv.run_cv_pipeline(*tables, "long", **keys).predictions["prediction"].to_numpy()


def assert_loads_and_explains(project):
    signals, features = project.table("signals"), project.table("features").set_index("ts")
    for fold, rows in signals.groupby("fold"):
        model = wfcv.load_booster("long", fold, project.root)
        assert model.predict(features.loc[rows["ts"]]).tolist() == rows["prediction"].tolist()
    assert model.rounds is None
    assert list(model.columns) == list(features)
    found = json.loads(project.invoke("explain", "long", "--json").stdout)
    total = found["base"] + sum(one["contribution"] for one in found["features"])
    assert total == pytest.approx(signals["prediction"].iloc[-1], rel=1e-6)
    assert project.table("folds")[["rounds", "trees"]].isna().all(axis=None)
    assert project.table("importance")["gain"].sum() > 0


@pytest.mark.thorough
def test_a_users_own_classes_and_lambdas_are_stored_and_loaded(ran):
    steps = SimpleImputer(), FunctionTransformer(lambda x: np.tanh(2 * x))
    plain = make_pipeline(*steps, DecisionTreeRegressor(random_state=0))
    [depth] = set(ran.table("folds")["settings"].tail(1).str[-1].astype(int))
    expected = 0.5 * in_memory(ran, target="return", model=plain.set_params(**{DEPTH: depth}))
    last = ran.table("folds")["val_rows"].iloc[-1]
    assert ran.table("oos")["prediction"].tail(last).tolist() == expected[-last:].tolist()
    assert_loads_and_explains(ran)
    assert ran.run()["fits_trained"] == 0


def test_nothing_stored_is_a_pickle(ran):
    [path, *_] = ran.home.glob("fits/*/model.skops")
    with ZipFile(path) as file:
        for name in file.namelist():
            with pytest.raises(ValueError):  # noqa: PT011
                list(pickletools.genops(file.read(name)))


@pytest.mark.parametrize("foreign", [Ridge(), FunctionTransformer(print)])
def test_a_stored_model_may_hold_only_what_its_function_makes(ran, foreign):
    plan = ran.plan()
    learner, key = plan.recipe.learners[0], plan.folds[0].records.choice.fits[0]
    fit = plan.cache.load(key, learner)
    content = learner.estimator.archive.write(fit.model, fit.sample)
    fit.model.estimator[-1].extra_ = foreign
    tampered = learner.estimator.archive.write(fit.model, fit.sample)
    fresh = ran.plan().recipe.learners[0].estimator.archive
    assert fresh.read(content, fit.rows)
    with pytest.raises(wfcv.WfcvError, match=r"(Ridge|print), which this model does not make"):
        fresh.read(tampered, fit.rows)


def test_an_edit_refits_and_is_a_trial_and_a_fault_loses_nothing(ran, tmp_path):
    project, before = ran.copy(tmp_path / "copy"), ran.table("oos")
    model, shared = project.root / "my" / "model.py", project.root / "my" / "shared.py"
    assert {"model.py", "shared.py"} <= {path.name for path in ran.plan().watched_files}
    model.write_text(OWN.replace("self.scale_ = ", "self.scale_ = 1 / 0, "))
    assert "my/model.py:make failed to fit at my/model.py, line 19: Zero" in project.error()
    assert project.table("oos").equals(before)

    model.write_text(OWN)
    shared.write_text(SHARED.replace("self.by * values", "2 * self.by * values"))
    assert not project.status()["up_to_date"]
    with pytest.raises(wfcv.WfcvError, match="does not predict as it did"):
        wfcv.load_booster("long", project=project.root)
    assert project.run()["fits_trained"] == 10
    assert len(project.table("trials")) == 2
    assert not project.table("oos").equals(before)


@pytest.mark.parametrize(
    ("code", "keys"),
    [
        ("", {"model": "lasso", "grid": {"alpha": [1e-5, 1e-4]}}),
        pytest.param("", {"model": "ridge"}, marks=pytest.mark.slow),
        pytest.param(
            "", {"model": "logistic", "target": "tail", "thin": 3}, marks=pytest.mark.slow
        ),
        pytest.param(
            XGBOOST,
            {"target": "tail", "grid": {"max_depth": [1, 2]}},
            id="xgboost",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_a_project_equals_the_notebook(tmp_path, code, keys):
    project, namespace = project_with(tmp_path, code, **keys), {}
    project.run()
    exec(code, namespace)
    expected = in_memory(project, **{"model": namespace.get("make"), "target": "return"} | keys)
    assert project.table("oos")["prediction"].tolist() == expected.tolist()
    assert_loads_and_explains(project)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "keys"),
    [
        (OWN, {}),
        (XGBOOST, {"target": "tail"}),
        ("", {"model": "ridge"}),
        ("", {"model": "lasso"}),
        ("", {"model": "logistic", "target": "tail"}),
    ],
    ids=["own", "xgboost", "ridge", "lasso", "logistic"],
)
def test_the_audit_passes_and_a_cluster_gives_the_same(tmp_path, code, keys):
    project = project_with(tmp_path / "here", code, **keys)
    there = project.copy(tmp_path / "there")
    project.run()
    assert not project.invoke("audit", "long").return_value
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=1, **local) as cluster:
        there.config["compute"] = {"dask": cluster.scheduler_address}
        there.save()
        there.run()
    there.assert_equals(project)


@pytest.mark.slow
def test_the_sensor_follows_an_edit(ran, tmp_path, monkeypatch):
    monkeypatch.setattr(sensor, "SETTLE_SECONDS", 0)
    project = ran.copy(tmp_path / "copy")
    project.run()
    with project.instance() as instance:
        ticker = Ticker(project, instance)
        assert not ticker.settle()[0]
        (project.root / "my" / "model.py").write_text(OWN.replace("0.5", "0.9"))
        assert ticker.settle()[0]
    assert len(project.table("trials")) == 2
    project.assert_equals_a_fresh_run()
