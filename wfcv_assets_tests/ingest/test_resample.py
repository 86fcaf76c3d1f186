import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from wfcv_assets import load_bars, resample_bars
from wfcv_assets.cli.inspect import inspect
from wfcv_assets.errors import WfcvError
from wfcv_assets.ingest.settings import BarSettings
from wfcv_assets.market.horizon import Horizon
from wfcv_assets.market.prices import as_bars
from wfcv_assets.market.sessions import CME_GLOBEX, Session
from wfcv_assets_tests.ingest.examples import (
    CHICAGO,
    NEW_YORK,
    OHLCV,
    PRICES,
    bars,
    daily_bars,
    read,
    saved,
)

STOCKS = Session(timezone=NEW_YORK, open="09:30", close="16:00")
EVERY_DAY = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
ALWAYS = Session(timezone=NEW_YORK, open="00:00", close="24:00", weekdays=EVERY_DAY)
SPRING, AUTUMN = "2024-03-03", "2024-10-27"  # the clocks change a week later
CASES = [
    *((CME_GLOBEX, SPRING, size) for size in ("5min", "15min", "35min", "90min", "4h", "22h")),
    *((CME_GLOBEX, AUTUMN, size) for size in ("4h", "1D")),
    *((STOCKS, SPRING, size) for size in ("1h", "4h", "1D")),
    *((ALWAYS, start, size) for start in (SPRING, AUTUMN) for size in ("4h", "1D")),
]


def with_holes(session, start, seed=0):
    """Five-minute bars that begin late, with gaps, a holiday, an early close and lost volumes."""
    frame, rng = bars(2, "5min", start=start, session=session), np.random.default_rng(seed)
    frame["volume"] = frame["volume"].where(rng.random(len(frame)) > 0.1)
    wall = frame.index.tz_convert(session.timezone)
    closed = (wall.day % 7 == 5) & (wall.hour >= 12) | (wall.day % 14 == 0)
    return frame[~closed & (rng.random(len(frame)) > 0.1)].iloc[2:-3]


def by_pandas(frame, fine_size, size, session):
    """Each session by itself, with `DataFrame.resample`."""
    parts, last_end = [], frame.index[-1] + pd.Timedelta(fine_size)
    for day in pd.date_range(frame.index[0].date(), periods=20):
        evening = pd.Timedelta(days=int(session.open > session.close))
        begin = (day - evening + pd.Timedelta(f"{session.open}:00")).tz_localize(session.timezone)
        end = (day + pd.Timedelta(f"{session.close}:00")).tz_localize(session.timezone)
        begin, end = begin.tz_convert("UTC"), end.tz_convert("UTC")
        step = end - begin if size == "1D" else pd.Timedelta(size)
        if len(rows := frame[(frame.index >= begin) & (frame.index < end)]):
            spans = rows.resample(step, origin=begin)
            part = spans.agg(OHLCV).assign(volume=spans["volume"].sum(min_count=1))
            parts.append(part.assign(known_at=[min(ts + step, end) for ts in part.index]))
    coarse = pd.concat(parts).dropna(subset="close")
    return coarse[coarse["known_at"] <= last_end]


def assert_same(found, expected):
    pd.testing.assert_frame_equal(
        found[list(expected)], expected, check_exact=True, check_freq=False
    )


@pytest.mark.parametrize(("session", "start", "size"), CASES)
def test_files_and_frames_equal_plain_pandas_and_read_back_unchanged(
    tmp_path, session, start, size
):
    fine, keys = with_holes(session, start), {"session": session, "adjustment": "ratio"}
    expected = by_pandas(fine, "5min", size, session)
    reading = read(saved(fine, tmp_path / "a.parquet"), resample=size, **keys)
    assert_same(reading.bars, expected)
    assert_same(resample_bars(fine, size, session=session), expected)
    again = read(saved(reading.bars, tmp_path / "b.parquet"), **keys)
    assert_same(again.bars, reading.bars)
    inferred = as_bars(reading.bars, "percent")[1]
    assert reading.bar_size == again.bar_size == inferred == pd.Timedelta(size)


