"""One test of an idea across markets, in units of each market's volatility."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wfcv_assets.evaluation.blocks import LEAST_BLOCKS, LEAST_TRADES, Estimate
from wfcv_assets.evaluation.earnings import Earnings
from wfcv_assets.evaluation.series import SessionSeries, by_block
from wfcv_assets.evaluation.trials import Trials, independent_worth


class Leg(NamedTuple):
    """An idea in one market. `excess` is a share of the volatility of a trade after any bar."""

    excess: Estimate
    trades: float
    series: SessionSeries

    @classmethod
    def of(cls, earnings: Earnings) -> "Leg":
        excess = earnings.excess.scaled(1 / (earnings.volatility or np.nan))
        return cls(excess, earnings.pooled["trades"], earnings.series)


@dataclass(frozen=True)
class Joint:
    """The mean `excess` of an idea's `legs`, by market, and that of all but the strongest."""

    legs: dict[str, Leg]
    excess: Estimate
    strongest: str
    without_strongest: Estimate
    trials: Trials

    @property
    def interval(self) -> tuple[float, float]:
        return self.excess.interval(self.trials.effective)

    @property
    def p_value(self) -> float:
        return self.excess.p_value(self.trials.effective)

    @property
    def edge(self) -> bool:
        return self.interval[0] > 0

    @property
    def gaining(self) -> int:
        return sum(leg.excess.mean > 0 for leg in self.legs.values())


def join_markets(ideas: Mapping[str, Mapping[str, Leg]], others: int = 0) -> dict[str, Joint]:
    """Each idea that can be judged, best first, allowing for all of them and for `others`."""
    known = {
        idea: {name: leg for name, leg in sorted(legs.items()) if leg.excess.error > 0}
        for idea, legs in ideas.items()
    }
    judged = {idea: legs for idea, legs in known.items() if _is_enough(list(legs.values()))}
    if not judged:
        return {}
    columns, _ = by_block([leg.series for legs in judged.values() for leg in legs.values()])
    ends = np.cumsum([len(legs) for legs in judged.values()])
    luck = dict(zip(judged, np.split(columns, ends[:-1], axis=1), strict=True))
    pooled = {idea: _pool(list(legs.values()), luck[idea]) for idea, legs in judged.items()}
    alike = independent_worth(np.column_stack([shared for _, shared in pooled.values()]))
    trials = Trials(len(ideas) + others, alike + len(ideas) - len(judged) + others)

    def joint(idea: str) -> Joint:
        names, legs = list(judged[idea]), list(judged[idea].values())
        top = int(np.argmax([leg.excess.mean * leg.trades for leg in legs]))
        rest, _ = _pool(legs[:top] + legs[top + 1 :], np.delete(luck[idea], top, axis=1))
        return Joint(judged[idea], pooled[idea][0], names[top], rest, trials)

    return {idea: joint(idea) for idea in sorted(judged, key=lambda i: (-pooled[i][0].t, i))}


def _is_enough(legs: Sequence[Leg]) -> bool:
    return (
        len(legs) > 1
        and sum(leg.trades for leg in legs) >= LEAST_TRADES
        and max(leg.excess.freedom for leg in legs) + 1 >= LEAST_BLOCKS
    )


def _pool(legs: Sequence[Leg], luck: np.ndarray) -> tuple[Estimate, np.ndarray]:
    """The mean over all trades, and its luck by block.

    A market counts by its trades, so a short history counts for little. Weighing by its error
    would favour the markets that have yet to meet their bad days. Each keeps the error of its
    own test, and `luck` only says how they move together.
    """
    means, errors, freedoms = np.array([leg.excess for leg in legs]).T
    weights = np.array([leg.trades for leg in legs]) / sum(leg.trades for leg in legs)
    shared = luck / np.linalg.norm(luck, axis=0) @ (weights * errors)
    variances = (weights * errors) ** 2
    # Markets that seem to hedge each other get no credit for it, and they share their blocks.
    error = np.sqrt(max(shared @ shared, variances.sum()))
    freedom = variances.sum() / (variances / freedoms).sum()
    return Estimate(float(weights @ means), float(error), float(freedom)), shared
