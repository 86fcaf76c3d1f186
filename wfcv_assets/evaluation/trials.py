"""How many independent tries a set of trials is worth.

Each trial keeps its own test. Resampling their sessions together only finds how often luck
favours any of them, against how often it favours one (Westfall and Young's least p-value).
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from wfcv_assets.evaluation.blocks import LEAST_BLOCKS, LEVEL
from wfcv_assets.evaluation.series import SessionSeries, by_block

_DRAWS, _SEED = 5000, 0
_DRAWS_AT_ONCE = 500
_AMPLE_BLOCKS = 100


@dataclass(frozen=True)
class Trials:
    """`count` settings were tried, and they give luck as many chances as `effective` would."""

    count: int
    effective: float


def weigh_trials(trials: Collection[SessionSeries | None]) -> Trials:
    """One with no series, or too short a one, counts as independent of all the rest."""
    known = [one for one in trials if one and len(np.unique(one.block)) >= LEAST_BLOCKS]
    if len(known) < 2:
        return Trials(max(len(trials), 1), max(len(trials), 1))
    # On a handful of blocks any trials look alike, so one slow trial may not set their length.
    luck, _ = by_block(known, longest=max(min(map(len, known)) // (2 * LEAST_BLOCKS), 1))
    alike = independent_worth(luck)
    return Trials(len(trials), alike + len(trials) - len(known))


def independent_worth(luck: np.ndarray) -> float:
    """From 1, for columns that are copies of each other, to their number. Rows are blocks."""
    distinct = np.unique(luck, axis=1)  # sorted too, so that their order cannot matter
    if (count := distinct.shape[1]) == 1:
        return 1.0
    if len(luck) >= _AMPLE_BLOCKS:
        return _resampled_worth(distinct)
    # On few blocks even unrelated columns look alike, so shuffled ones set the top of the scale.
    unrelated = _resampled_worth(np.random.default_rng(_SEED).permuted(distinct, axis=0))
    stretch = np.log(count) / np.log(max(unrelated, np.sqrt(count)))
    return float(min(_resampled_worth(distinct) ** stretch, count))


def _resampled_worth(luck: np.ndarray) -> float:
    # Ranks put all columns on one scale, whatever their tails. Each tail is a sample of its own:
    # a trial and its mirror image are two chances of an edge.
    order = resampled(luck).T.argsort()
    ranks = np.empty_like(order)
    np.put_along_axis(ranks, order, np.arange(_DRAWS), axis=1)
    luckiest = np.concatenate([ranks.min(axis=0), _DRAWS - 1 - ranks.max(axis=0)])
    rank = np.quantile(luckiest, LEVEL / 2, method="lower")
    any_of_them, one = np.mean(luckiest <= rank), (rank + 1) / _DRAWS
    return float(np.clip(np.log1p(-any_of_them) / np.log1p(-one), 1, luck.shape[1]))


def resampled(luck: np.ndarray) -> np.ndarray:
    """The columns' totals, less their own, in each of the same seeded draws of the rows."""
    chunks = np.split(_times_drawn(len(luck)), _DRAWS // _DRAWS_AT_ONCE)
    return np.concatenate([(chunk - 1.0) @ luck for chunk in chunks])


@lru_cache(maxsize=2)
def _times_drawn(blocks: int) -> np.ndarray:
    from arch.bootstrap import IIDBootstrap  # takes over a second

    draws = IIDBootstrap(np.arange(blocks), seed=_SEED).bootstrap(_DRAWS)
    return np.array([np.bincount(rows, minlength=blocks).astype(np.uint8) for (rows,), _ in draws])
