"""How often the verdict says that a choice among a rule's events beat taking them all.

Run it as `python -m benchmarks.events`. On these markets no choice is better than another.
"""

from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.harness import markets
from benchmarks.harness.markets import RULES, Rule
from benchmarks.harness.table import Row, print_table, progress
from wfcv_assets import CME_GLOBEX
from wfcv_assets.evaluation.events import compare_with_every_event
from wfcv_assets.evaluation.trades import Market


def breakout(bars: pd.DataFrame) -> pd.Series:
    close, before = bars["close"], bars["close"].shift().rolling(12)
    return (close > before.max()).astype(int) - (close < before.min()).astype(int)


def _rewarding_breakouts(seed: int) -> pd.DataFrame:
    """Every breakout, whenever it comes, moves the next bar its way by as much."""
    bars = markets.quoted(seed, 26, spread=0)
    return markets.planted(bars, breakout(bars), 5e-4, 1).assign(rule=breakout(bars))


# Each says on which bars it would take an event.
CHOICES: dict[str, Rule] = {
    **{name: RULES[name] for name in ("random, 30%", "long spells", "calm", "below its mean")},
    "longs": lambda bars, _: sides_of(bars) > 0,
    "busy": lambda bars, _: markets.strongest(markets.SCORES["volatility"](bars), 0.5),
    "after a gain": lambda bars, _: (
        (sides_of(bars).shift() * bars["close"].diff()).rolling(200).sum() > 0
    ),
}
CASES: dict[str, tuple[Callable[[int], pd.DataFrame], str]] = {
    "Drift and bounce": (partial(markets.walk, weeks=26), "8 bars"),
    "A steep drift": (partial(markets.walk, weeks=26, drift=0.1, bounce=0), "8 bars"),
    "Two years up, one down": (markets.rise_then_fall, "24 bars"),
    "Volatility rises after falls": (markets.leveraged, "4 bars"),
    "Every event gains alike": (_rewarding_breakouts, "1 bars"),
}


def sides_of(bars: pd.DataFrame) -> pd.Series:
    return bars["rule"] if "rule" in bars else breakout(bars)


def level_rows(runs: int) -> Iterator[Row]:
    for name, (make, horizon) in CASES.items():
        progress(name)
        found = []
        for seed in range(runs):
            bars, rng = make(seed), np.random.default_rng([seed, 2])
            market, sides = Market.of(bars, horizon, CME_GLOBEX, "percent"), sides_of(bars)
            for choice, takes in CHOICES.items():
                direction = (sides * takes(bars, rng)).to_numpy(np.int8)
                given = market, np.arange(len(bars)), direction, sides, CME_GLOBEX.timezone
                pooled = compare_with_every_event(*given, entry_delay=0).metrics(trials=1)
                unjudged = np.isnan(pooled["choice_gain_low"])
                found.append((choice, pooled["beat_every_event"], unjudged))
        table = pd.DataFrame(found, columns=["choice", "beat", "unjudged"])
        each = table.groupby("choice")["beat"].mean()
        yield {
            "Market": f"{name}; {horizon}",
            "Not judged": f"{table['unjudged'].mean():.0%}",
            "Said to beat": f"{each.mean():.1%}",
            "Worst choice": f"{each.max():.1%} ({each.idxmax()})",
        }


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100, help="for each choice (%(default)s)")
    runs = parser.parse_args().runs
    note = f"{runs} runs of each of {len(CHOICES)} choices on each market."
    print_table("events", list(level_rows(runs)), [note])


if __name__ == "__main__":
    main()
