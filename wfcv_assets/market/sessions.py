"""Weekly trading hours. A holiday shortens a week, and moves no boundary."""

import re
from datetime import date, timedelta
from functools import lru_cache
from typing import Annotated, Any, Literal, NamedTuple, get_args

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, Field

from wfcv_assets.errors import WfcvError
from wfcv_assets.validation import AS_A_SET, Settings, TimeZone, compared_as, readable_by

Weekday = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
_DAY = timedelta(days=1)
_FIRST_MONDAY = date(1970, 1, 5)
_FEW_TIMES = 2_000


def instants_of(times: pd.DatetimeIndex | pd.Series) -> np.ndarray:
    """Timezone-aware times as NumPy holds them: UTC, in microseconds."""
    return times.to_numpy("M8[us]")


def rows_before(times: pd.DatetimeIndex, end: pd.Timestamp | None) -> int:
    """How many of these sorted times precede `end`. With no end, all do."""
    return len(times) if end is None else int(times.searchsorted(end))


def parse_clock(text: str) -> timedelta:
    """Read "08:30" as the time since midnight. "24:00" is the day's end."""
    match = re.fullmatch(r"\s*(\d{1,2}):([0-5]\d)\s*", text)
    if not match or (offset := timedelta(hours=int(match[1]), minutes=int(match[2]))) > _DAY:
        raise WfcvError(f'{text!r} is not a time of day. Write it like "08:30".')
    return offset


Clock = Annotated[str, readable_by(parse_clock), compared_as(parse_clock)]


def week_of_date(day: date) -> int:
    """The number of the trading week that a Sunday opens, or that any other day lies in."""
    return (day + _DAY - _FIRST_MONDAY).days // 7


def _short_day_name(name: Any) -> Any:
    return name[:3].lower() if isinstance(name, str) else name


class Located(NamedTuple):
    """For each time: the session that opened last, and whether it was still open."""

    day: np.ndarray  # datetime64[D]
    opened: np.ndarray  # datetime64[us], UTC
    is_open: np.ndarray


class Session(Settings):
    """A market's hours, in wall time. The default is CME Globex.

    A session is named after the day on which it closes, and `weekdays` lists those days. It
    opens the evening before unless `open` is earlier than `close`.

    >>> stocks = Session(timezone="America/New_York", open="09:30", close="16:00")
    >>> print(stocks.opens(pd.DatetimeIndex(["2024-01-08"]))[0])
    2024-01-08 09:30:00-05:00
    """

    timezone: TimeZone = "America/Chicago"
    open: Clock = "17:00"
    close: Clock = "16:00"
    weekdays: Annotated[
        tuple[Annotated[Weekday, BeforeValidator(_short_day_name)], ...], AS_A_SET
    ] = Field(("mon", "tue", "wed", "thu", "fri"), min_length=1)

    @property
    def close_offset(self) -> timedelta:
        """Wall time from midnight of a session's day to its close."""
        return parse_clock(self.close) or _DAY

    @property
    def open_offset(self) -> timedelta:
        """Wall time from midnight of a session's day to its open; negative the evening before."""
        offset = parse_clock(self.open)
        return offset if offset < self.close_offset else offset - _DAY

    @property
    def length(self) -> timedelta:
        """Wall time from a session's open to its close."""
        return self.close_offset - self.open_offset

    @property
    def day_numbers(self) -> list[int]:
        """`weekdays` in order, with Monday as 0."""
        return sorted({get_args(Weekday).index(name) for name in self.weekdays})

    @property
    def weekmask(self) -> list[bool]:
        """`weekdays` as NumPy's business-day functions take them."""
        return [day in self.day_numbers for day in range(7)]

    def opens(self, days: pd.DatetimeIndex) -> pd.DatetimeIndex:
        """When the sessions of these naive dates open."""
        return self.localize(days + self.open_offset)

    def closes(self, days: pd.DatetimeIndex) -> pd.DatetimeIndex:
        """When the sessions of these naive dates close."""
        return self.localize(days + self.close_offset)

    def wall_clock(self, times: pd.DatetimeIndex) -> pd.DatetimeIndex:
        """What the exchange's clock showed, with no zone."""
        return times.tz_convert(self.timezone).tz_localize(None)

    def locate(self, times: pd.DatetimeIndex) -> Located:
        """Place timezone-aware times, in any order, in their sessions."""
        instants = instants_of(times)
        ticks = instants.view(np.int64) if len(instants) else np.zeros(1, np.int64)
        in_order = len(instants) > _FEW_TIMES and (ticks[1:] >= ticks[:-1]).all()
        span = ticks[[0, -1]] if in_order else np.array([ticks.min(), ticks.max()])
        years = span.view("M8[us]").astype("M8[Y]")
        days, opens, closes = _calendar(self, years[0], years[1])
        if in_order:  # then it is quicker to look for the sessions among the times
            starts = np.searchsorted(instants, opens)
            counts = np.diff(starts, append=len(instants))
            within = np.minimum(np.searchsorted(instants, closes) - starts, counts)
            stretches = np.column_stack([within, counts - within]).ravel()
            is_open = np.tile([True, False], len(days)).repeat(stretches)
            return Located(days.repeat(counts), opens.repeat(counts), is_open)
        position = np.searchsorted(opens, instants, side="right") - 1
        return Located(days[position], opens[position], instants < closes[position])

    def weeks(self, times: pd.DatetimeIndex) -> np.ndarray:
        """The number of the trading week that had last opened at each time."""
        return (self.locate(times).day - np.datetime64(_FIRST_MONDAY)).astype(np.int64) // 7

    def week_opening_at(self, opening: pd.Timestamp) -> int:
        """The inverse of `week_opens`, for one time."""
        day = (opening.tz_convert(self.timezone).tz_localize(None) - self.open_offset).date()
        return (day - _FIRST_MONDAY).days // 7

    def week_opens(self, weeks: np.ndarray) -> pd.DatetimeIndex:
        """When these trading weeks open: Sunday 17:00 on Globex."""
        return self.opens(_days_of(weeks, self.day_numbers[0]))

    def week_closes(self, weeks: np.ndarray) -> pd.DatetimeIndex:
        """When these trading weeks close: Friday 16:00 on Globex."""
        return self.closes(_days_of(weeks, self.day_numbers[-1]))

    def localize(self, wall: pd.DatetimeIndex) -> pd.DatetimeIndex:
        """The inverse of `wall_clock`."""
        first_occurrence = np.ones(len(wall), dtype=bool)
        return wall.as_unit("us").tz_localize(
            self.timezone, ambiguous=first_occurrence, nonexistent="shift_forward"
        )


@lru_cache(maxsize=32)
def _calendar(
    session: Session, first_year: np.datetime64, last_year: np.datetime64
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The day, open and close of every session that a time in these years may lie in."""
    days = np.arange(first_year.astype("M8[D]") - 9, (last_year + 1).astype("M8[D]") + 3)
    days = days[np.is_busday(days, weekmask=session.weekmask)]
    calendar = pd.DatetimeIndex(days)
    return days, instants_of(session.opens(calendar)), instants_of(session.closes(calendar))


def _days_of(weeks: np.ndarray, weekday: int) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(np.datetime64(_FIRST_MONDAY) + np.asarray(weeks) * 7 + weekday)


CME_GLOBEX = Session()
