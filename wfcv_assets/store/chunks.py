"""Tables stored in chunks of whole trading weeks, with a digest for every week.

An update rewrites only the chunks that it changes, and a fold is stale only if one of the weeks
that it reads has a new digest.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property, partial
from itertools import pairwise
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from wfcv_assets.ingest.rows import run_starts
from wfcv_assets.market.sessions import Session, instants_of, rows_before
from wfcv_assets.records import digest_of_arrays, fingerprint
from wfcv_assets.store.files import read_parquet
from wfcv_assets.store.manifests import Chunk, TableManifest
from wfcv_assets.store.snapshot import Snapshot, Stage, staging

Kind = TypeVar("Kind", bound=TableManifest)


class ChunkedTable(Snapshot[Kind]):
    """A stored table, indexed by `ts`: all of it, or only what comes `before` its holdout.

    No chunk spans the start of a holdout, so to leave it out is to leave out chunks.
    """

    def __init__(self, target: Path, kind: type[Kind], before: pd.Timestamp | None = None) -> None:
        super().__init__(target, kind)
        self._before, self.uncut = before, self.manifest
        if before is not None:
            earlier = [chunk for chunk in self.chunks if chunk.first < before.value // 1000]
            self.manifest = _with_chunks(self.manifest, earlier)

    def reread(self) -> Self:
        return type(self)(self.target, type(self.manifest), self._before)

    @property
    def chunks(self) -> list[Chunk]:
        return self.manifest.chunks

    @property
    def first(self) -> pd.Timestamp:
        return pd.Timestamp(self.chunks[0].first, unit="us", tz="UTC")

    @property
    def last(self) -> pd.Timestamp:
        return pd.Timestamp(self.chunks[-1].last, unit="us", tz="UTC")

    def digest_of(self, weeks: range) -> str:
        return fingerprint([self.weeks[week] for week in weeks if week in self.weeks])

    def between(self, start: pd.Timestamp, end: pd.Timestamp) -> list[Chunk]:
        """The chunks that may hold rows from `start` to `end`."""
        low, high = start.value // 1000, end.value // 1000
        return [chunk for chunk in self.chunks if chunk.last >= low and chunk.first <= high]

    def around(self, position: int, before: int, after: int = 0) -> list[Chunk]:
        """A chunk, with the neighbours that hold the `before` and `after` rows on its sides."""
        start, stop, chunks = position, position + 1, self.chunks
        while start > 0 and before > 0:
            start -= 1
            before -= chunks[start].rows
        while stop < len(chunks) and after > 0:
            after -= chunks[stop].rows
            stop += 1
        return chunks[start:stop]

    def read(
        self, chunks: list[Chunk] | None = None, columns: list[str] | None = None
    ) -> pd.DataFrame:
        """These chunks, or the whole table."""
        wanted = self.chunks if chunks is None else chunks
        # With none wanted, one chunk still tells the columns and their types.
        parts = [self.read_chunk(chunk, columns) for chunk in wanted or self.chunks[:1]]
        table = pa.concat_tables(parts, promote_options="default")
        return (table if wanted else table.slice(0, 0)).to_pandas().set_index("ts")

    def read_chunk(self, chunk: Chunk, columns: list[str] | None = None) -> pa.Table:
        return read_parquet(self.folder / chunk.file, columns and ["ts", *columns])

    @cached_property
    def weeks(self) -> dict[int, str]:
        """Each trading week's digest, in time order."""
        weeks: dict[int, str] = {}
        for chunk in self.chunks:
            # The week in which a holdout starts may lie in two.
            weeks |= {week: weeks.get(week, "") + digest for week, digest in chunk.weeks.items()}
        return weeks


class ChunkWriter:
    """Stages the next version of `previous`, chunk by chunk in time order."""

    def __init__(
        self, previous: ChunkedTable[Any], stage: Stage, session: Session, thread: Executor
    ) -> None:
        self._previous, self._stage, self._session, self._thread = previous, stage, session, thread
        self._known = {chunk.file: chunk for chunk in previous.chunks}
        self._chunks: list[Chunk] = []
        self._writing: Future[Chunk] | None = None

    @property
    def chunks(self) -> list[Chunk]:
        """Those added so far, once the last of them is written."""
        self._finish_writing()
        return self._chunks

    def add(self, file: str, key: str, compute: Callable[[], pd.DataFrame]) -> None:
        """Keep the stored chunk that was built from `key`, or else compute it."""
        chunk = self._known.get(file)
        if chunk and chunk.key == key and self._previous.holds(file):
            self._stage.link(file, self._previous.folder / file)
            self.chunks.append(chunk)
        elif not (frame := compute()).empty:
            self._finish_writing()
            self._writing = self._thread.submit(self._write, file, key, frame)

    def publish(self, manifest: TableManifest) -> None:
        self._stage.publish(_with_chunks(manifest, self.chunks))

    def _finish_writing(self) -> None:
        if self._writing:
            self._chunks.append(self._writing.result())
            self._writing = None

    def _write(self, file: str, key: str, frame: pd.DataFrame) -> Chunk:
        from wfcv_assets.store.schemas import validated  # pandera is slow to import

        self._stage.write(file, validated(frame.reset_index(), self._previous.target.name))
        return Chunk(file=file, key=key, **_described(frame, self._session))


