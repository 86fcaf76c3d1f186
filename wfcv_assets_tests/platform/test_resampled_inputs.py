"""A model on fine bars that reads coarse ones as an input."""

import pandas as pd

from wfcv_assets import synthetic_bars

FINE = synthetic_bars(8, "1h").tz_convert("America/Chicago")
CONTEXT = """
def build(bars, slow):
    closes = slow.set_index("known_at")["close"].reindex(bars["known_at"], method="ffill")
    return (bars["close"] / closes.to_numpy()).to_frame("context")
"""


def test_bars_wait_only_for_a_coarse_bar_that_is_due(new_project):
    project = new_project(FINE[:"2023-02-27 15:00"])
    (project.root / "context.py").write_text(CONTEXT)
    project.config["datasets"]["slow"] = {"bars": "slow.parquet", "resample": "4h"}
    project.set_dataset(features=[{"function": "context.py:build", "inputs": ["slow"]}])
    for own, slow, covered in [
        ("2023-02-27 15:00", "2023-02-27 14:00", "2023-02-27 15:00"),  # the short bar is late
        ("2023-02-27 19:00", "2023-02-27 19:00", "2023-02-27 20:00"),  # after the daily break
        ("2023-02-28 19:00", "2023-02-28 19:00", "2023-02-28 20:00"),  # with a span left out
    ]:
        shown = FINE.drop(FINE["2023-02-28 12:00":"2023-02-28 15:00"].index)
        project.write_bars(shown[:own])
        shown[:slow].to_parquet(project.root / "slow.parquet")
        assert not project.execute("ingest", only=["bars", "features"])
        known_until = project.plan().dataset.features.manifest.known_until
        assert known_until == pd.Timestamp(covered, tz="America/Chicago")
