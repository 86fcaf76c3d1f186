import pandas as pd
import pyarrow as pa
import pytest

from wfcv_assets.errors import WfcvError
from wfcv_assets.ingest.tables.stamps import read_stamps
from wfcv_assets.market.sessions import Session
from wfcv_assets_tests.ingest.examples import (
    CHICAGO,
    NEW_YORK,
    assert_same_bars,
    bars,
    read,
    saved,
    sessions_of,
)


def parse_stamps(values, source, timezone, date_order=None):
    stamps = read_stamps(pa.table({"ts": values})["ts"], source, date_order)
    return pd.DatetimeIndex(stamps.in_utc(timezone, source), tz="UTC")


def test_stamps_with_no_offset_need_a_timezone(tmp_path):
    with pytest.raises(WfcvError, match=r"a\.csv.*timezone = "):
        read(saved(bars(), tmp_path / "a.csv", NEW_YORK))


def test_an_unsettled_date_order_is_asked_for():
    stamps = pd.Series(["01/02/2024 09:30", "02/02/2024 09:30"])
    with pytest.raises(WfcvError, match=r'"mdy" for 02 January 2024.*"dmy" for 01 February'):
        parse_stamps(stamps, "a.csv", timezone="UTC")
    times = parse_stamps(stamps, "a.csv", timezone="UTC", date_order="dmy")
    assert times[0] == pd.Timestamp("2024-02-01 09:30Z")


@pytest.mark.parametrize(
    "value",
    [
        "2024-01-31T14:30:00Z",
        "2024-01-31 09:30:00-0500",
        "2024-01-31 20:00+05:30",
        "31.01.2024 14:30:00.000 GMT+0000",
        "Wed, 31 Jan 2024 14:30:00 GMT",
        "1/31/24 9:30 AM",
        "31-Jan-24 09:30",
        "20240131T093000",
        202401310930,
        1706711400,
        1706711400000.0,
        "1706711400000000000",
        pd.Timestamp("2024-01-31 09:30"),
    ],
)
def test_spellings_of_one_instant(value):
    times = parse_stamps(pd.Series([value]), "a.csv", timezone=NEW_YORK)
    assert times.tolist() == [pd.Timestamp("2024-01-31 14:30Z")]


def test_the_repeated_hour_is_told_apart_by_order():
    times = pd.date_range("2024-11-03 04:00Z", periods=8, freq="30min", unit="us")
    wall = pd.Series(times.tz_convert(NEW_YORK).tz_localize(None))
    assert parse_stamps(wall, "a", timezone=NEW_YORK).equals(times)
    assert parse_stamps(wall[::-1], "a", timezone=NEW_YORK).equals(times[::-1])


def test_a_skipped_hour_shows_a_wrong_timezone():
    with pytest.raises(WfcvError, match="does not exist in America/New_York"):
        parse_stamps(pd.Series(["2024-03-10 02:30"]), "a", timezone=NEW_YORK)


@pytest.mark.parametrize("size", ["1min", "15min", "1h"])
@pytest.mark.parametrize(
    ("true", "stated"),
    [(NEW_YORK, CHICAGO), (CHICAGO, NEW_YORK), (CHICAGO, "UTC"), ("UTC", CHICAGO)],
)
def test_a_wrong_timezone_is_told_the_right_one(tmp_path, size, true, stated):
    path = saved(bars(1, size), tmp_path / "a.parquet", true)
    with pytest.raises(WfcvError, match=f'timezone = "{true}"'):
        read(path, timezone=stated)


@pytest.mark.parametrize("size", ["1min", "1h"])
def test_a_wrong_stamp_is_told_the_right_one(tmp_path, size):
    frame = bars(1, size)
    with pytest.raises(WfcvError, match='fits stamp = "open"'):
        read(saved(frame, tmp_path / "a.parquet"), stamp="close")
    with pytest.raises(WfcvError, match='fits stamp = "close"'):
        read(saved(frame.shift(freq=size), tmp_path / "a.parquet"))


def test_a_clock_that_is_right_only_in_winter(tmp_path):
    path = saved(bars(12, "30min"), tmp_path / "a.parquet", NEW_YORK)
    with pytest.raises(WfcvError, match=NEW_YORK):
        read(path, timezone="Etc/GMT+5")


def test_one_file_on_another_clock_is_named(tmp_path):
    saved(bars(8, "30min"), tmp_path / "a.csv", "UTC")
    saved(bars(1, "30min", "2024-03-10"), tmp_path / "b.csv", CHICAGO)
    with pytest.raises(WfcvError, match=rf"b\.csv.*{CHICAGO}"):
        read(tmp_path, timezone="UTC")


