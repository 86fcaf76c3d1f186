from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

from wfcv_assets import CME_GLOBEX, Session
from wfcv_assets.market.schedule import Schedule, daily_pauses

MINUTE, HOUR, DAY = (timedelta(minutes=minutes) for minutes in (1, 60, 1440))
STOCKS = Session(timezone="America/New_York", open="09:30", close="16:00")
FRANKFURT = Session(timezone="Europe/Berlin", open="08:00", close="22:00")
ALWAYS = Session(
    open="00:00", close="24:00", weekdays=["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
)


def chicago(text):
    return pd.Timestamp(text, tz="America/Chicago")


@pytest.mark.parametrize(
    ("start", "end", "session", "size", "hours"),
    [
        ("2024-01-05 16:00", "2024-01-07 17:00", CME_GLOBEX, MINUTE, 0),
        ("2024-01-09 15:00", "2024-01-09 18:00", CME_GLOBEX, MINUTE, 2),
        ("2024-01-09 18:00", "2024-01-09 15:00", CME_GLOBEX, MINUTE, 0),
        ("2024-01-15 11:00", "2024-01-15 17:00", CME_GLOBEX, MINUTE, 1),
        ("2024-01-12 16:00", "2024-01-16 16:00", CME_GLOBEX, DAY, 23),
        ("2024-01-12 15:00", "2024-01-16 09:30", STOCKS, MINUTE, 1),
        ("2024-11-27 15:00", "2024-12-01 09:30", STOCKS, MINUTE, 3.5),
        ("2024-01-15 00:00", "2024-01-16 00:00", FRANKFURT, MINUTE, 14),
        ("2024-12-25 00:00", "2024-12-26 00:00", ALWAYS, MINUTE, 24),
        ("2024-03-28 16:00", "2024-03-31 17:00", CME_GLOBEX, MINUTE, 0),
        ("2023-04-06 16:00", "2023-04-09 17:00", CME_GLOBEX, MINUTE, 15.25),
        ("2024-12-24 12:15", "2024-12-25 17:00", CME_GLOBEX, MINUTE, 0),
        ("2021-12-30 16:00", "2022-01-02 17:00", CME_GLOBEX, MINUTE, 23),
        ("2024-12-25 09:00", "2024-12-25 17:00", CME_GLOBEX, MINUTE, 7),  # it had a bar that day
        ("2024-01-15 09:00", "2024-01-16 08:30", STOCKS, MINUTE, 3),  # likewise
    ],
)
def test_market_time(start, end, session, size, hours):
    schedule = Schedule(session, size, chicago(start))
    assert schedule.between(chicago(start), chicago(end)) == hours * HOUR


@pytest.mark.parametrize("seed", range(12))
def test_market_time_is_that_of_the_bars_within_hours(seed):
    """Against a walk over every minute, in weeks with a change of clocks and no holiday."""
    rng = np.random.default_rng(seed)
    session, size = [CME_GLOBEX, STOCKS, FRANKFURT][seed % 3], [1, 15, 60, 240][seed % 4] * MINUTE
    begin, stop = (int(half) * HOUR / 2 for half in rng.choice(48, 2, replace=False))
    minutes = pd.date_range("2024-03-04", "2024-03-23", freq="min", tz="UTC")
    minutes = minutes[session.locate(minutes).is_open]
    opened = pd.DatetimeIndex(session.locate(minutes).opened, tz="UTC")
    bars = opened + (minutes - opened) // size * pd.Timedelta(size)
    clock = session.wall_clock(bars) - session.wall_clock(bars).normalize()
    counts = (clock - begin) % DAY < (stop - begin) % DAY
    first, last = np.sort(rng.choice(len(minutes), 2))
    found = Schedule(session, size, bars[0], (begin, stop)).between(minutes[first], minutes[last])
    assert found == int(counts[first:last].sum()) * MINUTE


@pytest.mark.slow
def test_real_bars_pause_when_market_time_does(shared_data):
    table = pd.read_parquet(shared_data / "nq_1m.parquet")
    times = pd.DatetimeIndex(table.get("ts", table.index))
    schedule = Schedule(CME_GLOBEX, MINUTE, times[0])
    pauses = np.flatnonzero(np.diff(times) > 5 * MINUTE)
    late = [at for at in pauses if schedule.between(times[at] + MINUTE, times[at + 1]) > 5 * MINUTE]
    assert [str(times[at].date()) for at in late] == ["2025-01-09"]  # a day of mourning
    assert schedule.between(times[0], times[-1]) / MINUTE == pytest.approx(len(times), rel=5e-4)


def test_market_time_stops_where_a_session_never_has_bars():
    corn = Session(open="19:00", close="13:20")
    times = pd.date_range(chicago("2024-02-20"), chicago("2024-03-23"), freq="1min")
    times = times[corn.locate(times).is_open]
    times = times.delete(times.indexer_between_time("07:45", "08:29"))
    thin = times[np.random.default_rng(0).random(len(times)) < 0.3]
    assert daily_pauses(times[:5000], MINUTE, corn) == []
    pauses = daily_pauses(thin, MINUTE, corn)
    assert pauses == [(465 * MINUTE, 510 * MINUTE)]
    schedule = Schedule(corn, MINUTE, times[0], pauses=pauses)
    assert schedule.between(times[100], times[9000]) == 8900 * MINUTE
    within = Schedule(corn, MINUTE, times[0], (8 * HOUR, 9 * HOUR), pauses)
    assert within.between(chicago("2024-03-05"), chicago("2024-03-06")) == 30 * MINUTE


def test_a_bar_across_the_open_leaves_no_pause():
    times = pd.date_range(chicago("2024-01-07 14:00"), chicago("2024-02-24"), freq="4h")
    assert daily_pauses(times, 4 * HOUR, CME_GLOBEX) == []
