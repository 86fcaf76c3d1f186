"""A feed of fine bars that drives a model on coarse ones."""

import pandas as pd
import pytest

from wfcv_assets import synthetic_bars
from wfcv_assets_tests.ingest.examples import OHLCV
from wfcv_assets_tests.sandbox import Sandbox

FINE = synthetic_bars(10, "15min", edge=0.3)
NOON = FINE.index.get_loc(pd.Timestamp("2023-03-15 12:00", tz="America/Chicago"))


def resampling(new_project, size, **settings):
    project = new_project(FINE[:NOON], **settings)
    project.set_dataset(resample=size)
    project.run()
    return project


@pytest.mark.thorough
def test_a_bar_is_issued_when_it_is_over_and_equals_one_made_by_hand(new_project, tmp_path):
    project = resampling(new_project, "1h")
    noon, published = FINE.index[NOON], project.plan().published.manifest
    project.write_bars(FINE[NOON : NOON + 3], "live.parquet")
    project.execute("ingest", only=["bars"])
    plan = project.plan()
    assert plan.consistent
    assert plan.oos_key == published.key
    assert project.table("issued")["known_at"].iloc[-1] == noon

    project.write_bars(FINE[NOON : NOON + 5], "live.parquet")
    assert project.run()["fits_trained"] == 0
    assert project.table("issued")["known_at"].iloc[-1] == noon + pd.Timedelta("1h")
    by_hand = Sandbox(tmp_path / "by hand", FINE[: NOON + 4].resample("1h").agg(OHLCV).dropna())
    by_hand.run()
    project.assert_equals(by_hand)


@pytest.mark.slow
@pytest.mark.parametrize(("size", "horizon"), [("90min", "3h"), ("12h", "12h"), ("1D", "1 bars")])
def test_the_audit_passes_with_short_last_bars(new_project, size, horizon):
    lightgbm = {"min_child_weight": 0.01, "min_child_samples": 2}
    keys = {"horizon": horizon, "target": "return", "lightgbm": lightgbm}
    result = resampling(new_project, size, **keys).invoke("audit", "long")
    assert result.output.count("PASS  future replaced") == 3
    assert "FAIL" not in result.output


@pytest.mark.slow
def test_each_size_is_a_trial_however_it_is_spelt(new_project):
    project = resampling(new_project, "1h")
    for size, trials in (("60 minutes", 1), ("2h", 2)):
        project.set_dataset(resample=size)
        project.run()
        assert len(project.table("trials")) == trials
