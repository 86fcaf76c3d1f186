"""How long each command, and the Python API, takes on a finished project, as a whole process."""

import sys

from benchmarks.harness.measure import measure
from benchmarks.harness.options import common_parser
from benchmarks.harness.project import EXPERIMENT, WFCV, fold_count
from benchmarks.harness.table import cost, print_table, progress
from benchmarks.harness.workspace import open_workspace

_COMMANDS = (
    "status",
    f"explain {EXPERIMENT}",
    f"export {EXPERIMENT} signals signals.parquet",
    f"export {EXPERIMENT} signals signals.csv",
    f"export {EXPERIMENT} features features.parquet",
    "report",
    f"audit {EXPERIMENT}",
)
_TABLE = f"wfcv.load_table('{EXPERIMENT}', '{{}}')"
_PYTHON = {
    "`load_table` of `signals`": _TABLE.format("signals"),
    "`evaluate` of those signals": (
        f"wfcv.evaluate({_TABLE.format('signals')}.set_index('ts')['direction'], "
        f"{_TABLE.format('bars')}.set_index('ts'), '5 bars')"
    ),
}


def main() -> None:
    options = common_parser("commands", __doc__, bars_needed=True).parse_args()
    with open_workspace(options) as workspace:
        project, first = workspace.finished_project(options.bars)
        runs = {f"`wfcv run` from nothing, {fold_count(first)} folds": first}
        for command in _COMMANDS:
            progress(command)
            runs[f"`wfcv {command}`"] = measure([*WFCV, *command.split()], project.root)
        for case, code in _PYTHON.items():
            script = f"import wfcv_assets as wfcv; {code}"
            runs[case] = measure([sys.executable, "-c", script], project.root)
    rows = [{"Case": case, **cost(run.seconds, run.peak_bytes)} for case, run in runs.items()]
    print_table("commands", rows, workspace.notes)


if __name__ == "__main__":
    main()
