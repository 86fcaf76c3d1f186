"""Users' files and functions, through a whole run."""

import csv

import pandas as pd
import pytest

from wfcv_assets import WfcvError, load_booster, synthetic_bars
from wfcv_assets_tests.sandbox import until

FUNCTION = """
import pandas as pd

def build(bars, es):
    other = es.set_index("known_at")["close"].reindex(bars["known_at"], method="ffill")
    return pd.DataFrame({{"spread": (bars["close"] / other.to_numpy()).pct_change({rows})}})
"""
READS_FILES = """
import json
import pandas as pd

ROWS = json.load(open("params.json"))

def build(bars):
    close = pd.read_parquet("data/raw/bars.parquet")["close"]
    return close.rolling(ROWS, center=True).std().reindex(bars.index).rename("centred")
"""


def builtin_as_file(finished):
    features = finished.table("features")
    return features.assign(known_at=features["ts"] + pd.Timedelta("1h"))


def test_builtin_features_fed_back_on_close_stamped_bars_predict_the_same(project, finished):
    builtin_as_file(finished).iloc[:, ::-1].to_parquet(project.root / "mine.parquet")
    project.write_bars(until("2023-04-05").shift(freq="1h"))
    project.set_dataset(stamp="close", features=["mine.parquet"])
    summary = project.run()
    assert summary["fits_trained"] == 0
    assert "mine.parquet is not verified" in " ".join(summary["experiments"]["long"]["notes"])
    assert project.table("oos").equals(finished.table("oos"))


@pytest.mark.thorough
def test_bars_wait_for_a_late_file_and_odd_names_survive(project, finished):
    names = ["<script>alert(1)</script>", "=1+1", "Größe", 'a"b', "ret[5,m]"]
    table = builtin_as_file(finished).set_index("known_at").iloc[:, 1:6].set_axis(names, axis=1)
    table.iloc[:-10].to_parquet(project.root / "mine.parquet")
    project.set_dataset(features=["mine.parquet"])
    project.run()
    assert project.table("signals")["known_at"].max() == table.index[-11]
    assert "mine.parquet" in project.status()["waiting"][0]

    table.to_parquet(project.root / "mine.parquet")
    assert project.run()["fits_trained"] == 0
    assert project.table("signals")["known_at"].max() == table.index[-1]
    assert (
        list(project.table("features"))[1:]
        == names
        == load_booster("long", project=project.root).columns
    )

    page = (project.plan().report.folder / "report.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;alert" in page
    assert "<script>alert" not in page
    for name in ("features", "importance", "metrics"):
        project.invoke("export", "long", name, "out.csv")
        with (project.root / "out.csv").open(encoding="utf-8") as file:
            cells = {cell for row in csv.reader(file) for cell in row}
        assert {"'=1+1", 'a"b', "Größe"} <= cells
        assert "=1+1" not in cells

    table.iloc[:, :-1].to_parquet(project.root / "mine.parquet")
    assert "gone missing: ret[5,m]" in " ".join(project.run()["experiments"]["long"]["notes"])


@pytest.mark.thorough
def test_a_function_reads_another_dataset_and_editing_it_refits(project):
    synthetic_bars(13, "1h", seed=9).to_parquet(project.root / "es.parquet")
    project.config["datasets"]["es"] = {"bars": "es.parquet"}
    project.set_dataset(features=["builtin", {"function": "mine.py:build", "inputs": ["es"]}])
    project.set(include=["spread", "volatility_*"], exclude=["volatility_ratio_*"])
    code = project.root / "mine.py"
    for rows in (3, 4):
        code.write_text(FUNCTION.format(rows=rows))
        assert project.run()["fits_trained"] == 5
    assert project.table("features").shape[1] == 1 + 6
    assert project.invoke("audit", "long").return_value == 0

    good = project.table("features"), project.table("oos")
    code.write_text(FUNCTION.format(rows=-1))
    assert "'spread'" in project.error()
    assert project.table("features").equals(good[0])
    assert project.table("oos").equals(good[1])


@pytest.mark.thorough
def test_what_a_function_reads_is_watched_and_never_verified(project):
    (project.root / "mine.py").write_text(READS_FILES)
    project.set_dataset(features=["mine.py:build"])
    for rows, trials in ((3, 2), (5, 3)):
        (project.root / "params.json").write_text(str(rows))
        assert not project.status()["up_to_date"]
        notes = " ".join(project.run()["experiments"]["long"]["notes"])
        assert "not verified: it reads data/raw/bars.parquet, params.json by itself" in notes
        assert project.table("features")["centred"].isna().sum() == rows - 1
        assert len(project.table("trials")) == trials
    for name in ("mine.py", "params.json"):
        (project.root / name).touch()
    assert project.status()["up_to_date"]

    audit = project.invoke("audit", "long").stdout
    assert "OPEN  features" in audit
    assert "FAIL" not in audit
    assert "found no look-ahead" not in audit

    clone = project.copy(project.root.with_name("clone"))
    assert clone.run()["fits_trained"] == 0
    assert len(clone.table("trials")) == 3
    (clone.root / "params.json").write_text("7")
    assert not clone.status()["up_to_date"]


@pytest.mark.thorough
def test_other_values_under_the_same_name_refit_and_count_as_a_trial(project, finished):
    table = builtin_as_file(finished).set_index("known_at")[["momentum_6", "volatility_6"]]
    project.set_dataset(features=["mine.parquet"])
    project.set(include=["b"])
    for names in (["a", "b"], ["b", "c"]):
        table.set_axis(names, axis=1).to_parquet(project.root / "mine.parquet")
        assert project.run()["fits_trained"] == 5
    (2 * table).set_axis(names, axis=1).to_parquet(project.root / "mine.parquet")
    project.run()
    assert len(project.table("trials")) == 4


def test_clashing_columns_are_named(project, finished):
    builtin_as_file(finished)[["known_at", "return_1"]].to_parquet(project.root / "mine.parquet")
    project.set_dataset(features=["builtin", "mine.parquet"])
    assert "clash: 'return_1'" in project.error()


def test_a_stored_booster_gives_the_published_predictions(finished):
    model, oos = load_booster("long", "2023-03-05", finished.root), finished.table("oos")
    rows = oos[oos["fold"] == "2023-03-05"].set_index("ts")
    features = finished.table("features").set_index("ts").loc[rows.index]
    assert model.predict(features.iloc[:, ::-1]).equals(rows["prediction"])
    with pytest.raises(WfcvError, match="missing: return_1"):
        model.predict(features.drop(columns="return_1"))
