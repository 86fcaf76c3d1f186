"""The built-in features: causal, free of the price level, and read from a bounded window."""

import numpy as np
import pandas as pd

from wfcv_assets.market.prices import ReturnUnit, as_bars, move, trailing_volatility
from wfcv_assets.market.rolling import lagged, ratio, trailing, trailing_mean
from wfcv_assets.market.sessions import CME_GLOBEX, Session, instants_of


def builtin_features(
    bars: pd.DataFrame | pd.Series,
    *,
    session: Session = CME_GLOBEX,
    returns: ReturnUnit = "percent",
) -> pd.DataFrame:
    """What `features = ["builtin"]` gives a model, as float32 on the bars' index.

    >>> from wfcv_assets import synthetic_bars
    >>> builtin_features(synthetic_bars(1, "1h")).shape
    (115, 41)
    """
    bars, bar_size = as_bars(bars, returns)
    return compute_builtin(bars, bar_size, session, returns, bars["volume"].gt(0).any())


def warm_up_rows(bar_size: pd.Timedelta) -> int:
    """How many earlier bars a feature can read."""
    return _windows(bar_size)[-1]


def compute_builtin(
    bars: pd.DataFrame,
    bar_size: pd.Timedelta,
    session: Session,
    unit: ReturnUnit,
    with_volume: bool,
) -> pd.DataFrame:
    """The features of any run of bars. A row is final once `warm_up_rows` precede it."""
    windows = _windows(bar_size)
    columns = _price_features(bars, windows, unit) | _clock_features(bars.index, session)
    if with_volume:
        columns |= _volume_features(bars, windows)
    return pd.DataFrame(dict(sorted(columns.items())), index=bars.index, dtype=np.float32)


def _windows(bar_size: pd.Timedelta) -> tuple[int, ...]:
    """Five lengths in bars, from a few bars to between a day and a quarter."""
    if bar_size <= pd.Timedelta(minutes=5):
        return 4, 16, 64, 256, 1024
    if bar_size < pd.Timedelta(days=1):
        return 2, 6, 24, 96, 240
    return 2, 5, 10, 21, 63


def _price_features(
    bars: pd.DataFrame, windows: tuple[int, ...], unit: ReturnUnit
) -> dict[str, np.ndarray]:
    opening, high, low, close = (bars[n].to_numpy(float) for n in ("open", "high", "low", "close"))
    step = move(lagged(close, 1), close, unit)
    volatility = {window: trailing_volatility(close, window, unit) for window in windows}
    columns = {
        "return_1": step,
        "bar_range": move(low, high, unit),
        "bar_body": ratio(close - opening, high - low),
        "bar_close_position": ratio(close - low, high - low),
    }
    for window in windows:
        top, bottom = trailing(np.maximum, high, window), trailing(np.minimum, low, window)
        columns[f"momentum_{window}"] = move(lagged(close, window), close, unit)
        columns[f"volatility_{window}"] = volatility[window]
        columns[f"range_position_{window}"] = ratio(close - bottom, top - bottom)
    for window, longer in zip(windows[:3], windows[2:], strict=True):
        trend = columns[f"momentum_{window}"] / np.sqrt(window)
        falling = trailing_mean(np.minimum(step, 0) ** 2, longer)
        columns[f"trend_{window}"] = ratio(trend, volatility[longer])
        columns[f"volatility_ratio_{window}"] = ratio(volatility[window], volatility[longer])
        columns[f"mean_range_{window}"] = trailing_mean(columns["bar_range"], window)
        columns[f"downside_share_{longer}"] = ratio(falling, volatility[longer] ** 2)
    return columns


def _volume_features(bars: pd.DataFrame, windows: tuple[int, ...]) -> dict[str, np.ndarray]:
    volume, close = bars["volume"].to_numpy(float), bars["close"].to_numpy(float)
    signed = np.sign(close - lagged(close, 1)) * volume
    mean = {window: trailing_mean(volume, window) for window in (1, *windows)}
    relative = {
        f"relative_volume_{window}": ratio(mean[window], mean[windows[-1]])
        for window in (1, *windows[:3])
    }
    imbalance = {
        f"volume_imbalance_{window}": ratio(trailing_mean(signed, window), mean[window])
        for window in windows[:3]
    }
    return relative | imbalance


def _clock_features(times: pd.DatetimeIndex, session: Session) -> dict[str, np.ndarray]:
    located = session.locate(times)
    minute = np.timedelta64(1, "m")
    return {
        "session_minute": (instants_of(times) - located.opened) / minute,
        "session_weekday": pd.DatetimeIndex(located.day).day_of_week.to_numpy(),
        "minutes_since_last_bar": times.diff().to_numpy() / minute,
    }
