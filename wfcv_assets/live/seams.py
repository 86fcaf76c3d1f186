"""Whether given bars go on from the known ones, with no revision, hole or roll between them."""

from datetime import datetime

import numpy as np
import pandas as pd

from wfcv_assets.errors import WfcvError
from wfcv_assets.ingest.contracts import contract_of
from wfcv_assets.ingest.expiries import CYCLES
from wfcv_assets.ingest.front import SHARE_OF_A_SUCCESSOR
from wfcv_assets.ingest.rolls import adjusted
from wfcv_assets.ingest.rows import MOST_TIMES, PRICES, Rows, differ, show_time
from wfcv_assets.ingest.size import DAY
from wfcv_assets.live.given import refuse_bars
from wfcv_assets.live.rows import cut, in_utc
from wfcv_assets.live.stored import Stored
from wfcv_assets.market.prices import ReturnUnit, move
from wfcv_assets.market.schedule import Schedule
from wfcv_assets.market.sessions import Session, instants_of
from wfcv_assets.validation import describe_duration

STORE_IT = "Add it to the project's files and use `wfcv run`, then pass it again"
_HOUR = pd.Timedelta(hours=1)
# A gap that may be a roll's, in units of an hour's usual move: near an expiry, and at other times.
_NOTABLE_GAP, _LARGE_GAP = 0.6, 2.5
_CLOSE_SHARE = 0.5  # of the front contract's volume, from which a rival may lead in any session
_BARS_TO_TELL = 240
_HOURS_REMEMBERED = np.timedelta64(14, "D")


def refuse_revisions(given: Rows, known: Rows, unit: ReturnUnit) -> None:
    """Bars that were seen before must be as they were, however their prices are adjusted."""
    late = ~np.isin(given["ts"], known["ts"])
    refuse_bars(late, given, f"comes after later ones, which were scored without it. {STORE_IT}")
    at = known["ts"].searchsorted(given["ts"])
    for name in ("close", *PRICES[:-1], "volume"):
        then, now = (_raw(rows, name, unit) for rows in (known, given))
        changed = differ(then[at], now) & ~np.isnan(then[at] + now)
        problem = f"has another `{name}` than before. Leave it out, or revise the project's files"
        refuse_bars(changed, given, f"{problem} and use `wfcv run`")


def refuse_holes(new: Rows, ended: np.datetime64, size: pd.Timedelta, stored: Stored) -> None:
    """Time in which the market is shut, or in which the dataset never has bars, is no hole."""
    session, ends = stored.dataset.session, np.append(ended, new["known_at"][:-1])
    for row in np.flatnonzero(new["ts"] > ends):
        missing = _usual_times(ends[row], new["ts"][row], size, stored)
        if missing.size and not _on_holiday(missing, ends[row], new["ts"][row], size, session):
            raise WfcvError(
                f"There is a hole: {describe_duration(size)} bars are missing from "
                f"{show_time(missing[0])} until that of {show_time(new['ts'][row])}. Pass them "
                "first. If nothing traded then, pass allow_holes=True."
            )


def _usual_times(
    start: np.datetime64, end: np.datetime64, size: pd.Timedelta, stored: Stored
) -> np.ndarray:
    """Times from `start` until `end` at which the dataset usually has bars."""
    session, times = (
        stored.dataset.session,
        np.arange(start, end, min(size, _HOUR).to_timedelta64()),
    )
    recent = stored.bars_between(stored.last_bar - _HOURS_REMEMBERED, stored.last_bar)
    usual = _slots(recent["ts"], stored.bar_size, session)
    return times[np.isin(_slots(times, stored.bar_size, session), usual)]


def _on_holiday(
    missing: np.ndarray,
    ended: np.datetime64,
    resumed: np.datetime64,
    size: pd.Timedelta,
    session: Session,
) -> bool:
    """Whether the market was shut from the first of these times to the last."""
    since, first, last, then = times = in_utc(np.array([ended, *missing[[0, -1]], resumed]))
    days, schedule = session.locate(times).day, Schedule(session, size, then)
    # Both count from the last bar, which tells the schedule whether that day had any.
    before, after = (schedule.between(since, end) for end in (first, last + pd.Timedelta("1us")))
    # A closure lasts to the end of its session. A later bar in that shows that there was none.
    return bool(days[-2] < days[-1] and before == after)


