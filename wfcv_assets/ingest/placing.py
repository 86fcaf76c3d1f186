"""From a vendor's stamps to when each bar opened and when it was known."""

import re
from collections.abc import Sequence
from itertools import accumulate, pairwise, starmap

import numpy as np
import pandas as pd

from wfcv_assets.errors import WfcvError
from wfcv_assets.ingest.clock import Clock, refuse_wrong_clock
from wfcv_assets.ingest.daily import place_daily
from wfcv_assets.ingest.parse import ParsedFile
from wfcv_assets.ingest.rows import ascends, joined, keep_rows, remainders, run_starts, ticks
from wfcv_assets.ingest.settings import BarSettings
from wfcv_assets.ingest.size import DAY
from wfcv_assets.ingest.tables.stamps import localize
from wfcv_assets.market.sessions import Session, instants_of

_NINJATRADER = re.compile(r"\.(Last|Bid|Ask)\.txt", re.IGNORECASE)
_TICK = np.timedelta64(1, "us")
_ROUND_TIME = np.timedelta64(15, "m")
_LONGEST_CLOSURE = np.timedelta64(8, "D")
_MOST_STRAYS = 3


def place(files: Sequence[ParsedFile], size: np.timedelta64, settings: BarSettings) -> int:
    """Give each file's rows `ts` and `known_at`. Count the rows off the grid, which are dropped."""
    vendors = [file for file in files if "known_at" not in file.rows]
    for file in files:
        if "known_at" in file.rows:
            _place_own(file, size, settings.session)
        elif size < DAY:
            _require_times(file, settings)
    if size == DAY:
        place_daily(vendors, settings)
    if size == DAY or not vendors:
        return 0
    vendors.sort(key=lambda file: file.rows["stamp"][0])  # which mostly spares sorting the rows
    refuse_wrong_clock(vendors, size, settings)
    for file in vendors:
        clock = Clock.stated(file, settings)
        file.rows["stamp"] = clock.on_calendar_dates(file.rows["stamp"], settings.session)
    stamps = joined([file.rows["stamp"] for file in vendors])
    order: np.ndarray | slice = slice(None)
    if not ascends(stamps):
        stamps, order = np.unique(stamps, return_inverse=True)
    ts, known_at, on_grid = (column[order] for column in _spans(stamps, size, settings))
    bounds = pairwise(accumulate(map(len, vendors), initial=0))
    for file, rows in zip(vendors, starmap(slice, bounds), strict=True):
        file.rows["ts"], file.rows["known_at"] = ts[rows], known_at[rows]
        keep_rows(file.rows, on_grid[rows])
    return len(on_grid) - int(np.count_nonzero(on_grid))


def is_stray_time(ts: np.ndarray) -> np.ndarray:
    """Mark the few sorted times that lie long before or after the body of the data."""
    starts = np.append(0, np.flatnonzero(np.diff(ticks(ts)) > _LONGEST_CLOSURE // _TICK) + 1)
    sizes = np.diff(starts, append=len(ts))
    body = np.flatnonzero(sizes > _MOST_STRAYS)
    strays = np.zeros(len(ts), dtype=bool)
    if sizes.max() >= 10 * _MOST_STRAYS:
        strays[: starts[body[0]]] = strays[starts[body[-1]] + sizes[body[-1]] :] = True
    return strays


def _place_own(file: ParsedFile, size: np.timedelta64, session: Session) -> None:
    ts, known_at = file.rows["stamp"], file.rows["known_at"]
    # After resampling, `known_at` may be that of a bar's first part.
    whole = size if size < DAY else np.timedelta64(session.length) / 2
    short = np.flatnonzero(known_at - ts < whole)
    located = session.locate(pd.DatetimeIndex(ts[short], tz="UTC"))
    closes = instants_of(session.closes(pd.DatetimeIndex(located.day)))
    cut_by_the_close = located.is_open & (known_at[short] >= closes)
    if (~cut_by_the_close).sum() > len(ts) - len(short):
        known_at = ts + size
    file.rows["ts"], file.rows["known_at"] = from_the_open(ts, known_at, session), known_at


def _require_times(file: ParsedFile, settings: BarSettings) -> None:
    if file.is_databento and settings.stamp == "close":
        raise WfcvError(f'{file.source}: ts_event is a bar\'s open. Set stamp = "open".')
    if "stamp" not in settings.model_fields_set and (
        "up" in file.columns or (_NINJATRADER.search(file.source) and not file.has_offsets)
    ):
        raise WfcvError(
            f"{file.source} looks like an export of TradeStation or NinjaTrader, which stamp a bar "
            'at its end. Set stamp = "close", or else stamp = "open".'
        )
    if "day" in file.rows and len(np.unique(file.rows["day"])) > 1:
        raise WfcvError(
            f"{file.source} has daily bars, among shorter ones. "
            "Bar sizes cannot be mixed: give each size a dataset of its own."
        )
    if np.isnat(file.rows["stamp"][0]):
        file.rows["stamp"] = localize(file.rows["day"], settings.timezone, file.source)


def _spans(
    stamps: np.ndarray, size: np.timedelta64, settings: BarSettings
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For sorted, distinct stamps: each bar's open, its close, and whether it is on the grid."""
    at_close, session = settings.stamp == "close", settings.session
    on_grid = _on_grid(stamps, size, session, at_close=at_close)
    ts, known_at = (stamps - size, stamps) if at_close else (stamps, stamps + size)
    if at_close:  # a session's last bar may be short, and none begins before the last has ended
        ts[1:] = np.maximum(ts[1:], np.maximum.accumulate(np.where(on_grid, stamps, ts[0]))[:-1])
    return from_the_open(ts, known_at, session), known_at, on_grid


def from_the_open(ts: np.ndarray, known_at: np.ndarray, session: Session) -> np.ndarray:
    """`ts`, but the session's open for a bar that began before it."""
    closed = np.flatnonzero(~session.locate(pd.DatetimeIndex(ts, tz="UTC")).is_open)
    end = session.locate(pd.DatetimeIndex(known_at[closed] - _TICK, tz="UTC"))
    if end.is_open.any():
        ts = ts.copy()
        ts[closed[end.is_open]] = end.opened[end.is_open]
    return ts


def _on_grid(
    stamps: np.ndarray, size: np.timedelta64, session: Session, *, at_close: bool
) -> np.ndarray:
    """False for a row that keeps to no grid of the bars, like a live quote after the last one."""
    phase = remainders(stamps, size)
    if (phase == phase[0]).all():
        return np.ones(len(stamps), dtype=bool)
    steps = np.diff(stamps)
    runs = run_starts(phase)
    lasting = runs[np.diff(runs, append=len(phase)) > 2]
    phases, counts = np.unique(phase, return_counts=True)
    on_grid = np.isin(phase, [*phase[lasting], phases[counts.argmax()]])
    # The bar that opens or closes a session may be short. So may that of an early close.
    odd = np.flatnonzero(~on_grid)
    nearby = session.locate(pd.DatetimeIndex(stamps[odd], tz="UTC"))
    if at_close:
        edge = (np.append(steps, 0 * size) > size)[odd]
        closes = session.closes(pd.DatetimeIndex(nearby.day))
        at_bound = stamps[odd] == closes.tz_convert(None).to_numpy()
    else:
        edge, at_bound = (np.append(2 * size, steps) > size)[odd], stamps[odd] == nearby.opened
    on_grid[odd] = at_bound | (edge & (stamps[odd].view(np.int64) % (_ROUND_TIME // _TICK) == 0))
    return on_grid
