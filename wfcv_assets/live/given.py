"""A trading program's frame of bars, read as the same lines of a file would be."""

import numpy as np
import pandas as pd

from wfcv_assets.errors import WfcvError, listing
from wfcv_assets.ingest.columns import names_of
from wfcv_assets.ingest.continuous import fill_prices
from wfcv_assets.ingest.contracts import contract_of
from wfcv_assets.ingest.placing import from_the_open
from wfcv_assets.ingest.rows import PRICES, Rows, differ, show_time
from wfcv_assets.ingest.size import DAY
from wfcv_assets.ingest.tables.times import plain_name
from wfcv_assets.live.rows import BAR_COLUMNS, cut, in_utc
from wfcv_assets.live.stored import Stored
from wfcv_assets.market.sessions import Session, instants_of
from wfcv_assets.validation import describe_duration

_TIMES = ["ts", "tsevent", "timestamp", "datetime", "time", "date"]
# A program's clock may be behind that of its feed.
_CLOCK_ERROR = pd.Timedelta(seconds=2)
_BARS_TO_TELL = 100


def read_given(frame: pd.DataFrame, stored: Stored) -> tuple[Rows, pd.Timedelta]:
    """Its bars that lie in a session, once each and in order, and their size.

    `label` is what it calls their contract, or None.
    """
    columns = {plain_name(str(name)): name for name in frame.columns}
    if len(columns) < len(frame.columns):
        raise WfcvError(f"The bars name a column twice: {listing(frame.columns, 20)}.")

    def column(*names: str) -> pd.Series | None:
        return next((frame[columns[name]] for name in names if name in columns), None)

    def part(name: str) -> pd.Series | None:
        """The dataset's `columns` come first, except in a frame that wfcv made."""
        stated = "rawclose" not in columns and getattr(stored.dataset.columns, name, None)
        return column(*[plain_name(stated)] if isinstance(stated, str) else [], *names_of(name))

    times = column(*_TIMES[: 1 if isinstance(frame.index, pd.DatetimeIndex) else None])
    stamps = frame.index if times is None else times
    rows, size = _placed(stamps, part("known_at"), stored)
    for name in BAR_COLUMNS[2:]:
        if (values := part(name)) is not None:
            rows[name] = _numbers(values, name)
    if (ticks := part("tick_volume")) is not None:  # MetaTrader leaves the real volume at 0
        volume = rows.get("volume", np.nan)
        rows["volume"] = np.where(volume > 0, volume, _numbers(ticks, "tick_volume"))
    contracts, symbols = part("contract"), part("symbol")
    rows["label"] = np.full(len(frame), None)
    if (labels := symbols if contracts is None else contracts) is not None:
        for label in labels.dropna().unique():  # a symbol may name only the product
            contract = contract_of(str(label), 0, names_contract=contracts is not None)
            rows["label"][labels.isin([label]).to_numpy()] = contract.name
    rows = _completed(rows, stored)
    inside = stored.dataset.session.locate(in_utc(rows["ts"])).is_open
    rows = _each_once(cut(rows, np.flatnonzero(inside)[rows["ts"][inside].argsort()]))
    _refuse_bad_prices(rows, positive=stored.dataset.unit == "percent")
    now = (pd.Timestamp.now("UTC") + _CLOCK_ERROR).to_datetime64()
    refuse_bars(rows["known_at"] > now, rows, "has not closed yet. Pass finished bars only")
    return rows, size


def refuse_bars(wrong: np.ndarray, rows: Rows, problem: str) -> None:
    if wrong.any():
        raise WfcvError(f"The bar of {show_time(rows['ts'][wrong.argmax()])} {problem}.")


