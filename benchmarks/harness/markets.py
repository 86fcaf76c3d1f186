"""Markets whose truth is known, and simple rules to signal on them."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from wfcv_assets import CME_GLOBEX, synthetic_bars

# From bars and a source of chance to a direction for each bar.
Rule = Callable[[pd.DataFrame, np.random.Generator], pd.Series]
PerBar = float | np.ndarray


def bars_of(steps: np.ndarray, times: pd.DatetimeIndex) -> pd.DataFrame:
    """Bars from two returns each: from the last close to the open, and on to the close."""
    prices = 10_000 * np.cumprod(1 + steps.ravel()).reshape(-1, 2)
    return pd.DataFrame(prices, times, ["open", "close"])


def shocks(times: pd.DatetimeIndex, seed: int) -> np.ndarray:
    """Steps of unit variance a bar, a little of which falls before the open."""
    return np.random.default_rng(seed).standard_normal((len(times), 2)) * np.sqrt([0.01, 0.99])


def walk(seed: int, weeks: int, bar_size: str = "15min", **options: float) -> pd.DataFrame:
    """Clustered volatility, drift and bid-ask bounce. Each open repeats the close before."""
    return synthetic_bars(weeks, bar_size, seed=seed, **{"drift": 0.03, "bounce": 0.5} | options)


def quoted(seed: int, weeks: int, bar_size: str = "15min", spread: PerBar = 1e-3) -> pd.DataFrame:
    """No drift, and each open and close at the bid or the ask by its own toss."""
    bars = synthetic_bars(weeks, bar_size, seed=seed)[["open", "close"]]
    return bars * (1 + np.random.default_rng([seed, 1]).uniform(-spread, spread, bars.shape))


def on_ticks(seed: int, copied: float = 0, filled: float = 0) -> pd.DataFrame:
    """A martingale printed at the bid or the ask, with some opens, or whole bars, copied."""
    times, rng = synthetic_bars(6, "5min").index, np.random.default_rng([seed, 1])
    rates = np.tile([0.005, 0.5], len(times))
    bids = 8000 + np.cumsum(rng.poisson(rates) - rng.poisson(rates))
    prints = (bids + rng.integers(2, size=len(bids))).reshape(-1, 2) / 4
    return _with_copies(pd.DataFrame(prints, times, ["open", "close"]), rng, copied, filled)


def thin_nights(seed: int, copied: float = 0, filled: float = 0) -> pd.DataFrame:
    """`quoted`, with a spread that widens at night, when some opens, or whole bars, are copied."""
    times = synthetic_bars(6, "5min").index
    night = _is_night(times)
    bars = quoted(seed, 6, "5min", np.where(night, 6e-4, 1e-4)[:, None])
    return _with_copies(bars, np.random.default_rng([seed, 3]), night * copied, night * filled)


def _with_copies(
    bars: pd.DataFrame, rng: np.random.Generator, copied: PerBar, filled: PerBar
) -> pd.DataFrame:
    empty = np.append(1, rng.random(len(bars) - 1)) < filled
    close = bars["close"].mask(empty).ffill()
    opens = bars["open"].mask(empty | (rng.random(len(bars)) < copied), close.shift())
    return pd.DataFrame({"open": opens, "close": close})


def settled(seed: int, days: int = 1500, copied: float = 1) -> pd.DataFrame:
    """Daily bars of a martingale that settle three hours early. Some opens copy that price."""
    rng = np.random.default_rng(seed)
    steps = rng.normal(0, 0.002, (days, 23))
    hours = 100 * np.cumprod(1 + steps).reshape(days, 23)
    bars = pd.DataFrame(
        {"high": hours.max(axis=1), "low": hours.min(axis=1), "close": hours[:, 19]}
    )
    opens = bars["close"].shift().where(rng.random(days) < copied, hours[:, 0])
    times = pd.bdate_range("2000-01-03", periods=days, tz="UTC")
    return bars.assign(open=opens).set_axis(times)


def rise_then_fall(seed: int) -> pd.DataFrame:
    """Hourly bars that gain 40% a year for two years, and lose as much in the third."""
    times = synthetic_bars(156, "1h").index
    steps = 0.0025 * shocks(times, seed)
    steps[:, 1] += np.where(np.arange(len(times)) < len(times) * 2 / 3, 1.2, -1.2) / len(times)
    return bars_of(steps, times)


def halting(seed: int, weeks: int = 8, falls_a_week: float = 10) -> pd.DataFrame:
    """A martingale of minute bars that, in `risky` spells, creeps up or falls 1% in a halt."""
    times, rng = synthetic_bars(weeks, "1min").index, np.random.default_rng([seed, 1])
    risky = np.repeat(rng.random(len(times) // 60) < 0.2, 60)
    chance = risky * falls_a_week * weeks / risky.sum()
    falls = np.append(False, rng.random(len(times) - 1) < chance[:-1])
    steps = 2e-4 * shocks(times, seed) + 0.01 * np.column_stack([-1.0 * falls, chance])
    halted = np.convolve(falls, np.ones(60))[: len(times)] > 0
    return bars_of(steps, times).assign(risky=risky)[~halted]


def leveraged(seed: int, weeks: int = 104) -> pd.DataFrame:
    """A martingale of hourly bars whose volatility rises after falls."""
    times = synthetic_bars(weeks, "1h").index
    steps, keep = shocks(times, seed), 0.99
    fear = lfilter([0, -np.sqrt(1 - keep**2)], [1, -keep], steps.sum(axis=1))
    return bars_of(0.002 * np.exp(0.5 * fear)[:, None] * steps, times)


def paid_for_risk(seed: int, weeks: int = 52) -> pd.DataFrame:
    """Hourly bars with quiet nights, whose drift is in proportion to their variance."""
    times, keep = synthetic_bars(weeks, "1h").index, 0.99
    news = np.random.default_rng([seed, 1]).standard_normal(len(times))
    risk = np.exp(0.4 * lfilter([np.sqrt(1 - keep**2)], [1, -keep], news))
    risk *= np.where(_is_night(times), 0.5, 1.2)
    steps = risk[:, None] * shocks(times, seed)
    steps[:, 1] += 0.05 * risk**2
    return bars_of(0.002 * steps, times)


def planted(bars: pd.DataFrame, direction: pd.Series, edge: float, held: int) -> pd.DataFrame:
    """Each signal moves the price its way by `edge`, evenly over the `held` bars after it."""
    push = np.convolve(direction.to_numpy(float), np.append(0, np.full(held, edge / held)))
    lift = np.cumprod(1 + push[: len(bars)])
    return bars[["open", "close"]] * np.column_stack([np.append(1, lift[:-1]), lift])


def strongest(scores: pd.Series, share: float = 0.05) -> pd.Series:
    """The top `share`, by a threshold that knows only the past, as a model's does."""
    values, step = scores.fillna(0).to_numpy(), len(scores) // 20
    starts = range(step, len(values), step)
    limits = [np.inf, *(np.quantile(values[:start], 1 - share) for start in starts)]
    return pd.Series(values > np.repeat(limits, step)[: len(values)], scores.index)


