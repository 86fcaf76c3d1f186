"""The market's daily break shows which clock the stamps are really on."""

import json
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from wfcv_assets.errors import WfcvError
from wfcv_assets.ingest.parse import ParsedFile
from wfcv_assets.ingest.rows import joined, show_time
from wfcv_assets.ingest.settings import BarSettings
from wfcv_assets.ingest.tables.stamps import split_clock, wall_times
from wfcv_assets.market.sessions import CME_GLOBEX, Session, instants_of

_ZONES = (
    *("UTC", "America/Chicago", "America/New_York", "America/Denver", "America/Los_Angeles"),
    *("Europe/London", "Europe/Berlin", "Europe/Athens", "Europe/Moscow", "Asia/Dubai"),
    *("Asia/Kolkata", "Asia/Singapore", "Asia/Tokyo", "Australia/Sydney", "Etc/GMT+5", "Etc/GMT+6"),
    "America/New_York+7",  # most MetaTrader brokers
)
_WEEKS_EXAMINED = 4
_A_SATURDAY_NOON = np.datetime64("1970-01-03T12")
_CLOSED_SHARE = 0.03
_MOST_SOUND_BARS = 400_000  # a year of minutes, so both seasons
_HOUR = np.timedelta64(1, "h")
_EARLY_GLOBEX = Session(close="16:30")  # at the latest, until the close moved in late 2015
_EARLY_GLOBEX_END = np.datetime64("2016-01-01")


class Clock(NamedTuple):
    """The settings that turn a stamp into a time."""

    timezone: str
    stamp: str
    trade_dates: bool

    @classmethod
    def stated(cls, file: ParsedFile, settings: BarSettings) -> Self:
        zone = "UTC" if file.has_offsets else settings.timezone or "UTC"
        return cls(zone, settings.stamp, settings.trade_dates and not file.has_offsets)

    def on_calendar_dates(self, stamps: np.ndarray, session: Session) -> np.ndarray:
        """Move back the evening's stamps, if they carry the date of their session's close."""
        if not self.trade_dates or session.open_offset.days == 0:
            return stamps
        within = stamps - np.timedelta64(self.stamp == "close", "us")
        local, wall = wall_times(within, session.timezone), wall_times(stamps, self.timezone)
        past_close = local - local.astype("M8[D]") >= np.timedelta64(session.close_offset)
        after_noon = wall - wall.astype("M8[D]") >= 12 * _HOUR
        return stamps - (past_close & after_noon) * np.timedelta64(1, "D")

    def as_changes_to(self, other: Self) -> str:
        pairs = zip(self._fields, self, other, strict=True)
        return " with ".join(f"{key} = {json.dumps(new)}" for key, new, old in pairs if new != old)


class _Fit(NamedTuple):
    outside: int  # bars wholly in a closure
    reopenings: int  # bars that end a pause exactly at a session's open


class _Fault(NamedTuple):
    file: ParsedFile
    example: np.datetime64
    rivals: list[Clock]


def refuse_wrong_clock(
    files: Sequence[ParsedFile], size: np.timedelta64, settings: BarSettings
) -> None:
    """Stop if bars fill the closures while another clock explains the pauses.

    Stray bars and longer hours alone never stop a read, since no other clock fits them better.
    A clock is advised only if this same check passes on it.
    """
    for has_offsets in (False, True):
        group = [file for file in files if file.has_offsets == has_offsets]
        if not group:
            continue
        stated, session = Clock.stated(group[0], settings), settings.session
        check = _Check(group, size, stated, session)
        if not (fault := check.fault(stated)):
            continue
        problem = (
            f"{fault.file.source} has bars while the market is closed ({session.close} to "
            f"{session.open} {session.timezone}), as at {show_time(fault.example)}, and its own "
            "daily break lies elsewhere."
        )
        if fixes := check.fixes(fault.rivals):
            advice = _advice(fixes, stated, has_offsets)
            raise WfcvError(
                f"{problem} It fits {advice}. If the market keeps other hours, set `session`."
            )
        unbroken = session.model_copy(update={"close": session.open})
        hours = ", ".join(
            f"{k} = {json.dumps(v)}" for k, v in unbroken.model_dump(exclude_defaults=True).items()
        )
        or_hours = f" If the market's hours changed instead, set session = {{ {hours} }}."
        raise WfcvError(
            f"{problem} Those bars seem to be on another clock ({fault.rivals[0].timezone}, "
            f"stamped at the {fault.rivals[0].stamp}) than the rest. Export them all alike."
            + or_hours
            * (not _Check(group, size, stated, unbroken).fault(stated))
        )


def _advice(fixes: list[Clock], stated: Clock, has_offsets: bool) -> str:
    """Fewest changes first. On hourly bars, a zone and a stamp may fit alike."""
    same_zone = [fix for fix in fixes if fix.timezone == stated.timezone]
    if has_offsets and not same_zone:
        return f"{fixes[0].as_changes_to(stated)} once the stamps' wrong UTC offsets are removed"
    texts = [fix.as_changes_to(stated) for fix in (same_zone if has_offsets else fixes)]
    texts.sort(key=lambda text: text.count("="))
    if same_zone:  # then changing more would add nothing
        texts = [text for text in texts if text.count("=") == texts[0].count("=")]
    return ", or ".join(texts[:3])