def _placed(
    stamps: pd.Index | pd.Series, known_at: pd.Series | None, stored: Stored
) -> tuple[Rows, pd.Timedelta]:
    """Bars are of the files' size, unless their times show that they are resampled already."""
    session, size = stored.dataset.session, pd.Timedelta(stored.continuation.bar_size)
    if known_at is not None:
        ts, ends = _instants(stamps, "`ts`"), _instants(known_at, "`known_at`")
        size = stored.bar_size if (ends - ts > size).any() else size
    elif size >= DAY:
        ts, ends = _sessions_of(stamps, session)
        last = stored.last_bars(1)
        if not np.array_equal(
            _hours_of(session.locate(in_utc(last["ts"])).day, session),
            [last["ts"], last["known_at"]],
        ):
            raise WfcvError("The stored bars are not whole sessions, so give `ts` and `known_at`.")
    else:
        ts = _instants(stamps, "`ts`")
        ends = ts + size.to_timedelta64()
    rows = {"ts": from_the_open(ts, ends, session), "known_at": ends}
    wrong_length = (ends <= ts) | ((ends - ts > size) & (size < DAY))
    refuse_bars(wrong_length, rows, f"is not {describe_duration(size)} long, by its `known_at`")
    return rows, size


def _sessions_of(stamps: pd.Index | pd.Series, session: Session) -> tuple[np.ndarray, np.ndarray]:
    """A daily bar is stamped with its session's date, or with the time at which that opens."""
    times = _times(stamps, "`ts`")
    if times.tz is not None and (instants_of(times) == (at := session.locate(times)).opened).all():
        return _hours_of(at.day, session)
    if not (days := times.tz_localize(None)).is_normalized:
        raise WfcvError(
            "Stamp each daily bar with its session's date, or give `ts` and `known_at`."
        )
    return _hours_of(days.to_numpy(), session)


def _hours_of(days: np.ndarray, session: Session) -> tuple[np.ndarray, np.ndarray]:
    dates = pd.DatetimeIndex(days)
    return instants_of(session.opens(dates)), instants_of(session.closes(dates))


def _instants(values: pd.Index | pd.Series, name: str) -> np.ndarray:
    if (times := _times(values, name)).tz is None:
        raise WfcvError(f'The bars\' {name} has no time zone. Add it, as with tz_localize("UTC").')
    return instants_of(times)


def _times(values: pd.Index | pd.Series, name: str) -> pd.DatetimeIndex:
    try:
        times = None if values.dtype.kind in "biuf" else pd.DatetimeIndex(values)
    except (TypeError, ValueError):
        times = None
    if times is None or times.hasnans:
        raise WfcvError(f"Every bar needs its {name}: a timezone-aware time, in a column or index.")
    return times


def _numbers(values: pd.Series, name: str) -> np.ndarray:
    try:
        return values.to_numpy(float, na_value=np.nan, copy=True)
    except (TypeError, ValueError) as error:
        raise WfcvError(f"The bars' `{name}` must be numbers: {error}.") from None


def _completed(rows: Rows, stored: Stored) -> Rows:
    """With every column. Only those that the dataset lacks too may be left out."""
    if absent := [name for name in (*PRICES, "volume") if name not in rows]:
        last = stored.last_bars(_BARS_TO_TELL)
        has = {name: (last[name] != last["close"]).any() for name in PRICES}
        has |= {"close": True, "volume": stored.bars.manifest.has_volume}
        if needed := [name for name in absent if has[name]]:
            raise WfcvError(f"The bars lack {listing(needed)}, which the stored ones have.")
    volume = rows.get("volume", np.full(len(rows["ts"]), np.nan))
    filled = dict.fromkeys((*PRICES, "raw_close"), rows["close"]) | rows
    fill_prices(filled, in_points=stored.dataset.unit == "points")
    del filled["has_open"]
    return filled | {"volume": np.where(volume >= 0, volume, np.nan)}  # -1 means unknown


def _each_once(rows: Rows) -> Rows:
    again = np.append(False, np.diff(rows["ts"]) == np.timedelta64(0))[: len(rows["ts"])]
    for name in BAR_COLUMNS[2:] if again.any() else ():
        changed = again & differ(rows[name], np.roll(rows[name], 1))
        refuse_bars(changed, rows, f"is given twice, with another `{name}`. Pass one contract's")
    return cut(rows, ~again)


def _refuse_bad_prices(rows: Rows, *, positive: bool) -> None:
    prices = np.array([rows[name] for name in (*PRICES, "raw_close")])
    sound = np.isfinite(prices) & ((prices > 0) | (not positive))
    refuse_bars(~sound.all(axis=0), rows, "has a price that is missing, infinite, or not above 0")
    refuse_bars(rows["high"] < rows["low"], rows, "has its high below its low")
    refuse_bars(np.isinf(rows["volume"]), rows, "has an infinite volume")
