"""An append-only table. It cannot be rebuilt, so each of its files is kept twice."""

from collections.abc import Collection
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from wfcv_assets.errors import WfcvError
from wfcv_assets.store.files import stat_fingerprint, write_bytes, write_parquet

_RESTORED = ".restored"


class _Part(NamedTuple):
    content: bytes
    table: pa.Table


class _State(NamedTuple):
    """All that an update needs to know of a file. It is `sound` if its copy is just as whole."""

    readable: bool
    sound: bool
    until: pd.Timestamp | None


class Log:
    """The files `STEM.parquet` in a folder, as they were when first looked at."""

    def __init__(self, folder: Path, stem: str, table: str) -> None:
        self.folder, self._stem, self._table = folder, stem, table

    @cached_property
    def paths(self) -> list[Path]:
        copies = self.folder.glob(f"{self._stem}.parquet.copy")
        own = self.folder.glob(f"{self._stem}.parquet")
        return sorted({*own, *(copy.with_suffix("") for copy in copies)})

    @property
    def contents(self) -> list[bytes]:
        self.require_whole()
        return [part.content for part in self._parts]

    @property
    def rows(self) -> pd.DataFrame:
        """All that can be read."""
        if tables := [part.table.to_pandas() for part in self._parts]:
            return pd.concat(tables, ignore_index=True)
        return pd.DataFrame(columns=_columns(self._table))

    @property
    def until(self) -> pd.Timestamp | None:
        """The `ts` of the latest row."""
        return max((state.until for state in self._states.values() if state.until), default=None)

    @property
    def sound(self) -> bool:
        """Whether there is nothing to mend."""
        return all(state.sound for state in self._states.values())

    @property
    def unreadable(self) -> list[Path]:
        return [path for path, state in self._states.items() if not state.readable]

    @property
    def lost(self) -> list[Path]:
        """The damaged files whose rows no copy holds."""
        return self.unreadable + [path for path in self._set_aside if path.suffix != _RESTORED]

    @property
    def notes(self) -> list[str]:
        return damage_notes(self.unreadable, self._set_aside)

    def require_whole(self) -> None:
        if self.unreadable:
            raise damaged_log(self.unreadable[0])

    def mend(self) -> None:
        """Make each file and its copy alike again. What is damaged is renamed, never removed."""
        self._forget()
        for path in [path for path, state in self._states.items() if not state.sound]:
            part = _best_part(path, self._table)
            for file in (path, copy_of(path)):
                content = _read(file)
                if part and content == part.content:
                    continue
                if content is not None and not _parse(content, self._table):
                    set_aside(file, path, restored=bool(part))
                if part:
                    write_bytes(file, part.content)
        self._forget()

    def append(self, stem: str, rows: pd.DataFrame) -> None:
        """Add rows to one file of a mended log, all at once."""
        from wfcv_assets.store.schemas import validated

        if len(rows):
            rows = validated(rows[_columns(self._table, list(rows))], self._table)
            earlier = _best_part(path := self.folder / f"{stem}.parquet", self._table)
            if not earlier and path.exists():
                raise damaged_log(path)
            write_parquet(path, pd.concat([earlier.table.to_pandas(), rows]) if earlier else rows)
            write_bytes(copy_of(path), path.read_bytes())
            self._forget()

    @cached_property
    def _states(self) -> dict[Path, _State]:
        return {
            path: _state(path, self._table, stat_fingerprint([path, copy_of(path)]))
            for path in self.paths
        }

    @cached_property
    def _parts(self) -> list[_Part]:
        return [part for path in self.paths if (part := _best_part(path, self._table))]

    @property
    def _set_aside(self) -> list[Path]:
        return sorted(self.folder.glob(f"{self._stem}.damaged-*"))

    def _forget(self) -> None:
        for name in ("paths", "_states", "_parts"):
            vars(self).pop(name, None)


def now() -> pd.Timestamp:
    return pd.Timestamp.now("UTC").as_unit("us")


def damaged_log(path: Path) -> WfcvError:
    return WfcvError(f"The log {path} is damaged. `wfcv run` sets it aside.")


def set_aside(file: Path, path: Path, *, restored: bool) -> None:
    """Rename a damaged `file`, which is the log's `path` or its copy."""
    file.rename(path.with_suffix(f".damaged-{now():%Y%m%dT%H%M%S%f}{_RESTORED * restored}"))


def damage_notes(unreadable: list[Path], aside: list[Path]) -> list[str]:
    """Said for as long as a damaged file lies beside the log."""
    restored = [path for path in aside if path.suffix == _RESTORED]
    lost = unreadable + [path for path in aside if path not in restored]
    return [
        *(f"A log was damaged: some of its rows are only in {path}." for path in lost),
        *(f"A log was damaged, and its copy restored it. Remove {path}." for path in restored),
    ]


def copy_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.copy")


def _read(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None


@lru_cache(maxsize=20_000)
def _state(path: Path, table: str, _stamps: str) -> _State:
    """A file is read again only once it or its copy has been written."""
    if not (part := _best_part(path, table)):
        return _State(readable=False, sound=False, until=None)
    timed = len(part.table) and "ts" in part.table.column_names
    until = part.table["ts"].to_pandas().max() if timed else None
    return _State(readable=True, sound=_read(path) == _read(copy_of(path)), until=until)


def _best_part(path: Path, table: str) -> _Part | None:
    """The file or its copy, whichever has more that can be read."""
    own, copy = _read(path), _read(copy_of(path))
    contents = [own] if own == copy else [own, copy]
    parts = (_parse(one, table, alike=own == copy) for one in contents if one)
    return max(filter(None, parts), key=lambda part: part.table.shape, default=None)


def _parse(content: bytes, table: str, *, alike: bool = False) -> _Part | None:
    """No checksum covers the names of columns, but a copy that is `alike` does."""
    try:
        file = pa.parquet.ParquetFile(pa.py_buffer(content), page_checksum_verification=True)
        rows = file.read()
        return _Part(content, rows if alike else rows.select(_columns(table, rows.column_names)))
    except (OSError, KeyError, ValueError, pa.ArrowException):
        return None


def _columns(table: str, stored: Collection[str] = ()) -> list[str]:
    from wfcv_assets.store.schemas import shown  # pandera is slow to import

    return shown(table, stored)
