import re
from pathlib import Path

import pandas as pd
import pytest

from wfcv_assets_tests.sandbox import Sandbox

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.thorough
@pytest.mark.filterwarnings("ignore:Some trades remain open")
def test_the_examples_backtester_makes_the_trades_that_position_says(tmp_path, monkeypatch):
    project = Sandbox(tmp_path, sides=["both"], target="return", signal_percentile=80)
    project.rename(experiments={"both": "chosen"})
    project.run()
    example = re.search(r"```python\n(.*?)```", (DOCS / "trading.md").read_text(), re.S)[1]
    assert len(list(filter(None, example.splitlines()))) < 10
    assert example in (DOCS / "tutorial.md").read_text()
    monkeypatch.chdir(tmp_path)
    exec(example, made := {})

    # Each stretch of one position, from the open after its first row to that after its last.
    held = made["signals"]["position"].shift(fill_value=0)
    changes = held[held.diff().fillna(0) != 0]
    opens = made["bars"]["open"][changes.index]
    said = pd.DataFrame(
        {
            "Size": changes.iloc[:-1].to_numpy(int),
            "EntryTime": changes.index[:-1],
            "ExitTime": changes.index[1:],
            "EntryPrice": opens.to_numpy()[:-1],
            "ExitPrice": opens.to_numpy()[1:],
        }
    ).query("Size != 0")
    trades = made["stats"]["_trades"][list(said)]
    assert trades.to_numpy().tolist() == said.to_numpy().tolist()
    assert set(trades["Size"]) == {-1, 1}
