"""What a run publishes."""

import dagster as dg
import numpy as np
import pandas as pd
import pytest

import wfcv_assets as wfcv
from wfcv_assets.defs import build_definitions
from wfcv_assets.market.synthetic import replace_future
from wfcv_assets_tests import oracle
from wfcv_assets_tests.sandbox import HISTORY, QUICK, until

MODEL = {name: QUICK[name] for name in ("rounds", "lightgbm")}
COLUMNS = {
    "bars": "ts session open high low close volume contract raw_close",
    "returns": "ts forward_return label_end",
    "folds": "fold fold_id train_start train_end val_start val_end complete label_threshold "
    "signal_threshold rounds",
    "oos": "ts known_at fold prediction signal label forward_return label_end",
    "signals": "known_at ts fold prediction threshold direction contract raw_close tradable "
    "position",
    "candidates": "ts fold rounds prediction signal",
}


@pytest.mark.parametrize("table", COLUMNS)
def test_tables_have_their_columns_and_time_zones(finished, table):
    found = finished.table(table)
    assert set(COLUMNS[table].split()) <= set(found)
    assert found.columns[0] == COLUMNS[table].split()[0]
    assert found.select_dtypes("datetime").empty


def test_signals_hold_nothing_from_the_future(finished):
    assert list(finished.table("signals")) == COLUMNS["signals"].split()


def test_definitions_load(finished):
    dg.Definitions.validate_loadable(build_definitions(finished.root))


def test_every_fold_has_its_own_metadata(finished):
    folds = finished.table("folds").set_index("fold")
    shown = {"labels": "label threshold", "boosters": "rounds", "signals": "signal threshold"}
    with finished.instance() as instance:
        for asset, name in shown.items():
            events = instance.fetch_materializations(dg.AssetKey(["long", asset]), 99).records
            found = {e.partition_key: e.asset_materialization.metadata[name].value for e in events}
            assert found == folds[name.replace(" ", "_")].to_dict()


@pytest.mark.parametrize(("target", "horizon"), [("tail", "3D"), ("return", "30 bars")])
def test_a_run_equals_the_oracle(new_project, target, horizon):
    sides = ("long", "short") if target == "tail" else ("long", "short", "both")
    project = new_project(sides=sides, target=target, horizon=horizon, thin=1)
    # Four folds and one more inner window; all sides share their regressions.
    assert project.run()["fits_trained"] == (10 if target == "tail" else 5)
    features, close = project.table("features").set_index("ts"), until("2023-04-05")["close"]
    for side in sides:
        folds, rows = oracle.walk_forward(features, close, horizon, side, target, 6, 2, **MODEL)
        stored = project.table("folds", side)
        assert (stored["rows_purged"] > 0).all()
        pd.testing.assert_frame_equal(stored[folds.columns], folds, check_dtype=False, rtol=1e-9)
        every = rows.reset_index().sort_values(["ts", "rounds"])
        for table, expected in (("oos", rows[rows["chosen"]]), ("candidates", every)):
            found = project.table(table, side)
            np.testing.assert_allclose(found["prediction"], expected["prediction"], rtol=1e-9)
            np.testing.assert_array_equal(found["signal"], expected["signal"])
        direction = project.table("signals", side)["direction"]
        assert direction.tolist() == rows.loc[rows["chosen"], "direction"].tolist()


@pytest.mark.parametrize(
    ("returns", "folds", "model"),
    [
        ({"outcome": "scaled", "entry_delay": 2}, {"window": "expanding"}, {"thin": 3}),
        (
            {"outcome": "barrier", "hours": "07:00-15:00"},
            {"gap": "1D"},
            {"grid": {"eta": [0.1, 1]}},
        ),
    ],
)
@pytest.mark.thorough
def test_the_notebook_route_agrees_exactly_and_the_audit_passes(new_project, returns, folds, model):
    # Five-minute bars fill several blocks, whose seams must not show.
    bars = wfcv.synthetic_bars(12, "5min", start="2023-02-05").iloc[:-300]
    model |= {"rounds": [2, 5], "lightgbm": {"min_child_weight": 1}}
    project = new_project(bars, horizon="200 bars", **returns, **folds, **model)
    project.run()
    assert len(project.plan().returns.chunks) > 1
    result = wfcv.run_cv_pipeline(
        wfcv.builtin_features(bars),
        wfcv.forward_returns(bars, "200 bars", **returns),
        wfcv.generate_folds(bars, 6, 2, **folds),
        "long",
        **model,
    )
    stored = project.table("oos").set_index("ts").drop(columns="outcome")
    pd.testing.assert_frame_equal(stored, result.predictions[stored.columns], check_exact=True)
    tables = [project.table(name) for name in ("features", "returns", "folds")]
    again = wfcv.run_cv_pipeline(*tables, "long", **model).predictions
    assert again["prediction"].equals(stored["prediction"])
    audit = project.invoke("audit", "long")
    assert audit.return_value == 0, audit.stdout


