"""Price moves, and the bars that a notebook hands over."""

from typing import Literal

import numpy as np
import pandas as pd

from wfcv_assets.errors import WfcvError
from wfcv_assets.market.rolling import lagged, trailing_mean

ReturnUnit = Literal["percent", "points"]

_PRICES = ("open", "high", "low", "close")


def move(start: np.ndarray, end: np.ndarray, unit: ReturnUnit) -> np.ndarray:
    """The return from one price to another."""
    return end - start if unit == "points" else end / start - 1


def trailing_volatility(close: np.ndarray, window: int, unit: ReturnUnit) -> np.ndarray:
    """The root mean square of the last `window` one-bar returns."""
    return np.sqrt(trailing_mean(move(lagged(close, 1), close, unit) ** 2, window))


def indexed_by_time(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """`table` on a sorted, unique UTC index called `ts`, taken from its index or `ts` column."""
    if "ts" in table.columns:
        table = table.set_index("ts")
    if not isinstance(table.index, pd.DatetimeIndex) or table.index.tz is None:
        raise WfcvError(
            f"The {name} need a timezone-aware index, or `ts` column, of each bar's opening time."
        )
    if table.index.hasnans:
        raise WfcvError(f"The {name} have rows with no time. Drop them.")
    table = table.set_axis(table.index.tz_convert("UTC").as_unit("us").rename("ts")).sort_index()
    if not table.index.is_unique:
        raise WfcvError(f"The {name} hold {table.index[table.index.duplicated()][0]} twice.")
    return table


def _with_plain_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """With prices as numbers, under lower-case names."""
    frame = frame.rename(columns={name.title(): name for name in (*_PRICES, "volume")})
    if frame.columns.nlevels > 1 or any(list(frame).count(name) > 1 for name in _PRICES):
        raise WfcvError("The bars need one level of columns, each named once: open, close, ….")
    try:
        return frame.astype({name: float for name in _PRICES if name in frame})
    except (TypeError, ValueError) as error:
        raise WfcvError(f"The prices of the bars must be numbers: {error}.") from None


def as_bars(
    prices: pd.DataFrame | pd.Series, unit: ReturnUnit, bar_size: pd.Timedelta | None = None
) -> tuple[pd.DataFrame, pd.Timedelta]:
    """A frame or a series of closes as a whole bars table, and its bar size unless stated."""
    if not isinstance(prices, pd.DataFrame | pd.Series):
        raise WfcvError(f"The bars must be a pandas frame or series, not {type(prices).__name__}.")
    frame = prices.to_frame("close") if isinstance(prices, pd.Series) else prices
    bars = indexed_by_time(_with_plain_columns(frame), "bars")
    if "close" not in bars or len(bars) < (1 if bar_size else 2) or bars["close"].isna().any():
        raise WfcvError("The bars need a `close` column with two rows or more and no nulls.")
    if unit == "percent" and (bars["close"] <= 0).any():
        raise WfcvError('Closes reach zero or below, so percentages fail. Use returns="points".')
    if "known_at" in bars and not isinstance(bars["known_at"].dtype, pd.DatetimeTZDtype):
        raise WfcvError("The bars' `known_at` must be timezone-aware times.")
    bar_size = bar_size or _size_of(bars)
    close = bars["close"]
    defaults = {"open": close, "high": close, "low": close, "volume": np.nan}
    missing = {name: values for name, values in defaults.items() if name not in bars}
    known_at = bars.get("known_at", bars.index + bar_size)
    return bars.assign(**missing, known_at=known_at), bar_size


def _size_of(bars: pd.DataFrame) -> pd.Timedelta:
    step = bars.index.to_series().diff().mode()[0]
    if "known_at" not in bars or step >= pd.Timedelta(days=1):
        return step
    longest = (bars["known_at"] - bars.index).max()
    if not longest > pd.Timedelta(0):
        raise WfcvError("`known_at` is when a bar closes, so it must be after its `ts`.")
    return longest
