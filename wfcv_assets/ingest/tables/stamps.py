"""A column of stamps as UTC times, or the one question that settles them."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from wfcv_assets.errors import WfcvError

_SECOND = 1_000_000
_DAY = 86_400 * _SECOND
_NO_OFFSET = 1  # no zone is one microsecond from UTC
_AHEAD_OF_A_ZONE = re.compile(r"(?!Etc/)(\w+/\w+) ?\+ ?(\d\d?) ?h?")
# Dates are read once their words are cut to three letters and their fields set apart by spaces.
_PLAIN_DATES = ("%Y %m %d", "%Y%m%d", "%d %b %Y", "%b %d %Y", "%d %b %y", "%b %d %y", "%Y %b %d")
_DATES_IN_ORDER = {
    "mdy": ("%m %d %Y", "%m %d %y"),
    "dmy": ("%d %m %Y", "%d %m %y"),
    "ymd": ("%y %m %d",),
}
_DATE_FIELD = re.compile(r"\d+|(?<![a-z])(?!mon|tue|wed|thu|fri|sat|sun)[a-z]{3}")
_ISO_UTC_OR_NAIVE = re.compile(r"\d{4}-\d\d-\d\d([T ][\d:.]+(?P<utc>Z|\+00:00)?)?")
_DATE_AND_CLOCK = r"^\s*(?P<date>.*?)(?:[\sT_,-]+(?P<clock>\d{1,2}:\d\d.*?))?\s*$"
_COMPACT = r"^\s*(\d{8})[\sT-]*(\d\d)(\d\d)(?:(\d\d)(?: (\d+))?)?(Z?)\s*$"
_CLOCK = re.compile(
    r"(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d)?(?:[.,](?P<fraction>\d*))?)?"
    r"\s*(?:(?P<half>[AP])\.?M\.?)?\s*(?P<utc>Z|UTC|GMT)?"
    r"\s*(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?|[A-Z]{2,4}|\w+/[\w/]+)?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Stamps:
    """Stamps as they were written and, if they say which clock that is, in UTC."""

    wall: np.ndarray  # datetime64[us]
    utc: np.ndarray | None

    def in_utc(self, timezone: str | None, source: str) -> np.ndarray:
        """`timezone` is the clock of those that carry no offset."""
        return localize(self.wall, timezone, source) if self.utc is None else self.utc

    @property
    def at_midnight(self) -> np.ndarray:
        return self.wall.view(np.int64) % _DAY == 0


def read_stamps(column: pa.ChunkedArray, source: str, date_order: str | None = None) -> Stamps:
    """Read timestamps, dates, text, epoch numbers or spreadsheet serial numbers."""
    if column.null_count:
        _refuse(column, pc.index(column.is_null(), True).as_py(), source)
    if len(column) == 0 or pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        return _from_timestamps(column)
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return _from_numbers(column, source)
    column = column.cast(pa.string())
    first = column[0].as_py().strip()
    with suppress(pa.ArrowInvalid):  # on any irregularity, the general way finds or names it
        if iso := _ISO_UTC_OR_NAIVE.fullmatch(first):
            if not iso["utc"] or pc.all(pc.ends_with(column, iso["utc"])).as_py():
                return _from_timestamps(column.cast(pa.timestamp("ns", iso["utc"] and "UTC")))
        elif re.fullmatch(r"\d+([.,]\d+)?([eE]\+?\d+)?", first):
            text = pc.replace_substring(pc.utf8_trim_whitespace(column), ",", ".")
            whole = pc.all(pc.utf8_is_digit(text)).as_py()
            return _from_numbers(text.cast(pa.int64() if whole else pa.float64()), source)
    return _from_text(column, source, date_order)


def split_clock(clock: str) -> tuple[str, np.timedelta64]:
    """A time zone, and how far ahead of it this clock runs, as "America/New_York+7" does."""
    ahead = _AHEAD_OF_A_ZONE.fullmatch(clock)
    return (ahead[1], np.timedelta64(ahead[2], "h")) if ahead else (clock, np.timedelta64(0, "h"))


def wall_times(utc: np.ndarray, clock: str) -> np.ndarray:
    """The inverse of `localize`."""
    zone, ahead = split_clock(clock)
    return pd.DatetimeIndex(utc, tz="UTC").tz_convert(zone).tz_localize(None).to_numpy() + ahead


def localize(wall: np.ndarray, timezone: str | None, source: str) -> np.ndarray:
    """Wall times, in the file's order, as UTC."""
    if timezone is None and len(wall):
        raise WfcvError(
            f"{source}: stamps like {pd.Timestamp(wall[0])} do not say which clock they are on. "
            'Set the one that the vendor uses, for example timezone = "America/New_York" or "UTC".'
        )
    if timezone is None or timezone == "UTC":
        return wall
    timezone, ahead = split_clock(timezone)
    times = pd.DatetimeIndex(wall - ahead)
    utc = times.tz_localize(timezone, ambiguous="NaT", nonexistent="NaT").tz_convert(None).values
    if not np.isnat(utc).any():
        return utc
    utc, unclear = utc.copy(), np.flatnonzero(np.isnat(utc))
    order = 1 if wall[0] <= wall[-1] else -1
    # Each by itself, or one that a feed is still writing would move those of earlier years.
    for hour in np.split(unclear, np.flatnonzero(np.diff(unclear) > 1) + 1):
        utc[hour[::order]] = _repeated_hour(times[hour[::order]], timezone)
    if np.isnat(utc).any():
        raise WfcvError(
            f"{source}: {times[np.isnat(utc)][0]} does not exist in {timezone}, whose clocks "
            "skipped that hour. The stamps are on another clock: correct `timezone`."
        )
    return utc


