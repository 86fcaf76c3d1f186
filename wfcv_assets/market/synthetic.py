"""Made-up bars for the sample project, the audit, the tests and the benchmarks."""

from datetime import date

import numpy as np
import pandas as pd

from wfcv_assets.market.prices import ReturnUnit, move
from wfcv_assets.market.sessions import CME_GLOBEX, Session, week_of_date
from wfcv_assets.validation import parse_duration

_MINUTE_VOLATILITY = 3e-4
_TREND_BARS = 16


def synthetic_bars(
    weeks: int,
    bar_size: str = "5min",
    *,
    start: str = "2023-01-08",
    seed: int = 0,
    edge: float = 0.0,
    drift: float = 0.0,
    bounce: float = 0.0,
    session: Session = CME_GLOBEX,
) -> pd.DataFrame:
    """A random walk with clustered volatility, as OHLCV bars indexed by their opening time.

    `edge` plants a slow hidden trend that past returns give away, `drift` is a constant one,
    and `bounce` is half the bid-ask spread. All three are in units of a bar's volatility.

    >>> print(*synthetic_bars(1, "1h", start="2024-01-07").index[[0, -1]], sep=" to ")
    2024-01-07 23:00:00+00:00 to 2024-01-12 21:00:00+00:00
    """
    from scipy.signal import lfilter

    size = parse_duration(bar_size)
    first_week = week_of_date(date.fromisoformat(start))
    begin, end = session.week_opens(np.array([first_week, first_week + weeks])).tz_convert("UTC")
    times = pd.date_range(begin, end, freq=size, inclusive="left", unit="us", name="ts")
    times = times[session.locate(times).is_open]
    rng, count = np.random.default_rng(seed), len(times)

    def wandering(memory: float) -> np.ndarray:
        keep = np.exp(-1 / memory)
        return lfilter([np.sqrt(1 - keep**2)], [1, -keep], rng.standard_normal(count))

    minutes = size / pd.Timedelta(minutes=1)
    busy_hours = 1 + 0.8 * np.exp(-(((times.hour.to_numpy() - 15) / 3) ** 2))
    activity = np.exp(0.4 * wandering(max(600 / minutes, 8))) * busy_hours
    typical = _MINUTE_VOLATILITY * np.sqrt(minutes)
    volatility = typical * activity
    steps = volatility * (rng.standard_normal(count) + edge * wandering(_TREND_BARS))
    spread = bounce * typical * rng.choice([-1.0, 1.0], count)
    close = 10_000 * np.exp(np.cumsum(steps + drift * typical) + spread)
    opening = np.concatenate([[10_000.0], close[:-1]])
    above, below = np.abs(rng.standard_normal((2, count))) * volatility / 2
    columns = {
        "open": opening,
        "high": np.maximum(opening, close) * (1 + above),
        "low": np.minimum(opening, close) * (1 - below),
        "close": close,
        "volume": rng.poisson(100 * minutes * activity),
    }
    return pd.DataFrame(columns, index=times).round(4)


def replace_future(
    bars: pd.DataFrame, cut: pd.Timestamp, unit: ReturnUnit = "percent", seed: int = 0
) -> pd.DataFrame:
    """`bars` with made-up, wilder prices and volumes in every bar known after `cut`."""
    future = (bars["known_at"] > cut).to_numpy()
    past = bars.loc[~future, "close"].to_numpy()
    if not future.any() or len(past) < 2:
        return bars
    rng, count = np.random.default_rng(seed), int(future.sum())
    steps, above, below = 3 * move(past[:-1], past[1:], unit).std() * rng.normal(size=(3, count))
    path = np.append(0, np.cumsum(steps))
    moves = {
        "open": path[:-1],
        "high": np.maximum(path[:-1], path[1:]) + np.abs(above),
        "low": np.minimum(path[:-1], path[1:]) - np.abs(below),
        "close": path[1:],
    }
    replaced = bars.copy()
    for name, moved in moves.items():
        replaced.loc[future, name] = (
            past[-1] + moved if unit == "points" else past[-1] * np.exp(moved)
        )
    replaced.loc[future, "raw_close"] = replaced.loc[future, "close"]
    replaced.loc[future, "volume"] = 3 * rng.permutation(bars.loc[future, "volume"])
    return replaced
