"""Which trades wait, because the next open would flatter their signals."""

import numpy as np
import pandas as pd

from wfcv_assets.evaluation.ranking import mean, share
from wfcv_assets.evaluation.trades import Market, hourly_share
from wfcv_assets.market.prices import move

# In standard errors: a plain tendency, and a bias that could move a verdict.
_PLAIN, _VERY_PLAIN = 2.0, 3.0
_NOTABLE_BOUNCE = 0.25
_NOTABLE_REMAINDER, _BEYOND_REMAINDER = 0.25, 2.5
_LONGEST_WAIT = 100


def bars_to_wait(market: Market, rows: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """For each row: none, or enough that the signal's own close no longer pays."""
    waits = _must_wait(market, rows, direction)
    waiting = waits & (direction != 0)
    return waits * np.int32(_time_to_clear(market, rows[waiting], direction[waiting]))


def _time_to_clear(market: Market, rows: np.ndarray, direction: np.ndarray) -> int:
    """The least wait after which the trades gain little from the first change of the close.

    A close that lingers, as in bars that were filled in, pays its bounce only when it changes.
    """
    closes, held = market.closes, market.horizon.bars
    changes = np.append(np.flatnonzero(np.diff(closes)) + 1, len(closes) - 1)
    changed = changes[changes[:-1].searchsorted(rows, side="right")]
    gains, lives = direction * move(closes[rows], closes[changed], market.unit), changed - rows
    notable = _NOTABLE_BOUNCE * np.sqrt(np.square(gains[lives <= held]).sum())
    for wait in range(1, _LONGEST_WAIT):
        if gains[(lives > wait) & (lives <= wait + held)].sum() <= notable:
            return wait
    return _LONGEST_WAIT


def _must_wait(market: Market, rows: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """Signals decide together, so no trade waits for what then happened to it."""
    stale, signals = market.stale_after(rows), direction != 0
    copied, own = ((rows[signals & kind], direction[signals & kind]) for kind in (stale, ~stale))
    waits = np.where(stale, _close_would_pay(market, *copied), _repeats_would_pay(market, *own))
    # A daily close is a settlement, from hours before the bar was known.
    return waits | (market.absent.take(rows + 1, mode="clip") & market.is_daily)


def _close_would_pay(market: Market, rows: np.ndarray, direction: np.ndarray) -> bool:
    """Whether signals follow a clue to how far their own close is from the true price.

    A close at the bid looks like a fall, and is a price that no buyer could have had. A daily
    high or low may come after the settlement.
    """
    if not len(rows):
        return False
    changes = np.diff(market.closes, prepend=market.closes[0])
    moves = np.sign(changes)
    last_moves = moves[np.maximum.accumulate(np.arange(len(moves)) * (moves != 0))]
    # What counts is the bounce in the signals' own hours.
    alike = hourly_share(np.bincount(rows, minlength=len(moves)), market.hours)
    pairs = ((alike * last_moves)[:-1] * moves[1:])[market.stale[1:]]
    reversal = -share(pairs.sum(), np.abs(pairs).sum())
    fade, by_size = (-_t_statistic(direction * clue[rows]) for clue in (last_moves, changes))
    lean = _lean_on_the_range(market, rows, direction)
    plain = [fade] * (fade > _PLAIN) + [t for t in (by_size, lean) if t > _VERY_PLAIN]
    bounce_pays = any(t * reversal > _NOTABLE_BOUNCE for t in plain)
    return bounce_pays or (market.is_daily and lean > _VERY_PLAIN)


def _lean_on_the_range(market: Market, rows: np.ndarray, direction: np.ndarray) -> float:
    if market.middles is None:
        return 0.0
    # On a random walk, the middle of the range lies halfway along the bar's move.
    leans = move((market.opens + market.closes) / 2, market.middles, market.unit)
    leans[~np.isfinite(leans)] = 0
    return _t_statistic(direction * (leans[rows] - mean(leans)))


def _repeats_would_pay(market: Market, rows: np.ndarray, direction: np.ndarray) -> bool:
    """Whether the first bar's gain could be what lingers in those opens that repeat the close.

    The other opens show it as a gain before the entry, and each repeat may hold as much again.
    """
    sessions, followed = market.sessions, rows + 1 < len(market.sessions)
    followed &= market.is_daily | (sessions.take(rows + 1, mode="clip") == sessions[rows])
    rows, direction = rows[followed], direction[followed]
    opens, repeats = market.opens[rows + 1], market.repeats[rows + 1]
    before = pd.Series(direction * move(market.closes[rows], opens, market.unit)).mask(repeats)
    after = pd.Series(direction * move(opens, market.closes[rows + 1], market.unit))
    # The hours with the most repeats have the widest spreads.
    usual = before.groupby(market.hours[rows]).transform("mean").fillna(before.mean())
    remainder, gains = (usual * repeats).mean(), before.dropna().to_numpy()
    notable = _t_statistic(gains) > _PLAIN and remainder > _NOTABLE_REMAINDER * after.sem()
    return bool(notable and after.mean() - _BEYOND_REMAINDER * after.sem() < remainder)


def _t_statistic(values: np.ndarray) -> float:
    return share(values.sum(), np.sqrt(np.square(values).sum()))