@pytest.mark.parametrize("size", ["1min", "7min", "15min", "45min", "1h"])
def test_clean_bars_pass_through_daylight_saving(tmp_path, size):
    frame = bars(2, size, "2024-03-03")
    reading = read(saved(frame, tmp_path / "a.parquet", CHICAGO), timezone=CHICAGO)
    assert_same_bars(reading, frame)
    assert reading.bar_size == pd.Timedelta(size)


@pytest.mark.parametrize("start", ["2014-01-12", "2024-01-14"])
def test_a_later_close_is_set_aside_without_blaming_the_clock(tmp_path, start):
    frame = bars(2, "5min", start, session=Session(close="16:15"))
    reading = read(saved(frame, tmp_path / "a.csv", NEW_YORK), timezone=NEW_YORK)
    assert reading.summary.facts()["Bars set aside"] == "30 outside the session's hours"


def test_good_friday_is_kept(tmp_path):
    frame = bars(1, "15min", "2023-04-02")[: pd.Timestamp("2023-04-07 13:00Z")]
    table = read(saved(frame, tmp_path / "a.csv")).bars
    assert str(table["session"].iloc[-1]) == "2023-04-07"
    assert len(table) == len(frame)


@pytest.mark.parametrize(
    "hours",
    [
        {"open": "19:00", "close": "13:20"},
        {"timezone": NEW_YORK, "open": "09:30", "close": "16:00"},
        {"timezone": "UTC", "open": "00:00", "close": "24:00"}
        | {"weekdays": ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]},
    ],
)
def test_other_markets(tmp_path, hours):
    frame = bars(2, "10min", session=Session.parse(hours))
    assert_same_bars(read(saved(frame, tmp_path / "a.csv"), session=hours), frame)


def daily():
    hourly = bars(4)
    return hourly.groupby(sessions_of(hourly).rename("Date")).last()


@pytest.mark.parametrize(
    ("restamp", "settings"),
    [
        (lambda days: days, {}),
        (lambda days: days, {"stamp": "close"}),
        (lambda days: days.tz_localize("UTC"), {}),
        (lambda days: days - pd.Timedelta(days=1), {}),
        (lambda days: days - pd.Timedelta(hours=7), {"timezone": CHICAGO}),
        (lambda days: days + pd.Timedelta(hours=16), {"timezone": CHICAGO, "stamp": "close"}),
    ],
    ids=["date", "date at close", "UTC date", "evening's date", "open", "close"],
)
def test_daily_bars_span_their_session(tmp_path, restamp, settings):
    frame = daily()
    reading = read(saved(frame.set_axis(restamp(frame.index)), tmp_path / "a.csv"), **settings)
    assert reading.bar_size == pd.Timedelta(days=1)
    assert reading.bars["close"].tolist() == frame["close"].tolist()
    assert reading.bars.index[0] == pd.Timestamp("2024-01-14 17:00", tz=CHICAGO)
    assert reading.bars["known_at"].iloc[0] == pd.Timestamp("2024-01-15 16:00", tz=CHICAGO)
    again = read(saved(reading.bars, tmp_path / "b.parquet"), adjustment="ratio")
    pd.testing.assert_frame_equal(again.bars, reading.bars)
    assert again.bar_size == reading.bar_size


def test_yfinance_has_three_header_rows(tmp_path):
    frame = daily()
    columns = [frame.columns.str.title(), ["ES=F"]]
    frame.columns = pd.MultiIndex.from_product(columns, names=["Price", "Ticker"])
    table = read(saved(frame, tmp_path / "a.csv")).bars
    assert table["close"].tolist() == frame["Close", "ES=F"].tolist()


@pytest.mark.parametrize("name", ["ts_event", "Date"])
def test_days_cut_at_utc_midnight_are_known_at_the_next(tmp_path, name):
    frame = bars(4).resample("1D").last().dropna().rename_axis(name)
    reading = read(saved(frame, tmp_path / "a.csv"))
    weekdays = frame.index[frame.index.day_of_week < 5]
    assert reading.bars["known_at"].tolist() == (weekdays + pd.Timedelta(days=1)).tolist()
    again = read(saved(reading.bars, tmp_path / "b.parquet"), adjustment="ratio")
    pd.testing.assert_frame_equal(again.bars, reading.bars)


def test_daily_bars_stamped_at_the_close_say_so(tmp_path):
    path = saved(daily().shift(freq="16h"), tmp_path / "a.csv")
    with pytest.raises(WfcvError, match='stamp = "close"'):
        read(path, timezone=CHICAGO)
