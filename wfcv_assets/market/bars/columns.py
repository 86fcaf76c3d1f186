"""Which column of a file plays which part. One table of names serves every vendor."""

import re
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wfcv_assets.errors import WfcvError, listing, suggestion
from wfcv_assets.market.bars.settings import Columns
from wfcv_assets.market.tables import NoTableError, Table, parse_numbers

__all__ = ["PRICES", "assign_columns", "plain_name", "stamp_column"]

PRICES = ("open", "high", "low", "close")

# Each part's names in order of preference, as `plain_name` spells them.
_NAMES = {
    "time": "ts tsevent timestamp datetime opentime time timeutc gmttime localtime bartime t",
    "date": "date tradedate tradingday day dtyyyymmdd",
    "open": "open openprice pxopen o",
    "high": "high highprice pxhigh h",
    "low": "low lowprice pxlow l",
    "close": "close closeprice closelast last latest lastprice pxlast c settle settlement "
    "adjclose price",
    "volume": "volume vol totalvolume totalvol realvolume pxvolume v",
    "tick_volume": "tickvol tickvolume",
    "up": "up upvolume upvol",
    "down": "down downvolume downvol",
    "contract": "contract contractname localsymbol rawsymbol",
    "symbol": "symbol ticker instrument",
    "expiry": "expiry expiration contractmonth",
    "instrument_id": "instrumentid",
    "known_at": "knownat",
    "raw_close": "rawclose",
}
_HAS_DATE = re.compile(r"\d+[-/.]\d+[-/.]\d+|\d[- ][A-Za-z]{3}|[A-Za-z]{3} \d|^\s*\d{8}")
_CLOCK_ONLY = re.compile(r"\s*(\d\d?:\d\d[^/]*|\d{1,6}\s*)")


@lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    """`<CLOSE>`, `Close (USD)` and yfinance's `('Close', 'ES=F')` are all `close`."""
    name = re.sub(r"^\('([^']*)'.*", r"\1", name)
    return re.sub(r"[(\[].*|[\W_]", "", name.lower())


def assign_columns(table: Table, stated: Columns) -> dict[str, int]:
    """The position of each part that the table has. `time` and `close` are always among them."""
    names = table.cells.column_names
    plain = [plain_name(name) for name in names]
    if {"ts", "knownat", "session", "close", "rawclose"} <= set(plain):
        stated = Columns()  # wfcv's own table, whatever its source's columns were called
    parts = {part: _position(table, part, name) for part, name in stated if name is not None}
    if not table.has_header and not {"time", "close"} <= parts.keys():
        return _by_position(table) | parts
    for part, choices in _NAMES.items():
        free = [name if at not in parts.values() else "" for at, name in enumerate(plain)]
        name = next((choice for choice in choices.split() if choice in free), None)
        if name is not None and part not in parts:
            _refuse_twins(table, part, [at for at, other in enumerate(free) if other == name])
            parts[part] = free.index(name)
    _settle_time(table, parts, stated)
    if missing := [part for part in ("time", "close") if part not in parts]:
        # A few columns of something else are a stray file; a wide table may be bars gone unread.
        looks_like_bars = len(names) >= 5 and parts.keys() & {"time", *PRICES}
        example = ", ".join(f'{part} = "NAME"' for part in missing)
        raise (WfcvError if looks_like_bars else NoTableError)(
            f"{table.source} has no {' or '.join(missing)} column among {listing(names, 20)}. "
            f"Name it with columns = {{ {example} }}."
        )
    return parts


def stamp_column(table: Table, parts: dict[str, int]) -> pa.ChunkedArray:
    """The stamps, with the date and the time of day joined if they stand apart."""
    times = table.cells.column(parts["time"])
    if "date" not in parts:
        return times
    dates, times = (
        pc.utf8_trim_whitespace(column.cast(pa.string()))
        for column in (table.cells.column(parts["date"]), times)
    )
    if ":" in str(dates[0]):  # a spreadsheet gave each date a midnight
        dates = pc.replace_substring_regex(dates, r"[ T]0?0:00[:.0]*$", "")
    if pc.all(pc.utf8_is_digit(times)).as_py():  # 930 or 093000
        digits = 6 if pc.max(pc.utf8_length(times)).as_py() > 4 else 4
        times = pc.utf8_lpad(times, digits, "0")
        times = pc.replace_substring_regex(times, r"^(\d\d)(\d\d)", r"\1:\2:")
    return pc.binary_join_element_wise(dates, times, " ")


