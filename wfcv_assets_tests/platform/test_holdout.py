"""A sealed holdout leaves no trace, and its opening always does."""

from datetime import date

import pandas as pd
import pytest

from wfcv_assets import WfcvError
from wfcv_assets.market.synthetic import replace_future
from wfcv_assets.settings import DatasetSettings
from wfcv_assets.store.schemas import SCHEMAS
from wfcv_assets_tests.sandbox import HISTORY, until

# A Wednesday in the fold of 03-19.
DAY, START = date(2023, 3, 22), pd.Timestamp("2023-03-21 17:00", tz="America/Chicago")
SEALED = HISTORY[HISTORY.index < START]
OWN = """
import pandas as pd

def label(bars, es):
    ends = bars.index.to_series().shift(-9)
    return pd.DataFrame({"outcome": bars.close.shift(-9) / bars.close - 1, "label_end": ends})

def events(bars):
    return bars.close.diff() > 0
"""


def tables(project, name="long"):
    return {t: project.table(t, name).to_csv() for t in SCHEMAS.keys() - {"bars", "features"}}


def notes(project, name="long"):
    return " ".join(project.run()["experiments"][name]["notes"])


def open_in(project, name, **settings):
    experiments = project.config["experiments"]
    experiments[name] = experiments["long"] | {"open_holdout": True, **settings}
    project.save()


def test_sealing_results_and_then_replacing_the_holdout(project):
    oos, issued = project.table("oos"), project.table("issued")
    project.set_dataset(holdout=DAY)
    summary = project.run()
    assert summary["fits_trained"] == 0
    said = " ".join(summary["experiments"]["long"]["notes"])
    assert "1 setting scored some of it before it was sealed" in said
    assert "shrank" not in said
    assert project.table("issued").equals(issued)
    assert len(project.table("trials")) == 1

    sealed, earlier = project.table("oos"), oos[oos["ts"] < START]
    assert sealed["prediction"].equals(earlier["prediction"])
    assert sealed["forward_return"].equals(
        earlier["forward_return"].where(earlier["label_end"] < START)
    )
    assert project.table("returns")["ts"].max() == SEALED.index[-1]
    assert project.table("features")["ts"].max() == oos["ts"].max()
    status = project.status()
    assert (status["up_to_date"], status["sealed_from"]) == (True, "2023-03-22")
    assert "holdout is sealed" in project.invoke("status", "--max-age", "1h").stderr
    with pytest.raises(WfcvError, match="is in the holdout"):
        project.invoke("explain", "long", "--at", "2023-03-28 15:00")

    before = tables(project)
    other = replace_future(
        HISTORY.assign(known_at=HISTORY.index.shift(freq="1h")), START, "percent"
    )
    other.loc["2023-05-03 15:00":, ["open", "high", "low", "close"]] *= 1.5
    project.write_bars(other[HISTORY.columns])
    assert notes(project) == said
    assert tables(project) == before
    with project.instance() as instance:
        for key in instance.all_asset_keys():
            made = instance.get_latest_materialization_event(key).asset_materialization
            assert "2023&#45;06" not in str(made.metadata.get("last rows"))


@pytest.mark.slow
@pytest.mark.parametrize("day", [DAY, date(2023, 3, 18), date(2023, 4, 3)])
def test_own_functions_and_their_inputs_see_nothing_of_it(new_project, day):
    outcome = {"function": "own.py:label", "inputs": ["es"]}
    project = new_project(outcome=outcome, events="own.py:events", weights="uniqueness")
    (project.root / "own.py").write_text(OWN)
    project.config["datasets"]["es"] = {"bars": "es.parquet", "holdout": day}
    project.save()
    assert "labels from the holdout of its input es" in project.error()
    project.set_dataset(holdout=day)
    found, start = [], project.plan().dataset.seal
    for bars in (HISTORY[HISTORY.index < start], HISTORY):
        project.write_bars(bars)
        (2 * bars).to_parquet(project.root / "es.parquet")
        found.append((notes(project), tables(project)))
    assert found[0] == found[1]
    assert project.table("oos")["label_end"].max() < start
    assert project.invoke("audit", "long").return_value == 0


@pytest.mark.slow
def test_no_screen_of_a_feature_reads_it(new_project):
    project, known_at = new_project(HISTORY), HISTORY.index.shift(freq="1h")
    tomorrow = HISTORY["close"].diff().shift(-1).where(HISTORY.index >= START, HISTORY["volume"])
    pd.DataFrame({"known_at": known_at, "x": tomorrow}).to_parquet(project.root / "x.parquet")
    for settings, warned in (({"features": ["x.parquet"]}, True), ({"holdout": DAY}, False)):
        project.set_dataset(**settings)
        project.execute("ingest")
        assert ("implausible link" in " ".join(project.plan().notes)) == warned


@pytest.mark.slow
def test_opening_equals_no_holdout_moves_no_neighbour_and_is_never_forgotten(new_project, finished):
    project = new_project()
    project.set_dataset(holdout=DAY)
    assert "untouched" not in notes(project)
    before = tables(project)
    open_in(project, "chosen")
    assert "untouched" not in notes(project, "chosen")
    for table in ("oos", "signals", "folds", "returns"):
        assert project.table(table, "chosen").equals(finished.table(table))
    changed = {table for table, rows in tables(project).items() if rows != before[table]}
    assert changed == {"openings", "trial_results"}
    assert project.invoke("audit", "chosen").return_value == 0

    del project.config["experiments"]["chosen"]
    until("2023-04-05").to_csv(project.root / "copy.csv")
    project.rename(datasets={"fut": "nq"})
    project.config["datasets"]["nq"] = {"bars": "copy.csv", "holdout": "2023-03-27"}
    project.save()
    project.invoke("prune")
    assert "has been opened by 1 setting." in notes(project)
    open_in(project, "second", signal_percentile=90)
    assert "has been opened by 2 settings." in notes(project)
    assert project.table("openings")["experiment"].tolist() == ["chosen", "second"]


@pytest.mark.slow
def test_scoring_its_folds_is_an_opening_though_nothing_is_published(new_project):
    project = new_project(open_holdout=True)
    project.set_dataset(holdout=DAY)
    project.execute("ingest")
    project.execute("folds", only=("labels", "boosters", "signals"))
    assert project.table("openings")["holdout"].tolist() == [DAY]


@pytest.mark.slow
def test_dates_outside_the_folds(project):
    oos = project.table("oos")
    for day, error in (("2022-01-03", "seals every bar"), ("2023-02-01", "set a later holdout")):
        project.set_dataset(holdout=day)
        assert error in project.error()
        assert not project.status()["up_to_date"]
    project.set_dataset(holdout="2023-09-01")
    assert "untouched" not in notes(project)
    assert project.table("oos").equals(oos)
    project.set(open_holdout=True)
    assert "no bars to score yet" in notes(project)


def test_there_must_be_one_to_open(project):
    project.set(open_holdout=True)
    assert "fut has no `holdout`" in project.status()["errors"][0]


@pytest.mark.parametrize("day", [DAY, "2023-03-22", "2023/03/22", 20230322, "2023-03-22T00:00"])
def test_a_date_names_a_session(day):
    assert DatasetSettings.parse({"bars": "x", "holdout": day}).holdout_start == START


@pytest.mark.parametrize("day", ["03/04/2023", "2023-03-22 09:30", 2023, True, "", "9999-01-01"])
def test_anything_else_is_refused(day):
    with pytest.raises(WfcvError, match=r"holdout: .* like 2024-01-01"):
        DatasetSettings.parse({"bars": "x", "holdout": day})
