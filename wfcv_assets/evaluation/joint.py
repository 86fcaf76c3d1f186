"""One test of an idea across markets, in units of each market's volatility."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import comb
from typing import NamedTuple

import numpy as np

from wfcv_assets.evaluation.blocks import LEAST_BLOCKS, LEAST_TRADES, Estimate
from wfcv_assets.evaluation.earnings import Earnings
from wfcv_assets.evaluation.series import SessionSeries, by_block, summed_luck
from wfcv_assets.evaluation.trials import Trials, weigh_trials


class Leg(NamedTuple):
    """An idea in one market. `excess` is a share of the volatility of a trade after any bar.

    So is `fading`: how much less a signal earned if it was entered a bar later.
    """

    excess: Estimate
    trades: float
    series: SessionSeries
    fading: float = 0

    @classmethod
    def of(cls, earnings: Earnings) -> "Leg":
        scale, pooled = 1 / (earnings.volatility or np.nan), earnings.pooled
        fading = scale * (pooled["signal_return"] - pooled["late_return"])
        return cls(earnings.excess.scaled(scale), pooled["trades"], earnings.series, fading)


@dataclass(frozen=True)
class Joint:
    """The mean `excess` of an idea's `legs`, by market, and that of all but the strongest.

    It was also tried on `left_out` markets, so these may be the luckiest of all of them.
    """

    legs: dict[str, Leg]
    excess: Estimate
    strongest: str
    without_strongest: Estimate
    trials: Trials
    left_out: int

    @property
    def chances(self) -> float:
        """That luck had: in the choice of settings, and in that of the markets."""
        return self.trials.effective * comb(len(self.legs) + self.left_out, self.left_out)

    @property
    def interval(self) -> tuple[float, float]:
        return self.excess.interval(self.chances)

    @property
    def p_value(self) -> float:
        return self.excess.p_value(self.chances)

    @property
    def edge(self) -> bool:
        return self.interval[0] > 0

    @property
    def late_excess(self) -> float:
        """What is left of it if signals are entered a bar later."""
        fading, trades = np.array([(leg.fading, leg.trades) for leg in self.legs.values()]).T
        return self.excess.mean - float(np.average(fading, weights=trades))

    @property
    def gaining(self) -> int:
        return sum(leg.excess.mean > 0 for leg in self.legs.values())


def join_markets(
    ideas: Mapping[str, Mapping[str, Leg]], others: int = 0, left_out: int = 0
) -> dict[str, Joint]:
    """Each idea that can be judged, best first, allowing for all of them and for `others`."""
    known = {
        idea: {name: leg for name, leg in sorted(legs.items()) if leg.excess.error > 0}
        for idea, legs in ideas.items()
    }
    judged = {idea: legs for idea, legs in known.items() if _is_enough(list(legs.values()))}
    pooled = {idea: _pool(list(legs.values())) for idea, legs in judged.items()}
    series = [pooled[idea][1] if idea in pooled else None for idea in ideas]
    trials = weigh_trials(series + [None] * others)

    def joint(idea: str) -> Joint:
        legs = judged[idea]
        top = max(legs, key=lambda name: legs[name].excess.mean * legs[name].trades)
        rest, _ = _pool([leg for name, leg in legs.items() if name != top])
        return Joint(legs, pooled[idea][0], top, rest, trials, left_out)

    return {idea: joint(idea) for idea in sorted(judged, key=lambda i: (-pooled[i][0].t, i))}


def _is_enough(legs: Sequence[Leg]) -> bool:
    return (
        len(legs) > 1
        and sum(leg.trades for leg in legs) >= LEAST_TRADES
        and max(leg.excess.freedom for leg in legs) + 1 >= LEAST_BLOCKS
    )


def _pool(legs: Sequence[Leg]) -> tuple[Estimate, SessionSeries]:
    """The mean over all trades, and a series that has its luck.

    A market counts by its trades, so a short history counts for little. Weighing by its error
    would favour the markets that have yet to meet their bad days. Each keeps the error of its
    own test, and their series only say how they move together.
    """
    means, errors, freedoms = np.array([leg.excess for leg in legs]).T
    weights = np.array([leg.trades for leg in legs]) / sum(leg.trades for leg in legs)
    each = [leg.series for leg in legs]
    luck, _ = by_block(each)
    scales, variances = weights * errors / np.linalg.norm(luck, axis=0), (weights * errors) ** 2
    # Markets that seem to hedge each other get no credit for it, and they share their blocks.
    error = max(np.linalg.norm(luck @ scales), np.sqrt(variances.sum()))
    freedom = variances.sum() / (variances / freedoms).sum()
    estimate = Estimate(float(weights @ means), float(error), float(freedom))
    return estimate, summed_luck(each, scales)