def _first_cell(table: Table, at: int) -> str:
    return str(table.cells.column(at).slice(0, 1).cast(pa.string())[0])


def _position(table: Table, part: str, column: str | int) -> int:
    names = table.cells.column_names
    if isinstance(column, int):
        if 1 <= column <= len(names):
            return column - 1
        raise WfcvError(f"columns.{part} is {column}, but {table.source} has 1 to {len(names)}.")
    for spelling in (str, plain_name):
        if spelling(column) in (spelt := list(map(spelling, names))):
            return spelt.index(spelling(column))
    raise (WfcvError if len(names) >= 5 else NoTableError)(
        f"columns.{part} is {column!r}, which {table.source} lacks. {suggestion(column, names)}"
    )


def _refuse_twins(table: Table, part: str, positions: list[int]) -> None:
    first, *others = (table.cells.column(at) for at in positions)
    if part in Columns.model_fields and not all(first.equals(other) for other in others):
        raise WfcvError(
            f"{table.source}: columns {listing(at + 1 for at in positions)} could each be the "
            f"{part}. Choose by position, for example columns = {{ {part} = {positions[0] + 1} }}."
        )


def _settle_time(table: Table, parts: dict[str, int], stated: Columns) -> None:
    """Leave `date` among the parts only if `time` is a time of day that needs it."""
    if stated.date is not None and stated.time is None and "time" not in parts:
        parts["time"] = parts.pop("date")
    if "time" in parts and "date" in parts:
        if not _CLOCK_ONLY.fullmatch(_first_cell(table, parts["time"])):
            del parts["date"]
        return
    if "time" in parts:
        return
    free = [at for at in range(table.cells.num_columns) if at not in parts.values()]
    free = [at for at in free if not pa.types.is_nested(table.cells.column(at).type)]
    clocks = [at for at in free if re.match(r"\s*\d\d?:\d\d", _first_cell(table, at))]
    dated = [at for at in free if _HAS_DATE.search(_first_cell(table, at))]
    dated = [at for at in dated if at == 0 or not _first_cell(table, at).strip().isdigit()]
    timed = [at for at in dated if re.search(r"\d:\d\d", _first_cell(table, at))]
    if "date" not in parts and len(dated) == 1:
        parts["date"] = dated[0]
    if "date" in parts and len(clocks) == 1:
        parts["time"] = clocks[0]
    elif "date" in parts:
        day = parts.pop("date")
        only_a_day = not re.search(r"\d:\d\d|^\d{10}", _first_cell(table, day))
        parts["time"] = timed[0] if only_a_day and len(timed) == 1 else day


def _by_position(table: Table) -> dict[str, int]:
    """With no header: perhaps a symbol, the stamp in one or two columns, then OHLCV or a close."""
    filled = list(range(table.cells.num_columns))
    while not _first_cell(table, filled[-1]).strip():
        filled.pop()
    parts: dict[str, int] = {}
    if _first_cell(table, filled[0]).strip()[:1].isalpha() and not _HAS_DATE.search(
        _first_cell(table, filled[0])
    ):
        parts["symbol"] = filled.pop(0)
    for stamp in (("time",), ("date", "time")):
        rest = filled[len(stamp) :]
        layout = ("close",) if len(rest) == 1 else (*PRICES, "volume")
        guess = parts | dict(zip((*stamp, *layout), filled, strict=False))
        if "close" in guess and _is_plausible(table, guess):
            return guess
    stamped = _HAS_DATE.search(_first_cell(table, filled[0]))
    raise (WfcvError if stamped else NoTableError)(
        f"{table.source} has no header, and its columns are not time, open, high, low, close. "
        "Give their positions, for example columns = { time = 1, close = 2 }. "
        "(Ticks, tick bars and volume bars are not supported.)"
    )


def _is_plausible(table: Table, parts: dict[str, int]) -> bool:
    head = table.cells.slice(0, 50)
    if "date" in parts and not _CLOCK_ONLY.fullmatch(_first_cell(table, parts["time"])):
        return False
    if "date" not in parts and ":" in _first_cell(table, parts.get("open", parts["close"])):
        return False
    if "open" not in parts:
        return bool(re.search(r"\d{5}|" + _HAS_DATE.pattern, _first_cell(table, parts["time"])))
    opening, high, low, close = (
        parse_numbers(head.column(parts[part]), f"{table.source}: {part}", table.decimal)
        for part in PRICES
    )
    broken = (high < np.maximum(opening, close)) | (low > np.minimum(opening, close))
    return broken.mean() < 0.2
