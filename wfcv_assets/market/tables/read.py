"""Open a file by what its first bytes say it is."""

import io
import json
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import IO

import databento_dbn as dbn
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from wfcv_assets.errors import WfcvError
from wfcv_assets.market.tables.numbers import parse_numbers
from wfcv_assets.market.tables.table import NoTableError, Table, is_text
from wfcv_assets.market.tables.text import parse_text

__all__ = ["MAX_ROWS", "read_table", "read_tables"]

MAX_ROWS = 40_000_000
MAX_UNPACKED_BYTES = 2 * 2**30

_CODECS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"BZh": "bz2"}
_PARQUET, _ZIP, _DBN = b"PAR1", b"PK\x03\x04", b"DBN"
_TEXT_SUFFIXES = {".csv", ".tsv", ".txt"}
_DAMAGE = (OSError, EOFError, zlib.error, zipfile.BadZipFile, pa.ArrowException, dbn.DBNError)


def read_table(path: Path, *, encoding: str = "utf-8", decimal: str | None = None) -> pd.DataFrame:
    """The file's columns under their own names, as numbers wherever all their cells are.

    A stored pandas index becomes a column. With no header, the names are "1", "2" and so on.
    """
    tables = list(read_tables(path, encoding=encoding))
    if len(tables) > 1:
        raise WfcvError(f"{path} holds {len(tables)} files. Unpack it, and name the one to read.")
    if isinstance(table := tables[0], NoTableError):
        raise table
    columns = [_typed(column, decimal or table.decimal) for column in table.cells.columns]
    return pa.table(columns, names=table.cells.column_names).to_pandas()


def read_tables(
    path: Path, *, encoding: str = "utf-8", skip: Callable[[str], bool] = lambda name: False
) -> Iterator[Table | NoTableError]:
    """The table in a file, or one per member of a zip archive; where there is none, why not."""
    with _naming_damage(str(path)), path.open("rb") as file:
        if _peek(file) != _ZIP:
            yield _table_or_reason(file, str(path), path.stat().st_size, encoding)
            return
        archive = zipfile.ZipFile(file)
        members = [
            member
            for member in archive.infolist()
            if not member.is_dir() and not any(map(skip, PurePosixPath(member.filename).parts))
        ]
        if not members or "[Content_Types].xml" in archive.namelist():
            yield NoTableError(f"{path} is a workbook, or an archive of no data. Save it as CSV.")
            return
        for member in members:
            source = f"{path}/{member.filename}"
            if member.flag_bits & 1:
                raise WfcvError(f"{source} is protected by a password. Unpack it first.")
            with _naming_damage(source), archive.open(member) as packed:
                yield _table_or_reason(packed, source, member.file_size, encoding)


@contextmanager
def _naming_damage(source: str) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, PermissionError) as error:
        raise WfcvError(f"Cannot open {source}: {error.strerror}.") from None
    except (*_DAMAGE, NotImplementedError) as error:
        raise WfcvError(
            f"{source} is damaged or still being written ({error}). Download it again."
        ) from None


def _peek(file: IO[bytes]) -> bytes:
    start = file.read(4)
    file.seek(0)
    return start


def _table_or_reason(
    file: IO[bytes], source: str, size: int, encoding: str
) -> Table | NoTableError:
    start = _peek(file)
    if start == _PARQUET:
        return _parse_parquet(file, source)
    _refuse_huge(size, source)
    codec = next((name for magic, name in _CODECS.items() if start.startswith(magic)), None)
    data = _unpack(file, codec, source) if codec else file.read()
    if data.startswith(_PARQUET):
        return _parse_parquet(io.BytesIO(data), source)
    if data.startswith(_DBN) and data[3:4] < b"\t":
        data = _dbn_as_csv(data, source)
    else:
        data = data.decode(encoding, errors="replace").removeprefix("\ufeff").encode()
    if b"\0" in data[:1024]:
        kind = WfcvError if _TEXT_SUFFIXES & set(Path(source.lower()).suffixes) else NoTableError
        problem = kind(
            f"{source} is not {encoding} text, Parquet or DBN. Save it as CSV, or for what "
            'Windows calls Unicode text set encoding = "utf-16".'
        )
        if isinstance(problem, NoTableError):
            return problem
        raise problem
    try:
        return parse_text(data, source)
    except NoTableError as reason:
        return reason


def _refuse_huge(size: int, source: str) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise WfcvError(
            f"{source} is over the limit of {MAX_UNPACKED_BYTES / 2**30:g} GB of text in one "
            "file. Split it by year, or convert it to Parquet."
        )


def _unpack(file: IO[bytes], codec: str, source: str) -> bytes:
    unpacked = io.BytesIO()
    stream = pa.CompressedInputStream(pa.BufferReader(file.read()), codec)
    while chunk := stream.read(2**22):
        unpacked.write(chunk)
        _refuse_huge(unpacked.tell(), source)
    return unpacked.getvalue()


def _dbn_as_csv(data: bytes, source: str) -> bytes:
    """Databento's own transcoder joins the symbols in the file's metadata to its records."""
    text = io.BytesIO()
    transcoder = dbn.Transcoder(
        text, dbn.Encoding("csv"), dbn.Compression("none"), map_symbols=True
    )
    transcoder.write(data)
    transcoder.flush()
    if transcoder.buffer():
        raise WfcvError(f"{source} ends in the middle of a record. Download it again.")
    return text.getvalue()


def _parse_parquet(file: IO[bytes], source: str) -> Table:
    parquet = pa.parquet.ParquetFile(file, pre_buffer=False)
    if (rows := parquet.metadata.num_rows) > MAX_ROWS:
        raise WfcvError(
            f"{source} has {rows:,} rows, over the limit of {MAX_ROWS:,}. "
            "Use fewer years or larger bars."
        )
    cells = parquet.read()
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


def _typed(column: pa.ChunkedArray, decimal: str | None) -> pa.ChunkedArray | pa.Array:
    if is_text(column):
        with suppress(pa.ArrowInvalid):
            return column.cast(pa.int64())  # nanosecond stamps do not fit a float
        with suppress(WfcvError):
            return pa.array(parse_numbers(column, "", decimal))
    return column
