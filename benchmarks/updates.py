"""How long a finished project takes to follow a change, by command line, sensor and backfill.

The last days of BARS are held back. They arrive whole, or bar by bar in a CSV file that grows.
"""

import random
import shutil
import sys
import time
from argparse import Namespace

import dagster as dg
import pandas as pd

from benchmarks.harness import own_features
from benchmarks.harness.bars import split_last_days, write_bars
from benchmarks.harness.measure import Measurement, MemoryWatch, measure
from benchmarks.harness.options import common_parser, reading_keys
from benchmarks.harness.project import EXPERIMENT, WFCV, ScratchProject, fits_trained
from benchmarks.harness.table import Row, cost, print_table, progress, target
from benchmarks.harness.ui import Server, serving
from benchmarks.harness.workspace import Workspace, open_workspace
from wfcv_assets import load_bars
from wfcv_assets.cli.local.instance import open_instance

_DATASET = {"bars": "bars"}
_BACKFILL_TAG = "dagster/backfill"
_REPEATS = 5
_SECONDS_FOR_SENSOR = 300
_NOTES = [
    f"`--help`, no change and one more bar are each the median of {_REPEATS}.",
    "A command's time is its whole process, report included. The sensor's runs from the file's "
    "arrival to the new `oos`. With the UI up, memory includes its server and daemon.",
    "Both refits of all folds start from an empty fit cache, and are timed by Dagster from the "
    "start of the first run to the end of the last. The sensor is stopped for the backfill.",
]


def project_on(history: pd.DataFrame, workspace: Workspace, options: Namespace) -> ScratchProject:
    project = workspace.empty_project("updates")
    write_bars(history, project.root / "bars" / "history.parquet")
    project.configure(_DATASET, options.set)
    if options.keep:  # fits are cached by content, so a kept project's serve here too
        finished, _ = workspace.finished_project(options.bars)
        shutil.copytree(finished.plan().cache.folder, project.plan().cache.folder)
    project.run()
    return project


def by_command_line(
    project: ScratchProject, rewritten: pd.DataFrame, new_day: pd.DataFrame, options: Namespace
) -> list[Row]:
    def update(case: str, limit: float | None) -> Row:
        run = project.run()
        row = _row(case, run.seconds, run.peak_bytes, limit)
        return row | {"s to `oos`": f"{project.seconds_to_oos(run):.2f}", **_fits(run)}

    helped = _median([measure([*WFCV, "--help"], project.root) for _ in range(_REPEATS)])
    unchanged = _median([project.run() for _ in range(_REPEATS)])
    rows = [
        _row("`wfcv --help`", helped.seconds, helped.peak_bytes, 0.5),
        _row("Nothing changed", unchanged.seconds, unchanged.peak_bytes, 3) | _fits(unchanged),
    ]
    write_bars(rewritten, project.root / "bars" / "history.parquet")
    rows.append(update("One more day, the one file rewritten", 10))
    write_bars(new_day, project.root / "bars" / "day-1.parquet")
    rows.append(update("One more day, in a new file", 10))
    percentile = round((project.plan().settings.signal_percentile + 50) / 2, 1)
    project.configure(_DATASET, options.set | {"signal_percentile": percentile})
    return [*rows, update("A new `signal_percentile`", None)]


class Feed:
    """Appends a session's bars to a CSV file. The first, which renews the report, is not timed."""

    def __init__(self, project: ScratchProject, session: pd.DataFrame) -> None:
        self._path = project.root / "bars" / "feed.csv"
        lines = session[["open", "high", "low", "close", "volume"]].to_csv().splitlines(True)
        self._lines = iter(lines)
        self.append()
        self.append()
        project.run()

    def append(self) -> None:
        with self._path.open("a") as file:
            file.write(next(self._lines))


def one_more_bar(project: ScratchProject, feed: Feed, case: str, limit: float) -> Row:
    runs = []
    for _ in range(_REPEATS):
        feed.append()
        runs.append(run := project.run())
        project.seconds_to_oos(run)
    return _row(case, (run := _median(runs)).seconds, run.peak_bytes, limit) | _fits(run)


def with_own_features(project: ScratchProject, feed: Feed, options: Namespace) -> Row:
    shutil.copy(own_features.__file__, project.root / "own.py")
    project.configure(_DATASET | {"features": ["builtin", "own.py:build"]}, options.set)
    project.run()
    return one_more_bar(project, feed, "One more bar, with 15 features of one's own", 3)


