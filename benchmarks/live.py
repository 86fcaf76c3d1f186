"""Time `wfcv.Live` on the last bars of BARS, and compare its rows with those of a later run."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.harness.bars import write_bars
from benchmarks.harness.options import common_parser, reading_keys
from benchmarks.harness.project import EXPERIMENT, ScratchProject
from benchmarks.harness.table import Row, print_table, progress, target
from wfcv_assets import Live, load_bars

TARGET_MS = 25
RUNS_BETWEEN = 3


def main() -> None:
    parser = common_parser("live", __doc__, bars_needed=True)
    parser.add_argument("--count", type=int, default=500, help="bars to feed, all of the last fold")
    options = parser.parse_args()
    bars = load_bars(options.bars, **reading_keys(options))
    bars = bars[["open", "high", "low", "close", "volume"]]
    first = len(bars) - options.count
    with TemporaryDirectory() as folder:
        project = ScratchProject(Path(folder))
        project.configure({"bars": "bars", "adjustment": "ratio"}, options.set)
        write_bars(bars[:first], project.root / "bars" / "history.parquet")
        progress("running the history")
        project.run()
        live, rows = Live(EXPERIMENT, project.root), []
        plain, after_a_run = [], []
        for row in range(first, len(bars)):
            if has_run := row >= len(bars) - RUNS_BETWEEN:
                write_bars(bars[first:row], project.root / "bars" / "later.parquet")
                project.run()
            bar, start = bars.iloc[[row]], time.perf_counter()
            rows.append(live.update(bar, allow_holes=True))
            (after_a_run if has_run else plain).append(1000 * (time.perf_counter() - start))
        write_bars(bars[first:], project.root / "bars" / "later.parquet")
        project.run()
        found = pd.concat(rows, ignore_index=True)
        same = found.equals(project.table("signals").tail(len(found)).reset_index(drop=True))
    notes = [
        target(f"{TARGET_MS} ms a bar", np.mean(plain) <= TARGET_MS),
        target("Bit-identical to `signals`", same),
    ]
    print_table("live", [_row("A bar", plain), _row("The first after a run", after_a_run)], notes)


def _row(case: str, times: list[float]) -> Row:
    figures = {"Median ms": np.median(times), "Mean ms": np.mean(times), "Worst ms": max(times)}
    return {"Update": case} | {name: f"{ms:.1f}" for name, ms in figures.items()}


if __name__ == "__main__":
    main()
