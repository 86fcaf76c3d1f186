"""One experiment's longs on another's shorts: a sign that both forecast the size of the move."""

from itertools import permutations
from typing import NamedTuple

import numpy as np

from wfcv_assets.evaluation.ranking import mean, share
from wfcv_assets.evaluation.study import Findings
from wfcv_assets.evaluation.wording import counted, number, percent

_MOST_MEMBERS = 6


class Clash(NamedTuple):
    """How the longs and the shorts fall on the `bars` that both score."""

    long: str
    short: str
    bars: int
    together: int
    of_long: float
    of_short: float
    by_chance: float

    def __str__(self) -> str:
        return (
            f"The longs of {self.long} and the shorts of {self.short} fire together on "
            f"{counted(self.together, 'bar')}: {percent(self.of_long, 0)} of the long signals and "
            f"{percent(self.of_short, 0)} of the short ones. Unrelated signals would on "
            f"{number(self.by_chance)}."
        )


class _Signals(NamedTuple):
    name: str
    known_at: np.ndarray
    direction: np.ndarray


def find_clashes(findings: Findings) -> list[Clash]:
    """Among the best few members, within each market. Those most above chance come first."""
    pairs = [
        (long.member, short.member)
        for long, short in permutations(findings.entries[:_MOST_MEMBERS], 2)
        if long.member.market == short.member.market
        and long.judgement.pooled["long_signals"]
        and short.judgement.pooled["short_signals"]
    ]
    if not findings.period:
        return []
    signals = {}
    for name, member in {one.name: one for pair in pairs for one in pair}.items():
        evidence = member.load().between(*findings.period)
        signals[name] = _Signals(name, evidence.instants("known_at"), evidence.direction)
    clashes = [_clash(signals[a.name], signals[b.name]) for a, b in pairs]
    return sorted((one for one in clashes if one.bars), key=lambda c: c.by_chance - c.together)


def _clash(long: _Signals, short: _Signals) -> Clash:
    _, ours, theirs = np.intersect1d(long.known_at, short.known_at, return_indices=True)
    buys, sells = long.direction[ours] > 0, short.direction[theirs] < 0
    both = int((buys & sells).sum())
    shares = share(both, buys.sum()), share(both, sells.sum())
    return Clash(long.name, short.name, len(buys), both, *shares, mean(buys) * sells.sum())
