import pandas as pd
import pytest

from wfcv_assets.errors import WfcvError
from wfcv_assets.market.sessions import CME_GLOBEX
from wfcv_assets_tests.ingest.examples import (
    CHICAGO,
    NEW_YORK,
    OHLCV,
    assert_same_bars,
    bars,
    daily_bars,
    read,
    read_as_advised,
    saved,
    sessions_of,
)

HOUR = pd.Timedelta(hours=1)


@pytest.mark.parametrize("zone", [CHICAGO, NEW_YORK])
@pytest.mark.parametrize("weeks", [1, 8])
def test_evenings_that_carry_the_next_days_date(tmp_path, zone, weeks):
    frame = bars(weeks, "5min")
    wall = frame.index.tz_convert(zone).tz_localize(None)
    dated = frame.set_axis((sessions_of(frame) + (wall - wall.normalize())).rename("time"))
    assert_same_bars(read_as_advised(saved(dated, tmp_path / "a.csv"), timezone=zone), frame)


@pytest.mark.parametrize("moved_weeks", [4, 26, 50])
def test_a_break_that_was_once_an_hour_later(tmp_path, moved_weeks):
    frame = bars(60, start="2021-01-03")
    early, late = frame[: 115 * moved_weeks].shift(freq="1h"), frame[115 * moved_weeks :]
    reading = read(saved(pd.concat([early, late]), tmp_path / "a.csv", "UTC"), timezone="UTC")
    assert reading.bars["close"][late.index].equals(late["close"])


def test_files_an_hour_apart_are_offered_wider_hours(tmp_path):
    frame = bars(8)
    saved(frame[:460].shift(freq="1h"), tmp_path / "a.csv", "UTC")
    saved(frame[460:], tmp_path / "b.csv", "UTC")
    assert len(read_as_advised(tmp_path, timezone="UTC").bars) == len(frame)


@pytest.mark.parametrize("stated", ["Europe/Athens", "Europe/Moscow"])
def test_a_metatrader_clock(tmp_path, stated):
    frame = bars(52, "30min")
    wall = frame.index.tz_convert(NEW_YORK).tz_localize(None) + 7 * HOUR
    path = saved(frame.set_axis(wall), tmp_path / "a.parquet")
    assert_same_bars(read_as_advised(path, timezone=stated), frame)
    epoch = saved(frame.set_axis(wall.as_unit("s").astype(int)), tmp_path / "b.csv")
    assert_same_bars(read(epoch, timezone=f"{NEW_YORK}+7"), frame)


def test_a_bar_over_the_weeks_open_begins_there(tmp_path):
    frame = bars(4).resample("4h").agg(OHLCV).dropna()
    reading = read(saved(frame, tmp_path / "a.csv", "UTC"), timezone="UTC")
    table = reading.bars
    assert table["close"].tolist() == frame["close"].tolist()
    assert table.index[0] == pd.Timestamp("2024-01-14 17:00", tz=CHICAGO)
    assert table["known_at"].tolist() == (frame.index + 4 * HOUR).tolist()
    again = read(saved(table, tmp_path / "b.parquet"))
    pd.testing.assert_frame_equal(again.bars, table)
    assert again.bar_size == reading.bar_size == 4 * HOUR


@pytest.mark.parametrize("hours", [2, 4, 6])
def test_a_short_last_bar_stamped_at_its_close(tmp_path, hours):
    hourly = bars(3, start="2024-03-03")
    hourly = hourly.drop(hourly["2024-03-13 17:00Z":"2024-03-13 21:00Z"].index)  # an early close
    opened = pd.DatetimeIndex(CME_GLOBEX.locate(hourly.index).opened, tz="UTC")
    groups = hourly.assign(end=hourly.index + HOUR).groupby(
        opened + (hourly.index - opened).floor(f"{hours}h")
    )
    frame = groups.agg(OHLCV | {"end": "last"})
    path = saved(frame.set_index("end").rename_axis("time"), tmp_path / "a.csv")
    table = read(path, stamp="close").bars
    assert table.index.tolist() == frame.index.tolist()
    assert table["known_at"].tolist() == frame["end"].tolist()


@pytest.mark.parametrize("stamp", ["open", "close"])
@pytest.mark.parametrize(("after", "offset"), [(-2, "37min 21s"), (40, "37min"), (40, "30min")])
def test_a_live_quote_is_no_bar(tmp_path, stamp, after, offset):
    frame = bars()[:100]
    stamped = frame.shift(int(stamp == "close"), freq="1h")
    quote = stamped.iloc[[after + 1]].shift(freq=offset)
    reading = read(saved(pd.concat([stamped, quote]).sort_index(), tmp_path / "a.csv"), stamp=stamp)
    assert_same_bars(reading, frame)
    assert "1 off the bars' grid" in reading.summary.warnings()[0]


def test_a_live_quote_after_daily_bars_is_no_bar(tmp_path):
    frame = daily_bars(2)
    path = saved(pd.concat([frame, frame[-1:].shift(freq="11h")]), tmp_path / "a.csv")
    assert read(path).bars["close"].tolist() == frame["close"].tolist()


@pytest.mark.parametrize("stray", ["1970-01-01 00:00Z", "2025-01-15 12:00Z", "2024-02-06 12:00Z"])
@pytest.mark.parametrize("own_file", [False, True])
def test_a_bar_far_from_all_others_is_set_aside(tmp_path, stray, own_file):
    frame = bars()
    odd = frame[:1].set_axis(pd.DatetimeIndex([stray], name="ts"))
    for name, part in enumerate([frame, odd] if own_file else [pd.concat([frame, odd])]):
        saved(part, tmp_path / f"{name}.csv")
    reading = read(tmp_path)
    assert_same_bars(reading, frame)
    assert "1 far from all other bars" in reading.summary.warnings()[0]


def test_vendors_that_stamp_the_close_must_be_told_so(tmp_path):
    frame = bars()[2:8]  # no break gives the stamp away
    path = saved(frame.shift(freq="1h"), tmp_path / "ES 03-24.Last.txt", "UTC", header=False)
    assert_same_bars(read_as_advised(path, timezone="UTC"), frame)
    with pytest.raises(WfcvError, match="NinjaTrader"):
        read(path, timezone="UTC")


@pytest.mark.parametrize("stamp", ["open", "close"])
@pytest.mark.parametrize("clock", ["17h 15min", "23h 59min"])
def test_daily_bars_stamped_in_the_evening_keep_their_date(tmp_path, stamp, clock):
    frame = daily_bars(3)
    path = saved(frame.shift(freq=pd.Timedelta(clock)), tmp_path / "a.csv")
    table = read(path, timezone=NEW_YORK, stamp=stamp).bars
    assert table["session"].tolist() == frame.index.date.tolist()