def refuse_odd_times(new: Rows, ended: np.datetime64, size: pd.Timedelta, session: Session) -> None:
    """A bar opens a session, or a whole number of bars after the one before it in its session."""
    opened = session.locate(in_utc(new["ts"])).opened
    pause, step = new["ts"] - np.append(ended, new["known_at"][:-1]), size.to_timedelta64()
    off_grid = (pause % step).astype(bool) & ((new["ts"] - opened) % step).astype(bool)
    if size < DAY:
        problem = f"is not on the grid of {describe_duration(size)} bars. `ts` is a bar's open"
        refuse_bars(off_grid | (pause < np.timedelta64(0)), new, problem)


def continued(new: Rows, before: Rows, labels: np.ndarray, stored: Stored) -> Rows:
    """`new` with prices adjusted like those `before` it, unless a roll lies between.

    `labels` are what earlier bars that were given called their contract.
    """
    named = _refuse_another_contract(new, labels, stored.continuation.contract)
    unit, roll = stored.dataset.unit, stored.continuation.last_roll
    level, raw = before["close"][-1], before["raw_close"][-1]
    if (new["close"] != new["raw_close"]).any():  # adjusted already
        apart = move(raw, level, unit) - move(new["raw_close"], new["close"], unit)
        problem = f"is adjusted otherwise than the stored bars, as after a roll. {STORE_IT}"
        refuse_bars(np.abs(apart) > 1e-6 * (abs(level) if unit == "points" else 1), new, problem)
    elif roll:
        by_difference = unit == "points"
        new = new | {n: adjusted(new[n], *roll, by_difference=by_difference) for n in PRICES}
    elif level != raw:
        raise WfcvError(
            "The dataset's files hold prices that were adjusted already. Pass such prices too, "
            "with `raw_close`."
        )
    _refuse_leaps(new, before, named, stored)
    return new


def _refuse_another_contract(new: Rows, labels: np.ndarray, held: str | None) -> np.ndarray:
    """Return which bars are named as the stored contract."""
    month = int(new["ts"][0].astype("M8[M]").astype(int))
    contracts = {
        label: contract_of(label, month, names_contract=True)
        for label in dict.fromkeys([held, *labels, *new["label"]])
        if label
    }
    named = list(contracts)
    for label in named[1:]:
        ours, theirs = contracts[named[0]], contracts[label]
        products = {ours.product, theirs.product} - {None}
        if theirs.identity != ours.identity or len(products) > 1:
            problem = f"is of {label}, not {named[0]}, and only a run can price a roll. {STORE_IT}"
            refuse_bars(new["label"] == label, new, problem)
    return np.array([held is not None and label in named for label in new["label"]])


def refuse_volume_rolls(own: Rows, size: pd.Timedelta, stored: Stored) -> None:
    """A session that no run has seen begin may be on another contract, by `front_rows`.

    `own` are all the given bars, since a run may show a roll among those that were taken.
    """
    found, session = stored.continuation, stored.dataset.session
    if found.contract and "outlook" not in found.model_fields_set:
        days = session.locate(in_utc(np.append(stored.last_bar, own["ts"]))).day
        problem = f"may be the first after a roll, which an earlier wfcv did not note. {STORE_IT}"
        refuse_bars(days[1:] > days[0], own, problem)
    if not (outlook := found.outlook):
        return
    own = cut(own, own["known_at"] > np.datetime64(outlook.known_at, "us"))
    located = session.locate(in_utc(own["ts"]))
    days = np.append(np.datetime64(outlook.session), located.day)
    if not (firsts := np.flatnonzero(days[1:] > days[:-1])).size:
        return
    own, days, opened = cut(own, firsts), located.day[firsts], located.opened[firsts]
    follows_stored = firsts == 0
    problem = (
        f"is in a session that rolls to {outlook.contract}, which only a run can price. Add that "
        "contract's first bar to the project's files and use `wfcv run`, then pass its bars"
    )
    refuse_bars(follows_stored & (outlook.contract != found.contract), own, problem)
    near = days >= outlook.near_from if outlook.near_from else _near_expiry(days, stored)
    unsure = (near | (outlook.share >= _CLOSE_SHARE)) & ~(follows_stored & outlook.has_successor)
    if outlook.share >= SHARE_OF_A_SUCCESSOR and size < DAY:  # it takes over if it trades first
        for row in np.flatnonzero(own["ts"] > opened):
            unsure[row] |= _usual_times(opened[row], own["ts"][row], size, stored).size > 0
    problem = (
        "opens a session that may roll, which the stored volumes do not settle. Add every "
        "contract's bars up to and including it to the project's files and use `wfcv run`, then "
        "pass it again"
    )
    refuse_bars(unsure, own, problem)


