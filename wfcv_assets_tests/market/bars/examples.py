"""Made-up bars, and ways to write and read them."""

import pandas as pd

from wfcv_assets.market.bars.files import find_files
from wfcv_assets.market.bars.read import read_bars
from wfcv_assets.market.bars.settings import BarSettings
from wfcv_assets.market.sessions import CME_GLOBEX
from wfcv_assets.market.synthetic import synthetic_bars

NEW_YORK, CHICAGO = "America/New_York", "America/Chicago"
PRICES = ["open", "high", "low", "close"]


def bars(weeks=1, size="1h", start="2024-01-14", **options):
    return synthetic_bars(weeks, size, start=start, **options).round(2)


def read(path, **settings):
    return read_bars(find_files(str(path), path.parent), BarSettings.parse(settings))


def saved(frame, path, zone=None, **options):
    """Write `frame`, with the offsets of its stamps or on the wall clock of `zone`."""
    if zone:
        frame = frame.tz_convert(zone).tz_localize(None)
    path.parent.mkdir(parents=True, exist_ok=True)
    frame.to_parquet(path) if path.suffix == ".parquet" else frame.to_csv(path, **options)
    return path


def sessions_of(frame):
    return pd.DatetimeIndex(CME_GLOBEX.locate(frame.index).day)


def assert_same_bars(reading, expected, columns=(*PRICES, "volume")):
    pd.testing.assert_frame_equal(
        reading.bars[list(columns)],
        expected[list(columns)].astype(float),
        check_freq=False,
        check_exact=True,
    )
