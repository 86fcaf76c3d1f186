"""How often the verdict calls luck an edge, and how small an edge it finds.

Run it as `python -m benchmarks.verdict level`, or `power`. Real bars may be added to either.
"""

from argparse import ArgumentParser
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import t as student

import wfcv_assets as wfcv
from benchmarks.harness import markets
from benchmarks.harness.markets import RULES
from benchmarks.harness.table import Row, print_table, progress

CHASERS = tuple(markets.SCORES)
BY_CHANCE = ("random", "coin flips", "random spells")
SLOW = ("dip", "slow dip", "below its mean", "below the day's start")
FADERS = ("fade", "fell, then held", "bounce")
_NIGHT_FADERS = ("fade", "fade at night")
QUIET = ("calm", "calm, short", "night")
POWER = 0.8


class Case(NamedTuple):
    """A market for each seed, a horizon in bars or by the clock, and the rules tried on it."""

    market: Callable[[int], pd.DataFrame]
    horizon: str
    rules: Sequence[str]

    def runs(self, seeds: int) -> Iterator[tuple[str, pd.Series, pd.DataFrame]]:
        for seed in range(seeds):
            bars = self.market(seed)
            for rule in self.rules:
                yield rule, RULES[rule](bars, np.random.default_rng([seed, 2])), bars


def walk(weeks: int, bar_size: str = "15min", **options: float) -> Callable[[int], pd.DataFrame]:
    return partial(markets.walk, weeks=weeks, bar_size=bar_size, **options)


NO_EDGE = {
    "Drift and bounce, 12 weeks": Case(
        walk(12),
        "4 bars",
        [
            rule
            for rule in RULES
            if rule not in ("risky spells", "fell, then held", "fade at night")
        ],
    ),
    "Drift and bounce, 26 weeks": Case(walk(26), "16 bars", CHASERS),
    "Drift and bounce, 52 weeks": Case(walk(52), "4 bars", CHASERS),
    "Drift and bounce, hourly": Case(walk(104, "1h"), "48 bars", (*CHASERS, "below its mean")),
    "Bounce, opens that repeat closes": Case(walk(12, bounce=1.0), "1 bars", CHASERS),
    "Bounce, opens of their own": Case(partial(markets.quoted, weeks=12), "1 bars", CHASERS),
    "Ticks, some opens copied": Case(partial(markets.on_ticks, copied=0.1), "1 bars", FADERS),
    "Ticks, empty bars filled": Case(partial(markets.on_ticks, filled=0.2), "3 bars", FADERS),
    "Ticks, filled closes alone": Case(
        lambda seed: markets.on_ticks(seed, filled=0.3)[["close"]], "3 bars", FADERS
    ),
    "Night opens copied": Case(partial(markets.thin_nights, copied=1), "1 bars", _NIGHT_FADERS),
    "Night bars filled": Case(partial(markets.thin_nights, filled=0.5), "3 bars", _NIGHT_FADERS),
    "Night closes filled, alone": Case(
        lambda seed: markets.thin_nights(seed, filled=0.6)[["close"]], "1 bars", _NIGHT_FADERS
    ),
    "Daily opens that copy settlements": Case(markets.settled, "1 bars", ("to the middle", "fade")),
    "Daily, half of them copied": Case(
        partial(markets.settled, copied=0.5), "1 bars", ("to the middle", "fade")
    ),
    "A drift that turns": Case(markets.rise_then_fall, "24 bars", ("long spells", "early")),
    "Drift that grows with variance": Case(
        markets.paid_for_risk, "1 bars", ("random", "random spells", "calm", "night")
    ),
    "Two years up, one down": Case(
        markets.rise_then_fall, "120 bars", (*BY_CHANCE, "always on", *SLOW)
    ),
    "Falls behind halts": Case(
        partial(markets.halting, weeks=4),
        "15min",
        (*BY_CHANCE, "always on", "risky spells", "one hour", "calm, short"),
    ),
    "Volatility rises after falls": Case(
        markets.leveraged, "4 bars", ("volatility", *SLOW, *QUIET)
    ),
}
SPARSE = ("random", "momentum", "volatility", "one hour", "reversal, both ways")
# These leave the drift to be measured on few bars, or on wilder ones than their own.
ONE_SIDED = ("random, 30%", "calm", "night", "early")
PLANTED = {
    "Next bar": Case(partial(markets.quoted, weeks=26), "1 bars", SPARSE + ONE_SIDED),
    "Random walk": Case(walk(52, drift=0, bounce=0), "4 bars", SPARSE + ONE_SIDED),
    "Longer trades": Case(walk(52, drift=0, bounce=0), "12 bars", ("random",)),
}


def conclusions(case: Case, seeds: int) -> dict[str, Counter[str]]:
    """For each rule, how often each conclusion was reached. Every edge counts as "edge"."""
    found: dict[str, Counter[str]] = {rule: Counter() for rule in case.rules}
    for rule, direction, bars in case.runs(seeds):
        verdict = wfcv.evaluate(direction, bars, case.horizon).verdict
        found[rule]["edge" if verdict.edge else verdict.conclusion] += 1
    return found


