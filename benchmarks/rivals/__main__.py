"""Run wfcv and the rivals, and compare their time and their predictions."""

import json
import sys
from argparse import Namespace
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks import rivals
from benchmarks.harness.kinds import KINDS
from benchmarks.harness.measure import CHECKOUT, Measurement, measure
from benchmarks.harness.options import common_parser
from benchmarks.harness.project import ScratchProject, fold_count
from benchmarks.harness.table import Row, cost, print_table, target
from benchmarks.harness.workspace import Workspace, open_workspace
from benchmarks.rivals.environments import PACKAGES, python_for
from benchmarks.rivals.export import export_inputs, spread_folds

TITLES = {"bare": "Bare loop", "plain": "Plain nested recipe", **PACKAGES}
_KINDS_OF = {"bare": [*KINDS], "plain": ["classic"]}
_KINDS_OF |= dict.fromkeys(PACKAGES, ("classic", "regression"))
_DEFAULTS, _EXACT = "wfcv, defaults", "wfcv, `thin = 1`"
_LEAD_OVER_BARE = dict.fromkeys(KINDS, 5) | {"classic": 6}
_NOTES = [
    "wfcv's time is its whole process. A rival's is only its fits and predictions, on all "
    "cores: no imports, reading, features or labels. Memory is the whole process tree's.",
    "A rival's folds are evenly spread, and ratios compare seconds per fold.",
    "Only wfcv's defaults may thin the training rows; every other run fits on all of them.",
    "With --exact, the largest difference is from wfcv's `thin = 1` predictions: its `oos` for the "
    "plain recipe, and its largest candidate for the rest. Without, it is from the bare loop's.",
]


@dataclass(frozen=True)
class Result:
    seconds: float
    folds: int
    peak_bytes: int
    predictions: np.ndarray | None = None

    @property
    def per_fold(self) -> float:
        return self.seconds / self.folds


def parse_options() -> Namespace:
    parser = common_parser("rivals", rivals.__doc__, bars_needed=True)
    add = parser.add_argument
    add("--kinds", nargs="+", choices=list(KINDS), default=list(KINDS))
    add("--rivals", nargs="*", choices=TITLES, default=list(TITLES))
    add("--folds", type=int, metavar="N", help="time rivals on N evenly spread folds only")
    add("--exact", nargs="+", choices=list(KINDS), default=[], help="also run these with thin = 1")
    options = parser.parse_args()
    if options.set.keys() & {"target", "grid", "model"}:
        parser.error("the rivals are written for LightGBM with no grid, and --kinds sets `target`")
    return options


def run_rivals(
    workspace: Workspace, project: ScratchProject, pythons: dict[str, Path], folds: list[str]
) -> dict[str, Result]:
    results = {}
    with TemporaryDirectory(dir=workspace.folder) as inputs:
        export = cache(partial(export_inputs, project, folds, Path(inputs)))

        def run(rival: str, out: Path) -> Measurement:
            export()
            worker = [pythons[rival], "-m", "benchmarks.rivals.worker"]
            return measure([*worker, rival, inputs, out], CHECKOUT)

        for rival in pythons:
            # Beside the project, which is emptied whenever wfcv's code changes.
            out = workspace.folder / f"{project.root.name}-{rival}-on-{len(folds)}-folds.npz"
            work = partial(run, rival, out)
            process = workspace.once(out.stem, out.with_suffix(".json"), work, outlives_code=True)
            with np.load(out) as found:
                seconds, predictions = float(found["seconds"]), found["predictions"]
            results[rival] = Result(seconds, len(folds), process.peak_bytes, predictions)
    return results


def exact_predictions(project: ScratchProject, rival: str, folds: list[str]) -> np.ndarray:
    """wfcv's: the chosen ones for the rival that chooses, else those of all rounds."""
    if rival == "plain":
        table = project.table("oos")
    else:
        table = project.table("candidates").query("rounds == rounds.max()")
    return table.loc[table["fold"].isin(folds), "prediction"].to_numpy()


def compare(workspace: Workspace, kind: str, options: Namespace) -> list[Row]:
    pythons = {rival: python_for(rival) for rival in options.rivals if kind in _KINDS_OF[rival]}
    project, run = workspace.finished_project(options.bars, **KINDS[kind])
    folds = spread_folds(project, options.folds)
    found = run_rivals(workspace, project, pythons, folds)
    runs, expected = {_DEFAULTS: run}, {}
    if kind in options.exact:
        exact, runs[_EXACT] = workspace.finished_project(options.bars, **KINDS[kind], thin=1)
        workspace.notes.append(describe_overhead(kind, runs[_EXACT]))
        expected = {rival: exact_predictions(exact, rival, folds) for rival in found}
    elif "bare" in found:
        expected = dict.fromkeys(PACKAGES, found["bare"].predictions)
    ours = {name: Result(r.seconds, fold_count(r), r.peak_bytes) for name, r in runs.items()}
    return [
        describe(kind, name, result, ours[_DEFAULTS], expected.get(name))
        for name, result in (ours | found).items()
    ]


def describe(
    kind: str, name: str, result: Result, ours: Result, expected: np.ndarray | None
) -> Row:
    row = {"Kind": kind, "Run": TITLES.get(name, name), "Folds": str(result.folds)}
    row |= cost(result.seconds, result.peak_bytes) | {"s per fold": f"{result.per_fold:.2f}"}
    row["÷ defaults"] = f"{(lead := result.per_fold / ours.per_fold):.2f}x"
    if name == "bare":
        row["Target"] = target(f"{_LEAD_OVER_BARE[kind]}x", lead >= _LEAD_OVER_BARE[kind])
    if expected is not None:
        row["Largest difference"] = f"{np.abs(result.predictions - expected).max():.2g}"
    return row


def describe_overhead(kind: str, run: Measurement) -> str:
    inside = json.loads(run.stdout.splitlines()[-1])
    if not inside["seconds"]:
        sys.exit("The timers saw no LightGBM call: the fits ran in another process.")
    wall, cpu = 1 - inside["seconds"] / run.seconds, 1 - inside["cpu_seconds"] / run.cpu_seconds
    return (
        f"Not fitting or predicting, in the {kind} run with `thin = 1`: {wall:.1%} of wall time "
        f"({target('under 15%', wall < 0.15)}) and {cpu:.1%} of CPU time. These are the wall "
        "time when no thread is in LightGBM or its trees, and the CPU time outside them."
    )


def main() -> None:
    options = parse_options()
    with open_workspace(options) as workspace:
        rows = [row for kind in options.kinds for row in compare(workspace, kind, options)]
    print_table("rivals", rows, _NOTES + workspace.notes)


main()
