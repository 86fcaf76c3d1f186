"""The tutorial's commands, as they are printed."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

TUTORIAL = Path(__file__).parents[1] / "docs" / "tutorial.md"
SHELLS = {"sh": ["bash", "-ec"], "python": [sys.executable, "-c"]}


@pytest.mark.thorough
def test_the_tutorial_runs_and_finds_what_it_says(tmp_path):
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    printed = ""
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", TUTORIAL.read_text(), re.M | re.S):
        command = [*SHELLS[language], code]
        step = subprocess.run(
            command, cwd=tmp_path, env=os.environ | path, capture_output=True, text=True
        )
        assert step.returncode == 0, step.stdout + step.stderr
        print(step.stdout)
        printed += step.stdout
    for said in ("a study of 6 members", "found no look-ahead", "chosen: up to date"):
        assert said in printed
    assert "True" in (tmp_path / "ranking.csv").read_text().title().splitlines()[1]
