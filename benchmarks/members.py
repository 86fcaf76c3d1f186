"""What a study costs beside its fits: 24 members from nothing, and 100 with nothing changed.

Both are of the classic recipe, on BARS resampled to 15 minutes.
"""

import json
from argparse import Namespace

from benchmarks.harness.measure import measure
from benchmarks.harness.options import common_parser, reading_keys
from benchmarks.harness.project import ScratchProject, fits_trained
from benchmarks.harness.table import Row, cost, print_table, progress, target
from benchmarks.harness.workspace import RUN_WITH_TIMERS, Workspace, open_workspace

_FITTED = {
    "horizon": ["1h", "2h", "4h"],
    "lightgbm.num_leaves": [7, 15],
    "label_percentile": [80, 90, 95, 97.5],
}
# Members that differ only in their threshold share fits, which keeps the first run short.
_UNCHANGED = {"signal_percentile": [half / 2 for half in range(100, 200)]}
_REPEATS = 3


def study(workspace: Workspace, options: Namespace, name: str, vary: dict) -> ScratchProject:
    project = ScratchProject(workspace.folder / name)
    project.root.mkdir(exist_ok=True)
    dataset = {"bars": str(options.bars), "resample": "15min", **reading_keys(options)}
    project.configure(dataset, options.set | {"vary": vary})
    return project


def fitted(workspace: Workspace, options: Namespace) -> Row:
    workspace.empty_project("fitted")
    run = measure(RUN_WITH_TIMERS, study(workspace, options, "fitted", _FITTED).root)
    outside = 1 - json.loads(run.stdout.splitlines()[-1])["seconds"] / run.seconds
    return {
        "Case": f"24 members from nothing, {fits_trained(run)} fits",
        **cost(run.seconds, run.peak_bytes),
        "Target": target(f"{outside:.1%} outside the learner, at most 20%", outside <= 0.2),
    }


def unchanged(workspace: Workspace, options: Namespace) -> Row:
    (project := study(workspace, options, "unchanged", _UNCHANGED)).run()
    run = sorted((project.run() for _ in range(_REPEATS)), key=lambda one: one.seconds)[1]
    return {
        "Case": f"100 members with nothing changed, the median of {_REPEATS}",
        **cost(run.seconds, run.peak_bytes),
        "Target": target("under 5 s", run.seconds < 5),
    }


def main() -> None:
    cases = {"fitted": fitted, "unchanged": unchanged}
    parser = common_parser("members", __doc__, bars_needed=True)
    parser.add_argument("--cases", nargs="+", choices=cases, default=list(cases))
    options, rows = parser.parse_args(), []
    with open_workspace(options) as workspace:
        for name in options.cases:
            progress(name)
            rows.append(cases[name](workspace, options))
    print_table("members", rows, [])


if __name__ == "__main__":
    main()
