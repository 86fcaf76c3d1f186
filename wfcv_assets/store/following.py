"""How far each of a dataset's files has been read, which tells a feed from a copy or a rewrite."""

import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from wfcv_assets.ingest.growing import FEED_BYTES, Contents, Extent, read_settled
from wfcv_assets.store.files import read_json, update_json


class Extents:
    """An extent for each of some files, kept in one record."""

    def __init__(self, record: Path) -> None:
        self._record, self._known = record, read_json(record)

    def get(self, path: Path) -> Extent | None:
        return Extent(*known) if (known := self._known.get(str(path))) else None

    def put(self, path: Path, extent: Extent) -> None:
        self._known[str(path)] = list(extent)

    def read(self, path: Path) -> Contents:
        contents = read_settled(path, self.get(path))
        self.put(path, contents.extent)
        return contents

    def save(self, paths: Iterable[Path]) -> None:
        """Those of any other file are forgotten."""
        names = (name for name in map(str, paths) if name in self._known)
        update_json(self._record, {name: self._known[name] for name in names})


def extents_read(folder: Path, table: str) -> Extents:
    """Of the files that this table of the dataset in `folder` is made from."""
    return Extents(folder / f"{table}_read.json")


def followed(folder: Path, changing: Collection[Path]) -> set[Path]:
    """Those of a dataset's files that can be read although they have only just been written.

    That is text that has kept the lines last read, or has trickled on since the last call.
    So is a whole Parquet file or a small new text, unless it is one of a batch.
    """
    read = [extents_read(folder, table) for table in ("bars", "features")]
    glimpsed = Extents(folder / "glimpsed.json")
    feeds, whole = set(), set()
    for path in changing:
        earlier = next(filter(None, (one.get(path) for one in read)), None)
        with suppress(OSError), path.open("rb") as file:
            now = Extent.of(file, os.fstat(file.fileno()))
            if now.continues(earlier, file) or now.trickles(glimpsed.get(path), earlier, file):
                feeds.add(path)
            elif now.is_whole and (not now.is_text or (not earlier and now.size <= FEED_BYTES)):
                whole.add(path)
            glimpsed.put(path, now)
    glimpsed.save(set(changing) - feeds)
    return feeds | whole if len(changing) - len(feeds) == 1 else feeds
