"""Coarser bars from finer ones, counted from each session's open."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from wfcv_assets.errors import WfcvError
from wfcv_assets.ingest.placing import from_the_open
from wfcv_assets.ingest.rows import run_starts, show_time
from wfcv_assets.ingest.settings import BarSettings
from wfcv_assets.ingest.size import DAY
from wfcv_assets.ingest.summary import OUTSIDE_HOURS
from wfcv_assets.market.prices import as_bars
from wfcv_assets.market.sessions import CME_GLOBEX, Session, instants_of
from wfcv_assets.validation import describe_duration, parse_duration

_BARS_TO_TELL = 20


class Resampled(NamedTuple):
    """The coarse bars that are over, and how many fine ones wait in the one that is not."""

    bars: pd.DataFrame
    bar_size: pd.Timedelta
    waiting: int


class _Spans(NamedTuple):
    """For each time: when its coarse bar begins and ends, and when its session closes."""

    begins: np.ndarray
    ends: np.ndarray
    closes: np.ndarray


def resample_bars(
    bars: pd.DataFrame | pd.Series,
    resample: str,
    *,
    bar_size: str | None = None,
    session: Session | Mapping[str, Any] = CME_GLOBEX,
) -> pd.DataFrame:
    """What a dataset's `resample` makes of these bars, or closes, which must be free of roll gaps.

    The keywords are a dataset's keys. Bars outside the session are left out, and so is a last
    bar that is still forming.

    >>> times = pd.date_range("2024-01-08 15:00Z", periods=5, freq="1min")
    >>> closes = pd.Series([100.0, 101.0, 103.0, 102.0, 104.0], times)
    >>> resample_bars(closes, "2min")["close"].tolist()
    [101.0, 102.0]
    """
    settings = BarSettings.among(locals())
    stated = parse_duration(settings.bar_size) if settings.bar_size else None
    fine, size = as_bars(bars, "points", stated)
    volume = pd.to_numeric(fine["volume"], errors="coerce")
    fine = fine.assign(volume=volume.where(volume >= 0))  # as in a file, -1 means unknown
    if size < DAY:
        fine = _within_sessions(fine, settings.session)
    return coarsen(fine, size, parse_duration(resample), settings.session).bars


def coarsen(
    fine: pd.DataFrame, fine_size: pd.Timedelta, size: pd.Timedelta, session: Session
) -> Resampled:
    """Join sorted bars that begin in a session. A bar is known when its span of time ends.

    That goes by the clock, not by its last trade: until then, nobody knows which is the last.
    """
    if size >= session.length:
        size = pd.Timedelta(DAY)
    _refuse_unfit_size(fine_size, size)
    if fine_size == DAY:
        return Resampled(fine, size, waiting=0)
    fine_ends = instants_of(fine["known_at"])
    begins, ends, closes = _spans(fine.index, size, session)
    if (across := (fine_ends > ends) & (ends < closes)).any():
        raise WfcvError(
            f'resample = "{describe_duration(size)}" counts from the session\'s open, '
            f"{session.open} {session.timezone}, so a bar would end at "
            f"{show_time(ends[across][0])}, inside one of the finer bars. Use finer ones still, "
            "or set `session.open` to a time at which these begin."
        )
    first = run_starts(begins)
    counts = np.diff(first, append=len(fine))
    last = first + counts - 1
    parts = fine.groupby(np.repeat(first, counts), sort=False)
    bars = fine.iloc[last].assign(
        # A vendor's last bar of a session may run on past the close.
        known_at=pd.DatetimeIndex(np.maximum(ends[last], fine_ends[last]), tz="UTC"),
        open=parts["open"].first().array,
        high=parts["high"].max().array,
        low=parts["low"].min().array,
        volume=parts["volume"].sum(min_count=1).array,
    )
    bars.index = pd.DatetimeIndex(begins[first], tz="UTC", name="ts")
    _refuse_daily_in_effect(begins[first], size)
    if fine_ends[-1] < ends[-1]:
        return Resampled(bars.iloc[:-1], size, waiting=int(counts[-1]))
    return Resampled(bars, size, waiting=0)


def next_bar_due(seen_until: pd.Timestamp, size: pd.Timedelta, session: Session) -> pd.Timestamp:
    """When the first coarse bar ends that the fine ones known by `seen_until` do not finish."""
    located = session.locate(times := pd.DatetimeIndex([seen_until]))
    if not located.is_open.all():
        following = np.busday_offset(located.day, 1, weekmask=session.weekmask)
        times = session.opens(pd.DatetimeIndex(following))
    return pd.Timestamp(_spans(times, size, session).ends[0], tz="UTC")


def _spans(times: pd.DatetimeIndex, size: pd.Timedelta, session: Session) -> _Spans:
    located = session.locate(times)
    sessions = run_starts(located.day)
    closes = instants_of(session.closes(pd.DatetimeIndex(located.day[sessions])))
    closes = np.repeat(closes, np.diff(sessions, append=len(times)))
    if size == DAY:  # however long a change of clocks makes the session
        return _Spans(located.opened, closes, closes)
    instants, step = instants_of(times), size.to_timedelta64()
    begins = instants - (instants - located.opened) % step
    return _Spans(begins, np.minimum(begins + step, closes), closes)


def _refuse_unfit_size(fine_size: pd.Timedelta, size: pd.Timedelta) -> None:
    wanted, own = describe_duration(size), describe_duration(fine_size)
    if size < fine_size:
        raise WfcvError(
            f'resample = "{wanted}" is finer than the bars, which are {own}. '
            "It can only join bars: use finer ones, or a larger size."
        )
    if size < DAY and size % fine_size:
        nearest = describe_duration(min(round(size / fine_size) * fine_size, DAY))
        raise WfcvError(
            f'resample = "{wanted}" is not a whole multiple of the bar size, {own}. '
            f'Use "{nearest}", or finer bars.'
        )


def _refuse_daily_in_effect(begins: np.ndarray, size: pd.Timedelta) -> None:
    """Whatever is handed only such bars would take them for daily ones, and this size for wrong."""
    steps = np.diff(begins[:_BARS_TO_TELL])
    if size < DAY and len(begins) >= _BARS_TO_TELL and np.percentile(steps, 25) >= DAY:
        raise WfcvError(
            f'resample = "{describe_duration(size)}" leaves one bar a day, as these bars cover '
            'only part of the session. Use "1D", or give their hours in `session`.'
        )


def _within_sessions(bars: pd.DataFrame, session: Session) -> pd.DataFrame:
    """As the reader leaves them: a bar across the open begins there, and those outside are gone."""
    times = from_the_open(instants_of(bars.index), instants_of(bars["known_at"]), session)
    bars = bars.set_axis(pd.DatetimeIndex(times, tz="UTC", name="ts"))
    if not (inside := session.locate(bars.index).is_open).any():
        raise WfcvError(f"Every bar lies {OUTSIDE_HOURS}. Check their time zone and `session`.")
    return bars[inside]
