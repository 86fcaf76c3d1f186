"""How time and memory grow with the length of the history and the number of features.

history    synthetic one-minute bars, then --times as many; each from nothing, then one more day
expanding  an expanding window on --times the history: the cost of a few folds, by their rows
wide       a Parquet file of --columns features, on BARS if given and else on synthetic bars
report     `wfcv report` on --weeks of synthetic one-minute bars out of sample
"""

from argparse import Namespace
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.harness.bars import minute_bars, split_last_days, write_bars
from benchmarks.harness.measure import Measurement, measure
from benchmarks.harness.options import common_parser, reading_keys
from benchmarks.harness.project import WFCV, ScratchProject, fits_trained, fold_count
from benchmarks.harness.table import Row, cost, print_table, progress, target
from benchmarks.harness.workspace import Workspace, open_workspace
from wfcv_assets import load_bars

_CASES = ["history", "expanding", "wide", "report"]
_EXPANDING_WEEKS = 12  # out of sample
_ROWS_PER_GROUP = 100_000
_NOTES = [
    "The first training window gives no fold, so folds grow faster than the history. Time is "
    "compared both for the whole run and per fold.",
    "An expanding window's seconds per fit are all those from `folds` to `oos`.",
    "Memory is the whole process tree's. Making the input files is not timed.",
]


def parse_options() -> Namespace:
    parser = common_parser("scale", __doc__, bars_needed=False)
    add = parser.add_argument
    add("--cases", nargs="+", choices=_CASES, default=_CASES)
    add("--weeks", type=int, default=180, help="the shorter history (%(default)s)")
    add("--times", type=int, default=10, help="how many times that the longer is (%(default)s)")
    add("--columns", type=int, default=500, help="features in the wide case (%(default)s)")
    return parser.parse_args()


def run_history(
    workspace: Workspace, weeks: int, options: Namespace
) -> tuple[Measurement, Measurement, float]:
    """The run from nothing, the run for one more day, and the latter's seconds to `oos`."""
    progress(f"{weeks} weeks")
    project = workspace.empty_project(f"history-{weeks}-weeks")
    history, day = split_last_days(minute_bars(weeks), 1)
    write_bars(history, project.root / "bars" / "history.parquet")
    project.configure({"bars": "bars"}, options.set)
    first = project.run()
    write_bars(day, project.root / "bars" / "day.parquet")
    update = project.run()
    return first, update, project.seconds_to_oos(update)


def history_rows(workspace: Workspace, options: Namespace) -> list[Row]:
    lengths = options.weeks, options.weeks * options.times
    runs, rows = [run_history(workspace, weeks, options) for weeks in lengths], []
    for weeks, (first, update, to_oos) in zip(lengths, runs, strict=True):
        rows.append(_row(f"{weeks} weeks, from nothing", first))
        rows.append(_row(f"{weeks} weeks, one more day", update) | {"s to `oos`": f"{to_oos:.2f}"})
    (short, _, _), (long, _, to_oos) = runs
    whole, limit = long.seconds / short.seconds, 1.2 * options.times
    per_fold = whole * fold_count(short) / fold_count(long)
    rows[2] |= {
        "Time ratio": f"{whole:.2f}x",
        "Per fold": f"{per_fold:.2f}x",
        "Target": f"{target(f'at most {limit:g}x', whole <= limit)}; {_within(4, long)}",
    }
    rows[3]["Target"] = target("`oos` in 20 s", to_oos <= 20)
    return rows


