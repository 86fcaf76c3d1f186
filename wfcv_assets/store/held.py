"""One version of a snapshot, kept readable whatever runs publish meanwhile.

Its files are mapped into memory, which outlasts their renaming and removal. So a reader takes no
lock and writes nothing, and a run need not know of it.
"""

import os
from contextlib import suppress
from itertools import count
from pathlib import Path
from weakref import WeakValueDictionary

import pyarrow as pa
import pyarrow.parquet

from wfcv_assets.store.files import Checksum, DamagedFileError, digest
from wfcv_assets.store.snapshot import Kind, Snapshot

_LOOKS_AT_DAMAGE = 3
# Versions share most of their files, and a process may have only so many mappings.
_mapped: WeakValueDictionary[tuple[int, ...], pa.Buffer] = WeakValueDictionary()


class Held(Snapshot[Kind]):
    """A snapshot for those who read without the project's lock."""

    def __init__(self, target: Path, kind: type[Kind]) -> None:
        for looks in count(1):
            existed = target.exists()
            super().__init__(target, kind)
            self.checksums: dict[str, Checksum] = self.manifest.files
            self._contents: dict[str, pa.Buffer] = {}
            self._verified: set[str] = set()
            for name in self.checksums:
                with suppress(FileNotFoundError):
                    self._hold(name)
            self.whole = self.exists and len(self._contents) == len(self.checksums)
            self.damaged = not self.whole and (existed or self.exists)
            # Files that do not fit the manifest are damaged, unless a run has just replaced them.
            if self.whole or (
                looks >= _LOOKS_AT_DAMAGE and Snapshot(target, kind).manifest == self.manifest
            ):
                return

    def names(self, pattern: str) -> list[str]:
        return sorted(name for name in self.checksums if Path(name).match(pattern))

    def content(self, name: str) -> pa.Buffer:
        """A file's bytes, exactly as they were published."""
        content = self._contents.get(name)
        if content is None or not (name in self._verified or self._fits(name, content)):
            raise DamagedFileError(self.target / name)
        return content

    def read(self, name: str, columns: list[str] | None = None) -> pa.Table:
        return pa.parquet.ParquetFile(self.content(name)).read(columns)

    def take(self, name: str, columns: list[str] | None = None) -> pa.Table:
        """Read a Parquet file, and let go of its memory."""
        table = self.read(name, columns)
        del self._contents[name]
        return table

    def _hold(self, name: str) -> None:
        identity = _identity(path := f"{self.folder}/{name}")
        if (content := _mapped.get(identity)) is None:
            # Windows would not let a run remove a mapped file, so there it is read instead.
            with (pa.memory_map if os.name == "posix" else pa.OSFile)(path) as file:
                identity = _identity(file.fileno())
                content = _mapped.setdefault(identity, file.read_buffer())
        if self.checksums[name][:2] == identity[:2] or self._fits(name, content):
            self._contents[name] = content

    def _fits(self, name: str, content: pa.Buffer) -> bool:
        if fits := digest(content) == self.checksums[name][2]:
            self._verified.add(name)
        return fits


def _identity(file: str | int) -> tuple[int, ...]:
    stat = os.stat(file)  # noqa: PTH116
    return stat.st_size, stat.st_mtime_ns, stat.st_dev, stat.st_ino
