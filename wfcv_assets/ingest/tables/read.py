"""Open a file by what its first bytes say it is."""

import io
import json
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO

import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet
from python_calamine import CalamineError

from wfcv_assets.errors import WfcvError
from wfcv_assets.ingest.growing import MAX_TEXT_BYTES, Contents
from wfcv_assets.ingest.tables.dbn import dbn_as_csv
from wfcv_assets.ingest.tables.table import NoTableError, Table
from wfcv_assets.ingest.tables.text import parse_text

MAX_ROWS = 40_000_000

_CODECS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"BZh": "bz2"}
_PARQUET, _ZIP, _DBN, _XLS = b"PAR1", b"PK\x03\x04", b"DBN", b"\xd0\xcf\x11\xe0"
_FEATHER = (b"ARROW1", b"FEA1")
_IN_A_WORKBOOK = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_TEXT_SUFFIXES = {".csv", ".tsv", ".txt"}
_DAMAGE = (OSError, EOFError, zlib.error, zipfile.BadZipFile, pa.ArrowException)

Found = Iterator[Table | NoTableError]


def read_table(contents: Contents, *, encoding: str = "utf-8") -> Table:
    """The one table in a file."""
    path, found = contents.path, list(read_tables(contents, encoding=encoding))
    tables = [table for table in found if isinstance(table, Table)]
    if len(tables) > 1:
        raise WfcvError(f"{path} holds {len(tables)} tables. Save the one to read by itself.")
    if not tables:
        raise NoTableError(str(found[0]))
    return tables[0]


def read_tables(
    contents: Contents, *, encoding: str = "utf-8", skip: Callable[[str], bool] = lambda name: False
) -> Found:
    """A table per file, member of a zip archive or sheet; where there is none, why not."""
    path, text = contents.path, contents.text
    with naming_damage(str(path)), path.open("rb") if text is None else io.BytesIO(text) as file:
        if _peek(file)[:4] != _ZIP or _is_workbook(file, str(path)):
            yield from _read(file, str(path), contents.extent.size, encoding, may_grow=True)
            return
        archive = zipfile.ZipFile(file)
        members = [
            member
            for member in archive.infolist()
            if not member.is_dir() and not any(map(skip, PurePosixPath(member.filename).parts))
        ]
        if not members:
            yield NoTableError(f"{path} is an archive of no data.")
        for member in members:
            source = f"{path}/{member.filename}"
            if member.flag_bits & 1:
                raise WfcvError(f"{source} is protected by a password. Unpack it first.")
            with naming_damage(source), archive.open(member) as packed:
                yield from _read(packed, source, member.file_size, encoding, may_grow=False)


@contextmanager
def naming_damage(source: str) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, PermissionError) as error:
        raise WfcvError(f"Cannot open {source}: {error.strerror}.") from None
    except (*_DAMAGE, NotImplementedError) as error:
        raise WfcvError(
            f"{source} is damaged or still being written ({error}). Download or write it again."
        ) from None


def _peek(file: IO[bytes]) -> bytes:
    start = file.read(8)
    file.seek(0)
    return start


def _read(file: IO[bytes], source: str, size: int, encoding: str, *, may_grow: bool) -> Found:
    start = _peek(file)
    codec = next((name for magic, name in _CODECS.items() if start.startswith(magic)), None)
    if start.startswith(_PARQUET):
        parquet = pa.parquet.ParquetFile(file, pre_buffer=False)
        _refuse_long(parquet.metadata.num_rows, source)
        yield _from_arrow(parquet.read(), source)
        return
    if start.startswith(_FEATHER):
        _refuse_long(len(cells := pa.feather.read_table(file)), source)
        yield _from_arrow(cells, source)
        return
    _refuse_huge(size, source)
    if codec:
        data = _unpack(file, codec, source)
        yield from _read(io.BytesIO(data), source, len(data), encoding, may_grow=False)
    elif start.startswith(_XLS) or _is_workbook(file, source):
        yield from _read_sheets(file, source)
    elif start.startswith(_DBN) and start[3:4] < b"\t":
        yield _text_or_reason(dbn_as_csv(file.read(), source), source)
    else:
        data = file.read().decode(encoding, errors="replace").removeprefix("\ufeff").encode()
        if b"\0" not in data[:1024]:
            yield _text_or_reason(data, source, may_grow=may_grow)
        elif _TEXT_SUFFIXES & set(Path(source.lower()).suffixes):
            raise WfcvError(
                f"{source} is not {encoding} text. For what Windows calls Unicode text, set "
                'encoding = "utf-16".'
            )
        else:
            yield NoTableError(f"{source} is not {encoding} text, Parquet, Feather, Excel or DBN.")


