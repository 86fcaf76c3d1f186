"""Edges of several shapes, to plant in real bars.

A shape is a pull on the price, read off each bar and earlier ones. It plays out evenly over the
horizon that follows. Shapes differ in their unit too: some grow with the move that set them off,
some with recent volatility, and some are a fixed number of basis points.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from wfcv_assets import CME_GLOBEX, generate_folds

_PRICES = ["open", "high", "low", "close"]
_YEAR = pd.Timedelta(weeks=52)
_TRAIN_WEEKS, _WARM_UP = 52, pd.Timedelta(weeks=9)


@dataclass(frozen=True)
class Market:
    """What a shape may read. The seed draws its `lookback` and its other particulars."""

    bars: pd.DataFrame
    horizon: int
    lookback: int
    random: np.random.Generator

    def change(self, bars: int) -> pd.Series:
        return np.log(self.bars["close"]).diff(bars)

    def volatility(self, bars: int = 100) -> pd.Series:
        return (self.change(1) ** 2).rolling(bars).mean() ** 0.5

    def volume(self, bars: int) -> pd.Series:
        return self.bars["volume"].rolling(bars).mean()

    @property
    def clock(self) -> pd.DatetimeIndex:
        return self.bars.index.tz_convert(CME_GLOBEX.timezone)


def reversal(market: Market) -> pd.Series:
    return -market.change(market.lookback)


def trend_in_busy_markets(market: Market) -> pd.Series:
    busy = market.volatility(5 * market.lookback) > 1.1 * market.volatility(50 * market.lookback)
    return np.sign(market.change(3 * market.lookback)) * market.volatility() * busy


def rare_jumps(market: Market) -> pd.Series:
    """One in five of the sharpest falls is followed by a jump."""
    fall = -market.change(market.lookback) / market.volatility() / np.sqrt(market.lookback)
    return market.volatility() * (fall > 1.5) * (market.random.random(len(fall)) < 0.2)


def reversal_on_high_volume(market: Market) -> pd.Series:
    heavy = market.volume(market.lookback) > 1.3 * market.volume(40 * market.lookback)
    return reversal(market) * heavy


def breakout(market: Market) -> pd.Series:
    recent = market.bars["close"].rolling(6 * market.lookback)
    position = (market.bars["close"] - recent.min()) / (recent.max() - recent.min())
    return market.volatility() * ((position > 0.9) * 1.0 - (position < 0.1))


def order_flow(market: Market) -> pd.Series:
    signed = np.sign(market.change(1)) * market.bars["volume"]
    return signed.rolling(2 * market.lookback).mean() / market.volume(2 * market.lookback)


def one_hour_of_the_day(market: Market) -> pd.Series:
    return market.volatility() * (market.clock.hour == market.random.integers(0, 11))


def slow_trend(market: Market) -> pd.Series:
    bars = 12 * market.lookback
    return market.volatility() * np.tanh(market.change(bars) / market.volatility() / np.sqrt(bars))


def trend_in_part_of_the_day(market: Market) -> pd.Series:
    within = (market.clock.hour - market.random.integers(0, 10)) % 24 < 4
    return market.change(2 * market.lookback) * within


def one_band_of_volatility(market: Market) -> pd.Series:
    change = market.volatility(4 * market.lookback) / market.volatility(40 * market.lookback)
    return market.volatility() * change.between(0.9, 1.1)


Shape = Callable[[Market], pd.Series]
# The defaults of a scaled regression were chosen on these, and on no other.
TUNING: list[Shape] = [reversal, trend_in_busy_markets, rare_jumps, one_hour_of_the_day]
HELD_OUT: list[Shape] = [
    *(reversal_on_high_volume, breakout, order_flow, slow_trend),
    *(trend_in_part_of_the_day, one_band_of_volatility),
]


def planted(
    bars: pd.DataFrame, shape: Shape, horizon: int, strength: float, seed: int
) -> pd.DataFrame:
    """`bars` with an edge whose t would be `strength` in a year, if it were known exactly."""
    random = np.random.default_rng(seed)
    market = Market(bars, horizon, int(random.integers(horizon // 2, 2 * horizon)), random)
    drift = shape(market).fillna(0).rolling(horizon).mean().shift(1).fillna(0)
    drift -= drift.mean()  # a rising market is no edge
    years = (bars.index[-1] - bars.index[0]) / _YEAR
    drift *= strength / np.sqrt(((drift / _noise(market)) ** 2).sum() / years)
    return bars.assign(**bars[_PRICES].mul(np.exp(drift.cumsum()), axis=0))


def stretch(
    history: pd.DataFrame, seed: int, count: int, val_weeks: int
) -> tuple[pd.DataFrame, list]:
    """So many folds in a row, and the bars that they and the window before them need."""
    usable = history[history.index[0] + _WARM_UP :]
    # The first fold's inner window is cut short, and the last fold is open.
    folds = generate_folds(usable, _TRAIN_WEEKS, val_weeks)[1:-1]
    if len(folds) < count:
        raise SystemExit(f"These bars give {len(folds)} whole folds, and {count} are needed.")
    first = np.random.default_rng(seed).integers(len(folds) - count + 1)
    folds = folds[first : first + count]
    start, end = folds[0].inner.train_start - _WARM_UP, folds[-1].val_end
    return history[(history.index >= start) & (history.index < end)], folds


def caught_t(signals: pd.Series, noise: pd.Series, total: pd.Series) -> float:
    """The planted return that `signals` caught, over the standard error of their real returns."""
    times = signals.index[signals]
    error = np.linalg.norm(noise[times].groupby(times.floor("D")).sum())
    return (total - noise)[times].sum() / error if error else 0.0


def _noise(market: Market) -> pd.Series:
    """Each bar's volatility in hindsight. It sets one number, the edge's strength."""
    squares = market.change(1) ** 2
    by_hour = squares.groupby(market.clock.hour).transform("mean")
    return (by_hour * (squares / by_hour).rolling(101, center=True).mean()) ** 0.5