class _Check:
    """How stamps that were read on the `stated` clock would fit the session on any other."""

    def __init__(
        self, files: list[ParsedFile], size: np.timedelta64, stated: Clock, session: Session
    ) -> None:
        self._files, self._size, self._stated, self._session = files, size, stated, session
        self._stamps = joined([file.rows["stamp"] for file in files])

    def fault(self, clock: Clock) -> _Fault | None:
        """Weeks that `clock` puts in closures, if other clocks fit them far better."""
        ts = self._opens(self._stamps, clock)
        day, opened, is_open = self._session.locate(pd.DatetimeIndex(ts, tz="UTC"))
        if is_open.all():
            return None
        weeks = (ts - _A_SATURDAY_NOON) // np.timedelta64(7, "D")
        weeks -= weeks.min()
        closed = np.bincount(weeks, ~is_open)
        starts = np.unique(ts[ts == opened], return_index=True)
        reopens = ~np.isin(starts[0] - self._size, ts[~is_open])
        doubtful = np.setdiff1d(np.flatnonzero(closed), weeks[ts == opened][starts[1][reopens]])
        doubtful = np.union1d(doubtful, np.flatnonzero(closed > _CLOSED_SHARE * np.bincount(weeks)))
        file_of_row = np.repeat(np.arange(len(self._files)), list(map(len, self._files)))
        samples = [doubtful[-_WEEKS_EXAMINED:], doubtful[:-_WEEKS_EXAMINED][:_WEEKS_EXAMINED]]
        for chosen in (np.isin(weeks, sample) for sample in samples if len(sample)):
            sample, row = np.unique(self._stamps[chosen]), (chosen & ~is_open).argmax()
            rivals = self._rivals(sample, len(np.unique(day[chosen])), clock)
            # Markets have moved their break by an hour, as a file shows that then keeps the hours.
            later = weeks[(file_of_row == file_of_row[row]) & (weeks > weeks[row])]
            if not np.isin(later, doubtful).all() and weeks.max() not in doubtful:
                sound = np.unique(self._stamps[~np.isin(weeks, doubtful)])[-_MOST_SOUND_BARS:]
                rivals = [r for r in rivals if not self._moved_break(sample, sound, r, clock)]
            if rivals:
                return _Fault(self._files[file_of_row[row]], ts[row], rivals)
        return None

    def fixes(self, rivals: list[Clock]) -> list[Clock]:
        """Those of the rivals that fit all the stamps best, and have no fault of their own."""
        stamps = np.unique(self._stamps)
        fits = {clock: self._fit(stamps, clock) for clock in (self._stated, *rivals)}
        better = [rival for rival in rivals if fits[rival].outside < fits[self._stated].outside]
        return _best({rival: fits[rival] for rival in better if not self.fault(rival)})

    def _rivals(self, sample: np.ndarray, sessions: int, clock: Clock) -> list[Clock]:
        own = self._fit(sample, clock)
        if not own.outside:  # long bars that only straddle an open
            return []
        least = 1 if own.outside >= 10 and sessions <= 3 else max(2, 0.15 * sessions)
        zones = dict.fromkeys([clock.timezone, self._session.timezone, *_ZONES])
        datings = (False,) if self._files[0].has_offsets else (False, True)
        fits = {}
        for rival in map(Clock._make, product(zones, ("open", "close"), datings)):
            fit = self._fit(sample, rival)
            # Wrong dates leave the daily break where it is, and show only at the weekend.
            more = 0 if rival[:2] == clock[:2] and own.outside > 1 else least
            if fit.outside <= own.outside / 4 and fit.reopenings >= max(own.reopenings + more, 1):
                fits[rival] = fit
        return _best(fits)

    def _moved_break(
        self, sample: np.ndarray, sound: np.ndarray, rival: Clock, clock: Clock
    ) -> bool:
        """Whether `rival` shifts the sample by an hour at most, and misfits the sound weeks."""
        shift = np.abs(self._opens(sample, rival) - self._opens(sample, clock)).max()
        return shift <= _HOUR and self._fit(sound, rival).outside > self._fit(sound, clock).outside

    def _fit(self, stamps: np.ndarray, clock: Clock) -> _Fit:
        ts, session = np.sort(self._opens(stamps, clock)), self._session
        if session == CME_GLOBEX and ts[-1] < _EARLY_GLOBEX_END:
            session = _EARLY_GLOBEX
        start = session.locate(pd.DatetimeIndex(ts, tz="UTC"))
        end = session.locate(pd.DatetimeIndex(ts + self._size - np.timedelta64(1, "us"), tz="UTC"))
        reopens = (ts == start.opened)[1:] & (np.diff(ts) > self._size)
        return _Fit(int((~start.is_open & ~end.is_open).sum()), int(reopens.sum()))

    def _opens(self, stamps: np.ndarray, clock: Clock) -> np.ndarray:
        if clock.timezone != self._stated.timezone:
            zone, ahead = split_clock(clock.timezone)
            wall = pd.DatetimeIndex(wall_times(stamps, self._stated.timezone) - ahead)
            local = wall.tz_localize(zone, ambiguous=False, nonexistent="shift_forward")
            stamps = instants_of(local)
        stamps = clock.on_calendar_dates(stamps, self._session)
        return stamps - self._size if clock.stamp == "close" else stamps


def _best(fits: dict[Clock, _Fit]) -> list[Clock]:
    scores = {clock: (fit.outside, -fit.reopenings) for clock, fit in fits.items()}
    return [clock for clock, score in scores.items() if score == min(scores.values())]
