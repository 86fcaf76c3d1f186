"""Tables stored in blocks of whole trading weeks, with a digest for every week.

An update rewrites only the blocks that it changes, and a fold is stale only if one of the weeks
that it reads has a new digest.
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import xxhash

from wfcv_assets.market.sessions import Session, instants_of
from wfcv_assets.store.files import fingerprint, read_parquet
from wfcv_assets.store.snapshot import Snapshot, Stage

__all__ = ["BlockTable", "BlockWriter", "frame_digest", "split_blocks"]

# A block's entry in the manifest: file, key, rows, first, last (microseconds) and weeks.
Block = dict[str, Any]


class BlockTable(Snapshot):
    """A stored table, indexed by `ts`."""

    @property
    def blocks(self) -> list[Block]:
        return self.manifest.get("blocks", [])

    @property
    def digest(self) -> str | None:
        return self.manifest.get("digest")

    @property
    def first(self) -> pd.Timestamp:
        return pd.Timestamp(self.blocks[0]["first"], unit="us", tz="UTC")

    @property
    def last(self) -> pd.Timestamp:
        return pd.Timestamp(self.blocks[-1]["last"], unit="us", tz="UTC")

    @property
    def bar_size(self) -> pd.Timedelta:
        return pd.Timedelta(self.manifest["bar_size"]).as_unit("us")

    def weeks_digest(self, start: int, stop: int) -> str:
        """A digest of the trading weeks from `start` up to `stop`."""
        return fingerprint([self.weeks[week] for week in range(start, stop) if week in self.weeks])

    def between(self, start: pd.Timestamp, end: pd.Timestamp) -> list[Block]:
        """The blocks that may hold rows from `start` to `end`."""
        low, high = start.value // 1000, end.value // 1000
        return [block for block in self.blocks if block["last"] >= low and block["first"] <= high]

    def around(self, position: int, before: int, after: int = 0) -> list[Block]:
        """A block, with the neighbours that hold the `before` and `after` rows on its sides."""
        start, stop, blocks = position, position + 1, self.blocks
        while start > 0 and before > 0:
            start -= 1
            before -= blocks[start]["rows"]
        while stop < len(blocks) and after > 0:
            after -= blocks[stop]["rows"]
            stop += 1
        return blocks[start:stop]

    def read(
        self, blocks: list[Block] | None = None, columns: list[str] | None = None
    ) -> pd.DataFrame:
        """These blocks, or the whole table."""
        wanted = self.blocks if blocks is None else blocks
        # With none wanted, one block still tells the columns and their types.
        parts = [self.read_block(block, columns) for block in wanted or self.blocks[:1]]
        table = pa.concat_tables(parts, promote_options="default")
        return (table if wanted else table.slice(0, 0)).to_pandas().set_index("ts")

    def read_block(self, block: Block, columns: list[str] | None = None) -> pa.Table:
        return read_parquet(self.folder / block["file"], columns and ["ts", *columns])

    @cached_property
    def weeks(self) -> dict[int, str]:
        """Each trading week's digest, in time order."""
        return {
            int(week): digest for block in self.blocks for week, digest in block["weeks"].items()
        }


class BlockWriter:
    """Stages the next version of `previous`, block by block in time order."""

    def __init__(self, previous: BlockTable, stage: Stage, session: Session) -> None:
        self.blocks: list[Block] = []
        self._previous, self._stage, self._session = previous, stage, session
        self._known = {block["file"]: block for block in previous.blocks}

    def add(self, file: str, key: str, compute: Callable[[], pd.DataFrame]) -> None:
        """Keep the stored block that was built from `key`, or else compute it."""
        block = self._known.get(file)
        if block and block["key"] == key and self._previous.holds(file):
            self._stage.link(file, self._previous.folder / file)
            self.blocks.append(block)
        elif not (frame := compute()).empty:
            self._stage.write(file, frame.reset_index())
            first, last = instants_of(frame.index)[[0, -1]].view(np.int64).tolist()
            nulls = {name: int(count) for name, count in frame.isna().sum().items() if count}
            self.blocks.append(
                {"file": file, "key": key, "rows": len(frame), "first": first, "last": last}
                | {"nulls": nulls, "weeks": _week_digests(frame, self._session)}
            )

    def publish(self, manifest: dict[str, Any]) -> None:
        digest = fingerprint([block["weeks"] for block in self.blocks])
        rows = sum(block["rows"] for block in self.blocks)
        self._stage.publish(manifest | {"blocks": self.blocks, "digest": digest, "rows": rows})


def split_blocks(
    bars: pd.DataFrame, bar_size: pd.Timedelta, session: Session
) -> Iterator[tuple[str, pd.DataFrame]]:
    """Cut bars on a fixed grid into blocks of about 27,000 rows at most, each with a file name."""
    weeks = int(np.clip(4 * bar_size / pd.Timedelta(minutes=1), 1, 128))
    first, last = session.weeks(bars.index[[0, -1]]) // weeks * weeks
    opens = session.week_opens(np.arange(first, last + weeks + 1, weeks))
    for opening, (start, stop) in zip(
        opens, pairwise(bars.index.searchsorted(opens)), strict=False
    ):
        if stop > start:
            yield f"{opening.date()}.parquet", bars.iloc[start:stop]


def frame_digest(frame: pd.DataFrame) -> str:
    return _digest(_arrays(frame), 0, len(frame))


def _week_digests(frame: pd.DataFrame, session: Session) -> dict[str, str]:
    weeks, starts = np.unique(session.weeks(frame.index), return_index=True)
    arrays, bounds = _arrays(frame), pairwise([*starts, len(frame)])
    return {str(week): _digest(arrays, *rows) for week, rows in zip(weeks, bounds, strict=True)}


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
            codes, values = pd.factorize(column, use_na_sentinel=False)
            arrays.append(pd.util.hash_array(np.array([str(v) for v in values], object))[codes])
    return [np.ascontiguousarray(array) for array in arrays]


def _digest(arrays: list[np.ndarray], start: int, stop: int) -> str:
    digest = xxhash.xxh3_64()
    for array in arrays:
        digest.update(array[start:stop].view(np.uint8).data)
    return digest.hexdigest()
