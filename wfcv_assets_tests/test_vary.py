import random

import pytest
import tomlkit

from wfcv_assets import WfcvError
from wfcv_assets.project import Project
from wfcv_assets.vary import expand


@pytest.fixture
def load(tmp_path):
    def load(vary, **shared):
        plain = {"dataset": "nq", "side": "long"}
        config = {
            "datasets": {"nq": {"bars": "nq"}, "es": {"bars": "es"}},
            "experiments": {"idea": plain | shared | {"vary": vary}, "other": plain},
        }
        (tmp_path / "wfcv.toml").write_text(tomlkit.dumps(config))
        return Project.load(tmp_path)

    return load


@pytest.mark.parametrize(
    "leaves", [{"lightgbm.num_leaves": [7, 31]}, {"lightgbm": {"num_leaves": [7, 31]}}]
)
def test_each_combination_is_an_experiment(load, leaves):
    project = load({"dataset": ["nq", "es"]} | leaves, lightgbm={"seed": 3})
    names = [f"idea__{market}__num_leaves_{n}" for market in ("nq", "es") for n in (7, 31)]
    assert project.choose(["idea"]) == names
    assert project.choose([]) == [*names, "other"]
    last = project.experiment(names[-1])
    assert (last.dataset, last.lightgbm["num_leaves"], last.lightgbm["seed"]) == ("es", 31, 3)
    with pytest.raises(WfcvError, match="is a study"):
        project.experiment("idea")


def test_a_name_depends_on_the_members_own_values_alone():
    rng = random.Random(0)
    pool = {
        "horizon": ["1h", "6 bars", "1D"],
        "include": [["a*"], ["a?"], ["a*", "b"], [], "default"],
        "events": ["my/a.py:go", "your/a.py:go", {"function": "my/a.py:go", "inputs": ["es"]}],
        "lightgbm.learning_rate": [0.1, 1e-5, 1],
    }
    whole = expand("a_study_of_some_length", {"vary": pool}).tables
    assert len({name.lower() for name in whole}) == 3 * 5 * 3 * 3
    assert all(name.isidentifier() and len(name) <= 60 for name in whole)
    for _ in range(20):
        some = {key: rng.sample(pool[key], 2) for key in rng.sample(list(pool), len(pool))}
        assert expand("a_study_of_some_length", {"vary": some}).tables.items() <= whole.items()


def test_a_model_is_not_given_anothers_keys(load):
    vary = {"model": ["lightgbm", "logistic"], "lightgbm.num_leaves": [7, 15]}
    project = load(vary, rounds=[5, 10])
    assert project.studies["idea"].members == {
        "idea__num_leaves_7__lightgbm": {"model": "lightgbm", "lightgbm.num_leaves": 7},
        "idea__num_leaves_15__lightgbm": {"model": "lightgbm", "lightgbm.num_leaves": 15},
        "idea__logistic": {"model": "logistic", "lightgbm.num_leaves": None},
    }
    assert project.experiment("idea__logistic").model == "logistic"


def test_default_leaves_a_key_out(load):
    project = load({"gap": ["default", "1D"]}, gap="2D")
    assert project.experiment("idea__gap_default").gap == project.experiment("other").gap


@pytest.mark.parametrize(
    ("vary", "message"),
    [
        ({"horizn": ["1h"]}, "Did you mean 'horizon'"),
        ({"horizon": "1h"}, "needs a list"),
        ({"horizon": []}, "needs a list"),
        ({"horizon": ["1h", "1H"]}, "twice"),
        ({"side.x": [1]}, "not a table"),
        ({"resample": ["1h"]}, "vary `dataset`"),
        ({"open_holdout": [True]}, "cannot open"),
        (["1h"], "give each key"),
        ({key: list(range(99)) for key in ("thin", "val_weeks", "train_weeks")}, "at most 500"),
    ],
)
def test_a_wrong_vary_is_named_and_stops_no_other(load, vary, message):
    project = load(vary)
    with pytest.raises(WfcvError, match=f"experiments.idea.vary: .*{message}"):
        project.experiment("idea")
    assert project.experiment("other").side == "long"
