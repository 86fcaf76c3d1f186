"""Which of a table's columns hold its stamps, for bars and for feature files alike."""

import re
from collections.abc import Collection, Sequence
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

HAS_DATE = re.compile(r"\d+[-/.]\d+[-/.]\d+|\d[- ][A-Za-z]{3}|[A-Za-z]{3} \d|^\s*\d{8}")
CLOCK_ONLY = re.compile(r"\s*(\d\d?:\d\d[^/]*|\d{1,6}\s*)")

# In order of preference, as `plain_name` spells them.
_TIMES = "ts tsevent timestamp datetime opentime time timeutc gmttime localtime bartime t"
_DATES = "date tradedate tradingday day dtyyyymmdd observationdate"


@lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    """`<CLOSE>`, `Close (USD)` and yfinance's `('Close', 'ES=F')` are all `close`."""
    name = re.sub(r"^\('([^']*)'.*", r"\1", name)
    return re.sub(r"[(\[].*|[\W_]", "", name.lower())


def first_cell(cells: pa.Table, at: int) -> str:
    column = cells.column(at)
    return "" if pa.types.is_nested(column.type) else str(column[:1].cast(pa.string())[0])


def time_columns(
    cells: pa.Table, free: Collection[int], time: int | None = None, date: int | None = None
) -> list[int]:
    """The position of the stamps, or those of their date and time of day; or none.

    Unless `time` and `date` state them, they are found among the `free` columns: by name, and
    then by what the first row holds.
    """

    def named(choices: str) -> int | None:
        plain = {plain_name(cells.column_names[at]): at for at in sorted(free, reverse=True)}
        return next((plain[name] for name in choices.split() if name in plain), None)

    time = named(_TIMES) if time is None else time
    date = named(_DATES) if date is None else date
    if time is not None:
        apart = date is not None and CLOCK_ONLY.fullmatch(first_cell(cells, time))
        return [time] if date is None or not apart else [date, time]
    firsts = {at: first_cell(cells, at).strip() for at in free if at != date}
    dated = [at for at, cell in firsts.items() if HAS_DATE.search(cell)]
    dated = [at for at in dated if at == 0 or not re.fullmatch(r"[\d]+(\.\d+)?", firsts[at])]
    if date is None and len(dated) != 1:
        return []
    date = dated[0] if date is None else date
    clocks = [at for at, cell in firsts.items() if re.match(r"\d\d?:\d\d", cell)]
    if len(clocks) == 1:
        return [date, *clocks]
    timed = [at for at in dated if re.search(r"\d:\d\d", firsts[at])]
    only_a_day = not re.search(r"\d:\d\d|^\d{10}", first_cell(cells, date))
    return timed if only_a_day and len(timed) == 1 else [date]


def join_stamps(columns: Sequence[pa.ChunkedArray]) -> pa.ChunkedArray:
    """The `time_columns` as one."""
    if len(columns) == 1:
        return columns[0]
    dates, times = (pc.utf8_trim_whitespace(column.cast(pa.string())) for column in columns)
    if ":" in str(dates[0]):  # a spreadsheet gave each date a midnight
        dates = pc.replace_substring_regex(dates, r"[ T]0?0:00[:.0]*$", "")
    if pc.all(pc.utf8_is_digit(times)).as_py():  # 930 or 093000
        digits = 6 if pc.max(pc.utf8_length(times)).as_py() > 4 else 4
        times = pc.utf8_lpad(times, digits, "0")
        times = pc.replace_substring_regex(times, r"^(\d\d)(\d\d)", r"\1:\2:")
    return pc.binary_join_element_wise(dates, times, " ")
