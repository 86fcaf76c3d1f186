"""A source's next row is not due while it is always shut, and is due as soon as it is not."""

import numpy as np
import pandas as pd
import pytest

from wfcv_assets import Session
from wfcv_assets.features.timing import next_due

HOUR, CHICAGO = pd.Timedelta(hours=1), "America/Chicago"


def closes(zone):
    """Of two years of hourly bars, in a market that keeps to this zone's clock."""
    opens = pd.date_range("2023-01-02", "2024-12-31", freq="1h", tz="UTC", unit="us")
    return opens[Session(timezone=zone).locate(opens).is_open] + HOUR


@pytest.mark.parametrize("zone", [CHICAGO, "UTC"])
def test_it_is_due_when_it_comes_across_closures_and_changes_of_the_clocks(zone):
    known_at = closes(zone)
    near_changes = [known_at.searchsorted(day) for day in ("2024-03-06", "2024-10-30")]
    for row in (row for start in near_changes for row in range(start, start + 200)):
        assert next_due(known_at[:row], HOUR, CHICAGO) == known_at[row]


def test_rows_that_come_some_seconds_off_are_due_within_those_seconds():
    known_at = closes(CHICAGO)
    known_at += pd.to_timedelta(np.random.default_rng(0).integers(0, 9, len(known_at)), "s")
    for row in range(len(known_at) - 120, len(known_at)):
        assert abs(next_due(known_at[:row], HOUR, CHICAGO) - known_at[row]).seconds < 9


@pytest.mark.parametrize("weeks", [3, 30])
def test_a_closure_counts_only_if_it_came_in_each_of_many_weeks(weeks):
    known_at = closes(CHICAGO)
    friday = pd.Timestamp("2024-10-25 16:00", tz=CHICAGO)
    known_at = known_at[(known_at <= friday) & (known_at > friday - pd.Timedelta(weeks=weeks))]
    if weeks > 3:
        known_at = known_at.union([(friday - pd.Timedelta(weeks=9) + HOUR).tz_convert("UTC")])
    assert next_due(known_at, HOUR, CHICAGO) == friday + HOUR


@pytest.mark.parametrize("zone", [CHICAGO, "UTC"])
@pytest.mark.parametrize(("since", "near"), [("2024-04", "2024-10-30"), ("2023-12", "2024-03-06")])
def test_it_is_never_due_late_at_its_first_change_of_the_clocks(zone, since, near):
    known_at = closes(zone)
    known_at = known_at[known_at >= since]
    rows = known_at.searchsorted(near) + np.arange(320)
    early = [known_at[row] - next_due(known_at[:row], HOUR, CHICAGO) for row in rows]
    assert min(early) == max(early[-115:]) == 0 * HOUR


def test_a_days_short_last_row_is_due_within_a_period():
    days = pd.bdate_range("2024-04-01", "2024-06-28", tz=CHICAGO)
    known_at = pd.DatetimeIndex([day + at * HOUR for day in days for at in (10.5, 12.5, 14.5, 15)])
    assert next_due(known_at[:-1].tz_convert("UTC"), 2 * HOUR, CHICAGO) == known_at[-2] + 2 * HOUR
