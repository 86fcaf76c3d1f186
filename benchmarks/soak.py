"""A session of minute bars, fed line by line to the sensor of `wfcv ui`, which is killed midway.

The session is the last whole one of BARS, or of synthetic bars. At a fast --pace, an update
takes several bars, and a bar's delay includes the wait for the update before its own.
"""

import shutil
import sys
import time
from argparse import Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median

import dagster as dg
import numpy as np
import pandas as pd

from benchmarks.harness.bars import minute_bars, split_last_days, write_bars
from benchmarks.harness.feed import Feed
from benchmarks.harness.history import repeat_run
from benchmarks.harness.options import common_parser, reading_keys
from benchmarks.harness.project import EXPERIMENT, Keys, ScratchProject
from benchmarks.harness.table import Row, print_table, progress, target
from benchmarks.harness.ui import Server, serving, starting
from benchmarks.harness.workspace import Workspace, open_workspace
from wfcv_assets import load_bars
from wfcv_assets.cli.local.instance import open_instance
from wfcv_assets.functions.seals import stamp
from wfcv_assets.store.prune import size_of

_DATASET = {"bars": "bars"}
_COLUMNS = ["open", "high", "low", "close", "volume"]
_TABLES = ("bars", "features", "returns", "folds", "oos", "signals", "candidates")
_UPDATES_A_YEAR = 350_000
_FEWEST_REPEATS = 300
_SECONDS_OF_PATIENCE = 300
_NOTES = [
    "Early and late are the first and the last third. Every seventh line is written in two parts.",
    "A delay runs from the end of a bar's line to the first `oos` that holds it. The feed goes on "
    "through the kill, and the bars that waited for the restart are counted apart.",
    "For its history, the last update's run is then logged again and again, with real trimming. "
    "The year carries on its growth from the middle third to the last, and adds the results' "
    "and logs' bytes for each bar.",
]


class Observer:
    """Notes each publication as it appears, and its run before trimming deletes that."""

    def __init__(self, project: ScratchProject, instance: dg.DagsterInstance) -> None:
        self.published: list[tuple[float, pd.Timestamp]] = []
        self.updates: dict[str, float] = {}
        self.history_sizes: list[int] = []
        self._plan, self._instance, self._began = project.plan(), instance, time.time()
        self._manifest = self._plan.published.target / "manifest.json"
        self._seen = stamp(self._manifest)

    def look(self) -> None:
        if (now := stamp(self._manifest)) != self._seen:
            self._seen, until = now, self._plan.published.reread().manifest.issued_until
            self.published.append((time.time(), pd.Timestamp(until)))
            self.history_sizes.append(size_of(self._plan.project.dagster_folder))
            self.note_runs()

    def note_runs(self) -> None:
        done = dg.RunsFilter(statuses=[dg.DagsterRunStatus.SUCCESS])
        for record in reversed(self._instance.get_run_records(done, limit=4)):
            run, oos = record.dagster_run, dg.AssetKey([EXPERIMENT, "oos"])
            if record.start_time > self._began and oos in (run.asset_selection or ()):
                self.updates[run.run_id] = record.end_time - record.start_time

    def has(self, bar: pd.Timestamp) -> bool:
        return bool(self.published) and self.published[-1][1] >= bar

    def watch(self, server: Server, what: str, until: Callable[[], bool], seconds: float) -> None:
        server.wait_for(what, lambda: self.look() or until(), seconds, pause=0.02)


