"""Market time: a clock that runs only while bars are to be expected."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import pandas as pd

from wfcv_assets.market.holidays import holidays
from wfcv_assets.market.sessions import CME_GLOBEX, Session, instants_of

Span = tuple[timedelta, timedelta]

_DAY = timedelta(days=1)
_US_ZONES = ("America/Chicago", "America/New_York", "US/Central", "US/Eastern")
_WORKING_DAYS = 5
_SHORTEST_PAUSE, _WATCHED, _FEWEST_SESSIONS = timedelta(minutes=5), timedelta(weeks=8), 10


@dataclass(frozen=True)
class Schedule:
    """When a series has bars: in its `session` but for `pauses`, if they open within `hours`.

    `sample` is the open of any one of them, which tells where the others begin.

    >>> friday = pd.Timestamp("2024-01-05 15:00", tz="America/Chicago")
    >>> hourly = Schedule(CME_GLOBEX, timedelta(hours=1), friday)
    >>> print(hourly.between(friday, friday + pd.Timedelta("2D 2h 30min")))
    1:30:00
    """

    session: Session
    bar_size: timedelta
    sample: pd.Timestamp
    hours: Span | None = None
    pauses: Sequence[Span] = ()

    @property
    def is_daily(self) -> bool:
        return self.bar_size >= self.session.length

    def between(self, start: pd.Timestamp, end: pd.Timestamp) -> timedelta:
        """The market time from `start` to `end`."""
        low, high = instants_of(pd.to_datetime([start, end], utc=True))
        days = np.arange(low.astype("M8[D]") - 1, high.astype("M8[D]") + 3)
        days = days[np.is_busday(days, self.session.weekmask)]
        dates, stops = pd.DatetimeIndex(days), np.minimum(self._early_closes(days, low), high)
        total = np.timedelta64(0, "us")
        for span in _without(self.pauses, self._spans()):
            opens, closes = (instants_of(self.session.localize(dates + one)) for one in span)
            total += (np.minimum(closes, stops) - np.maximum(opens, low)).clip(0).sum()
        return timedelta(microseconds=int(total.astype(np.int64)))

    def _spans(self) -> Iterator[Span]:
        """The parts of a session that such bars cover, in wall time from its day's midnight."""
        opening, close = self.session.open_offset, self.session.close_offset
        if not self.hours or self.is_daily:
            yield opening, close
            return
        sample = pd.DatetimeIndex([self.sample])
        origin = opening + pd.Timedelta(
            (instants_of(sample) - self.session.locate(sample).opened)[0]
        )
        start, end = self.hours
        for shift in (-2 * _DAY, -_DAY, 0 * _DAY):
            edges = start + shift, end + shift + _DAY * (end < start)
            first, last = (edge + (origin - edge) % self.bar_size for edge in edges)
            if max(first, opening) < min(last, close):
                yield max(first, opening), min(last, close)

    def _early_closes(self, days: np.ndarray, last_bar: np.datetime64) -> np.ndarray:
        """When each of these sessions ends, if it falls on a holiday. In doubt, that is early."""
        session, dates = self.session, pd.DatetimeIndex(days)
        opens, closes = instants_of(session.opens(dates)), instants_of(session.closes(dates)).copy()
        if session.timezone not in _US_ZONES or len(session.day_numbers) > _WORKING_DAYS:
            return closes
        trades_holidays = session.length == CME_GLOBEX.length and not self.is_daily
        kept = {day: one for year in set(dates.year) for day, one in holidays(year).items()}
        for at in np.flatnonzero(np.isin(days, np.array(list(kept), "M8[D]"))):
            close, settles = kept[days[at].item()]
            has_opened = last_bar > opens[at]  # a bar shows that this market is open
            if close and (settles or trades_holidays or has_opened):
                [early] = instants_of(CME_GLOBEX.localize(dates[at : at + 1] + close))
                closes[at] = min(closes[at], early)
            elif not has_opened:
                closes[at] = opens[at]
        return closes


def daily_pauses(times: pd.DatetimeIndex, bar_size: timedelta, session: Session) -> list[Span]:
    """The parts of a session in which none of the recent bars at these `times` lies."""
    recent = times[times.searchsorted(times[-1] - _WATCHED) :]
    days = session.locate(recent).day
    if bar_size >= session.length or len(pd.unique(days)) < _FEWEST_SESSIONS:
        return []
    opens = pd.TimedeltaIndex(session.wall_clock(recent) - days).unique().sort_values()
    ends = (opens + bar_size).insert(0, session.open_offset)
    resumes = opens.insert(len(opens), session.close_offset)
    is_long = resumes - ends >= max(bar_size, _SHORTEST_PAUSE)
    return list(zip(ends[is_long].to_pytimedelta(), resumes[is_long].to_pytimedelta(), strict=True))


def _without(pauses: Sequence[Span], spans: Iterable[Span]) -> Iterator[Span]:
    for start, end in spans:
        edges = [start, *(min(max(edge, start), end) for pause in pauses for edge in pause), end]
        yield from zip(edges[::2], edges[1::2], strict=True)
