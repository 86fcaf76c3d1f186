import pytest

from wfcv_assets import WfcvError
from wfcv_assets.project import Project


def load(folder, dataset="", experiment="", rest=""):
    text = (
        f'[datasets.nq]\nbars = "raw"\n{dataset}\n[experiments.one]\ndataset = "nq"\n{experiment}'
    )
    (folder / "wfcv.toml").write_text(f"{text}\n{rest}", encoding="utf-8")
    project = Project.load(folder)
    return project.dataset(project.experiment("one").dataset), project.experiment("one")


def test_percentiles_default_to_the_sides_tail(tmp_path):
    _, short = load(tmp_path, experiment='side = "Short"')
    assert (short.label_percentile, short.signal_percentile, short.rounds[-1]) == (5, 5, 500)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train_week = 3", "experiments.one: unknown key 'train_week'. Did you mean 'train_weeks'"),
        ('target = "tails"', "experiments.one.target: 'tails' is not allowed. Did you mean 'tail'"),
        ('window = "expand"', "Did you mean 'expanding'"),
        ("val_weeks = 0", "val_weeks: should be greater than or equal to 1, not 0"),
        ("val_weeks = true", "val_weeks: should be a valid integer"),
        ('horizon = "15"', "'15' is not a horizon"),
        ('horizon = "0 bars"', "is not a horizon"),
        ("rounds = [0, 100]", "all trees"),
        ("thin = 0", "neither"),
        ("signal_percentile = 5", "Did you mean 95"),
        ("signal_percentile = 95.001", "two decimals"),
        ('hours = "8-15"', "not a time of day"),
        ("train_from = 2020-01-05", 'needs window = "expanding"'),
        ("barrier = 1.0", "no effect"),
        ('returns = "points"', "'returns' belongs to its dataset"),
    ],
)
def test_a_bad_experiment_key_is_named(tmp_path, line, message):
    with pytest.raises(WfcvError, match=message):
        load(tmp_path, experiment=f'side = "long"\n{line}')


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"experiment": ""}, "side: this key is required"),
        ({"dataset": 'stamp = "closed"'}, "Did you mean 'close'"),
        ({"dataset": 'session = { opens = "17:00" }'}, "Did you mean 'open'"),
        ({"rest": "[experiment.two]"}, "Did you mean 'experiments'"),
        ({"rest": '[experiments."../up"]'}, "cannot be a name"),
        ({"rest": "[experiments.ONE]"}, "too alike"),
        ({"rest": "side = long"}, "not valid UTF-8 TOML.*line"),
    ],
)
def test_other_mistakes_are_named(tmp_path, parts, message):
    with pytest.raises(WfcvError, match=message):
        load(tmp_path, **{"experiment": 'side = "long"'} | parts)


def test_include_and_exclude(tmp_path):
    choice = 'side = "long"\ninclude = ["m_*", "ret[5,m]"]\nexclude = ["m_2"]'
    _, settings = load(tmp_path, experiment=choice)
    assert settings.select(["a", "m_1", "m_2", "ret[5,m]"]) == ["m_1", "ret[5,m]"]
    with pytest.raises(WfcvError, match=r"'ret\[5,m\]' is missing"):
        settings.select(["m_1", "m_2"])


@pytest.mark.parametrize(
    "path", [r'"data\raw\nq"', r'"data\bars"', r'"C:\Users\me"', r'"my\data"', r"'data\raw'"]
)
@pytest.mark.parametrize("table", ["bars = {}", 'bars = "raw"\nfeatures = [{{ file = {} }}]'])
def test_backslashes_in_a_path_are_named(tmp_path, table, path):
    (tmp_path / "wfcv.toml").write_text(f"[datasets.nq]\n{table.format(path)}")
    with pytest.raises(WfcvError, match="backslashes"):
        Project.load(tmp_path).dataset("nq")


def test_an_experiment_may_be_named_like_its_own_dataset_only(tmp_path):
    tables = '[datasets.es]\nbars = "es"\n[experiments.ES]\ndataset = "{}"'
    assert load(tmp_path, experiment='side = "long"', rest=tables.format("es"))
    with pytest.raises(WfcvError, match="'ES' is named like the dataset 'es'"):
        load(tmp_path, experiment='side = "long"', rest=tables.format("nq"))
