"""A file's cells, before anything is made of them."""

from dataclasses import dataclass, field

import pyarrow as pa

from wfcv_assets.errors import WfcvError


class NoTableError(WfcvError):
    """A file holds nothing like the data that is wanted, so a folder may do without it."""


def no_whole_row(source: str, doubt: object) -> NoTableError:
    """For a file whose only row has no newline, and cannot be taken as it is."""
    if isinstance(doubt, NoTableError):
        return doubt
    return NoTableError(f"{source} seems to have no whole row yet. If it is finished: {doubt}")


@dataclass(frozen=True)
class Table:
    """Cells of a text file stay text: a stamp, a price and a volume are each read their own way."""

    source: str  # the file, or the archive and its member
    cells: pa.Table
    has_header: bool = True
    decimal: str | None = None  # the decimal mark, if the first rows show it
    skipped: list[str] = field(default_factory=list)  # footers and other lines with no data
    unterminated: bool = False  # no newline follows the last row, so it may be half written


def is_text(column: pa.ChunkedArray) -> bool:
    return pa.types.is_string(column.type) or pa.types.is_large_string(column.type)
