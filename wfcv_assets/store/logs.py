"""An append-only table. It cannot be rebuilt, so each of its files is kept twice."""

from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from wfcv_assets.errors import WfcvError
from wfcv_assets.store.files import write_bytes, write_parquet

_RESTORED = ".restored"


class _Part(NamedTuple):
    content: bytes
    table: pa.Table


class Log:
    """The files `STEM.parquet` in a folder, as they were when first looked at."""

    def __init__(self, folder: Path, stem: str, table: str) -> None:
        self.folder, self._stem, self._table = folder, stem, table

    @property
    def columns(self) -> list[str]:
        from wfcv_assets.store.schemas import columns_of  # pandera is slow to import

        return columns_of(self._table)

    @property
    def paths(self) -> list[Path]:
        return list(self._parts)

    @property
    def contents(self) -> list[bytes]:
        self.require_whole()
        return [part.content for part in self._parts.values() if part]

    @property
    def rows(self) -> pd.DataFrame:
        """All that can be read."""
        tables = [part.table.to_pandas() for part in self._parts.values() if part]
        return (
            pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=self.columns)
        )

    @property
    def sound(self) -> bool:
        """Whether there is nothing to mend."""
        return all(
            part and _read(path) == _read(copy_of(path)) for path, part in self._parts.items()
        )

    @property
    def unreadable(self) -> list[Path]:
        return [path for path, part in self._parts.items() if not part]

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
        for path, part in self._parts.items():
            for file in (path, copy_of(path)):
                content = _read(file)
                if part and content == part.content:
                    continue
                if content is not None and not self._parse(content):
                    set_aside(file, path, restored=bool(part))
                if part:
                    write_bytes(file, part.content)
        del self._parts

    def append(self, stem: str, rows: pd.DataFrame) -> None:
        """Add rows to one file of a mended log, all at once."""
        from wfcv_assets.store.schemas import validated

        if len(rows):
            rows = validated(rows[self.columns], self._table)
            earlier = self._parts.get(path := self.folder / f"{stem}.parquet")
            write_parquet(path, pd.concat([earlier.table.to_pandas(), rows]) if earlier else rows)
            write_bytes(copy_of(path), path.read_bytes())
            del self._parts

    @cached_property
    def _parts(self) -> dict[Path, _Part | None]:
        """Each file or its copy, whichever has more rows that can be read."""
        copies = self.folder.glob(f"{self._stem}.parquet.copy")
        paths = {*self.folder.glob(f"{self._stem}.parquet"), *(c.with_suffix("") for c in copies)}
        parts = {}
        for path in sorted(paths):
            own, copy = _read(path), _read(copy_of(path))
            contents = dict.fromkeys(filter(None, (own, copy)))
            readable = filter(None, (self._parse(one, alike=own == copy) for one in contents))
            parts[path] = max(readable, key=lambda part: len(part.table), default=None)
        return parts

    @property
    def _set_aside(self) -> list[Path]:
        return sorted(self.folder.glob(f"{self._stem}.damaged-*"))

    def _parse(self, content: bytes, *, alike: bool = False) -> _Part | None:
        """No checksum covers the names of columns, but a copy that is `alike` does."""
        try:
            file = pa.parquet.ParquetFile(pa.py_buffer(content), page_checksum_verification=True)
            return _Part(content, file.read() if alike else file.read().select(self.columns))
        except (OSError, KeyError, ValueError, pa.ArrowException):
            return None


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
