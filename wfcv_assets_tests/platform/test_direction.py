"""Scaled outcomes, both sides and daily opens, as a project stores them."""

import pandas as pd
import pytest

import wfcv_assets as wfcv
from wfcv_assets.steps.audit import checklist
from wfcv_assets_tests.sandbox import Sandbox, daily_bars

SCALED = {"target": "return", "outcome": "scaled"}


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    project = Sandbox(tmp_path_factory.mktemp("both"), sides=("both",), **SCALED)
    for key in ("rounds", "lightgbm"):
        del project.config["experiments"]["both"][key]
    project.save()
    project.run()
    return project


@pytest.mark.thorough
def test_the_notebook_route_has_the_same_defaults_and_the_audit_passes(both):
    tables = [both.table(name, "both") for name in ("features", "returns", "folds")]
    expected = wfcv.run_cv_pipeline(*tables, "both", target="return").predictions
    signals = both.table("signals", "both").set_index("ts")
    columns = ["prediction", "threshold", "direction"]
    pd.testing.assert_frame_equal(signals[columns], expected[columns], check_exact=True)
    assert set(signals["direction"]) == {-1, 0, 1}
    audit = both.invoke("audit", "both")
    assert audit.return_value == 0, audit.stdout


def test_a_loaded_model_gives_the_stored_directions(both):
    model = wfcv.load_booster("both", "2023-03-05", both.root)
    signals = both.table("signals", "both").set_index("ts").query("fold == '2023-03-05'")
    predicted = model.predict(both.table("features", "both").set_index("ts").loc[signals.index])
    long, short = predicted >= model.signal_threshold, predicted <= model.short_signal_threshold
    assert (1 * long - short).tolist() == signals["direction"].tolist()
    assert model.short_label_threshold < 0 < model.label_threshold


@pytest.mark.parametrize(
    ("tamper", "failures"),
    [
        (lambda t: t.assign(direction=-t["direction"]), 2),
        (lambda t: t.assign(direction=t["direction"].clip(0), signal=t["direction"] > 0), 1),
        (lambda t: t.assign(threshold=t["threshold"].max()), 1),
        (lambda t: t.assign(label=t["label"].mask(t["outcome"] == t["outcome"].min(), 0)), 1),
    ],
)
def test_a_tampered_short_side_fails_the_checklist(both, tmp_path, tamper, failures):
    project = both.copy(tmp_path / "project")
    for path in project.plan("both").published.folder.glob("oos/*.parquet"):
        tamper(pd.read_parquet(path)).to_parquet(path, index=False)
    assert sum(not found.passed for found in checklist(project.plan("both")).values()) == failures


def test_stored_chunks_equal_one_pass_and_an_update_keeps_the_old_ones(new_project):
    bars = wfcv.synthetic_bars(50, "5min").sample(frac=0.9, random_state=0).sort_index()
    project, chunks = new_project(horizon="1h", **SCALED), []
    for rows in (bars[:-500], bars):
        project.write_bars(rows)
        assert not project.execute("ingest")
        chunks.append(project.plan().returns.chunks)
    assert len(chunks[0]) > 2
    assert chunks[0][0] == chunks[1][0]
    stored = project.table("returns").set_index("ts")
    whole = wfcv.forward_returns(bars, "1h", outcome="scaled")
    pd.testing.assert_frame_equal(stored, whole[stored.columns], check_exact=True)


@pytest.mark.thorough
def test_daily_signals_are_tradable_only_with_opens(new_project):
    bars = daily_bars(700).set_axis(pd.bdate_range("2005-01-03", periods=700, name="date"))
    keys = {"horizon": "2 bars", "train_weeks": 80, "val_weeks": 26, "rounds": [3]}
    project = new_project(bars[["close"]], label_percentile=70, **keys)
    project.set_dataset(adjustment="ratio")
    assert "no opens" in " ".join(project.run()["experiments"]["long"]["notes"])
    assert not project.table("signals")["tradable"].any()

    project.write_bars(bars.drop(columns="known_at"))
    assert "no opens" not in " ".join(project.run()["experiments"]["long"]["notes"])
    assert project.table("signals")["tradable"].all()
    expected = bars["close"].shift(-2) / bars["open"].shift(-1) - 1
    assert project.table("returns")["forward_return"].equals(expected.reset_index(drop=True))
    assert len(project.table("trials")) == 2
    audit = project.invoke("audit", "long")
    assert audit.return_value == 0, audit.stdout

    project.write_bars(bars[["close"]].assign(open=bars["close"].shift()))
    assert "repeat the close" in " ".join(project.run()["experiments"]["long"]["notes"])
