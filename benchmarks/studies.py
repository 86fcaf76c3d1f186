"""How often a study is fooled by noise, and what it finds."""

from argparse import ArgumentParser
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness.studies import DAYS, alike, earning, judged, panel, rules
from benchmarks.harness.table import print_table, progress, target
from wfcv_assets import load_bars
from wfcv_assets.evaluation.joint import Leg, join_markets
from wfcv_assets.evaluation.selection import differences_from_the_first, overfitting
from wfcv_assets.evaluation.series import by_block
from wfcv_assets.evaluation.trials import weigh_trials

Found = dict[str, float]
Draw = Callable[[np.random.Generator], Found]


def members(
    rng: np.random.Generator, count: int, likeness: float, edge: float = 0, shared: bool = False
) -> list[Leg]:
    """The first has the `edge`, and the others as far as they are like it, unless it is shared."""
    signals = alike(rng, count, likeness)
    returns = panel(rng, 1)[0] + edge * (signals.mean(axis=0) if shared else signals[0])
    return [earning(signal, returns) for signal in signals]


def markets(rng: np.random.Generator, likeness: float, edge: float = 0) -> list[Leg]:
    """Ten that move and signal together, the youngest with half of the history."""
    starts = np.linspace(0, DAYS // 2, 10, dtype=int)
    each = zip(alike(rng, 10, likeness), panel(rng, 10, likeness), starts, strict=True)
    return [earning(signal[n:], (moves + edge * signal)[n:]) for signal, moves, n in each]


def real_markets(rng: np.random.Generator, each: Sequence[pd.DataFrame]) -> list[Leg]:
    """The same random weeks of longs in every market, held for five days."""
    days = pd.DatetimeIndex(np.unique(np.concatenate([bars.index for bars in each])))
    on = pd.Series((rng.random(len(days)) < 0.1).repeat(5)[: len(days)], days)
    return [judged([on.reindex(bars.index)], bars, 5)[0] for bars in each]


def verdicts(legs: Sequence[Leg]) -> Found:
    worth = weigh_trials([leg.series for leg in legs]).effective
    edges = [leg.excess.interval(worth)[0] > 0 for leg in legs]
    return {"Worth": worth, "Any edge": any(edges), "First has an edge": edges[0]}


def choice(legs: Sequence[Leg]) -> Found:
    ranked = sorted(legs, key=lambda leg: -leg.excess.t)
    luck, gains = by_block([leg.series for leg in ranked])
    gaps = differences_from_the_first([leg.excess for leg in ranked], luck)
    return verdicts(legs) | {
        "First ranks first": ranked[0] is legs[0],
        "Any called worse": any(high < 0 for _, _, high in gaps),
        "Overfitting": overfitting(gains),
    }


def joint(legs: Sequence[Leg]) -> Found:
    found = join_markets({"idea": {str(number): leg for number, leg in enumerate(legs)}})
    alone, edge = verdicts(legs), found["idea"].edge
    return alone | {"Any edge": alone["Any edge"] or edge, "Joint edge": edge}


THREE, TWINS = "An edge in 1 of 3 independent members", "That edge in 20 that share 97% of signals"
PLANTED, WEAK = "A larger edge in 1 of 50", "A weak edge in 10 markets"
RULES, REAL = "Noise: 50 rules, of mixed horizons and sides", "Noise: random longs in real markets"
CASES: dict[str, Draw] = {
    "Noise: 50 independent members": lambda rng: verdicts(members(rng, 50, 0)),
    "Noise: 50 alike members": lambda rng: verdicts(members(rng, 50, 0.9)),
    RULES: lambda rng: verdicts(list(rules(rng))),
    "Noise: 10 markets that move together": lambda rng: joint(markets(rng, 0.8)),
    THREE: lambda rng: verdicts(members(rng, 3, 0, 0.3)),
    TWINS: lambda rng: verdicts(members(rng, 20, 0.999, 0.3)),
    "That edge in 20 that share 90%": lambda rng: verdicts(members(rng, 20, 0.985, 0.3)),
    PLANTED: lambda rng: choice(members(rng, 50, 0.5, 0.6)),
    "Equal edges in 2 near twins": lambda rng: choice(members(rng, 2, 0.995, 0.5, shared=True)),
    "Equal edges in 10 alike members": lambda rng: choice(members(rng, 10, 0.9, 0.5, shared=True)),
    WEAK: lambda rng: joint(markets(rng, 0.3, 0.14)),
}


def measure(draw: Draw, runs: int) -> pd.Series:
    return pd.DataFrame(draw(np.random.default_rng(seed)) for seed in range(runs)).mean()


def targets(found: dict[str, pd.Series]) -> Iterator[str]:
    noise = [means for name, means in found.items() if name.startswith("Noise")]
    claimed = max(means["Any edge"] for means in noise)
    yield target("On noise, an edge of either kind in at most 5% of runs", claimed <= 0.05)
    three, twins = (found[name]["First has an edge"] for name in (THREE, TWINS))
    yield target("Twenty near twins cost no more power than three independent", twins >= three)
    yield target("An edge in 1 of 50 ranks first", found[PLANTED]["First ranks first"] >= 0.9)
    yield target("The joint verdict finds a weak, shared edge", found[WEAK]["Joint edge"] >= 0.8)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("daily", nargs="*", type=Path, help="files of ratio-adjusted daily bars")
    parser.add_argument("--runs", type=int, default=400, help="for each quick case (%(default)s)")
    options = parser.parse_args()
    cases = dict(CASES)
    if each := [load_bars(path, adjustment="ratio") for path in options.daily]:
        cases[REAL] = lambda rng: joint(real_markets(rng, each))
    runs = {name: options.runs // (4 if name in (PLANTED, RULES, REAL) else 1) for name in cases}
    found = {}
    for name, draw in cases.items():
        progress(name)
        found[name] = measure(draw, max(runs[name], 1))
    rows = [
        {"Case": name, "Runs": str(runs[name])}
        | {k: f"{v:.1f}" if k == "Worth" else f"{v:.1%}" for k, v in means.items()}
        for name, means in found.items()
    ]
    print_table("studies", rows, targets(found))


if __name__ == "__main__":
    main()