def test_replacing_or_deleting_the_future_changes_no_signal(project):
    cut = pd.Timestamp("2023-03-19 19:00", tz="America/Chicago")
    before, bars = project.table("signals"), project.table("bars").set_index("ts")
    for other in (replace_future(bars, cut), bars[bars["known_at"] <= cut]):
        project.write_bars(other[HISTORY.columns])
        project.run()
        after = project.table("signals")
        past = [table[table["known_at"] <= cut] for table in (before, after)]
        pd.testing.assert_frame_equal(*past, check_exact=True)
        assert not after.equals(before)


@pytest.mark.thorough
def test_one_worker_in_another_process_gives_the_same(finished, new_project):
    project = new_project()
    project.config["compute"] = {"workers": 1}
    project.save()
    process = project.start("run")
    out, err = process.communicate()
    assert process.returncode == 0, err
    assert "long: 4 folds" in out
    assert len(out.splitlines()) < 20
    assert "DEBUG" not in err
    project.assert_equals(finished)


def test_a_hole_gives_empty_folds(new_project):
    project = new_project(HISTORY[(HISTORY.index < "2023-03-04") | (HISTORY.index > "2023-04-29")])
    notes = " ".join(project.run()["experiments"]["long"]["notes"])
    folds = project.table("folds").set_index("fold")
    assert folds["status"].value_counts().to_dict() == {"empty": 6, "ok": 3}
    assert "Fold 2023-05-14: empty, with no returns in most weeks" in notes
    assert "empty, with no row to train on" in notes
    assert set(project.table("oos")["fold"]) == set(folds.index[folds["status"] == "ok"])


def test_a_zero_threshold_and_lost_returns_are_said_plainly(new_project):
    bars = until("2023-03-10")[["close"]]
    bars["close"] = bars["close"].where(np.arange(len(bars)) % 400 == 0).ffill()
    project = new_project(bars, horizon="2D", label_percentile=80)
    project.set_dataset(adjustment="ratio")
    notes = " ".join(project.run()["experiments"]["long"]["notes"])
    assert "the label threshold is 0" in notes
    assert '"48 bars" would keep them' in notes
    assert (project.table("oos").query("forward_return == 0")["label"] == 0).all()


def test_another_market_in_points(new_project):
    hours = {"timezone": "UTC", "open": "00:00", "close": "24:00"}
    hours["weekdays"] = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
    bars = wfcv.synthetic_bars(10, "1h", session=wfcv.Session(**hours))[["close"]]
    project = new_project(bars - bars.median(), horizon="4h")
    project.set_dataset(session=hours, returns="points", adjustment="difference")
    project.run()
    folds = project.table("folds")
    assert (folds["rows_purged"] == 4).all()
    assert (folds["val_start"].dt.day_name() == "Monday").all()
    assert (project.table("oos")["ts"].diff().dropna() == pd.Timedelta("1h")).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "horizon"),
    [("nq_1m.parquet", "15min"), ("nq_1h.parquet", "4h"), ("databento_nq", "15min")],
)
def test_real_bars_with_the_defaults(new_project, shared_data, file, horizon):
    project = new_project()
    project.config["experiments"]["long"] = {"dataset": "fut", "side": "long", "horizon": horizon}
    project.set_dataset(bars=str(shared_data / file))
    assert project.run()["fits_trained"] == len(project.table("folds")) + 1
    assert project.run()["fits_trained"] == 0
