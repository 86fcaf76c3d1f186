"""A study through the commands, SQL and the sensor."""

import json

import dagster as dg
import pandas as pd
import pytest

from wfcv_assets import connect
from wfcv_assets.defs import build_definitions, sensor
from wfcv_assets_tests.platform.ticker import Ticker

GOOD = ["long__signal_percentile_80", "long__signal_percentile_95"]
BAD = "long__signal_percentile_5"


@pytest.fixture(scope="module")
def study(finished, tmp_path_factory):
    """`finished` as a study, one of whose members is wrong."""
    project = finished.copy(tmp_path_factory.mktemp("study") / "project")
    project.set(vary={"signal_percentile": [80, 5, 95]})
    project.summary = project.run(ok=False)
    return project


def test_members_share_their_fits_and_one_failure_stops_no_other(study, finished):
    assert study.summary["fits_trained"] == 0
    assert [name for name, one in study.summary["experiments"].items() if one["ok"]] == GOOD
    assert study.table("oos", GOOD[1]).equals(finished.table("oos"))
    printed = study.invoke("run").stdout
    assert printed.count("Report:") == 1
    assert "a study of 3 members" in printed


def test_a_studys_name_stands_for_its_members(study, tmp_path):
    study.invoke("export", "long", "ranking", str(tmp_path / "ranking.csv"))
    ranking = pd.read_csv(tmp_path / "ranking.csv").set_index("experiment")
    assert ranking["signal_percentile"].to_dict() == {GOOD[0]: 80, GOOD[1]: 95, BAD: 5}
    assert ranking.index[-1] == BAD
    assert study.table("oos")["experiment"].unique().tolist() == GOOD
    counts = "SELECT count(DISTINCT experiment) FROM long.signals UNION ALL SELECT count(*) FROM "
    assert connect(study.root).sql(counts + "long.ranking").fetchall() == [(2,), (3,)]
    assert len(json.loads(study.invoke("status", "long", "--json").stdout)["experiments"]) == 3


def test_members_are_one_group(study):
    graph = build_definitions(study.root).resolve_asset_graph()
    ranking = graph.get(dg.AssetKey(["long", "ranking"]))
    assert len(ranking.parent_keys) == 3
    assert {graph.get(key).group_name for key in ranking.parent_keys} == {ranking.group_name}


def test_the_sensor_ranks_again(study, tmp_path, monkeypatch):
    monkeypatch.setattr(sensor, "SETTLE_SECONDS", 0)
    project = study.copy(tmp_path / "project")
    project.set(vary={"signal_percentile": [80, 95]})
    with project.instance() as instance:
        jobs, reason = Ticker(project, instance).settle()
    assert (jobs, reason) == (["ingest", "rankings"], "Everything is up to date.")
    assert sorted(project.table("ranking")["experiment"]) == GOOD
