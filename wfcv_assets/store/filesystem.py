"""Held files, as a file system that DuckDB can read."""

from collections.abc import Callable
from datetime import UTC, datetime
from threading import get_ident
from typing import Any
from weakref import WeakValueDictionary

import pyarrow as pa
from fsspec import AbstractFileSystem

from wfcv_assets.errors import WfcvError
from wfcv_assets.store.versions import StoredTable


class HeldFileSystem(AbstractFileSystem):
    """Serves a table's files for as long as its version is held."""

    protocol, cachable = "wfcv", False

    def __init__(self) -> None:
        super().__init__()
        # DuckDB frees a function with its connection, and a cursor that outlives that would crash.
        # It keeps a file system for as long as the database.
        self.functions: list[Callable[..., list[str]]] = []
        self._files: WeakValueDictionary[str, Callable[[], pa.Buffer]] = WeakValueDictionary()

    def offer(self, table: StoredTable) -> list[str]:
        """The paths under which this table can now be read."""
        files = {f"wfcv://{table.id}/{number}": file for number, file in enumerate(table.files)}
        self._files.update(files)
        return list(files)

    def info(self, path: str, **_: Any) -> dict[str, Any]:
        return {"name": path, "size": self._content(path).size, "type": "file"}

    def modified(self, path: str) -> datetime:
        return datetime.fromtimestamp(0, UTC)

    def _open(self, path: str, *_: Any, **__: Any) -> "_SharedFile":
        return _SharedFile(self._content(path))

    def _content(self, path: str) -> pa.Buffer:
        if file := self._files.get(self.unstrip_protocol(path)):
            return file()
        raise WfcvError("The query outlasted too many later ones. Give it its own connect().")


class _SharedFile:
    """DuckDB's threads seek and then read in one open file, so each has its own position."""

    def __init__(self, content: pa.Buffer) -> None:
        self._content = memoryview(content)
        self._positions: dict[int, int] = {}

    def seek(self, position: int) -> None:
        self._positions[get_ident()] = position

    def tell(self) -> int:
        return self._positions.get(get_ident(), 0)

    def read(self, size: int) -> bytes:
        start = self.tell()
        data = self._content[start : start + size].tobytes()
        self.seek(start + len(data))
        return data

    def close(self) -> None:
        pass
