import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.slow
def test_a_fed_project_survives_a_kill_and_equals_a_fresh_run():
    command = [sys.executable, "-m", "benchmarks.soak", "--weeks", "5", "--repeats", "300"]
    command += ["--count", "60", "--pace", "1", "--set", "train_weeks=2, val_weeks=1, rounds=[5]"]
    checkout = Path(__file__).parents[1]
    result = subprocess.run(command, cwd=checkout, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    assert "each bar was issued once | Yes" in result.stdout
