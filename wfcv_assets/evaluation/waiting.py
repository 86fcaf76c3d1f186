"""Which trades wait, because the next open would flatter their signals."""

import numpy as np
import pandas as pd

from wfcv_assets.evaluation.ranking import mean, share
from wfcv_assets.evaluation.trades import Market
from wfcv_assets.market.prices import move

# In standard errors: a plain tendency, and a bias that could move a verdict.
_PLAIN = 2.0
_PLAIN_LEAN = 3.0
_NOTABLE_BOUNCE = 0.25
_NOTABLE_REMAINDER = 0.5
_MOST_UNCHANGED, _LONGEST_WAIT = 0.1, 10


def bars_to_wait(market: Market, rows: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """For each row: none, or enough that the close has nearly always changed."""
    unchanged = mean(np.diff(market.closes) == 0)
    enough = (bars for bars in range(1, _LONGEST_WAIT) if unchanged**bars <= _MOST_UNCHANGED)
    return _must_wait(market, rows, direction) * np.int32(next(enough, _LONGEST_WAIT))


def _must_wait(market: Market, rows: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """Signals decide together, so no trade waits for what then happened to it."""
    stale, signals = market.stale_after(rows), direction != 0
    copied, own = ((rows[signals & kind], direction[signals & kind]) for kind in (stale, ~stale))
    waits = stale & (_bounce_would_pay(market, *copied) or _lean_on_the_range(market, *copied))
    if market.is_daily:  # the close is a settlement, from hours before the bar was known
        return waits | market.absent.take(rows + 1, mode="clip")
    return waits | (~stale & _bounce_outlasts_the_open(market, *own))


def _bounce_would_pay(market: Market, rows: np.ndarray, direction: np.ndarray) -> bool:
    """Whether signals fade the last move, on bars whose moves tend to reverse.

    A close at the bid both looks like a fall and is a price that no buyer could have had.
    """
    if not len(rows):
        return False
    moves = np.sign(np.diff(market.closes, prepend=market.closes[0]))
    last_moves = moves[np.maximum.accumulate(np.arange(len(moves)) * (moves != 0))]
    fade = -_t_statistic(direction * last_moves[rows])
    pairs = (last_moves[:-1] * moves[1:])[market.stale[1:]]
    return bool(fade > _PLAIN and -fade * share(pairs.sum(), np.abs(pairs).sum()) > _NOTABLE_BOUNCE)


def _lean_on_the_range(market: Market, rows: np.ndarray, direction: np.ndarray) -> bool:
    """Whether signals follow a daily bar's high and low, which may come after its settlement."""
    if market.middles is None or not len(rows):
        return False
    # On a random walk, the middle of the range lies halfway along the bar's move.
    halfway = (market.opens + market.closes) / 2
    leans = np.nan_to_num(move(halfway, market.middles, market.unit))
    return _t_statistic(direction * (leans[rows] - mean(leans))) > _PLAIN_LEAN


def _bounce_outlasts_the_open(market: Market, rows: np.ndarray, direction: np.ndarray) -> bool:
    """Whether the first bar's gain could be bounce that is left in opens which repeat the close.

    Bounce that the other opens undo shows as a gain before the entry. Each open that repeats the
    close may hold as much again.
    """
    sessions = market.sessions
    goes_on = (rows + 1 < len(sessions)) & (sessions.take(rows + 1, mode="clip") == sessions[rows])
    rows, direction = rows[goes_on], direction[goes_on]
    if len(rows) < 2:
        return False
    opens = market.opens[rows + 1]
    before = direction * move(market.closes[rows], opens, market.unit)
    after = pd.Series(direction * move(opens, market.closes[rows + 1], market.unit))
    remainder = mean(before[before != 0]) * mean(before == 0)
    notable = _t_statistic(before) > _PLAIN and remainder > _NOTABLE_REMAINDER * after.sem()
    return bool(notable and after.mean() - _PLAIN * after.sem() < remainder)


def _t_statistic(values: np.ndarray) -> float:
    return share(values.sum(), np.sqrt(np.square(values).sum()))
