"""An update costs only what changed, and ends where a fresh run would."""

import os
import shutil

import dagster as dg
import numpy as np
import pandas as pd
import pytest

from wfcv_assets import connect
from wfcv_assets_tests.sandbox import HISTORY, until


def revised(bars, time, factor=1.02):
    bars = bars.copy()
    bars.loc[pd.Timestamp(time, tz="UTC"), ["high", "close"]] *= factor
    return bars


def partitions(project):
    with project.instance() as instance:
        return list(instance.get_dynamic_partitions("long_fold"))


def test_nothing_changed_starts_no_run(project):
    project.run()
    with project.instance() as instance:
        runs = instance.get_runs_count()
        summary = project.run()
        assert (summary["fits_trained"], summary["fits_reused"]) == (0, 5)
        assert instance.get_runs_count() == runs


def test_nothing_changed_loads_no_lightgbm(project):
    project.run()
    process = project.start("run", before="import sys; sys.modules['lightgbm'] = None")
    _, err = process.communicate()
    assert process.returncode == 0, err


def test_a_new_day_is_scored_with_no_fit_and_labels_fill_in(new_project):
    project = new_project(until("2023-04-03 12:00"), horizon="3D")
    project.run()
    before = project.table("oos").set_index("ts")
    project.write_bars(until("2023-04-07")[len(until("2023-04-03 12:00")) :], "more.parquet")
    assert project.run()["fits_trained"] == 0
    after = project.table("oos").set_index("ts")
    assert after["prediction"][: len(before)].equals(before["prediction"])
    assert after["label"][: len(before)].count() > before["label"].count()
    assert project.status()["latest_signal"]["ts"] == until("2023-04-07").index[-1].isoformat()


def test_a_new_fold_costs_one_fit_and_a_signal_percentile_none(project):
    project.write_bars(until("2023-04-18"))
    assert project.run()["fits_trained"] == 1
    assert project.table("folds")["complete"].tolist() == [True] * 4 + [False]
    signals = project.table("oos")["signal"].sum()
    project.set(signal_percentile=70)
    assert project.run()["fits_trained"] == 0
    assert project.table("oos")["signal"].sum() > signals


def test_a_lightgbm_setting_refits_all_and_changing_it_back_none(project, finished):
    original = project.config["experiments"]["long"]["lightgbm"]
    project.set(lightgbm=original | {"num_leaves": 3})
    assert project.run()["fits_trained"] == 5
    assert not np.isin(
        project.table("oos")["prediction"], finished.table("oos")["prediction"]
    ).any()
    project.set(lightgbm=original)
    assert project.run()["fits_trained"] == 0
    project.assert_equals(finished)
    assert len(project.table("trials")) == 2


def test_a_revised_close_recomputes_only_the_folds_that_read_it(new_project):
    project = new_project(HISTORY)
    project.run()
    with project.instance() as instance:
        key = dg.AssetKey(["long", "signals"])
        seen = instance.fetch_materializations(key, 1).records[0].storage_id
        # Features carry this close for 240 bars, into the week of 02-19. Windows that validate
        # from 02-19 to 04-02 train on those weeks, and 04-16 has the last as its inner window.
        project.write_bars(revised(HISTORY, "2023-02-07 12:00"))
        assert project.run()["fits_trained"] == 4
        since = dg.AssetRecordsFilter(key, after_storage_id=seen)
        made = [e.asset_materialization for e in instance.fetch_materializations(since, 99).records]
        touched = {one.partition for one in made if one.metadata["recomputed"].value}
    assert touched == {"2023-02-19", "2023-03-05", "2023-03-19", "2023-04-02", "2023-04-16"}