@contextmanager
def writing_chunks(previous: ChunkedTable[Any], session: Session) -> Iterator[ChunkWriter]:
    """Each chunk is written on another thread while the next is computed."""
    with staging(previous.target) as stage, ThreadPoolExecutor(1) as thread:
        yield ChunkWriter(previous, stage, session, thread)


def split_chunks(
    times: pd.DatetimeIndex, bar_size: pd.Timedelta, session: Session, holdout: pd.Timestamp | None
) -> Iterator[tuple[str, slice]]:
    """Cut bars on a fixed grid into chunks of about 27,000 rows at most, each with a file name."""
    weeks = int(np.clip(4 * bar_size / pd.Timedelta(minutes=1), 1, 128))
    first, last = session.weeks(times[[0, -1]]) // weeks * weeks
    opens = session.week_opens(np.arange(first, last + weeks + 1, weeks))
    bounds = pairwise(times.searchsorted(opens))
    sealed_from = rows_before(times, holdout)
    for opening, (start, stop) in zip(opens, bounds, strict=False):
        middle = min(max(sealed_from, start), stop)
        for suffix, rows in (("", slice(start, middle)), ("_holdout", slice(middle, stop))):
            if rows.start < rows.stop:
                yield f"{opening.date()}{suffix}.parquet", rows


def frame_digest(frame: pd.DataFrame) -> str:
    return digester(frame)(slice(None))


def digester(frame: pd.DataFrame) -> Callable[[slice], str]:
    """Gives the `frame_digest` of any run of its rows, sooner than they could be cut out."""
    return partial(_digest, _arrays(frame))


def _with_chunks(manifest: Kind, chunks: list[Chunk]) -> Kind:
    digest = fingerprint([chunk.weeks for chunk in chunks])
    rows = sum(chunk.rows for chunk in chunks)
    return manifest.model_copy(update={"chunks": chunks, "digest": digest, "rows": rows})


def _described(frame: pd.DataFrame, session: Session) -> dict[str, Any]:
    first, last = instants_of(frame.index)[[0, -1]].view(np.int64).tolist()
    nulls = {name: int(count) for name, count in frame.isna().sum().items() if count}
    weeks, digest = session.weeks(frame.index), digester(frame)
    bounds = pairwise([*run_starts(weeks), len(frame)])
    digests = {int(weeks[start]): digest(slice(start, stop)) for start, stop in bounds}
    return {"rows": len(frame), "first": first, "last": last, "nulls": nulls, "weeks": digests}


def _arrays(frame: pd.DataFrame) -> list[np.ndarray]:
    """The index and each column as fixed-width values, whose bytes can be hashed."""
    names = np.uint64(xxhash.xxh3_64_intdigest(repr(list(frame.columns)).encode()))
    # Mixed with the names, so that a renamed column makes another table.
    arrays = [instants_of(frame.index).view(np.uint64) ^ names]
    for _, column in frame.items():
        if isinstance(column.dtype, pd.DatetimeTZDtype):
            arrays.append(instants_of(column))
        elif column.dtype.kind in "biuf":
            arrays.append(column.to_numpy())
        else:
            arrays.append(_hashed(column))
    return [np.ascontiguousarray(array) for array in arrays]


def _hashed(column: pd.Series) -> np.ndarray:
    """A hash of each value's text. Sessions and contracts come in long runs."""
    if len(column) and isinstance(column.array, pd.arrays.ArrowExtensionArray):
        runs = pc.run_end_encode(pa.chunked_array(pa.array(column)).combine_chunks())
        starts = np.append(0, runs.run_ends.to_numpy()[:-1])
    else:
        starts = np.arange(len(column))
    codes, values = pd.factorize(column.array[starts], use_na_sentinel=False)
    hashes = pd.util.hash_array(
        np.array([str(value) for value in values], object), categorize=False
    )
    return hashes[codes].repeat(np.diff(starts, append=len(column)))


def _digest(arrays: list[np.ndarray], rows: slice) -> str:
    return digest_of_arrays(array[rows] for array in arrays)
