"""An environment for each rival that is a package, so that none is a dependency of wfcv."""

import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from benchmarks.harness.measure import CHECKOUT
from benchmarks.harness.table import progress

PACKAGES = {"mlforecast": "mlforecast==1.1.0", "qlib": "pyqlib==0.9.7"}


def python_for(rival: str) -> Path:
    """The interpreter that runs `rival`, with the same LightGBM as wfcv's."""
    if rival not in PACKAGES:
        return Path(sys.executable)
    folder = CHECKOUT / "benchmarks" / ".envs" / rival
    python, installed = folder / "bin" / "python", folder / "installed.txt"
    wanted = [PACKAGES[rival], f"lightgbm=={version('lightgbm')}"]
    if not installed.exists() or installed.read_text().split() != wanted:
        progress(f"installing {rival}")
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        install = [python, "-m", "pip", "install", "--quiet", *wanted]
        subprocess.run(install, check=True, stdout=sys.stderr)
        installed.write_text("\n".join(wanted))
    return python
