"""Bar files made from other bars."""

from pathlib import Path

import pandas as pd

from wfcv_assets import CME_GLOBEX, synthetic_bars

_AGGREGATES = {"open": "first", "high": "max", "low": "min", "close": "last", "volume": "sum"}


def minute_bars(weeks: int, edge: float = 0.0) -> pd.DataFrame:
    # Early enough that decades of bars still end in the past.
    return synthetic_bars(weeks, "1min", start="1990-01-07", edge=edge)


def resampled(bars: pd.DataFrame, bar_size: str) -> pd.DataFrame:
    return bars.resample(bar_size).agg(_AGGREGATES).dropna(subset="close")


def split_last_days(bars: pd.DataFrame, days: int) -> list[pd.DataFrame]:
    """The history, then each of its next `days` sessions. The very last may be cut, so it goes."""
    # Shifted so that a session, which opens at 17:00, falls on one date.
    clock = bars.index.tz_convert(CME_GLOBEX.timezone).tz_localize(None) + pd.Timedelta(hours=7)
    dates = clock.normalize()
    ends = dates.searchsorted(dates.unique()[-days - 1 :])
    return [bars.iloc[start:end] for start, end in zip([0, *ends[:-1]], ends, strict=True)]


def write_bars(bars: pd.DataFrame, path: Path) -> Path:
    """The file appears whole, so a sensor never sees a part of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    hidden = path.with_name(f".{path.name}")
    bars[list(_AGGREGATES)].reset_index().to_parquet(hidden, index=False)
    return hidden.replace(path)
