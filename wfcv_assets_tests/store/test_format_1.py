"""What wfcv 0.1.0 stored must open, whole, in every later version.

`format_1.tar.xz` was made by that version, on synthetic bars, and is never made again. It holds a
project that ran three times, that version's `exports` of each table, and `later.csv`, more bars.
"""

import shutil
import tarfile
from pathlib import Path

import pandas as pd
import pytest

from wfcv_assets import WfcvError, load_booster
from wfcv_assets_tests.report.pages import results_on
from wfcv_assets_tests.sandbox import Sandbox

EXPERIMENTS = ("nq_long", "nq_short")


@pytest.fixture
def stored(tmp_path):
    with tarfile.open(Path(__file__).with_name("format_1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return Sandbox.at(tmp_path / "project")


def exported_then(stored, name, table):
    return pd.read_parquet(stored.root.parent / "exports" / f"{name}.{table}.parquet")


def test_every_table_exports_unchanged(stored):
    exports = sorted((stored.root.parent / "exports").iterdir())
    assert len(exports) == 24
    for then in exports:
        stored.invoke("export", *then.stem.split("."), str(now := stored.root.parent / then.name))
        pd.testing.assert_frame_equal(
            pd.read_parquet(now), pd.read_parquet(then), check_exact=True, obj=then.stem
        )


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_models_give_the_stored_predictions(stored, name):
    oos = exported_then(stored, name, "oos").set_index("ts")
    features = exported_then(stored, name, "features").set_index("ts")
    for fold, rows in oos.groupby("fold"):
        predictions = load_booster(name, fold, stored.root).predict(features.loc[rows.index])
        assert predictions.tolist() == rows["prediction"].tolist()


def test_the_report_needs_no_run(stored):
    assert "Wrote" in stored.invoke("report", "nq_long").stdout


def test_the_report_keeps_the_unit_that_made_the_results(stored):
    before = stored.invoke("report", "nq_short", "--out", "before.html")
    stored.config["datasets"]["nq"]["returns"] = "points"
    stored.save()
    after = stored.invoke("report", "nq_short", "--out", "after.html")
    assert before.stdout.replace("before", "after") == after.stdout
    assert results_on(stored.root / "before.html") == results_on(stored.root / "after.html")


def test_the_report_takes_newer_bars_but_not_changed_ones(stored):
    shutil.copy(stored.root.parent / "later.csv", stored.raw / "nq")
    stored.run("nq_short")
    assert "Wrote" in stored.invoke("report", "nq_long").stdout
    later = pd.read_csv(stored.root.parent / "later.csv")
    bars = exported_then(stored, "nq_long", "bars")[["ts", "open", "high", "low", "close"]]
    revised = bars.iloc[[-100]].assign(close=bars["high"], volume=1)
    pd.concat([revised, later]).to_csv(stored.raw / "nq" / "later.csv", index=False)
    stored.run("nq_short")
    with pytest.raises(WfcvError, match="cannot be judged: the bars that made them"):
        stored.invoke("report", "nq_long")


def test_its_logs_follow_new_names_even_after_pruning(stored):
    stored.rename(datasets={"nq": "nasdaq"}, experiments={"nq_long": "up", "nq_short": "down"})
    stored.invoke("prune")
    stored.run()
    for old, new in (("nq_long", "up"), ("nq_short", "down")):
        assert stored.table("issued", new).equals(exported_then(stored, old, "issued"))
        # The regression's clipped targets make one more trial.
        assert stored.table("trials", new)[:-1].equals(exported_then(stored, old, "trials"))


def test_a_log_with_no_copy_is_not_refilled_and_keeps_every_fit(stored):
    last, fits = max(stored.home.glob("logs/issued/nq_long/*")), stored.fits()
    last.write_bytes(last.read_bytes()[:-1])
    with pytest.raises(WfcvError, match="is damaged"):
        stored.table("issued", "nq_long")
    stored.set(rounds=[2])
    assert "only in" in " ".join(stored.run()["experiments"]["nq_long"]["notes"])
    assert set(stored.table("issued", "nq_long")["fold"]) == {"2023-02-19"}
    assert "Every fit is kept" in stored.invoke("prune").stdout
    assert fits < stored.fits()


def test_it_runs_on_with_its_logs_whole(stored):
    assert stored.run("nq_long")["fits_trained"] == 0
    for table in ("oos", "signals", "issued", "trials"):
        then = exported_then(stored, "nq_long", table)
        now = stored.table(table, "nq_long")
        assert list(now) == [*then, *["position"] * (table == "signals")]
        pd.testing.assert_frame_equal(now[list(then)], then, check_exact=True)

    # The regression's targets are clipped now: other results, and so one more trial.
    assert stored.run()["fits_trained"] > 0
    assert stored.table("issued", "nq_short").equals(exported_then(stored, "nq_short", "issued"))
    trials = stored.table("trials", "nq_short")
    assert trials[:-1].equals(exported_then(stored, "nq_short", "trials"))

    shutil.copy(stored.root.parent / "later.csv", stored.raw / "nq")
    stored.run()
    stored.invoke("prune")
    for name in EXPERIMENTS:
        then, issued = exported_then(stored, name, "issued"), stored.table("issued", name)
        positions = issued.pop("position")
        pd.testing.assert_frame_equal(issued[: len(then)], then, check_exact=True)
        assert positions[: len(then)].isna().all()
        assert (positions == stored.table("signals", name)["position"])[len(then) :].all()
        assert issued["ts"].tolist() == stored.table("signals", name)["ts"].tolist()
        assert set(issued["model"]) <= stored.fits()
        assert stored.table("trials", name).equals(trials)
