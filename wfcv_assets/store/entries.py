"""A log whose files are named after their contents, so that two copies merge by copying files.

A file is `LABEL.LABEL….DIGEST.parquet`, and is kept twice. None is ever changed: a new one takes
its place. Readers must expect several under the same labels, since a merge may leave them.
"""

import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet

from wfcv_assets.functions.seals import ABSENT, stamp
from wfcv_assets.store.files import digest, write_bytes
from wfcv_assets.store.logs import copy_of, damage_notes, damaged_log, set_aside

_LOOKS = 5  # at a folder that a run keeps changing


class Entry(NamedTuple):
    """`whole` is the file or its copy, if either is undamaged. It is `sound` if both are."""

    path: Path
    whole: Path | None
    sound: bool

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(self.path.name.split(".")[:-2])


class EntryLog:
    """The entries in a folder, as they were when first looked at or last written."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def find(self, *labels: str) -> list[Entry]:
        """Those whose labels begin with these."""
        return self._index.get(labels, [])

    def read(self, *labels: str) -> dict[Entry, bytes]:
        """What can be read of them."""
        for _ in range(_LOOKS):
            with suppress(FileNotFoundError):
                return {one: _content(one.whole) for one in self.find(*labels) if one.whole}
            self._forget()
        raise damaged_log(self.folder)

    def require_whole(self, *labels: str) -> None:
        for entry in self.find(*labels):
            if not entry.whole:
                raise damaged_log(entry.path)

    def put(self, labels: Iterable[str], table: pa.Table, replacing: Iterable[Entry] = ()) -> None:
        content = serialize(table)
        path = self.folder / ".".join([*labels, digest(content), "parquet"])
        for file in (path, copy_of(path)):
            write_bytes(file, content)
        for old in (entry.path for entry in replacing if entry.sound and entry.path != path):
            for file in (copy_of(old), old):
                file.unlink(missing_ok=True)
        self._forget()

    @property
    def sound(self) -> bool:
        """Whether there is nothing to mend."""
        return all(entry.sound for entry in self.find())

    @cached_property
    def notes(self) -> list[str]:
        unreadable = [entry.path for entry in self.find() if not entry.whole]
        return damage_notes(unreadable, sorted(self.folder.glob("*.damaged-*")))

    def mend(self) -> None:
        """Make each file and its copy alike again. What is damaged is renamed, never removed."""
        for path, whole, _ in (entry for entry in self.find() if not entry.sound):
            for file in {path, copy_of(path)} - {whole}:
                if file.exists():
                    set_aside(file, path, restored=bool(whole))
                if whole:
                    write_bytes(file, whole.read_bytes())
            self._forget()

    @cached_property
    def _index(self) -> dict[tuple[str, ...], list[Entry]]:
        for _ in range(_LOOKS):
            before, entries = stamp(self.folder), self._scan()
            if stamp(self.folder) == before:
                break
        index = defaultdict(list)
        for entry in entries:
            for count in range(len(labels := entry.labels) + 1):
                index[labels[:count]].append(entry)
        return index

    def _scan(self) -> list[Entry]:
        listed = os.listdir(self.folder) if self.folder.is_dir() else []  # noqa: PTH208
        names = {name.removesuffix(".copy") for name in listed if not name.startswith(".")}
        entries = []
        for name in sorted(n for n in names if n.endswith(".parquet") and n.count(".") > 2):
            path = self.folder / name
            stamps = {file: stamp(file) for file in (path, copy_of(path))}
            whole = [file for file in stamps if _is_whole(file, stamps[file])]
            if whole or any(file.exists() for file in stamps if stamps[file] != ABSENT):
                entries.append(Entry(path, next(iter(whole), None), len(whole) == 2))
        return entries

    def _forget(self) -> None:
        for name in ("_index", "notes"):
            vars(self).pop(name, None)


def serialize(table: pa.Table) -> bytes:
    """In files this small, dictionaries and statistics would outweigh the rows."""
    sink = pa.BufferOutputStream()
    pa.parquet.write_table(
        table, sink, compression="zstd", use_dictionary=False, write_statistics=False
    )
    return sink.getvalue().to_pybytes()


def parse(content: bytes) -> pa.Table:
    return pa.parquet.ParquetFile(pa.py_buffer(content)).read()


@lru_cache(maxsize=4_096)
def _content(file: Path) -> bytes:
    return file.read_bytes()


@lru_cache(maxsize=200_000)
def _is_whole(file: Path, _stamp: str) -> bool:
    """A file is read again only once its stamp has changed."""
    try:
        return digest(file.read_bytes()) == file.name.removesuffix(".copy").split(".")[-2]
    except FileNotFoundError:
        return False
