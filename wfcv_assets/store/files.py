"""Fingerprints, and writes that leave either the old file or the whole new one."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import xxhash

from wfcv_assets.errors import WfcvError
from wfcv_assets.functions.seals import stamp
from wfcv_assets.records import fingerprint

Checksum = tuple[int, int, str]


class DamagedFileError(WfcvError):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} is corrupt. `wfcv run` rebuilds it.")


def digest(content: bytes | pa.Buffer) -> str:
    return xxhash.xxh3_64_hexdigest(content)


def stat_fingerprint(paths: Iterable[Path]) -> str:
    """A digest that changes when one of these files is written, replaced, added or removed."""
    return fingerprint([(path, stamp(path)) for path in paths])


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{uuid4().hex[:8]}.tmp")
    try:
        yield scratch
        with scratch.open("r+b") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def update_json(path: Path, value: dict[str, Any]) -> None:
    if read_json(path) != value:
        write_text(path, json.dumps(value, default=str))


def read_json(path: Path) -> dict[str, Any]:
    """A stored record, or an empty one if it is missing or damaged and so due to be rebuilt."""
    try:
        return json.loads(path.read_text(encoding="utf-8"))
    except (FileNotFoundError, ValueError):
        return {}


def write_parquet(path: Path, frame: pd.DataFrame) -> None:
    """Write the columns of `frame`, without its index."""
    # Dictionaries only slow down columns of prices and times, which seldom repeat.
    text = [name for name, kind in frame.dtypes.items() if pd.api.types.is_string_dtype(kind)]
    # With these and LZ4, bars are a third smaller than by default, and read three times as fast.
    times = [name for name, kind in frame.dtypes.items() if kind.kind == "M"]
    with replacing(path) as scratch:
        frame.to_parquet(
            scratch,
            index=False,
            compression="lz4",
            use_dictionary=text,
            column_encoding=dict.fromkeys(times, "DELTA_BINARY_PACKED"),
            write_page_checksum=True,
        )


def read_parquet(path: Path, columns: list[str] | None = None) -> pa.Table:
    """Read a stored file that can be rebuilt."""
    content = pa.py_buffer(path.read_bytes())
    try:
        return pa.parquet.ParquetFile(content, page_checksum_verification=True).read(columns)
    except (OSError, pa.ArrowInvalid):
        raise DamagedFileError(path) from None


def checksum(path: Path, earlier: Checksum | None = None) -> Checksum:
    """A file's size, modification time and digest. It is read unless `earlier` still fits it."""
    stat = path.stat()
    if earlier and earlier[:2] == (stat.st_size, stat.st_mtime_ns):
        return earlier
    return stat.st_size, stat.st_mtime_ns, digest(path.read_bytes())


def intact(folder: Path, checksums: dict[str, Checksum]) -> bool:
    """Whether each named file is still there, with the content that its checksum records."""
    try:
        return all(
            checksum(folder / name, recorded)[2] == recorded[2]
            for name, recorded in checksums.items()
        )
    except FileNotFoundError:
        return False