def plain_test(direction: pd.Series, bars: pd.DataFrame, held: int) -> tuple[bool, float]:
    """Whether the mean gain is above zero by a t-test clustered by session, and its error."""
    gains = direction * (bars["close"].shift(-held) / bars["open"].shift(-1) - 1)
    gains = gains[direction != 0].dropna()
    sums = (gains - gains.mean()).groupby(wfcv.CME_GLOBEX.locate(gains.index).day).sum()
    error = np.sqrt(sums.pow(2).sum() * len(sums) / (len(sums) - 1)) / len(gains)
    return gains.mean() > student.ppf(0.975, len(sums) - 1) * error, error


class Power(NamedTuple):
    """The edge that is found four times in five: by the verdict, and by a t-test.

    No test that allows for drift has a ratio of the two below `floor`, if all bars are alike.
    """

    ours: float
    plain: float
    floor: float


def smallest_edges(case: Case, seeds: int) -> dict[str, Power]:
    held = int(case.horizon.split()[0])
    needed: dict[str, list[list[float]]] = {rule: [] for rule in case.rules}
    floors: dict[str, list[float]] = {rule: [] for rule in case.rules}
    for rule, direction, bars in case.runs(seeds):
        needed[rule].append(_edges_needed(direction, bars, held))
        # The part of an edge that all bars share is the same bars as a drift.
        position = _position(direction, held)
        floors[rule].append(np.sqrt(np.square(position).mean() / position.var()))
    edges = {rule: np.quantile(found, POWER, axis=0) for rule, found in needed.items()}
    return {rule: Power(*edges[rule], np.mean(floors[rule])) for rule in case.rules}


def _edges_needed(direction: pd.Series, bars: pd.DataFrame, held: int) -> list[float]:
    """The least edge that each test finds once it is planted in these very bars."""
    tests = (
        lambda moved: wfcv.evaluate(direction, moved, f"{held} bars").edge,
        lambda moved: plain_test(direction, moved, held)[0],
    )
    needed = []
    for finds in tests:
        # In standard errors of the plain test, over what one unit planted adds to a signal.
        low, high = 0.0, 8 * plain_test(direction, bars, held)[1] / _overlap(direction, held)
        for _ in range(7):
            middle = (low + high) / 2
            found = finds(markets.planted(bars, direction, middle, held))
            low, high = (low, middle) if found else (middle, high)
        needed.append(high)
    return needed


def _overlap(direction: pd.Series, held: int) -> float:
    """A trade also earns the pushes of the signals around it."""
    return np.square(_position(direction, held)).sum() / held / np.count_nonzero(direction)


def _position(direction: pd.Series, held: int) -> np.ndarray:
    """How many trades are open in each bar, longs less shorts."""
    return np.convolve(direction.to_numpy(float), np.ones(held))


def level_rows(cases: dict[str, Case], seeds: int) -> Iterator[Row]:
    for name, case in cases.items():
        progress(name)
        found = conclusions(case, seeds)
        total, worst = sum(found.values(), Counter()), max(found, key=lambda r: found[r]["edge"])
        yield {
            "Market": f"{name}; {case.horizon}",
            "Rules": str(len(found)),
            "Not judged": f"{(total['too few'] + total['holding']) / total.total():.0%}",
            "Called an edge": f"{total['edge'] / total.total():.1%}",
            "Worst rule": f"{found[worst]['edge'] / seeds:.1%} ({worst})",
        }


def power_rows(cases: dict[str, Case], seeds: int) -> Iterator[Row]:
    for name, case in cases.items():
        progress(name)
        for rule, (ours, plain, floor) in smallest_edges(case, seeds).items():
            cells = {"Rule": rule, "Ratio": f"{ours / plain:.2f}", "Floor": f"{floor:.2f}"}
            yield {"Market": f"{name}; {case.horizon}"} | cells


def with_random_signs(bars: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Real sizes of moves, with each bar's turned over by a toss, so that nothing is foreseen."""
    prices = bars[["open", "close"]].to_numpy().ravel()
    steps = np.append(0, prices[1:] / prices[:-1] - 1).reshape(-1, 2)
    signs = np.random.default_rng(seed).choice([-1, 1], (len(bars), 1))
    return markets.bars_of(signs * steps, bars.index)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("measure", choices=["level", "power"])
    add("bars", nargs="*", type=Path, help="ratio-adjusted bars, in place of simulated ones")
    add("--horizons", nargs="+", default=["1 bars", "5 bars"], help="for BARS (%(default)s)")
    add("--years", nargs=2, default=[None, None], metavar=("FIRST", "LAST"), help="of BARS")
    add("--runs", type=int, default=400, help="for each rule on each market (%(default)s)")
    options = parser.parse_args()
    level = options.measure == "level"
    rows = []
    for horizon in options.horizons:
        for path in options.bars:
            bars = wfcv.load_bars(path, adjustment="ratio").loc[slice(*options.years)]
            case = (
                Case(lambda _, bars=bars: bars, horizon, BY_CHANCE)
                if level
                else Case(partial(with_random_signs, bars), horizon, SPARSE + ONE_SIDED)
            )
            rows += (level_rows if level else power_rows)({path.name: case}, options.runs)
    if not options.bars:
        rows += level_rows(NO_EDGE, options.runs) if level else power_rows(PLANTED, options.runs)
    note = "" if level else " A ratio is the verdict's smallest edge over the plain t-test's."
    print_table("verdict", rows, [f"{options.runs} runs of each rule on each market.{note}"])


if __name__ == "__main__":
    main()
