"""A file of features is read as a run reads it, whatever its last line is like."""

import os

import numpy as np
import pandas as pd
import pytest

from wfcv_assets import Live
from wfcv_assets.errors import WfcvError
from wfcv_assets_tests.live.test_live import NEXT, add, assert_same
from wfcv_assets_tests.sandbox import HISTORY, Sandbox


def test_a_last_line_with_no_newline_is_refused_unless_a_feed_is_writing_it(tmp_path):
    project, path = Sandbox(tmp_path, model="logistic"), tmp_path / "x.csv"
    for key in ("rounds", "lightgbm"):
        del project.config["experiments"]["long"][key]
    project.set_dataset(features=[{"file": "x.csv", "period": "3 weeks"}])
    times = pd.date_range(HISTORY.index[0], NEXT.index[0], freq="1D")
    table = pd.DataFrame({"known_at": times, "x": np.random.default_rng(0).normal(size=len(times))})
    text = table.to_csv(index=False)

    def write(text):
        path.write_text(text)
        os.utime(path, (1e9 + len(text),) * 2)  # long ago, so that nobody waits for more

    def assert_agrees(first, last):
        found = Live("long", project.root).update(NEXT[first:last])
        assert_same(found, add(project, NEXT[:last]).tail(len(found)))

    write(text.rstrip())
    assert not project.execute("ingest", "folds")
    with pytest.raises(WfcvError, match="End it with a newline"):
        Live("long", project.root).update(NEXT[:3])
    write(text)
    assert_agrees(0, 3)

    for more in ("", f"{NEXT.index[3]},1.5\n"):  # whole lines are added, as by a feed
        write(text := text + more)
        assert not project.execute("ingest")
    write(f"{text}{NEXT.index[4]},-2")
    assert_agrees(3, 6)