def _refuse_leaps(new: Rows, before: Rows, named: np.ndarray, stored: Stored) -> None:
    dataset, closes = stored.dataset, np.append(before["close"][-1], new["close"][:-1])
    if dataset.unit == "percent" and dataset.bad_prints != "keep":
        times = np.maximum(new["high"] / closes, closes / new["low"])
        refuse_bars(times >= MOST_TIMES, new, "is too far from the last close to be real")
    recent = before["close"][-_BARS_TO_TELL:]
    usual = np.abs(move(recent[:-1], recent[1:], dataset.unit)).mean()
    gaps = np.abs(move(closes, new["open"], dataset.unit))
    hourly = usual * np.sqrt(_HOUR / stored.bar_size)
    # Adjusted prices that were taken for raw ones leap by all that they were adjusted by.
    twice = np.abs(move(closes, _raw(new, "open", dataset.unit), dataset.unit)) < gaps / 4
    problem = "seems to have adjusted prices. Pass raw ones, or add `raw_close`"
    refuse_bars(twice & (gaps > _LARGE_GAP * hourly), new, problem)
    if named.all() or not _may_roll(stored):
        return
    days = dataset.session.locate(in_utc(np.append(before["ts"][-1], new["ts"]))).day
    near, listed = _roll_times(new["ts"], days, stored)
    suspect = listed | (gaps > np.where(near, _NOTABLE_GAP, _LARGE_GAP) * hourly)
    hint = ". Or give its `contract`" * bool(stored.continuation.contract)
    refuse_bars(suspect & ~named, new, f"may be the first after a roll. {STORE_IT}{hint}")


def _may_roll(stored: Stored) -> bool:
    dataset = stored.dataset
    if dataset.adjustment in ("ratio", "difference"):
        return False
    unadjusted = dataset.adjustment == "none" and dataset.roll_dates != ()
    return bool(stored.continuation.contract or dataset.roll_dates or unadjusted)


def _roll_times(ts: np.ndarray, days: np.ndarray, stored: Stored) -> tuple[np.ndarray, np.ndarray]:
    """Which bars lie where rolls come, and which are the first at one of `roll_dates`.

    `days` are their sessions, after that of the bar before them.
    """
    dates = stored.dataset.roll_dates
    if not isinstance(dates, tuple) or not dates:
        return _near_expiry(days[1:], stored), np.zeros(len(ts), bool)
    times = pd.to_datetime([one for one in dates if isinstance(one, datetime)], utc=True)
    sessions = np.array([one for one in dates if not isinstance(one, datetime)], "M8[D]")
    near = np.isin(days[1:], sessions)
    return near, (near & (days[1:] != days[:-1])) | np.isin(ts, instants_of(times))


def _near_expiry(days: np.ndarray, stored: Stored) -> np.ndarray:
    near = np.zeros(len(days), bool)
    for start, stop in CYCLES[stored.dataset.roll_cycle or "index"].rows(days)[0]:
        near[start:stop] = True
    return near


def _raw(bars: Rows, name: str, unit: ReturnUnit) -> np.ndarray:
    """A column as it was before any adjustment, but for rounding."""
    if name == "volume":
        return bars[name]
    if unit == "points":
        return bars[name] - bars["close"] + bars["raw_close"]
    return bars[name] / bars["close"] * bars["raw_close"]


def _slots(times: np.ndarray, size: pd.Timedelta, session: Session) -> np.ndarray:
    """Each time's place among the bars of its session, or -1 while the market is shut."""
    located = session.locate(in_utc(times))
    return np.where(located.is_open, (times - located.opened) // size.to_timedelta64(), -1)
