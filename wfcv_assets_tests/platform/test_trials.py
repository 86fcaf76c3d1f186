"""Trials are counted rightly through whole runs, and the log says what each one showed."""

import json
from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest

from wfcv_assets_tests.sandbox import HISTORY, until

MINE = "def build(bars):\n    return bars[['volume']] * {}\n"


@pytest.mark.thorough
def test_a_copy_in_another_format_and_size_counts_and_outdates_the_report(project):
    hours = until("2023-04-05")[["open", "high", "low", "close"]]
    hours.round(2).to_csv(project.root / "copy.csv")
    project.config["datasets"]["copy"] = {"bars": "copy.csv", "resample": "2h"}
    experiments = project.config["experiments"]
    experiments["twin"] = experiments["long"] | {"dataset": "copy"}
    project.save()
    project.execute("ingest")
    project.run("twin")
    assert len(project.table("trials", "twin")) == 2

    status = project.status()
    assert (status["up_to_date"], status["report_due"]) == (False, True)
    assert "long (1 of 2)" in project.invoke("status", "long").stdout
    assert "1 of 2" in project.invoke("export", "long", "metrics", "m.csv").stderr
    assert "1 of 2" in project.invoke("sql", "FROM metrics").stderr
    assert not project.invoke("sql", "FROM twin.metrics").stderr
    with pytest.warns(UserWarning, match="too few trials"):
        project.table("metrics")

    assert project.run()["fits_trained"] == 0
    assert project.status()["up_to_date"]
    assert project.table("metrics").query("metric == 'trials'")["value"].tolist() == [2]
    results = project.table("trial_results").query("experiment == 'long'")
    assert [json.loads(text)["trials"] for text in results["metrics"]] == [1, 2]


@pytest.mark.slow
def test_two_files_that_start_late_are_two_trials_and_more_rows_are_none(project):
    project.set_dataset(features=["builtin", "late.parquet"])
    for seed, end, trials in ((0, "04-05", 2), (1, "04-05", 3), (1, "04-20", 3), (0, "04-20", 3)):
        project.write_bars(until(f"2023-{end}"))
        values = np.random.default_rng(seed).normal(size=len(HISTORY))
        table = pd.DataFrame({"known_at": HISTORY.index.shift(freq="1h"), "x": values})
        table[600 : len(until(f"2023-{end}"))].to_parquet(project.root / "late.parquet")
        project.run()
        assert len(project.table("trials")) == trials


@pytest.mark.slow
def test_sql_says_what_an_earlier_run_showed_and_with_what_code(project):
    project.set_dataset(features=["builtin", "mine.py:build"])
    (project.root / "mine.py").write_text(MINE.format(1))
    then = project.run()["experiments"]["long"]
    excess = project.table("metrics").query("metric == 'excess_return' and fold.isna()")["value"]
    project.write_bars(until("2023-05-05"))
    project.run()
    (project.root / "mine.py").write_text(MINE.format(2))
    project.run()
    query = """SELECT *, (metrics->>'excess_return')::DOUBLE AS excess
        FROM fut.trial_results JOIN fut.trial_code USING (trial) ORDER BY judged_at"""
    project.invoke("sql", query, "--out", "found.parquet")
    found = pd.read_parquet(project.root / "found.parquet")
    assert found["source"].tolist() == [MINE.format(n) for n in (1, 1, 2)]
    assert found["data_digest"].is_unique
    first = found.iloc[0]
    assert (first["verdict"], first["excess"]) == (then["verdict"], excess.iloc[0])
    assert (first["file"], first["wfcv_version"]) == ("mine.py", version("wfcv"))
