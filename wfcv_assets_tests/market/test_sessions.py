import numpy as np
import pandas as pd
import pytest

from wfcv_assets import CME_GLOBEX, Session, WfcvError

EVERY_DAY = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sunday"]


def chicago(*texts):
    return pd.DatetimeIndex(texts).tz_localize("America/Chicago")


@pytest.mark.parametrize(
    ("time", "day", "is_open"),
    [
        ("2024-01-07 16:59", "2024-01-05", False),
        ("2024-01-07 17:00", "2024-01-08", True),
        ("2024-01-08 15:59", "2024-01-08", True),
        ("2024-01-08 16:00", "2024-01-08", False),
        ("2024-01-08 17:00", "2024-01-09", True),
        ("2024-01-12 17:00", "2024-01-12", False),
        ("2023-04-07 08:14", "2023-04-07", True),  # Good Friday
    ],
)
def test_globex_hours(time, day, is_open):
    located = CME_GLOBEX.locate(chicago(time))
    assert (str(located.day[0]), located.is_open[0]) == (day, is_open)


@pytest.mark.parametrize(
    ("session", "opens", "closes"),
    [
        (CME_GLOBEX, "2024-03-10 17:00", "2024-03-15 16:00"),
        (Session(open="19:00", close="13:20"), "2024-03-10 19:00", "2024-03-15 13:20"),
        (Session(open="08:30", close="15:00"), "2024-03-11 08:30", "2024-03-15 15:00"),
        (
            Session(open="00:00", close="24:00", weekdays=EVERY_DAY),
            "2024-03-11 00:00",
            "2024-03-18 00:00",
        ),
    ],
)
def test_week_bounds(session, opens, closes):
    week = session.weeks(chicago("2024-03-13 12:00"))
    assert [session.week_opens(week)[0], session.week_closes(week)[0]] == list(
        chicago(opens, closes)
    )
    assert session.week_opening_at(chicago(opens)[0]) == week[0]


def test_agrees_with_the_wall_clock_at_random_times():
    minutes = np.random.default_rng(0).integers(0, 3 * 525_600, 20_000)
    times = pd.Timestamp("2022-01-01", tz="UTC") + pd.to_timedelta(minutes, unit="min")
    wall = times.tz_convert("America/Chicago")
    day, hour = wall.day_of_week, wall.hour
    closed = (hour == 16) | (day == 5) | ((day == 4) & (hour > 16)) | ((day == 6) & (hour < 16))
    assert (CME_GLOBEX.locate(times).is_open == ~closed).all()


def test_a_misspelt_zone_gets_the_nearest():
    with pytest.raises(WfcvError, match="America/Chicago"):
        Session.parse({"timezone": "America/Chicgo"})
