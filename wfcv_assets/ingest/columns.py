"""Which column of a file plays which part. One table of names serves every vendor."""

import re
from contextlib import suppress

import numpy as np

from wfcv_assets.errors import WfcvError, listing, suggestion
from wfcv_assets.ingest.rows import PRICES
from wfcv_assets.ingest.settings import Columns
from wfcv_assets.ingest.tables.numbers import parse_prices
from wfcv_assets.ingest.tables.table import NoTableError, Table
from wfcv_assets.ingest.tables.times import (
    CLOCK_ONLY,
    HAS_DATE,
    first_cell,
    plain_name,
    time_columns,
)

# Each part's names in order of preference, as `plain_name` spells them.
_LAST_TRADE = "close closeprice closelast last latest lastprice pxlast"
_SETTLEMENT = "settle settlement settleprice settlementprice pxsettle"
_NAMES = {
    "open": "open openprice pxopen o",
    "high": "high highprice pxhigh h",
    "low": "low lowprice pxlow l",
    "close": f"{_LAST_TRADE} c {_SETTLEMENT} adjclose price",
    "settlement": _SETTLEMENT,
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
_ROWS_EXAMINED = 200


def names_of(part: str) -> list[str]:
    """What vendors call this column, as `plain_name` spells it, in order of preference."""
    return _NAMES[part].split()


def assign_columns(table: Table, stated: Columns) -> dict[str, int]:
    """The position of each part that the table has. `time` and `close` are always among them.

    `date` is there only if `time` is a time of day that needs it.
    """
    names = table.cells.column_names
    plain = [plain_name(name) for name in names]
    if {"ts", "close", "rawclose"} <= set(plain):
        stated = Columns()  # wfcv's own table, whatever its source's columns were called
    parts = {part: _position(table, part, name) for part, name in stated if name is not None}
    if not table.has_header and not {"time", "close"} <= parts.keys():
        return _by_position(table) | parts
    for part, choices in _NAMES.items():
        free = [name if at not in parts.values() else "" for at, name in enumerate(plain)]
        name = next((choice for choice in choices.split() if choice in free), None)
        if name is not None and part not in parts:
            alike = _LAST_TRADE.split() if name in _LAST_TRADE.split() else [name]
            rivals = [at for at, other in enumerate(free) if other in alike]
            parts[part] = _choose(table, parts, part, rivals)
    unused = set(range(len(names))) - set(parts.values())
    stamps = time_columns(table.cells, unused, parts.pop("time", None), parts.pop("date", None))
    parts = dict(zip(("time", "date"), reversed(stamps), strict=False)) | parts
    if missing := [part for part in ("time", "close") if part not in parts]:
        # A few columns of something else are a stray file; a wide table may be bars gone unread.
        looks_like_bars = len(names) >= 5 and parts.keys() & {"time", *PRICES}
        example = ", ".join(f'{part} = "NAME"' for part in missing)
        raise (WfcvError if looks_like_bars else NoTableError)(
            f"{table.source} has no {' or '.join(missing)} column among {listing(names, 20)}. "
            f"Name it with columns = {{ {example} }}."
        )
    if stated.close is None and not _within_range(table, parts, parts["close"]):
        raise WfcvError(
            f"{table.source}: {names[parts['close']]!r} mostly lies outside the bars' high and "
            f"low, so one of the three is not what it seems. Name them under `columns`; if they "
            f"are right, say so with columns = {{ close = {parts['close'] + 1} }}."
        )
    return parts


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


def _choose(table: Table, parts: dict[str, int], part: str, rivals: list[int]) -> int:
    """One of the columns that are named like `part`. A chart's study may add a second."""
    if part == "close" and len(rivals) > 1:
        rivals = [at for at in rivals if _within_range(table, parts, at)] or rivals
    first, *others = (table.cells.column(at) for at in rivals)
    if part in Columns.model_fields and not all(first.equals(other) for other in others):
        raise WfcvError(
            f"{table.source}: columns {listing(at + 1 for at in rivals)} could each be the "
            f"{part}. Choose by position, for example columns = {{ {part} = {rivals[0] + 1} }}."
        )
    return rivals[0]


def _within_range(table: Table, parts: dict[str, int], at: int) -> bool:
    """Whether a column's first prices mostly lie between the low and the high."""
    head = table.cells.slice(0, _ROWS_EXAMINED)
    with suppress(WfcvError, KeyError):  # reading the whole column will name a cell at fault
        low, price, high = (
            parse_prices(head.column(position), "", table.decimal)
            for position in (parts["low"], at, parts["high"])
        )
        # On a day of little trade, a settlement may lie outside, but not far.
        room = np.where((high > 0) & (low > 0), high - low + 0.02 * high, np.inf)
        return bool(((price > high + room) | (price < low - room)).mean() <= 0.5)
    return True


def _by_position(table: Table) -> dict[str, int]:
    """With no header: perhaps a symbol, the stamp in one or two columns, then OHLCV or a close."""
    firsts = [first_cell(table.cells, at).strip() for at in range(table.cells.num_columns)]
    filled = list(range(len(firsts)))
    while not firsts[filled[-1]]:
        filled.pop()
    parts: dict[str, int] = {}
    if firsts[0][:1].isalpha() and not HAS_DATE.search(firsts[0]):
        parts["symbol"] = filled.pop(0)
    for stamp in (("time",), ("date", "time")):
        layout = ("close",) if len(filled) == len(stamp) + 1 else (*PRICES, "volume")
        guess = parts | dict(zip((*stamp, *layout), filled, strict=False))
        if "close" in guess and _is_plausible(table, guess, firsts):
            return guess
    raise (WfcvError if HAS_DATE.search(firsts[filled[0]]) else NoTableError)(
        f"{table.source} has no header, and its columns are not time, open, high, low, close. "
        "Give their positions, for example columns = { time = 1, close = 2 }. "
        "(Ticks, tick bars and volume bars are not supported.)"
    )


def _is_plausible(table: Table, parts: dict[str, int], firsts: list[str]) -> bool:
    if "date" in parts and not CLOCK_ONLY.fullmatch(firsts[parts["time"]]):
        return False
    if "date" not in parts and ":" in firsts[parts.get("open", parts["close"])]:
        return False
    if "open" not in parts:
        return bool(re.search(r"\d{5}|" + HAS_DATE.pattern, firsts[parts["time"]]))
    head = table.cells.slice(0, 50)
    opening, high, low, close = (
        parse_prices(head.column(parts[part]), f"{table.source}: {part}", table.decimal)
        for part in PRICES
    )
    broken = (high < np.maximum(opening, close)) | (low > np.minimum(opening, close))
    return broken.mean() < 0.2
