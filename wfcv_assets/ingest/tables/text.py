"""Delimited text: find the table among titles, units and footers, and let Arrow parse it.

DuckDB's sniffer would find most layouts, but takes 15 times as long over a day's file.
"""

import csv
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from wfcv_assets.errors import WfcvError
from wfcv_assets.ingest.tables.numbers import FRACTION, decimal_mark
from wfcv_assets.ingest.tables.table import NoTableError, Table, no_whole_row

_DELIMITERS = ",;\t| "
_HEAD_LINES = 40
_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_DATE = (
    r"(\d{1,4}[-/.]\d\d?[-/.]\d{1,4}"
    r"|\d\d?[- ][A-Za-z]{3,9}[- ,]+\d{2,4}"
    r"|[A-Za-z]{3,9}\.? \d\d?,? \d{4})"
)
STAMP = re.compile(rf"([A-Za-z]{{3,9}},? )?({_DATE}|\d{{8}}(?=[ T-]))(,?[ T_-][\w\s:.+/-]*)?")
_NUMBER = r"[-+$€£]?[.,]?\d[\d.,\s]*([eE][-+]?\d+)?[%KMB]?"
_VALUE = re.compile(rf"{_NUMBER}|{FRACTION}|\d\d?:[\d:.]+|{STAMP.pattern}")
_HEADING = re.compile(r"date|time|\bts\b|known_at|open|high|low|close|last|vol", re.IGNORECASE)
_TOTAL = re.compile(r"\W*(grand |sub)?(totals?|sum|summe|average|mean|count)\b", re.IGNORECASE)

Row = list[str]


@dataclass(frozen=True)
class _Layout:
    delimiter: str
    names: Row | None
    width: int
    first_line: int
    key: int  # a column that every data row fills: the stamps
    decimal: str | None


def parse_text(data: bytes, source: str, *, may_grow: bool = False) -> Table:
    """The table in UTF-8 `data`. Lines that hold no data are listed; a broken row is an error.

    If the file `may_grow`, a last line that stops short is one still being written.
    """
    tail = data[max(data.rfind(b"\n"), data.rfind(b"\r", -4096)) + 1 :] if may_grow else b""
    lines = [line[0] for _, line in zip(range(_HEAD_LINES), _LINE.finditer(data), strict=False)]
    head = [line.decode() for line in lines]
    find = _find_layout_of_unended if tail and lines[-1] == tail else _find_layout
    layout = find(head, source)
    last_row = _split(tail.decode(), layout.delimiter)
    cut = bool(tail) and (len(last_row) < layout.width or tail.count(b'"') % 2 == 1)
    end = len(data) - len(tail) * cut
    body = pa.py_buffer(data)[sum(map(len, lines[: layout.first_line])) : end]
    if lines[layout.first_line :] == [tail] and (cut or not _holds_data(last_row)):
        raise no_whole_row(source, "complete its line.")
    positions = [str(position + 1) for position in range(layout.width)]
    misfits: list[str] = []

    def set_aside(row: pa.csv.InvalidRow) -> str:
        misfits.append(row.text)
        return "skip"

    cells = pa.csv.read_csv(
        pa.BufferReader(body),
        pa.csv.ReadOptions(column_names=positions, use_threads=False),
        pa.csv.ParseOptions(delimiter=layout.delimiter, invalid_row_handler=set_aside),
        pa.csv.ConvertOptions(column_types=dict.fromkeys(positions, pa.string()), check_utf8=False),
    )
    for line in misfits:
        row = _split(line, layout.delimiter)
        if _holds_data(row) or line.lstrip('" ')[:1].isdigit():
            raise WfcvError(
                f"{source}: the line {line[:120]!r} has {len(row)} fields where the others have "
                f"{layout.width}. Correct or remove it."
            )
    cells, notes = _without_notes(cells, layout)
    notes += [tail.decode()] * cut
    skipped = [line[:120] for line in misfits + notes if re.search(r"\w", line)]
    cells = cells.rename_columns(layout.names or positions)
    unterminated = not cut and _holds_data(last_row)
    return Table(source, cells, bool(layout.names), layout.decimal, skipped, unterminated)


def _split(line: str, delimiter: str) -> Row:
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=delimiter != " "), [])
    except csv.Error:  # a field longer than any table has
        return []
    return [cell.strip() for cell in cells]


def _count_values(row: Row) -> int:
    return sum(_VALUE.fullmatch(cell) is not None for cell in row)