def _spells(bars: pd.DataFrame, rng: np.random.Generator) -> pd.Series:
    return pd.Series(np.repeat(rng.random(len(bars) // 20 + 1) < 0.2, 20)[: len(bars)], bars.index)


def _long_spells(bars: pd.DataFrame, rng: np.random.Generator) -> pd.Series:
    """About eighteen of them, half on."""
    spell = np.cumsum(rng.random(len(bars)) < 18 / len(bars))
    return pd.Series((rng.random(spell[-1] + 1) < 0.5)[spell], bars.index)


def _fell_then_held(bars: pd.DataFrame, _: np.random.Generator) -> pd.Series:
    change = bars["close"].diff()
    return (change.shift() < 0) & (change == 0)


def _below_the_days_start(bars: pd.DataFrame, _: np.random.Generator) -> pd.Series:
    """It wins a little on most days."""
    return bars["close"] < bars["close"].groupby(bars.index.normalize()).transform("first")


def _calm(bars: pd.DataFrame, _: np.random.Generator) -> pd.Series:
    return strongest(-SCORES["volatility"](bars), 0.2)


def _early(bars: pd.DataFrame, rng: np.random.Generator) -> pd.Series:
    """Half of the bars in the first tenth of the history."""
    first = np.arange(len(bars)) < len(bars) / 10
    return pd.Series(first & (rng.random(len(bars)) < 0.5), bars.index)


def _is_night(times: pd.DatetimeIndex) -> np.ndarray:
    """The first eight hours of a Globex session."""
    return (CME_GLOBEX.wall_clock(times) - CME_GLOBEX.open_offset).hour.to_numpy() < 8


def _both_ways(scores: pd.Series) -> pd.Series:
    return strongest(scores).astype(int) - strongest(-scores)


# Each scores a bar from the closes up to it.
SCORES: dict[str, Callable[[pd.DataFrame], pd.Series]] = {
    "volatility": lambda bars: bars["close"].pct_change().pow(2).rolling(30).mean(),
    "bounce": lambda bars: -bars["close"].pct_change(),
    "momentum": lambda bars: bars["close"].pct_change(16),
    "dip": lambda bars: -bars["close"].pct_change(64),
    "slow dip": lambda bars: -bars["close"].pct_change(len(bars) // 10),
}
RULES: dict[str, Rule] = {
    **{name: lambda bars, _, score=score: strongest(score(bars)) for name, score in SCORES.items()},
    "random": lambda bars, rng: pd.Series(rng.random(len(bars)) < 0.05, bars.index),
    "coin flips": lambda bars, rng: pd.Series(rng.choice([-1, 1], len(bars)), bars.index),
    "random spells": _spells,
    "long spells": _long_spells,
    "fade": lambda bars, _: -np.sign(bars["close"].diff().fillna(0)),
    "fell, then held": _fell_then_held,
    "to the middle": lambda bars, _: np.sign(
        bars["high"] + bars["low"] - bars["open"] - bars["close"]
    ).fillna(0),
    "always on": lambda bars, _: pd.Series(True, bars.index),
    "below its mean": lambda bars, _: bars["close"] < bars["close"].expanding().mean(),
    "below the day's start": _below_the_days_start,
    "reversal, both ways": lambda bars, _: _both_ways(-SCORES["momentum"](bars)),
    "risky spells": lambda bars, _: bars["risky"],
    "one hour": lambda bars, _: pd.Series(bars.index.hour == 14, bars.index),
    "random, 30%": lambda bars, rng: pd.Series(rng.random(len(bars)) < 0.3, bars.index),
    "calm": _calm,
    "calm, short": lambda bars, rng: -_calm(bars, rng).astype(int),
    "night": lambda bars, _: pd.Series(_is_night(bars.index), bars.index),
    "early": _early,
    "fade at night": lambda bars, rng: RULES["fade"](bars, rng) * _is_night(bars.index),
}
