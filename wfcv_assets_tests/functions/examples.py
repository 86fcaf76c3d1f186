"""Labels, rules and weights as a user would write them. Projects import this very file."""

import numpy as np
import pandas as pd


def ends(bars, rows):
    return bars.index.to_series().shift(-rows)


def ahead(bars, rows):
    return bars["close"].pct_change(rows).shift(-rows)


def scaled_move(bars):
    volatility = bars["close"].pct_change().abs().rolling(20).mean()
    return pd.DataFrame({"outcome": ahead(bars, 5) / volatility, "label_end": ends(bars, 5)})


def first_touch(bars):
    """The move to the first close that is 0.4% away, or to the twelfth."""
    close, outcome, end = bars["close"].to_numpy(), [], []
    for row in range(len(close)):
        moves = close[row + 1 : row + 13] / close[row] - 1
        touches = np.flatnonzero(np.abs(moves) >= 0.004)
        last = touches[0] if len(touches) else 11
        outcome.append(moves[last] if last < len(moves) else None)
        end.append(bars.index[row + 1 + last] if last < len(moves) else None)
    return pd.DataFrame({"outcome": outcome, "label_end": end}, bars.index)


def to_the_close(bars):
    """The latest session is not over, so its labels run to the last bar for now."""
    last = bars.assign(ts=bars.index).groupby("session")[["close", "ts"]].transform("last")
    return pd.DataFrame({"outcome": last["close"] / bars["close"] - 1, "label_end": last["ts"]})


def ends_too_early(bars):
    return pd.DataFrame({"outcome": ahead(bars, 5), "label_end": ends(bars, 4)})


def breakout(bars):
    close, before = bars["close"], bars["close"].shift().rolling(8)
    return (close > before.max()).astype(int) - (close < before.min()).astype(int)


def busy(bars):
    return bars["volume"] > bars["volume"].rolling(24).median()


def peeking_rule(bars):
    return breakout(bars).where(breakout(bars) * ahead(bars, 1) > 0, 0)


def by_volume(bars):
    return bars["volume"].rolling(5).mean()


def by_the_move_to_come(bars):
    return ahead(bars, 5).abs()


def stronger_than(bars, es):
    other = es.set_index("known_at")["close"].reindex(bars["known_at"], method="ffill")
    return (bars["close"] / other.to_numpy()).diff(3) > 0