@pytest.mark.thorough
def test_older_history_backfills_and_new_settings_retire_folds(new_project):
    project = new_project(until("2023-04-05")["2023-02-05":])
    project.run()
    before = project.table("folds")[["fold", "val_start", "val_end"]]
    project.write_bars(until("2023-02-06"), "older.parquet")
    project.run()
    assert partitions(project) == ["2023-02-19", "2023-03-05", "2023-03-19", "2023-04-02"]
    assert project.table("folds")[before.columns].tail(2).reset_index(drop=True).equals(before)
    project.set(val_weeks=4)
    project.run()
    assert (
        partitions(project)
        == project.table("folds")["fold"].tolist()
        == ["2023-03-05", "2023-04-02"]
    )


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, 9))]
)
@pytest.mark.thorough
def test_any_sequence_of_changes_equals_a_fresh_run(new_project, seed):
    rng, bars, start, stop = np.random.default_rng(seed), HISTORY, 400, 1700
    settings = {
        "horizon": ["3D", "4h", "30 bars"],
        "signal_percentile": [80, 90],
        "label_percentile": [85, 90],
        "val_weeks": [1, 3],
        "window": ["expanding"],
        "thin": [2],
        "rounds": [[4], [2, 6]],
        "outcome": ["scaled"],
        "exclude": [["momentum_*"]],
    }
    project = new_project(bars[start:stop])
    project.run()
    for change in rng.permutation(["append", "prepend", "revise", "setting", "setting", "shorten"]):
        step = int(rng.integers(1, 300))
        start -= step * (change == "prepend")
        stop += step * (change == "append") - step * (change == "shorten")
        if change == "revise":
            bars = revised(bars, bars.index[rng.integers(start, stop)].tz_localize(None))
        if change == "setting":
            name = list(settings)[rng.integers(len(settings))]
            project.set(**{name: settings[name][rng.integers(len(settings[name]))]})
        project.write_bars(bars[start:stop])
        project.run()
    project.assert_equals_a_fresh_run()


def test_a_revision_cannot_rewrite_what_was_issued(project):
    first = project.table("issued")
    assert set(first["fold"]) == {"2023-04-02"}
    project.write_bars(revised(until("2023-04-18"), "2023-03-30 12:00"))
    project.run()
    issued, signals = project.table("issued"), project.table("signals")
    pd.testing.assert_frame_equal(issued.head(len(first)), first)
    assert issued["ts"].tolist() == signals.loc[signals["fold"] >= "2023-04-02", "ts"].tolist()
    assert not signals.merge(first, on="ts").eval("prediction_x == prediction_y").all()

    project.set(signal_percentile=90, rounds=[2])
    project.run()
    inputs = sorted(project.raw.iterdir())
    project.invoke("prune")
    assert project.fits() == set(project.table("folds")["model"]) | set(issued["model"])
    assert sorted(project.raw.iterdir()) == inputs
    assert project.table("issued").equals(issued)
    assert project.run()["fits_trained"] == 0


def test_a_forming_bar_is_not_scored_even_in_a_copy(project, tmp_path):
    project.write_bars(until("2023-04-06"))
    last = until("2023-04-06").index[-1]
    written = (last + pd.Timedelta("30min")).timestamp()
    os.utime(project.raw / "bars.parquet", (written, written))
    project.run()
    (copy := project.copy(tmp_path / "copy")).raw.joinpath("bars.parquet").touch()
    copy.run()
    assert copy.table("signals")["known_at"].max() == last


def test_a_notebook_blocks_no_run_and_sees_its_results(project):
    with connect(project.root) as con:
        [(before,)] = con.sql("SELECT count(*) FROM long.oos").fetchall()
        project.write_bars(until("2023-04-18"))
        project.run()
        [(after,)] = con.sql("SELECT count(*) FROM oos WHERE experiment = 'long'").fetchall()
    assert after - before == len(until("2023-04-18")) - len(until("2023-04-05"))


@pytest.mark.parametrize("half_made", [False, True])
@pytest.mark.thorough
def test_a_deleted_dagster_instance_is_rebuilt(project, half_made):
    shutil.rmtree(project.home / "dagster")
    if half_made:
        (project.home / "dagster" / "events").mkdir(parents=True)
        (project.home / "dagster" / "events" / "event_log.db").touch()
    assert project.run()["fits_trained"] == 0
    with project.instance() as instance:
        assert len(instance.get_materialized_partitions(dg.AssetKey(["long", "boosters"]))) == 4
        assert len(instance.get_asset_keys()) == 9