def _repeated_hour(times: pd.DatetimeIndex, timezone: str) -> np.ndarray:
    """In UTC, with NaT for an hour that the clocks skipped instead."""
    try:
        local = times.tz_localize(timezone, ambiguous="infer", nonexistent="NaT")
    except ValueError:  # it is there once: the later reading cannot look ahead
        local = times.tz_localize(timezone, ambiguous=False, nonexistent="NaT")
    return local.tz_convert(None).to_numpy()


def _refuse(column: pa.ChunkedArray, row: int, source: str) -> NoReturn:
    raise WfcvError(
        f"{source}: cannot read {column[row].as_py() or ''!r} in data row {row + 1} as a date or "
        "time. Correct or remove the row; 2024-01-31 09:30:00 is the safest form."
    )


def _from_timestamps(column: pa.ChunkedArray) -> Stamps:
    zone = getattr(column.type, "tz", None)
    times = column.cast(pa.timestamp("us", zone), safe=False).to_numpy()
    if zone in (None, "UTC"):
        return Stamps(times, times if zone else None)
    local = pd.DatetimeIndex(column.to_pandas()).as_unit("us")
    return Stamps(local.tz_localize(None).to_numpy(), times)


def _from_numbers(column: pa.ChunkedArray, source: str) -> Stamps:
    """The size of a number tells its kind: between 1973 and 2100 the ranges do not meet."""
    numbers = column.to_numpy()
    typical = np.nanmedian(numbers[:101])

    def require(low: float, high: float) -> None:
        if not (inside := (numbers >= low) & (numbers < high)).all():
            _refuse(column, int(inside.argmin()), source)

    if any(1900 <= typical / 10**digits < 2100 for digits in (4, 8, 10)):  # 20240131[0930[00]]
        require(typical / 2, typical * 2)
        return _from_text(pa.chunked_array([numbers.astype(np.int64).astype(str)]), source, None)
    if typical < 1e8:  # days since 1899-12-30
        require(20_000, 73_000)
        seconds = (numbers - 25_569.0) * 86_400
        grain = 60 if np.abs(seconds - np.round(seconds / 60) * 60).max() < 0.9 else 1
        return Stamps((np.round(seconds / grain) * grain).astype("M8[s]").astype("M8[us]"), None)
    per_second = next((unit for unit in (1, 10**3, 10**6) if typical < 1e11 * unit), 10**9)
    require(0, 4.2e9 * per_second)
    if per_second == 10**9:
        ticks = np.round(numbers / 1000) if numbers.dtype.kind == "f" else numbers // 1000
    else:
        ticks = np.round(numbers * np.int64(_SECOND // per_second))
    utc = ticks.astype(np.int64).view("M8[us]")
    return Stamps(utc, utc)


def _from_text(column: pa.ChunkedArray, source: str, date_order: str | None) -> Stamps:
    """Dates and times of day both repeat, so each distinct one is read once."""
    text = column.combine_chunks()
    if re.match(_COMPACT, text[0].as_py()):
        text = pc.replace_substring_regex(text, _COMPACT, r"\1 \2:\3:\4.\5\6")
    dates, clocks = (half.dictionary_encode() for half in _halves(text))
    days = _read_dates(dates.dictionary.to_pylist(), source, date_order)[dates.indices.to_numpy()]
    distinct = clocks.dictionary.to_pylist()
    times, offsets = np.array([_read_clock(clock) for clock in distinct]).T
    times, offsets = times[clocks.indices.to_numpy()], offsets[clocks.indices.to_numpy()]
    if (unread := np.isnat(days) | (times < 0)).any():
        _refuse(column, int(unread.argmax()), source)
    wall = days.astype("M8[us]") + times
    zones = {clock.split()[-1] for clock in distinct if "/" in clock}
    if len(zones) == 1 and all("/" in clock for clock in distinct):  # 09:30:00 US/Eastern
        with suppress(KeyError):
            return Stamps(wall, localize(wall, zones.pop(), source))
    naive = offsets == _NO_OFFSET
    if naive.any() and not naive.all():
        raise WfcvError(
            f"{source}: {column[naive.argmin()].as_py()!r} has a UTC offset and "
            f"{column[naive.argmax()].as_py()!r} has none. Write all stamps one way."
        )
    return Stamps(wall, None if naive.all() else wall - offsets)


def _halves(text: pa.Array) -> list[pa.Array]:
    """Each stamp's date and time of day. Splitting is several times faster than a pattern."""
    if plain := re.match(r"[\d./-]+([ T])\s*\d", text[0].as_py()):
        halves = pc.split_pattern(text, plain[1], max_splits=1)
        if pc.min(pc.list_value_length(halves)).as_py() == 2:
            return [pc.list_element(halves, 0), pc.list_element(halves, 1)]
    return [half.fill_null("") for half in pc.extract_regex(text, _DATE_AND_CLOCK).flatten()]


@lru_cache(maxsize=2**17)
def _read_clock(text: str) -> tuple[int, int]:
    """Microseconds since midnight (negative if unreadable), and those of the UTC offset."""
    if not (match := _CLOCK.fullmatch(text.strip() or "0:00")):
        return -1, _NO_OFFSET
    hour = int(match["hour"])
    if match["half"] and hour <= 12:
        hour = hour % 12 + 12 * (match["half"].upper() == "P")
    seconds = hour * 3600 + int(match["minute"]) * 60 + int(match["second"] or 0)
    time = seconds * _SECOND + int((match["fraction"] or "").ljust(6, "0")[:6])
    offset = (int(match["hours"] or 0) * 3600 + int(match["minutes"] or 0) * 60) * _SECOND
    if not match["sign"] and not match["utc"]:  # CST and its kind each name several zones
        offset = _NO_OFFSET
    return time if time <= _DAY else -1, -offset if match["sign"] == "-" else offset


def _read_dates(texts: list[str], source: str, date_order: str | None) -> np.ndarray:
    """The days under the order that reads most of them, with NaT for the rest."""
    fields = np.array([" ".join(_DATE_FIELD.findall(text.lower())) for text in texts], object)
    needs_order = np.array([re.fullmatch(r"\d\d? \d\d? \d+", text) is not None for text in fields])
    plain = _fill_days(np.full(len(texts), "NaT", "M8[D]"), fields, ~needs_order, _PLAIN_DATES)
    orders = [date_order] if date_order else list(_DATES_IN_ORDER)
    readings = {
        o: _fill_days(plain.copy(), fields, needs_order, _DATES_IN_ORDER[o]) for o in orders
    }
    days = min(readings.values(), key=lambda days: np.isnat(days).sum())
    whole = {order: read for order, read in readings.items() if not np.isnat(read).any()}
    if (unclear := np.any([read != days for read in whole.values()], axis=0)).any():
        at = unclear.argmax()
        choices = (
            f'date_order = "{o}" for {read[at].item():%d %B %Y}' for o, read in whole.items()
        )
        raise WfcvError(
            f"{source}: the order of day and month in {texts[at]!r} is unclear. "
            f"Set {', or '.join(choices)}."
        )
    return days


def _fill_days(
    days: np.ndarray, fields: np.ndarray, wanted: np.ndarray, formats: tuple[str, ...]
) -> np.ndarray:
    for form in formats:
        if (unread := wanted & np.isnat(days)).any():
            days[unread] = pd.to_datetime(fields[unread], format=form, errors="coerce")
    return days
