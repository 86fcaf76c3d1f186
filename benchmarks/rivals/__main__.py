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
from benchmarks.harness.measure import CHECKOUT, Measurement, measure
from benchmarks.harness.options import common_parser
from benchmarks.harness.project import ScratchProject, fold_count
from benchmarks.harness.table import Row, cost, print_table, target
from benchmarks.harness.workspace import Workspace, open_workspace
from benchmarks.rivals.environments import PACKAGES, python_for
from benchmarks.rivals.export import export_inputs, spread_folds

TITLES = {"bare": "Bare loop", "plain": "Plain nested recipe", **PACKAGES}
_DEFAULTS, _EXACT = "wfcv, defaults", "wfcv, `thin = 1`"
_SPEED_TARGETS = {"bare": (_DEFAULTS, 4), "plain": (_EXACT, 2)}


@dataclass(frozen=True)
class Result:
    seconds: float
    folds: int
    peak_bytes: int
    largest_difference: float | None = None

    @property
    def per_fold(self) -> float:
        return self.seconds / self.folds


def parse_options() -> Namespace:
    parser = common_parser("rivals", rivals.__doc__, bars_needed=True)
    parser.add_argument("--rivals", nargs="*", choices=TITLES, default=list(TITLES))
    parser.add_argument(
        "--folds", type=int, metavar="N", help="time rivals on N evenly spread folds only"
    )
    options = parser.parse_args()
    if options.set.get("target", "tail") != "tail" or "grid" in options.set:
        parser.error('the rivals are written for target = "tail" with no grid')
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
            out = project.root / f"{rival}-on-{len(folds)}-folds.npz"
            work = partial(run, rival, out)
            process = workspace.once(out.stem, out.with_suffix(".json"), work, outlives_code=True)
            with np.load(out) as found:
                difference = np.abs(found["predictions"] - expected(project, rival, folds)).max()
                seconds = float(found["seconds"])
            results[rival] = Result(seconds, len(folds), process.peak_bytes, difference)
    return results


def expected(project: ScratchProject, rival: str, folds: list[str]) -> np.ndarray:
    """wfcv's predictions: the chosen ones for the rival that chooses, else those of all rounds."""
    if rival == "plain":
        table = project.table("oos")
    else:
        table = project.table("candidates").query("rounds == rounds.max()")
    return table.loc[table["fold"].isin(folds), "prediction"].to_numpy()


def describe(name: str, results: dict[str, Result]) -> Row:
    result = results[name]
    row = {"Run": TITLES.get(name, name), "Folds": str(result.folds)}
    row |= cost(result.seconds, result.peak_bytes) | {"s per fold": f"{result.per_fold:.2f}"}
    row["÷ defaults"] = f"{result.per_fold / results[_DEFAULTS].per_fold:.2f}x"
    row["÷ `thin = 1`"] = f"{result.per_fold / results[_EXACT].per_fold:.2f}x"
    if result.largest_difference is not None:
        row["Largest difference"] = f"{result.largest_difference:.2g}"
    if name in _SPEED_TARGETS:
        ours, times = _SPEED_TARGETS[name]
        met = result.per_fold >= times * results[ours].per_fold
        row["Target"] = target(f"{times}x {ours}", met)
    return row


def describe_overhead(run: Measurement) -> str:
    inside = json.loads(run.stdout.splitlines()[-1])
    if not inside["seconds"]:
        sys.exit("The timers saw no LightGBM call: the fits ran in another process.")
    wall, cpu = 1 - inside["seconds"] / run.seconds, 1 - inside["cpu_seconds"] / run.cpu_seconds
    return (
        f"Not LightGBM, in the `thin = 1` run: {wall:.1%} of wall time "
        f"({target('under 15%', wall < 0.15)}) and {cpu:.1%} of CPU time. Timers wrap "
        "`lightgbm.Booster`'s constructor, `update`, `predict` and `model_to_string`; these are "
        "the wall time when none is running on any thread, and the CPU time outside them."
    )


def main() -> None:
    options = parse_options()
    pythons = {rival: python_for(rival) for rival in options.rivals}
    with open_workspace(options) as workspace:
        _, default_run = workspace.finished_project(options.bars)
        project, exact_run = workspace.finished_project(options.bars, thin=1)
        results = {
            name: Result(run.seconds, fold_count(run), run.peak_bytes)
            for name, run in ((_DEFAULTS, default_run), (_EXACT, exact_run))
        }
        folds = spread_folds(project, options.folds)
        results |= run_rivals(workspace, project, pythons, folds)
    notes = [
        "wfcv's time is its whole process. A rival's is only its fits and predictions, on all "
        "cores: no imports, reading, features or labels. Memory is the whole process tree's.",
        "Only wfcv's defaults may thin the training rows; every other run fits on all of them.",
        "The largest difference is from wfcv's `thin = 1` predictions: its `oos` for the plain "
        "recipe, and its largest candidate for the rest.",
        describe_overhead(exact_run),
    ]
    if pythons and len(folds) < fold_count(exact_run):
        notes.append(
            f"Rivals were timed on {len(folds)} evenly spread folds of {fold_count(exact_run)}, "
            "so ratios compare seconds per fold."
        )
    print_table("rivals", [describe(name, results) for name in results], notes + workspace.notes)


main()
