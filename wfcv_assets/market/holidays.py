"""CME's holidays, by the rules of its equity futures, which close earliest.

They tell only whether a bar is late or missing. No result depends on them.
"""

from datetime import date, timedelta
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

_DAY, _NOON = timedelta(days=1), timedelta(hours=12)
_SATURDAY, _SUNDAY = 5, 6
_FIRST_JUNETEENTH = 2022


class Holiday(NamedTuple):
    """When Globex closes, in Chicago, if it opens at all; and whether the day has a settlement."""

    close: timedelta | None = None
    settles: bool = False


@cache
def holidays(year: int) -> dict[date, Holiday]:
    """
    >>> print(holidays(2024)[date(2024, 11, 29)].close)
    12:00:00
    """

    def first(weekday: str, month: int, day: int) -> date:
        found = np.busday_offset(date(year, month, day), 0, "forward", weekmask=weekday)
        return date.fromisoformat(str(found))

    thanksgiving = first("Thu", 11, 22)
    half_days = [date(year, 7, 3), thanksgiving + _DAY, date(year, 12, 24)]
    mondays = [first("Mon", *start) for start in ((1, 15), (2, 15), (5, 25), (9, 1))]
    juneteenth = [_observed(date(year, 6, 19))] * (year >= _FIRST_JUNETEENTH)
    federal = [*mondays, *juneteenth, _observed(date(year, 7, 4)), thanksgiving]
    # A New Year's Day on a Saturday is not made up for.
    new_year = max(date(year, 1, 1), _observed(date(year, 1, 1)))
    good_friday = (pd.Timestamp(year, 1, 1) + pd.offsets.Easter()).date() - 2 * _DAY
    has_jobs_report = good_friday == first("Fri", 4, 1)
    return {
        **dict.fromkeys(half_days, Holiday(_NOON, settles=True)),
        **dict.fromkeys(federal, Holiday(_NOON)),
        **dict.fromkeys([new_year, _observed(date(year, 12, 25))], Holiday()),
        good_friday: Holiday(timedelta(hours=8, minutes=15) if has_jobs_report else None),
    }


def _observed(day: date) -> date:
    return day + {_SATURDAY: -1, _SUNDAY: 1}.get(day.weekday(), 0) * _DAY