def by_sensor(project: ScratchProject, server: Server, feed: Feed) -> Row:
    def delay() -> float:
        server.wait_until_idle()
        time.sleep(random.uniform(1, 6))  # anywhere in the daemon's round
        before = project.plan().published
        feed.append()
        appended_at = time.time()

        def grown() -> bool:
            return before.reread().manifest.rows > before.manifest.rows

        server.wait_for("a new `oos`", grown, _SECONDS_FOR_SENSOR)
        return project.published_at() - appended_at

    with MemoryWatch(server.process.pid) as memory:
        delays = sorted(delay() for _ in range(_REPEATS))
    case = f"One more bar, by sensor (at worst {delays[-1]:.2f} s)"
    return _row(case, delays[_REPEATS // 2], memory.peak_bytes, 6)


def refit_by_command_line(project: ScratchProject) -> tuple[float, Measurement]:
    shutil.rmtree(project.plan().cache.folder)
    run = project.run()
    with open_instance(project.plan().project) as instance:
        [record] = instance.get_run_records(dg.RunsFilter(job_name=f"{EXPERIMENT}_folds"), limit=1)
    return record.end_time - record.start_time, run


def refit_by_backfill(project: ScratchProject, server: Server, command_seconds: float) -> Row:
    plan = project.plan()
    server.stop_sensor()
    time.sleep(3)  # a tick that is under way must not see the cache gone
    shutil.rmtree(plan.cache.folder)
    with open_instance(plan.project) as instance, MemoryWatch(server.process.pid) as memory:
        earlier = set(instance.get_run_ids())
        launched_at = time.time()
        server.launch_backfill([fold.name for fold in plan.folds])

        def runs() -> list[dg.RunRecord]:
            return [r for r in instance.get_run_records() if r.dagster_run.run_id not in earlier]

        def ended() -> bool:
            if not (started := runs()) or not all(record.end_time for record in started):
                return False
            # Dagster may split a backfill into several runs, with pauses between them.
            failed = any(record.dagster_run.is_failure for record in started)
            return failed or project.published_at() > launched_at

        server.wait_for("the backfill", ended, 300 + 3 * command_seconds, pause=2)
        records = runs()
    if not all(r.dagster_run.is_success and _BACKFILL_TAG in r.dagster_run.tags for r in records):
        sys.exit("The backfill failed, or another run did its work.")
    seconds = max(r.end_time for r in records) - min(r.start_time for r in records)
    ratio = seconds / command_seconds
    each = " + ".join(f"{r.end_time - r.start_time:.2f}" for r in reversed(records))
    case = f"Refit all folds, by UI backfill ({each} s inside runs)"
    row = _row(case, seconds, memory.peak_bytes)
    return row | {"Target": target(f"{ratio:.2f}x the command line, at most 1.10x", ratio <= 1.1)}


def _row(case: str, seconds: float, peak_bytes: int, limit: float | None = None) -> Row:
    verdict = target(f"under {limit} s", seconds < limit) if limit else ""
    return {"Case": case, **cost(seconds, peak_bytes), "Target": verdict}


def _fits(run: Measurement) -> Row:
    return {"Fits": str(fits_trained(run))}


def _median(runs: list[Measurement]) -> Measurement:
    return sorted(runs, key=lambda run: run.seconds)[len(runs) // 2]


def main() -> None:
    parser = common_parser("updates", __doc__, bars_needed=True)
    parser.add_argument("--skip", nargs="+", choices=["sensor", "backfill", "own"], default=[])
    options = parser.parse_args()
    history, *days = split_last_days(load_bars(options.bars, **reading_keys(options)), 3)
    with open_workspace(options) as workspace:
        progress("command line")
        project = project_on(history, workspace, options)
        rows = by_command_line(project, pd.concat([history, days[0]]), days[1], options)
        feed = Feed(project, days[2])
        rows.append(one_more_bar(project, feed, "One more bar", 2))
        if "sensor" not in options.skip:
            progress("sensor")
            with serving(project) as server:
                rows.append(by_sensor(project, server, feed))
        if "backfill" not in options.skip:
            progress("backfill")
            seconds, run = refit_by_command_line(project)
            case = "Refit all folds, by command line"
            rows.append(_row(case, seconds, run.peak_bytes) | _fits(run))
            with serving(project) as server:
                rows.append(refit_by_backfill(project, server, seconds))
        if "own" not in options.skip:
            progress("own features")
            rows.append(with_own_features(project, feed, options))
    print_table("updates", rows, _NOTES)


if __name__ == "__main__":
    main()