def _holds_data(row: Row) -> bool:
    return _count_values(row) >= 2 and not any(map(_TOTAL.match, row))


def _find_layout_of_unended(lines: list[str], source: str) -> _Layout:
    """The last line may be cut, so it is measured only if there is no other row."""
    with suppress(NoTableError):
        return _find_layout(lines[:-1], source)
    try:
        return _find_layout(lines, source)
    except WfcvError as error:
        raise no_whole_row(source, error) from None


def _find_layout(lines: list[str], source: str) -> _Layout:
    def evidence(delimiter: str) -> tuple[int, int]:
        rows = [_split(line, delimiter) for line in lines[-8:] + lines[1:4] if delimiter in line]
        stamped = sum(any(map(STAMP.fullmatch, row)) for row in rows)
        # A wrong delimiter leaves the right one inside the cells, which then are not values.
        return stamped, sum(map(_holds_data, rows))

    delimiter = max(_DELIMITERS[:-1], key=evidence)
    if not any(evidence(delimiter)):
        delimiter = " "
    rows = [_split(line, delimiter) for line in lines]
    sample = [row for row in rows[-12:] if _holds_data(row)]
    sample = sample or [row for row in rows if _holds_data(row)]
    sample = sample or [row for row in rows if len(row) > 1 and any(map(STAMP.fullmatch, row))]
    if not sample or (delimiter == " " and 2 * _count_values(sample[-1]) <= len(sample[-1])):
        raise NoTableError(f"{source} holds no rows of data. Export it again, or leave it out.")
    width = Counter(map(len, sample)).most_common(1)[0][0]
    model = next(row for row in reversed(sample) if len(row) == width)
    key = next(
        at for kind in (STAMP, _VALUE) for at, cell in enumerate(model) if kind.fullmatch(cell)
    )
    kind = STAMP if STAMP.fullmatch(model[key]) else _VALUE
    first = next(
        at for at, row in enumerate(rows) if len(row) == width and kind.fullmatch(row[key])
    )
    while first and _is_damaged_data(rows[first - 1]):
        first -= 1
    decimal = decimal_mark(cell for row in rows[first:] for cell in row)
    return _Layout(delimiter, _find_names(rows[:first], width, source), width, first, key, decimal)


def _is_damaged_data(row: Row) -> bool:
    """Whether a row above the first good one must be reported, not taken for a heading."""
    values = _count_values(row)
    return values >= max(2, len(row) - 1) and not any(map(_HEADING.search, row))


def _find_names(above: list[Row], width: int, source: str) -> Row | None:
    """The row that reads most like column names; rows of units or groups lose to it."""

    def likeness(at: int) -> tuple[int, int, int]:
        words = set(filter(None, above[at]))
        return sum(_HEADING.search(word) is not None for word in words), len(words), at

    full = [at for at, row in enumerate(above) if len(row) > 1 and 2 * sum(map(bool, row)) >= width]
    if not full:
        return None
    best = max(full, key=likeness)
    names = list(above[best])
    if any(names[width:]):
        raise WfcvError(
            f"{source} names {len(names)} columns, but its rows have {width} fields. "
            "Correct the header."
        )
    for row in above[best + 1 :]:
        if len(row) > 1 and row[0] and not any(row[1:]):
            names[0] = row[0]  # pandas names the index on a line of its own
    if any("\N{REPLACEMENT CHARACTER}" in name for name in names):
        raise WfcvError(
            f"{source} has column names in another text encoding. Save it as UTF-8, or set "
            '`encoding`, for example encoding = "cp1252".'
        )
    return (names + [""] * width)[:width]


def _without_notes(cells: pa.Table, layout: _Layout) -> tuple[pa.Table, list[str]]:
    """Drop full-width rows that are not data: bare separators, totals, a repeated header."""
    stamped = pc.match_substring_regex(cells.column(layout.key), r"^\W*(\pL+\W+){0,2}\d")
    if pc.all(stamped).as_py():
        return cells, []
    keep, notes = stamped.to_numpy().copy(), []
    unstamped = cells.filter(pc.invert(stamped)).to_pylist()
    for at, record in zip((~keep).nonzero()[0], unstamped, strict=True):
        row = [cell.strip() for cell in record.values()]
        if row != layout.names and _count_values(row) and not any(map(_TOTAL.match, row)):
            keep[at] = True  # reading its stamp will name it
        elif row != layout.names:
            notes.append(layout.delimiter.join(row))
    return cells.filter(keep), notes