def _text_or_reason(data: bytes, source: str, *, may_grow: bool = False) -> Table | NoTableError:
    try:
        return parse_text(data, source, may_grow=may_grow)
    except NoTableError as reason:
        return reason


def _is_workbook(file: IO[bytes], source: str) -> bool:
    members = zipfile.ZipFile(file).infolist() if _peek(file).startswith(_ZIP) else []
    file.seek(0)
    if found := any(member.filename in _IN_A_WORKBOOK for member in members):
        _refuse_huge(sum(member.file_size for member in members), source)
    return found


def _read_sheets(file: IO[bytes], source: str) -> Found:
    """By way of text, since a sheet has the same titles, units and totals around its table."""
    try:
        sheets = pd.read_excel(file, None, header=None, dtype=object, engine="calamine")
    except CalamineError as error:
        raise WfcvError(f"{source} cannot be read as a workbook ({error}).") from None
    for name, sheet in sheets.items():
        text = sheet.to_csv(header=False, index=False).encode()
        yield _text_or_reason(text, source if len(sheets) == 1 else f"{source}/{name}")


def _refuse_long(rows: int, source: str) -> None:
    if rows > MAX_ROWS:
        raise WfcvError(
            f"{source} has {rows:,} rows, over the limit of {MAX_ROWS:,}. "
            "Use fewer years or larger bars."
        )


def _refuse_huge(size: int, source: str) -> None:
    if size > MAX_TEXT_BYTES:
        raise WfcvError(
            f"{source} is over the limit of {MAX_TEXT_BYTES / 2**30:g} GB of text in one "
            "file. Split it by year, or convert it to Parquet."
        )


def _unpack(file: IO[bytes], codec: str, source: str) -> bytes:
    unpacked = io.BytesIO()
    stream = pa.CompressedInputStream(pa.BufferReader(file.read()), codec)
    while chunk := stream.read(2**22):
        unpacked.write(chunk)
        _refuse_huge(unpacked.tell(), source)
    return unpacked.getvalue()


def _from_arrow(cells: pa.Table, source: str) -> Table:
    """A stored pandas index becomes the first column."""
    pandas_notes = json.loads((cells.schema.metadata or {}).get(b"pandas", "{}"))
    index = [name for name in pandas_notes.get("index_columns", []) if name in cells.column_names]
    names = ["index" if name == "__index_level_0__" else name for name in cells.column_names]
    order = sorted(range(len(names)), key=lambda at: cells.column_names[at] not in index)
    # An unnamed index of row numbers is left over from filtering, and is no column of the user's.
    order = [
        at
        for at in order
        if cells.column_names[at] != "__index_level_0__" or not _are_row_numbers(cells.column(at))
    ]
    columns = [_plain(cells.column(at)) for at in order]
    return Table(source, pa.table(columns, names=[names[at] for at in order]))


def _are_row_numbers(column: pa.ChunkedArray) -> bool:
    return pa.types.is_integer(column.type) and (not len(column) or column[0].as_py() < 10**7)


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    return column.cast(pa.large_string()) if pa.types.is_string_view(column.type) else column
