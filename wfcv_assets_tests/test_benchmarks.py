import subprocess
import sys
from pathlib import Path

import pytest

from wfcv_assets import synthetic_bars

SMALL = "train_weeks=6, rounds=[5, 10]"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "row"),
    [
        (["rivals", "--rivals", "bare", "plain", "--exact", "classic"], "own-label"),
        (["quality", "--thin", "3", "--sides", "long"], "thin = 3"),
        (["updates", "--skip", "sensor", "backfill"], "Nothing changed"),
        (["live", "--count", "20"], "`signals`: met"),
        (["scale", "--cases", "wide", "--columns", "20"], "20 feature columns"),
        (["scale", "--cases", "expanding", "--weeks", "4", "--times", "2"], "Expanding"),
        (["scale", "--cases", "report", "--weeks", "8"], "A report on"),
    ],
)
def test_each_benchmark_prints_its_table(tmp_path, arguments, row):
    synthetic_bars(14, "15min").to_parquet(bars := tmp_path / "bars.parquet")
    name, *options = arguments
    command = [sys.executable, "-m", f"benchmarks.{name}", bars, "--set", SMALL, *options]
    checkout = Path(__file__).parents[1]
    result = subprocess.run(command, cwd=checkout, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    assert row in result.stdout


@pytest.mark.slow
def test_a_scaled_regression_finds_more_of_a_planted_edge(shared_data):
    command = [sys.executable, "-m", "benchmarks.power", shared_data / "nq_1m.parquet"]
    command += ["--sizes", "1h", "--shapes", "breakout", "order_flow", "--seeds", "2"]
    checkout = Path(__file__).parents[1]
    result = subprocess.run(command, cwd=checkout, capture_output=True, text=True, check=True)
    assert result.stdout.count(": met") == 2, result.stdout
