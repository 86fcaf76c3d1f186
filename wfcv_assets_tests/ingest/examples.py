"""Made-up bars, and ways to write and read them."""

import re
import tomllib

import pandas as pd
import pytest

from wfcv_assets.errors import WfcvError
from wfcv_assets.ingest.files import find_files
from wfcv_assets.ingest.read import read_bars
from wfcv_assets.ingest.settings import BarSettings
from wfcv_assets.market.sessions import CME_GLOBEX
from wfcv_assets.market.synthetic import synthetic_bars

NEW_YORK, CHICAGO = "America/New_York", "America/Chicago"
PRICES = ["open", "high", "low", "close"]
OHLCV = {"open": "first", "high": "max", "low": "min", "close": "last", "volume": "sum"}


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


def daily_bars(weeks=12, start="2024-01-14"):
    hourly = bars(weeks, start=start)
    return hourly.groupby(sessions_of(hourly).rename("date")).agg(OHLCV)


def advice_in(error):
    """Each set of keys that a message offers, in order."""
    setting = r'[a-z_]+ = (?:"[^"]*"|true|false|\[[^\]]*\]|\{[^}]*\})'
    offers = re.findall(rf"{setting}(?: (?:with|and) {setting})*", str(error))
    return [tomllib.loads("\n".join(re.findall(setting, offer))) for offer in offers]


def read_as_advised(path, **settings):
    """The reading under the first advice, which must be given and then accepted."""
    with pytest.raises(WfcvError) as stop:
        read(path, **settings)
    return read(path, **settings | advice_in(stop.value)[0])