@pytest.mark.parametrize(("seed", "case"), list(enumerate(CASES)))
def test_any_prefix_gives_exactly_the_bars_that_were_over_by_then(seed, case):
    session, start, size = case
    fine = with_holes(session, start, seed)
    whole = resample_bars(fine, size, session=session)
    rng = np.random.default_rng(seed)
    ending = fine.index.searchsorted(rng.choice(whole["known_at"], 3))
    for count in [1, *rng.integers(1, len(fine), 4), *ending - 1, *ending, *ending + 1]:
        seen = fine.iloc[:count]
        over = whole[whole["known_at"] <= seen.index[-1] + pd.Timedelta("5min")]
        assert_same(resample_bars(seen, size, session=session, bar_size="5min"), over)


def test_a_roll_inside_a_bar_leaves_no_gap_and_the_bar_names_the_new_contract(tmp_path):
    frame = bars(1, "5min")
    new = np.arange(len(frame)) >= 12 * 30 + 5
    named = frame.assign(symbol=np.where(new, "NQM4", "NQH4"))
    named.loc[new, PRICES] *= 1.05
    table = load_bars(saved(named, tmp_path / "a.csv"), resample="1h")
    expected = by_pandas(frame, "5min", "1h", CME_GLOBEX)
    np.testing.assert_allclose(table[PRICES], expected[PRICES], rtol=1e-12)
    assert table["contract"].iloc[29:31].tolist() == ["NQH4", "NQM4"]
    assert (table["raw_close"] / expected["close"]).iloc[29:31].round(9).tolist() == [1, 1.05]
    assert table.dtypes.equals(load_bars(tmp_path).dtypes)


@pytest.mark.parametrize(("minutes", "count", "confirmed"), [(30, 2, False), (31, 2, True)])
def test_a_half_written_line_puts_only_its_own_bar_in_doubt(tmp_path, minutes, count, confirmed):
    (path := tmp_path / "a.csv").write_text(bars(1, "1min")[:minutes].to_csv().rstrip())
    reading = read(path, resample="15min")
    assert len(reading.bars) == count
    assert reading.unconfirmed_from == (None if confirmed else reading.bars["known_at"].iloc[-1])


@pytest.mark.parametrize(
    ("last_minute", "size", "due"),
    [
        ("2024-03-07 12:59", "4h", "2024-03-07 16:00"),
        ("2024-03-07 15:58", "4h", "2024-03-07 16:00"),
        ("2024-03-07 15:59", "4h", "2024-03-07 21:00"),
        ("2024-03-08 15:59", "4h", "2024-03-10 21:00"),
        ("2024-03-08 15:59", "1D", "2024-03-11 16:00"),
    ],
)
def test_the_next_bar_is_due_by_the_sessions_hours(tmp_path, last_minute, size, due):
    frame = bars(1, "1min", start=SPRING)[: pd.Timestamp(last_minute, tz=CHICAGO).tz_convert("UTC")]
    reading = read(saved(frame, tmp_path / "a.parquet"), resample=size)
    assert reading.next_due == pd.Timestamp(due, tz=CHICAGO)


def test_a_clock_horizon_allows_for_the_short_bars_in_it():
    times = resample_bars(bars(2, "1h", session=ALWAYS), "5h", session=ALWAYS).index
    horizon = Horizon.resolve("240h", pd.Timedelta("5h"))
    rows = horizon.reach(times, ALWAYS, pd.Timedelta("10h")).row - np.arange(len(times))
    assert horizon.bars + 1 < rows.max() <= horizon.most_rows


