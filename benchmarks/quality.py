"""What thinning costs: each variant's out-of-sample scores against `thin = 1`, on both sides.

Every --thin is tried with every --lightgbm. The `thin = 1` baseline gets neither.

With --kinds, it scores the default thinning of each kind of experiment instead, on a few folds.
"""

from argparse import Namespace
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
from sklearn.metrics import log_loss, roc_auc_score

from benchmarks.harness import losses
from benchmarks.harness.bars import minute_bars, resampled, write_bars
from benchmarks.harness.kinds import KINDS
from benchmarks.harness.options import common_parser, reading_keys, toml_keys
from benchmarks.harness.project import ScratchProject
from benchmarks.harness.table import Row, cost, print_table, target
from benchmarks.harness.workspace import Workspace, open_workspace
from wfcv_assets import load_bars
from wfcv_assets.ingest.files import find_files
from wfcv_assets.records import fingerprint
from wfcv_assets.store.files import stat_fingerprint

_NOTES = [
    "AUC and log loss are means over the complete folds. The signal rate pools every bar.",
    "Targets against `thin = 1`: AUC within 0.004, log loss within 1%, signal rate within 10%.",
    "`Thinned` is one in how many of the rows outside the tail the fits kept.",
]
_PLANTED_NOTE = (
    "The late return is a signal's mean signed return when entered one bar late, in basis "
    "points, with the report's interval."
)


@dataclass(frozen=True)
class Scores:
    auc: float
    log_loss: float
    signal_rate: float
    late_return: np.ndarray  # the mean, and its interval


def parse_options() -> Namespace:
    parser = common_parser("quality", __doc__, bars_needed=False)
    add = parser.add_argument
    add("--thin", nargs="+", type=_thin, default=["auto"], metavar="auto|N")
    add("--lightgbm", nargs="+", type=toml_keys, default=[{}], metavar="KEYS", help="max_bin=63")
    add("--sides", nargs="+", choices=["long", "short"], default=["long", "short"])
    add("--resample", metavar="SIZE", help="make larger bars first, such as 5min")
    add(
        "--planted",
        nargs="?",
        type=float,
        const=0.2,
        metavar="EDGE",
        help="in place of BARS, synthetic one-minute bars with this trend (%(const)s)",
    )
    add("--weeks", type=int, default=104, help="the length of planted bars (%(default)s)")
    add("--kinds", nargs="*", choices=list(KINDS), help="all, if none is named")
    add("--seeds", type=int, default=1, help="for each kind and planted shape (%(default)s)")
    options = parser.parse_args()
    if (options.bars is None) == (options.planted is None):
        parser.error("give either BARS or --planted")
    return options


def bar_file(workspace: Workspace, options: Namespace) -> Path:
    """BARS itself, or bars made once in the workspace so that projects on them can be reused."""
    if options.bars and not options.resample:
        return options.bars
    if options.bars:
        source = stat_fingerprint(find_files(str(options.bars), Path.cwd()))
        name = f"{options.bars.stem}-{fingerprint(source, reading_keys(options))[:8]}"
    else:
        name = f"planted-{options.planted}-{options.weeks}-weeks"
    if (path := workspace.folder / f"{name}-{options.resample or '1min'}.parquet").exists():
        return path
    if options.bars:
        bars = load_bars(options.bars, **reading_keys(options))
    else:
        bars = minute_bars(options.weeks, options.planted)
    return write_bars(resampled(bars, options.resample) if options.resample else bars, path)


def score(project: ScratchProject) -> Scores:
    oos, complete = project.table("oos"), project.table("folds").query("complete")["fold"]
    labelled = oos[oos["fold"].isin(complete)].dropna(subset="label")
    folds = [
        (rows["label"], rows["prediction"])
        for _, rows in labelled.groupby("fold")
        if rows["label"].nunique() == 2
    ]
    pooled = project.table("metrics").query("fold.isna()").set_index("metric")["value"]
    return Scores(
        np.mean([roc_auc_score(*fold) for fold in folds]),
        np.mean([log_loss(*fold) for fold in folds]),
        oos["signal"].mean(),
        pooled[["late_return", "late_return_low", "late_return_high"]].to_numpy(),
    )


def describe(scores: Scores, exact: Scores, planted: bool) -> Row:
    auc = scores.auc - exact.auc
    loss, rate = scores.log_loss / exact.log_loss - 1, scores.signal_rate / exact.signal_rate - 1
    row = {
        "AUC": f"{scores.auc:.4f}",
        "Log loss": f"{scores.log_loss:.4f}",
        "Signal rate": f"{scores.signal_rate:.2%}",
    }
    if planted:
        mean, low, high = 1e4 * scores.late_return
        row["Late return"] = f"{mean:.2f} ({low:.2f} to {high:.2f})"
    if scores is not exact:
        row["Δ AUC"] = target(f"{auc:+.4f}", abs(auc) <= 0.004)
        row["Δ log loss"] = target(f"{loss:+.2%}", abs(loss) <= 0.01)
        row["Δ signal rate"] = target(f"{rate:+.1%}", abs(rate) <= 0.1)
    return row


def compare(workspace: Workspace, bars: Path, side: str, options: Namespace) -> list[Row]:
    variants = [(1, {}), *product(options.thin, options.lightgbm)]
    runs = [workspace.finished_project(bars, side=side, thin=t, lightgbm=k) for t, k in variants]
    scores, (_, exact_run) = [score(project) for project, _ in runs], runs[0]
    return [
        {
            "Side": side,
            "Variant": ", ".join(f"{k} = {v}" for k, v in ({"thin": thin} | lightgbm).items()),
            "Thinned": _thinning_used(project),
            **cost(run.seconds, run.peak_bytes),
            "Speed": f"{exact_run.seconds / run.seconds:.2f}x",
            **describe(one, scores[0], options.planted is not None),
        }
        for (thin, lightgbm), (project, run), one in zip(variants, runs, scores, strict=True)
    ]


def _thinning_used(project: ScratchProject) -> str:
    cache, keys = project.plan().cache, project.table("folds")["model"].dropna()
    return ", ".join(map(str, sorted({cache.stored(key).manifest.thin for key in keys})))


def _thin(text: str) -> str | int:
    return text if text == "auto" else int(text)


def main() -> None:
    options = parse_options()
    with open_workspace(options) as workspace:
        bars = bar_file(workspace, options)
        if options.kinds is not None:
            history = load_bars(bars, **(reading_keys(options) if bars == options.bars else {}))
            rows = [losses.loss_row(history, kind, options) for kind in options.kinds or KINDS]
            return print_table("quality", rows, losses.NOTES)
        rows = [row for side in options.sides for row in compare(workspace, bars, side, options)]
    notes = _NOTES + [_PLANTED_NOTE] * (not options.bars) + workspace.notes
    return print_table("quality", rows, notes)


if __name__ == "__main__":
    main()
