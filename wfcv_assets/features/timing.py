"""When each row of a source became known, and when its next one is due."""

from datetime import tzinfo
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from wfcv_assets.errors import WfcvError
from wfcv_assets.features.sources import FeatureFile
from wfcv_assets.ingest.tables.stamps import read_stamps
from wfcv_assets.market.sessions import parse_clock
from wfcv_assets.validation import parse_duration

_DAY = pd.Timedelta(days=1)
# Only the first rows are read for a pattern, so that later rows cannot change the past.
_FIRST_ROWS = 21
_WEEKS_BACK, _FEWEST_WEEKS = pd.to_timedelta(np.arange(1, 53), "W").as_unit("us"), 4


class Timing(NamedTuple):
    known_at: pd.DatetimeIndex
    period: pd.Timedelta


def time_rows(column: pa.ChunkedArray, source: FeatureFile, *, is_known_at: bool) -> Timing:
    """Read a file's column of times by the file's own settings, and never a dataset's."""
    written = read_stamps(column, str(source), source.date_order)
    has_offset = written.utc is not None
    zone = source.timezone or getattr(column.type, "tz", None) or "UTC"
    utc = written.in_utc(source.timezone, str(source))
    stamps = pd.DatetimeIndex(utc, tz="UTC").tz_convert(zone)
    first = _first(stamps)
    period = parse_duration(source.period) if source.period else usual_step(first)
    dates = None if is_known_at and has_offset else _as_dates(stamps, written.wall, source)
    if source.known_time and dates is None:
        raise WfcvError(f"{source}: `known_time` is for rows stamped with a date. Leave it out.")
    if not is_known_at:
        _require_a_clock(source, first, period, dated=dates is not None)
    opens = source.stamp == "open" and not is_known_at
    if dates is not None:
        # A date names a whole day, so even stamp = "close" never means the midnight before it.
        last_day = period.ceil("D") - _DAY if opens else 0 * _DAY
        known_at = _on_wall_clock(dates, last_day + parse_clock(source.known_time or "24:00"))
    else:
        known_at = _later(stamps, period) if opens else stamps
    if source.delay:
        known_at = _later(known_at, parse_duration(source.delay))
    return Timing(known_at.tz_convert("UTC").as_unit("us"), period)


