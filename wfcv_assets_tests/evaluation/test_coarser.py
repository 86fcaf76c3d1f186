import numpy as np
import pandas as pd
import pytest

from benchmarks.harness.markets import quoted, settled
from wfcv_assets import WfcvError, evaluate

HOURS, DAYS = quoted(0, 12, "1h"), settled(0, 1000).dropna()
DAY_HOURS = HOURS.tz_convert("America/Chicago").between_time("09:00", "14:00")


def rose(bars, period):
    """Whether each larger bar rose, on the stamp of its first small one."""
    groups = bars.assign(ts=bars.index).groupby(period)
    risen = groups["close"].last() > groups["open"].first()
    return risen.set_axis(pd.DatetimeIndex(groups["ts"].first()))


def from_midnight_in_new_york():
    closes = HOURS["close"].tz_convert("America/New_York").resample("1D").last().dropna()
    return (closes.diff() > 0)[closes.index.isin(HOURS.index)]


@pytest.mark.parametrize(
    ("direction", "bars", "named"),
    [
        (
            HOURS["close"].diff(-3)[HOURS.index.hour % 4 == 0].lt(0).reindex(HOURS.index),
            HOURS,
            "4h",
        ),
        (from_midnight_in_new_york(), HOURS, "whole steps"),
        (rose(HOURS, HOURS.index.floor("4h")), HOURS, "4h"),
        (rose(DAY_HOURS, DAY_HOURS.index.date), DAY_HOURS, "first bar of a session"),
        (rose(DAYS, DAYS.index.strftime("%G-%V"))[1:], DAYS, "first bar of a week"),
        (rose(DAYS, DAYS.index.strftime("%Y-%m")), DAYS, "first bar of a month"),
    ],
    ids=["nulls between", "another midnight", "first stamps", "day hours", "weeks", "months"],
)
def test_signals_from_larger_bars_are_refused_and_the_advice_works(direction, bars, named):
    with pytest.raises(WfcvError, match=named):
        evaluate(direction, bars, "3 bars")
    meant = direction.reindex(bars.index).fillna(0)
    assert evaluate(meant, bars, "3 bars").pooled["signals"] == direction.sum()


def test_signals_that_skip_no_bar_are_not_from_larger_ones():
    sampled = HOURS[HOURS.index.hour % 4 == 0]
    bars = sampled.assign(known_at=sampled.index + pd.Timedelta("1h"))
    assert evaluate(np.sign(bars["close"].diff()), bars, "1 bars").pooled["signals"] > 300


def test_the_last_day_of_a_week_is_a_schedule():
    fridays = pd.Series(True, DAYS.index[DAYS.index.day_of_week == 4])
    assert evaluate(fridays, DAYS, "5 bars").pooled["signals"] == len(fridays)


def test_events_from_larger_bars_are_refused_too():
    events = rose(HOURS, HOURS.index.floor("4h"))
    with pytest.raises(WfcvError, match=r"`events` has values only at whole steps of 4h"):
        evaluate(events[::2].reindex(HOURS.index).fillna(0), HOURS, "2 bars", events=events)
