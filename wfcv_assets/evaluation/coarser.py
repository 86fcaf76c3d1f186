"""A signal from a larger bar is stamped at that bar's open, long before it is known."""

import numpy as np
import pandas as pd

from wfcv_assets.errors import WfcvError
from wfcv_assets.evaluation.trades import Market
from wfcv_assets.market.sessions import Session, instants_of
from wfcv_assets.validation import describe_duration

_FEWEST_TO_TELL = 30
_DAY_SECONDS = 24 * 3600


def refuse_coarser_signals(
    name: str, stamps: pd.DatetimeIndex, market: Market, session: Session
) -> None:
    """Raise if `stamps`, on the user's own clock, skip all but the opens of larger bars."""
    rows = market.times.searchsorted(instants_of(stamps))
    rows = np.minimum(rows, len(market.times) - 1)
    if len(rows) < _FEWEST_TO_TELL or np.ptp(rows) < len(rows):
        return
    # A larger bar stamped with its first small one is off the steps where a session opens late.
    inner = stamps[market.sessions[rows] == market.sessions[rows - 1]]
    where = _steps(stamps, market, session) or _period(rows, market, session)
    if not where and len(inner) >= _FEWEST_TO_TELL:
        where = _steps(inner, market, session)
    if where:
        raise WfcvError(
            f"`{name}` has values only at {where}. If it was made from larger bars, pass "
            "those: on these it would be traded before it is known. If not, pass "
            f"{name}.reindex(bars.index).fillna(0)."
        )


def _period(rows: np.ndarray, market: Market, session: Session) -> str:
    days = session.locate(market.index).day
    periods = {"session": days, "week": session.weeks(market.index), "month": days.astype("M8[M]")}
    for name, period in periods.items():
        first = np.append(True, period[1:] != period[:-1])
        if first[rows].all() and not first[rows.min() : rows.max()].all():
            return f"the first bar of a {name}"
    return ""


def _steps(stamps: pd.DatetimeIndex, market: Market, session: Session) -> str:
    if market.is_daily:
        return ""
    wall = session.wall_clock(stamps)
    for clock in (
        stamps.tz_convert(None),
        stamps.tz_localize(None),
        wall,
        wall - session.open_offset,
    ):
        seconds = np.unique((clock - clock.normalize()).seconds)
        # The steps begin anew each day, so they need not divide one.
        step = pd.Timedelta(seconds=np.gcd.reduce(seconds) or _DAY_SECONDS)
        # One or two fixed times of day are a schedule, unless a larger bar begins with the day.
        if step > market.bar_size and (len(seconds) > 2 or seconds[0] == 0):
            return f"whole steps of {describe_duration(step)}"
    return ""
