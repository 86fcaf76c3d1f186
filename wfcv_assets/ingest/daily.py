"""When a daily bar opened and when it was known. In doubt, the later time is taken."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from wfcv_assets.errors import WfcvError
from wfcv_assets.ingest.parse import ParsedFile
from wfcv_assets.ingest.settings import BarSettings
from wfcv_assets.ingest.size import DAY
from wfcv_assets.ingest.tables.stamps import wall_times
from wfcv_assets.ingest.tables.times import plain_name
from wfcv_assets.market.sessions import Session, instants_of

_NAMES_A_DATE = re.compile(r"(trade|trading)?(date|day)|session|price")  # price: yfinance


def place_daily(files: Sequence[ParsedFile], settings: BarSettings) -> None:
    """Give each file's rows `ts` and `known_at`."""
    dated = [file for file in files if "day" in file.rows]
    if dated:
        _place_dated(dated, settings)
    for file in files:
        if "day" not in file.rows:
            _place_timed(file, settings)


def _place_dated(files: Sequence[ParsedFile], settings: BarSettings) -> None:
    """A date names a session, unless the bars show that they are whole calendar days."""
    session = settings.session
    weekdays = pd.DatetimeIndex(np.concatenate([file.rows["day"] for file in files])).day_of_week
    off_days = ~weekdays.isin(session.day_numbers)
    has_off_days = off_days.sum() >= 2 and off_days.mean() > 0.05
    # Sunday to Thursday: each bar is dated by the evening on which it opens.
    by_evening = has_off_days and ((weekdays + 1) % 7).isin(session.day_numbers).all()
    for file in files:
        days, midnights = file.rows["day"], file.rows["stamp"]
        names_dates = not file.has_offsets or _NAMES_A_DATE.fullmatch(
            plain_name(file.columns["time"])
        )
        if by_evening or (names_dates and not has_off_days and not file.is_databento):
            file.rows["ts"], file.rows["known_at"] = _hours(days + DAY * int(by_evening), session)
            continue
        if np.isnat(midnights[0]):
            raise WfcvError(
                f"{file.source} has daily bars on days with no session, so they seem to run from "
                'midnight to midnight. Set their clock, for example timezone = "UTC", or the '
                "market's `session.weekdays`."
            )
        if settings.stamp == "close" and not names_dates:
            days, midnights = days - DAY, midnights - DAY
        opens, closes = _hours(days, session)
        trades = pd.DatetimeIndex(days).day_of_week.isin(session.day_numbers)
        file.rows["ts"] = np.where(trades, np.maximum(opens, midnights), opens)
        file.rows["known_at"] = np.maximum(closes, midnights + DAY)


def _place_timed(file: ParsedFile, settings: BarSettings) -> None:
    session, stamps = settings.session, file.rows["stamp"]
    local = wall_times(stamps, session.timezone)
    days = local.astype("M8[D]")
    weekdays = set(pd.DatetimeIndex(days).day_of_week)
    late = (local - days > np.timedelta64(session.close_offset)).all()
    # Stamped in the evening of each session's own day. Bars that open then begin a day earlier.
    if (
        late
        and len(session.day_numbers) < 7
        and session.day_numbers[-1] in weekdays
        and weekdays <= set(session.day_numbers)
    ):
        file.rows["ts"], file.rows["known_at"] = _hours(days, session)[0], stamps
        return
    before = session.locate(pd.DatetimeIndex(stamps - np.timedelta64(1, "us"), tz="UTC"))
    opens, closes = _hours(before.day, session)
    located = session.locate(pd.DatetimeIndex(stamps, tz="UTC"))
    at = {"open": (stamps == located.opened).mean(), "close": (stamps == closes).mean()}
    other = "close" if settings.stamp == "open" else "open"
    if at[other] > 0.8 and at[settings.stamp] < 0.2:
        raise WfcvError(
            f"{file.source}: these daily bars are stamped at the session's {other}. "
            f'Set stamp = "{other}".'
        )
    if settings.stamp == "close":
        file.rows["ts"], file.rows["known_at"] = opens, np.maximum(closes, stamps)
        return
    opens, closes = _hours(np.where(located.is_open, located.day, located.day + 1), session)
    file.rows["ts"] = opens
    file.rows["known_at"] = np.where(stamps == opens, closes, np.maximum(closes, stamps + DAY))


def _hours(days: np.ndarray, session: Session) -> tuple[np.ndarray, np.ndarray]:
    dates = pd.DatetimeIndex(days)
    return instants_of(session.opens(dates)), instants_of(session.closes(dates))