def usual_step(times: pd.DatetimeIndex) -> pd.Timedelta:
    """The middle step between the first of these sorted, distinct times; a day if there is none."""
    steps = _steps(times[:_FIRST_ROWS])
    return steps[(len(steps) - 1) // 2] if len(steps) else _DAY


def next_due(known_at: pd.DatetimeIndex, period: pd.Timedelta, timezone: str) -> pd.Timestamp:
    """When the row after these sorted ones should be known."""
    local = known_at.tz_convert(timezone)
    if period == _DAY and local[-1] - local[0] >= 7 * _DAY:
        ahead = (local.day_of_week.unique() - local[-1].day_of_week - 1) % 7 + 1
        period = ahead.min() * _DAY
    # Across a change of clocks, the source may keep to wall time or to UTC.
    due = min(local[-1] + period, _later(local[-1:], period)[0])
    if period < _DAY:
        # Only by the clock that it keeps do its closures recur all year. That shows once it has
        # been through this season before.
        soon, late = sorted(_as_in_earlier_weeks(one, period) for one in (local, known_at))
        ends = local[-1], late.tz_convert(timezone)
        is_known = soon == late or all(_is_a_known_season(end, local[0]) for end in ends)
        due = max(due, late if is_known else soon)
    return due.tz_convert("UTC")


def _as_in_earlier_weeks(known_at: pd.DatetimeIndex, period: pd.Timedelta) -> pd.Timestamp:
    """The next row's time, if it comes as soon as one ever did after this time of the week."""
    # A little later, since its rows may not come on the second.
    then = _on_wall_clock(known_at[-1:].repeat(len(_WEEKS_BACK)), period // 10 - _WEEKS_BACK)
    if len(then := then[then >= known_at[0]]) < _FEWEST_WEEKS:
        return known_at[-1]
    following = known_at[known_at.searchsorted(then.as_unit(known_at.unit))]
    return _on_wall_clock(following, _WEEKS_BACK[: len(then)]).min()


def _is_a_known_season(time: pd.Timestamp, first: pd.Timestamp) -> bool:
    return any(
        then >= first and then.utcoffset() == time.utcoffset() for then in time - _WEEKS_BACK
    )


def _as_dates(
    stamps: pd.DatetimeIndex, wall: np.ndarray, source: FeatureFile
) -> pd.DatetimeIndex | None:
    """The dates that the stamps stand for, if they are midnights as written or in their zone."""
    for times in (pd.DatetimeIndex(wall), stamps.tz_localize(None)):
        first = _first(times)
        if not (first == first.normalize()).all():
            continue
        if not source.timezone and not times.equals(stamps.tz_localize(None)):
            raise WfcvError(f"{source}: its stamps are dates. Set the `timezone` of their days.")
        # Midnight UTC in a file that states another zone: the later of the two days is safe.
        dates = _localize(times, stamps.tz)
        return dates.where(dates > stamps, stamps)
    return None


def _require_a_clock(
    source: FeatureFile, first: pd.DatetimeIndex, period: pd.Timedelta, *, dated: bool
) -> None:
    """Ask for whatever would otherwise have to be guessed."""
    if source.stamp is None and not dated:
        raise WfcvError(
            f"{source} does not say when its rows became known. Add a `known_at` column, or "
            f'write {{ file = "{source}", stamp = "close" }} if a row is known at its stamp, '
            'or stamp = "open" if it is known one `period` later.'
        )
    if source.stamp is None and period > _DAY:
        raise WfcvError(
            f'{source}: its rows are more than a day apart. Set stamp = "open" if a date is the '
            'first day of its row\'s period, or stamp = "close" if it is the last.'
        )
    if source.stamp == "open" and not source.period and not _is_regular(first, period):
        raise WfcvError(
            f"{source}: its first rows do not show how long a row lasts, and one that is stamped "
            'at its open is known only when it ends. Set `period`, like period = "5min".'
        )
    if source.stamp == "close" and period >= _DAY and not (dated or source.timezone):
        raise WfcvError(
            f"{source}: set `timezone`. Without it, a daily stamp that only names a date "
            "cannot be told from one that gives the time of the close."
        )


def _first(stamps: pd.DatetimeIndex) -> pd.DatetimeIndex:
    return stamps.unique().sort_values()[:_FIRST_ROWS]


def _later(times: pd.DatetimeIndex, length: pd.Timedelta) -> pd.DatetimeIndex:
    """Whole days are calendar days, which may have 23 or 25 hours."""
    return times + length if length % _DAY else _on_wall_clock(times, length)


def _on_wall_clock(
    times: pd.DatetimeIndex, length: pd.Timedelta | pd.TimedeltaIndex
) -> pd.DatetimeIndex:
    return _localize(times.tz_localize(None) + length, times.tz)


def _localize(wall: pd.DatetimeIndex, zone: tzinfo) -> pd.DatetimeIndex:
    second_occurrence = np.zeros(len(wall), dtype=bool)
    return wall.tz_localize(zone, ambiguous=second_occurrence, nonexistent="shift_forward")


def _steps(times: pd.DatetimeIndex) -> pd.TimedeltaIndex:
    steps = times[1:] - times[:-1]
    # A day that daylight saving cuts or stretches by an hour is still a day.
    days = steps.round("D")
    return steps.where((days < _DAY) | (abs(steps - days) > _DAY / 24), days).sort_values()


def _is_regular(first: pd.DatetimeIndex, period: pd.Timedelta) -> bool:
    steps = _steps(first)
    return len(steps) > 0 and not (steps % period).to_numpy().any()