def expanding_rows(workspace: Workspace, options: Namespace) -> list[Row]:
    """The history's last few folds, trained on all of it from nothing, and then on less."""
    project, longest = workspace.empty_project("expanding"), options.weeks * options.times
    write_bars(bars := minute_bars(longest + _EXPANDING_WEEKS), project.root / "bars.parquet")
    folds_from = bars.index[0].date() + timedelta(weeks=longest)
    del bars
    rows, rates = [], []
    for weeks in (longest, options.weeks):
        progress(f"An expanding window of {weeks} weeks")
        start = folds_from - timedelta(weeks=weeks)
        keys = {"window": "expanding", "train_from": start, "train_weeks": weeks}
        project.configure({"bars": "bars.parquet"}, keys | options.set)
        run, trained = project.run(), project.table("folds")["train_rows"].mean()
        per_fit = (project.published_at() - project.laid_at()) / fits_trained(run)
        rates.append(1e6 * per_fit / trained)
        rows.append(
            _row(f"Expanding, {trained:,.0f} rows a fold", run)
            | {"s per fit": f"{per_fit:.2f}", "Per million rows": f"{rates[-1]:.2f}"}
            | {"Target": _within(4, run)}
        )
    rows[0]["Target"] += f"; {target('linear within 20%', rates[0] <= 1.2 * rates[1])}"
    return rows


def wide_rows(workspace: Workspace, options: Namespace) -> list[Row]:
    progress(f"{options.columns} feature columns")
    project = workspace.empty_project("wide")
    _prepare_wide(project, options)
    run = project.run()
    return [_row(f"{options.columns} feature columns", run) | {"Target": _within(8, run)}]


def report_rows(workspace: Workspace, options: Namespace) -> list[Row]:
    progress("A report")
    project = workspace.empty_project("report")
    write_bars(minute_bars(options.weeks + 4), project.root / "bars.parquet")
    quick = {"train_weeks": 4, "rounds": [2, 4], "thin": 10}  # the page's cost is not the models'
    project.configure({"bars": "bars.parquet"}, quick | options.set)
    project.run()
    made = measure([*WFCV, "report", "--out", "page.html"], project.root)
    rows, size = project.plan().published.manifest.rows, (project.root / "page.html").stat().st_size
    row = {"Case": f"A report on {rows:,} rows", **cost(made.seconds, made.peak_bytes)}
    return [row | {"CPU s": f"{made.cpu_seconds:.2f}", "Page MB": f"{size / 1e6:.2f}"}]


def _prepare_wide(project: ScratchProject, options: Namespace) -> None:
    path = options.bars or write_bars(minute_bars(options.weeks), project.root / "bars.parquet")
    reading = reading_keys(options) if options.bars else {}
    _write_features(load_bars(path, **reading), options.columns, project.root / "wide.parquet")
    project.configure({"bars": str(path), "features": ["wide.parquet"], **reading}, options.set)


def _write_features(bars: pd.DataFrame, columns: int, path: Path) -> None:
    """Noisy views of trailing volatility: they do not compress, and trees grow in full on them."""
    volatility = bars["close"].pct_change().rolling(30).std().to_numpy(np.float32)
    names, rng = [f"x{number:04}" for number in range(columns)], np.random.default_rng(0)
    schema = pa.schema(
        [("known_at", pa.timestamp("us", "UTC")), *((name, pa.float32()) for name in names)]
    )
    with pq.ParquetWriter(path, schema, use_dictionary=False) as writer:
        for start in range(0, len(bars), _ROWS_PER_GROUP):
            rows = slice(start, start + _ROWS_PER_GROUP)
            noise = np.exp(rng.standard_normal((columns, len(volatility[rows])), np.float32))
            known_at = pa.array(bars["known_at"].iloc[rows])
            writer.write_table(pa.table([known_at, *noise * volatility[rows]], schema=schema))


def _row(case: str, run: Measurement) -> Row:
    counts = {"Folds": str(fold_count(run)), "Fits": str(fits_trained(run))}
    return {"Case": case, **counts, **cost(run.seconds, run.peak_bytes)}


def _within(gigabytes: int, run: Measurement) -> str:
    return target(f"under {gigabytes} GB", run.peak_bytes < gigabytes * 1e9)


def main() -> None:
    options = parse_options()
    cases = dict(zip(_CASES, (history_rows, expanding_rows, wide_rows, report_rows), strict=True))
    with open_workspace(options) as workspace:
        rows = [row for case in options.cases for row in cases[case](workspace, options)]
    print_table("scale", rows, _NOTES)


if __name__ == "__main__":
    main()
