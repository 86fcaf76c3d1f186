"""How much of a planted edge each recipe finds, in real minute, quarter-hour and hourly bars.

A seed draws a stretch of the bars and the edge's particulars. Every recipe then walks forward on
the same rows, through `run_cv_pipeline`, long, with 5% of bars signalling.
"""

from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import wfcv_assets as wfcv
from benchmarks.harness.bars import resampled
from benchmarks.harness.edges import HELD_OUT, TUNING, Shape, caught_t, planted, stretch
from benchmarks.harness.table import Row, print_table, progress, target
from wfcv_assets.market.horizon import Horizon
from wfcv_assets.market.prices import trailing_volatility

_HORIZONS = {"1min": "15min", "15min": "1h", "1h": "4h"}
_SHAPES = {shape.__name__: shape for shape in (*TUNING, *HELD_OUT)}
_OURS, _CLASSIC, _TRAILING = "Scaled regression", "Classic", "30-bar regression"
_TARGETS = {_TRAILING: 1.5, _CLASSIC: 3}
_LEAST_T = 0.1
_NOTES = [
    "A cell is the t to expect: the planted return that the signals caught, over the standard "
    "error of their real returns, clustered by day. It is a mean over seeds.",
    "The 30-bar regression has the classic trees and rounds, and no clipping. `Tuned` gives it "
    "those of a scaled regression, so that only the scale differs.",
    f"In a geometric mean over shapes, a t under {_LEAST_T} counts as {_LEAST_T}.",
]


class Case(NamedTuple):
    bar_size: str
    shape: Shape
    seed: int


def parse_options() -> Namespace:
    parser = ArgumentParser(
        "python -m benchmarks.power",
        description=__doc__,
        formatter_class=RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("bars", metavar="BARS", help="a file or folder of one-minute bars")
    add("--hourly", metavar="BARS", help="a longer history of hourly bars")
    add("--sizes", nargs="+", choices=list(_HORIZONS), default=list(_HORIZONS))
    add("--shapes", nargs="+", choices=list(_SHAPES), default=list(_SHAPES))
    add("--seeds", type=int, default=3, help="for each shape and bar size (%(default)s)")
    add("--strength", type=float, default=8, help="the t of a year's ideal trades (%(default)s)")
    add("--folds", type=int, default=2, help="(%(default)s)")
    add("--val-weeks", type=int, default=13, help="(%(default)s)")
    add("--every-row", action="store_true", help="of minute bars; the default is one in 15")
    return parser.parse_args()


def recipes(bars: pd.DataFrame, horizon: str) -> Iterator[tuple[str, pd.DataFrame, dict[str, Any]]]:
    """Each recipe's name, its returns, and its keys for `run_cv_pipeline`."""
    raw, regression = wfcv.forward_returns(bars, horizon), {"target": "return"}
    volatility = trailing_volatility(bars["close"].to_numpy(), 30, "percent")
    trailing = raw["forward_return"] / np.where(volatility > 0, volatility, np.nan)
    yield _CLASSIC, raw, {}
    yield _TRAILING, raw.assign(forward_return=trailing), regression | {"clip_percentile": 100}
    yield "30-bar, tuned", raw.assign(outcome=trailing), regression
    yield _OURS, wfcv.forward_returns(bars, horizon, outcome="scaled"), regression


def measure(history: pd.DataFrame, case: Case, options: Namespace) -> dict[str, float]:
    """Each recipe's t on one planted edge."""
    horizon = _HORIZONS[case.bar_size]
    ahead = Horizon.resolve(horizon, pd.Timedelta(case.bar_size)).bars
    seed = case.seed * len(_SHAPES) + list(_SHAPES.values()).index(case.shape)
    real, folds = stretch(history, seed, options.folds, options.val_weeks)
    bars = planted(real, case.shape, ahead, options.strength, seed)
    # Neighbouring minutes have nearly the same label, so every recipe can do with fewer.
    step = ahead if case.bar_size == "1min" and not options.every_row else 1
    features = wfcv.builtin_features(bars).iloc[::step]
    noise, total = (wfcv.forward_returns(b, horizon)["forward_return"] for b in (real, bars))
    found = {}
    for name, returns, keys in recipes(bars, horizon):
        signals = wfcv.run_cv_pipeline(features, returns, folds, "long", workers=1, **keys).signals
        found[name] = caught_t(signals, noise, total)
    return found


def summarize(found: pd.DataFrame) -> list[Row]:
    """`found` has a column for each recipe, and a row for each bar size, shape and seed."""
    rows = []
    for kind, shapes in (("Tuning", TUNING), ("Held out", HELD_OUT)):
        part = found[found.index.isin([shape.__name__ for shape in shapes], "shape")]
        if part.empty:
            continue
        by_shape = part.groupby("shape", sort=False).mean()
        rows += [_row(name.replace("_", " "), t) for name, t in by_shape.iterrows()]
        for size, of_size in part.groupby("bar_size", sort=False):
            rows.append(_row(f"{kind}, {size} bars", _geometric_mean(of_size)))
        rows.append(_row(f"**{kind}, geometric mean**", _geometric_mean(part), judged=True))
    return rows


def _geometric_mean(found: pd.DataFrame) -> pd.Series:
    return np.exp(np.log(found.groupby("shape").mean().clip(lower=_LEAST_T)).mean())


def _row(title: str, t: pd.Series, judged: bool = False) -> Row:
    row = {"Edge": title} | {name: f"{value:.2f}" for name, value in t.items()}
    for name, wanted in _TARGETS.items() if judged else ():
        ratio = t[_OURS] / t[name]
        row[f"÷ {name}"] = target(f"{ratio:.2f}, against {wanted}", ratio >= wanted)
    return row


def main() -> None:
    options = parse_options()
    minutes = wfcv.load_bars(options.bars)
    histories = {size: resampled(minutes, size) for size in options.sizes}
    if options.hourly:
        histories["1h"] = resampled(wfcv.load_bars(options.hourly), "1h")
    found = {}
    for seed, size, name in product(range(options.seeds), options.sizes, options.shapes):
        found[size, name, seed] = measure(histories[size], Case(size, _SHAPES[name], seed), options)
        progress(
            f"{size} {name} {seed}: "
            + " ".join(f"{t:.2f}" for t in found[size, name, seed].values())
        )
    table = pd.DataFrame(found).T.rename_axis(["bar_size", "shape", "seed"])
    cells = table.groupby(["bar_size", "shape"]).mean()
    behind = cells.index[cells[_OURS] < cells[list(_TARGETS)].max(axis=1)]
    note = f"Shapes and bar sizes on which it is behind either rival: {list(behind) or 'none'}."
    print_table("power", summarize(table), [*_NOTES, note])


if __name__ == "__main__":
    main()
