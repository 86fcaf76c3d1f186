"""Bars that never traded, but were filled in: by `ffill`, or to line two markets up."""

import numpy as np
import pandas as pd

from wfcv_assets.evaluation.ranking import mean, share

_BEYOND_CHANCE = 3.0  # in standard errors
_NEARLY_ALL = 0.9


def with_copies_flattened(bars: pd.DataFrame) -> pd.DataFrame:
    """A copy of the bar before opens at a price from before the signal. It gets its close instead.

    On a tick grid a bar repeats the last one by chance, but no more often than it undoes it.
    """
    prices = [bars[name].to_numpy(float) for name in ("open", "close", "high", "low")]
    opens, closes = prices[:2]
    moved = opens[1:] != closes[1:]
    copies = moved & (opens[1:] == opens[:-1])
    for price in prices[1:]:
        copies &= (price[1:] == price[:-1]) | np.isnan(price[1:])
    undone = np.sum(moved & (opens[1:] == closes[:-1]) & (closes[1:] == opens[:-1]))
    if not share(copies.sum() - undone, np.sqrt(copies.sum() + undone)) > _BEYOND_CHANCE:
        return bars
    copies = np.append(False, copies)
    flat = {name: np.where(copies, closes, bars[name]) for name in ("open", "high", "low")}
    return bars.assign(**flat)


def filled_while_shut(unchanged: np.ndarray, is_open: np.ndarray) -> np.ndarray:
    """Which bars only stand in for breaks and weekends. None, if the market moves in those."""
    return unchanged & ~is_open & (mean(unchanged[~is_open]) > _NEARLY_ALL)


def first_traded(shut: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The first row from each of `rows` on that is not `shut`, or the one after the last."""
    if not shut.any():
        return rows
    traded = np.flatnonzero(np.append(~shut, True))
    return traded[traded.searchsorted(rows)]