def soak(project: ScratchProject, session: pd.DataFrame, options: Namespace) -> list[Row]:
    plan = project.plan()
    feed = Feed(session, project.root / "bars" / "live.csv", options.pace)
    patience = len(session) * options.pace + _SECONDS_OF_PATIENCE
    with open_instance(plan.project) as instance:
        seen = Observer(project, instance)
        with serving(project) as server:
            feed.start()
            seen.watch(
                server, "a third", lambda: seen.has(session.index[len(session) // 3]), patience
            )
            # New features are stored in the middle of an update.
            before = stamp(features := plan.dataset.features.target / "manifest.json")
            seen.watch(server, "an update", lambda: stamp(features) != before, patience)
            server.kill()
        seen.look()
        killed_at = time.time()
        with starting(project) as server:
            seen.watch(server, "the last bar", lambda: seen.has(session.index[-1]), patience)
            server.wait_until_idle()
        seen.note_runs()
        failed = instance.get_runs_count(dg.RunsFilter(statuses=[dg.DagsterRunStatus.FAILURE]))
    return [
        _row("Bars, updates, failed runs", f"{len(session):,}, {len(seen.updates):,}, {failed}"),
        *_delays(session.index, np.array(feed.written), seen, killed_at),
        _early_and_late("Median s inside an update's run", [*seen.updates.values()], median),
        _early_and_late("Most MB of history", np.array(seen.history_sizes) / 1e6, max),
        *_year(project, [*seen.updates][-1], options.repeats),
    ]


def _delays(bars: pd.Index, written: np.ndarray, seen: Observer, killed_at: float) -> list[Row]:
    times, untils = zip(*seen.published, strict=True)
    shown = np.array(times)[pd.DatetimeIndex(untils).searchsorted(bars)]
    back_at = min(moment for moment in times if moment > killed_at)
    usual = (shown - written)[(shown < back_at) | (written > back_at)]
    return [
        _row("Median delay, s", f"{median(usual):.2f}", target("6 s", median(usual) <= 6)),
        _row("Worst delay, s", f"{usual.max():.2f}"),
        _row("Worst delay across the kill, s", f"{(shown - written)[shown == back_at].max():.2f}"),
    ]


def _year(project: ScratchProject, run: str, repeats: int) -> list[Row]:
    if not repeats:
        return []
    progress(f"{repeats:,} more updates of history")
    plan = project.plan()
    sizes, seconds = repeat_run(plan.project, run, repeats)
    middle, late = (max(part) for part in np.array_split(sizes, 3)[1:])
    history = late + max(late - middle, 0) / (repeats / 3) * _UPDATES_A_YEAR
    issued = size_of(plan.issued.folder)
    results = _size_on_disk(plan.project.home) - size_of(plan.project.dagster_folder) - issued
    per_bar = results / len(project.table("bars")) + issued / len(plan.issued.rows)
    year = history + per_bar * _UPDATES_A_YEAR
    return [
        _early_and_late(f"Most MB of history, {repeats:,} updates on", np.array(sizes) / 1e6, max),
        _row("CPU ms of trimming per update", f"{seconds * 1e3:.1f}"),
        _row(f"MB of history after {_UPDATES_A_YEAR:,} updates", f"{history / 1e6:,.0f}"),
        _row("MB with a year's results", f"{year / 1e6:,.0f}", target("under 1 GB", year < 1e9)),
    ]


def require_a_fresh_runs_tables(
    soaked: ScratchProject, fresh: ScratchProject, bars: pd.Index
) -> None:
    """And that each of these bars was issued once, with the signal that a fresh run gives it."""
    shutil.copytree(
        soaked.root, fresh.root, ignore=shutil.ignore_patterns("data"), dirs_exist_ok=True
    )
    fresh.run()
    for name in _TABLES:
        if not soaked.table(name).equals(fresh.table(name)):
            sys.exit(f"`{name}` differs from a fresh run's.")
    issued, signals = (
        rows[rows["ts"] >= bars[0]].reset_index(drop=True)
        for rows in (soaked.table("issued"), fresh.table("signals"))
    )
    if issued["ts"].tolist() != bars.tolist():
        sys.exit("`issued` does not hold each bar once.")
    if wrong := [name for name in signals if not _alike(issued[name], signals[name])]:
        sys.exit(f"`issued` differs from a fresh run's `signals` in {wrong}.")


def _alike(one: pd.Series, other: pd.Series) -> bool:
    return bool(((one == other) | (one.isna() & other.isna())).all())


def _size_on_disk(folder: Path) -> int:
    """Hard links count once."""
    return sum({stat.st_ino: stat.st_size for stat in map(Path.stat, folder.rglob("*"))}.values())


def _early_and_late(what: str, values: Sequence[float], sum_up: Callable[..., float]) -> Row:
    third = max(len(values) // 3, 1)
    return _row(what, f"{sum_up(values[:third]):.2f} early, {sum_up(values[-third:]):.2f} late")


def _row(what: str, result: str, verdict: str = "") -> Row:
    return {"Measure": what, "Result": result, "Target": verdict}


def _finished_project(history: pd.DataFrame, workspace: Workspace, keys: Keys) -> ScratchProject:
    project = workspace.empty_project("soak")
    write_bars(history, project.root / "bars" / "history.parquet")
    project.configure(_DATASET, keys)
    project.run()
    return project


def main() -> None:
    parser = common_parser("soak", __doc__, bars_needed=False)
    add = parser.add_argument
    add("--pace", type=float, default=0.25, help="seconds between bars (default 0.25)")
    add("--count", type=int, help="feed only the session's first COUNT bars")
    add("--repeats", type=int, default=600, help="more updates of history alone (default 600)")
    add("--weeks", type=int, default=64, help="of synthetic bars, without BARS (default 64)")
    options = parser.parse_args()
    if 0 < options.repeats < _FEWEST_REPEATS:
        parser.error(f"--repeats must be 0, or at least {_FEWEST_REPEATS} to see the history level")
    if options.bars:
        bars = load_bars(options.bars, **reading_keys(options))
    else:
        bars = minute_bars(options.weeks)
    history, session = split_last_days(bars, 1)
    session = session[_COLUMNS].iloc[: options.count]
    with open_workspace(options) as workspace:
        progress("the history")
        project = _finished_project(history, workspace, options.set)
        progress(f"{len(session):,} bars, for {len(session) * options.pace:.0f} s")
        rows = soak(project, session, options)
        progress("a fresh run")
        require_a_fresh_runs_tables(project, workspace.empty_project("fresh"), session.index)
    rows.append(_row("Tables equal a fresh run's, and each bar was issued once", "Yes"))
    print_table("soak", rows, _NOTES)


if __name__ == "__main__":
    main()