def test_a_vendors_bar_that_runs_past_the_close_is_not_known_sooner():
    hourly = bars(1, "1h", session=Session(timezone=NEW_YORK, open="09:00", close="17:00"))
    session = Session(timezone=NEW_YORK, open="09:30", close="15:30")
    days = resample_bars(hourly, "1D", session=session)
    assert set(days.index.tz_convert(NEW_YORK).strftime("%H:%M")) == {"09:30"}
    assert set(days["known_at"].dt.tz_convert(NEW_YORK).dt.strftime("%H:%M")) == {"16:00"}
    assert days[["open", "close"]].iloc[0].tolist() == [hourly.iloc[0, 0], hourly.iloc[6, 3]]
    with pytest.raises(WfcvError, match=r"end at 2024-01-15 16:30 UTC, inside one of the finer"):
        resample_bars(hourly, "2h", session=session)


def test_a_frames_volumes_are_numbers_or_unknown_and_its_other_columns_are_the_last():
    frame = bars(1, "1min")[:4].assign(volume=["12", "3", "-1", "n/a"], note=list("abcd"))
    table = resample_bars(frame, "2min")
    np.testing.assert_array_equal(table["volume"], [15, np.nan])
    assert table["note"].tolist() == ["b", "d"]
    with pytest.raises(WfcvError, match="pandas frame or series, not ndarray"):
        resample_bars(frame.to_numpy(), "2min")


def test_the_bars_own_size_changes_nothing(tmp_path):
    for name, frame in (("1h", bars()), ("1D", daily_bars(2))):
        path = saved(frame, tmp_path / f"{name}.csv")
        assert_same(load_bars(path, resample=name), load_bars(path))


def test_a_size_that_covers_the_session_makes_daily_bars(tmp_path):
    path = saved(bars(1, "30min", session=STOCKS), tmp_path / "a.csv")
    assert read(path, session=STOCKS, resample="390min").bar_size == pd.Timedelta("1D")


@pytest.mark.parametrize(
    ("size", "message"),
    [
        ("30min", "finer than the bars, which are 1h"),
        ("100min", 'not a whole multiple of the bar size, 1h. Use "2h"'),
        ("0min", "resample: '0min' is not a bar size"),
        ("1W", 'at most "1D"'),
        ("15", "not a length of time"),
        ("1D", "ends inside its first 1D bar"),
    ],
)
def test_a_size_that_cannot_be_made_is_refused(tmp_path, size, message):
    with pytest.raises(WfcvError, match=message):
        load_bars(saved(bars()[:20], tmp_path / "a.csv"), resample=size)


def test_day_hours_that_fit_in_one_bar_are_refused_until_their_session_is_stated():
    day_hours = bars(5, "30min", session=STOCKS)
    with pytest.raises(WfcvError, match="leaves one bar a day"):
        resample_bars(day_hours, "12h")
    assert len(resample_bars(day_hours, "12h", session=STOCKS)) == 25


def test_spelling_changes_no_key_and_neither_does_the_default():
    one, other = (BarSettings(resample=size).canonical("bars") for size in ("4h", "240 minutes"))
    assert one == other != BarSettings().canonical("bars")
    assert "resample" not in BarSettings().canonical("bars")


def test_inspect_shows_both_sizes_and_the_bars_that_wait(tmp_path):
    path, out = saved(bars(1, "1min")[:100], tmp_path / "a.csv"), tmp_path / "out.parquet"
    result = CliRunner().invoke(inspect, [str(path), "--resample", "15min", "--out", str(out)])
    facts = dict(map(str.strip, line.split("  ", 1)) for line in result.output.splitlines()[:-1])
    assert (facts["Bar size"], facts["Bars"], facts["Forming bars"]) == ("15min", "6", "1")
    assert facts["Range"] == "2024-01-14 23:00 UTC to 2024-01-15 00:15 UTC"
    assert facts["Resampled from"] == "100 bars of 1min, with 10 in a bar that is still forming"
    assert len(pd.read_parquet(out)) == 6
