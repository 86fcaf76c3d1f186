"""The market's daily break shows which clock the stamps are really on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from wfcv_assets.errors import WfcvError
from wfcv_assets.market.bars.parse import ParsedFile
from wfcv_assets.market.bars.rows import Rows, show_time
from wfcv_assets.market.bars.settings import BarSettings
from wfcv_assets.market.sessions import CME_GLOBEX, Located, Session

__all__ = ["refuse_wrong_clock"]

_ZONES = (
    "UTC",
    "America/Chicago",
    "America/New_York",
    "America/Denver",
    "America/Los_Angeles",
    "Europe/London",
    "Europe/Berlin",
    "Europe/Athens",
    "Europe/Moscow",
    "Asia/Dubai",
    "Asia/Kolkata",
    "Asia/Singapore",
    "Asia/Tokyo",
    "Australia/Sydney",
    "Etc/GMT+5",
    "Etc/GMT+6",
)
_WEEKS_EXAMINED = 4
_EARLY_GLOBEX = Session(close="16:30")  # at the latest, until the close moved in late 2015
_EARLY_GLOBEX_END = np.datetime64("2016-01-01")


class _Fit(NamedTuple):
    outside: int  # bars wholly in a closure
    reopenings: int  # bars that end a pause exactly at a session's open


def refuse_wrong_clock(
    rows: Rows,
    located: Located,
    size: np.timedelta64,
    files: Sequence[ParsedFile],
    settings: BarSettings,
) -> None:
    """Stop if bars fill the closures while another `timezone` or `stamp` explains the pauses.

    Stray bars and longer hours alone never stop a read, since no other clock fits them better.
    """
    if located.is_open.all():
        return
    ts = rows["ts"]
    mondays = np.unique(_monday(located.day[~located.is_open]))
    at_open = np.flatnonzero(ts == located.opened)
    reopenings = at_open[ts[at_open] - ts[at_open - 1] > size]
    doubtful = np.setdiff1d(mondays, _monday(located.day[reopenings]))
    samples = [doubtful[-_WEEKS_EXAMINED:], doubtful[:-_WEEKS_EXAMINED][:_WEEKS_EXAMINED]]
    for weeks in filter(len, samples):
        bounds = np.searchsorted(located.day, np.stack([weeks, weeks + 7], axis=1))
        sample = np.concatenate([np.arange(*pair) for pair in bounds])
        example = sample[located.is_open[sample].argmin()]
        file = files[rows["file"][example]]
        sessions = len(np.unique(located.day[sample]))
        fixes = _better_clocks(np.unique(ts[sample]), size, sessions, file, settings)
        if fixes and not file.is_own_table:
            session = settings.session
            raise WfcvError(
                f"{file.source} has bars while the market is closed ({session.close} to "
                f"{session.open} {session.timezone}), as at {show_time(ts[example])}, and its own "
                f"daily break lies elsewhere. It fits {', or '.join(fixes)}. If the market keeps "
                "other hours, set `session`."
            )


def _monday(days: np.ndarray) -> np.ndarray:
    return days - (days.astype(np.int64) + 3) % 7


def _better_clocks(
    ts: np.ndarray, size: np.timedelta64, sessions: int, file: ParsedFile, settings: BarSettings
) -> list[str]:
    """The settings that fit best, fewest changes first. On hourly bars, two may fit alike."""
    zone = "UTC" if file.has_offsets else settings.timezone or "UTC"
    shift = {"open": 0 * size, "close": size}
    stamps = pd.DatetimeIndex(ts + shift[settings.stamp], tz="UTC")
    wall = stamps.tz_convert(zone).tz_localize(None)
    if _fit(ts, size, settings.session).outside == 0:  # long bars that only straddle an open
        return []
    early = settings.session == CME_GLOBEX and ts[0] < _EARLY_GLOBEX_END
    hours = _EARLY_GLOBEX if early else settings.session
    stated = _fit(ts, size, hours)
    least = 1 if stated.outside >= 10 and sessions <= 3 else max(2, 0.15 * sessions)
    fits = {}
    for other in dict.fromkeys([zone, settings.session.timezone, *_ZONES]):
        times = wall.tz_localize(other, ambiguous="NaT", nonexistent="NaT").dropna()
        for stamp in shift:
            fit = _fit(times.tz_convert(None).values - shift[stamp], size, hours)
            if fit.outside <= stated.outside / 4 and fit.reopenings >= least + stated.reopenings:
                changes = [f'timezone = "{other}"'] * (other != zone)
                changes += [f'stamp = "{stamp}"'] * (stamp != settings.stamp)
                fits[" with ".join(changes)] = (fit.outside, -fit.reopenings)
    best = [fix for fix, score in fits.items() if score == min(fits.values())]
    if any(fix.startswith("stamp") for fix in best):  # another zone would add nothing to it
        best = [fix for fix in best if " with " not in fix]
    best = sorted(best, key=lambda fix: fix.count("="))[:3]
    if file.has_offsets:
        plain = [fix for fix in best if "timezone" not in fix]
        return plain or [
            f"{fix} once the stamps' wrong UTC offsets are removed" for fix in best[:1]
        ]
    return best


def _fit(ts: np.ndarray, size: np.timedelta64, session: Session) -> _Fit:
    start = session.locate(pd.DatetimeIndex(ts, tz="UTC"))
    end = session.locate(pd.DatetimeIndex(ts + size - np.timedelta64(1, "us"), tz="UTC"))
    reopens = (ts == start.opened)[1:] & (np.diff(ts) > size)
    return _Fit(int((~start.is_open & ~end.is_open).sum()), int(reopens.sum()))
