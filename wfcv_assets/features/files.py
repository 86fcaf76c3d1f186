"""A file of features, joined to bars by the moment at which each of its rows became known."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from wfcv_assets.errors import WfcvError, listing, suggestion
from wfcv_assets.features.sources import FeatureFile
from wfcv_assets.features.timing import time_rows
from wfcv_assets.functions.columns import check_names, numeric_columns
from wfcv_assets.ingest.growing import Contents
from wfcv_assets.ingest.tables.numbers import parse_numbers
from wfcv_assets.ingest.tables.read import naming_damage, read_table
from wfcv_assets.ingest.tables.stamps import read_stamps
from wfcv_assets.ingest.tables.table import is_text
from wfcv_assets.ingest.tables.text import STAMP
from wfcv_assets.ingest.tables.times import first_cell, join_stamps, plain_name, time_columns
from wfcv_assets.market.sessions import instants_of
from wfcv_assets.validation import parse_duration

_LONG_WEEKEND = pd.Timedelta(days=4)
# What pandas calls an index that had no name, once it is saved.
_NAMELESS = re.compile(r"|Unnamed: 0|__index_level_0__")
# An apostrophe keeps a spreadsheet from running a name like `=1+1`; `wfcv export` adds one.
_FORMULA_GUARD = re.compile(r"^'(?=[=+\-@])")


class FeatureTable:
    """A file's rows in the order in which they became known."""

    def __init__(self, source: FeatureFile, contents: Contents) -> None:
        self._source = source
        is_parquet = contents.path.suffix.lower() in (".parquet", ".pq")
        self._file = (_open_parquet if is_parquet else _read_whole)(source, contents)
        check_names(self._file.names, source)
        if not len(self._file.first_row):
            raise WfcvError(f"{source} has no rows. Fill it, or leave it out of `features`.")
        known, stamps, self._names = self._assign_columns()
        check_names(self._names, source)
        times = stamps if known is None else known
        if times is None:
            raise WfcvError(
                f"{source} has no column of times among {listing(map(repr, self._file.names))}. "
                "Add `known_at`, or name the column of stamps with `time`."
            )
        known_at, self.period = time_rows(times, source, is_known_at=known is not None)
        self.unconfirmed_from = known_at[-1] if self._file.unterminated else None
        keys = [instants_of(known_at)]
        if known is not None and stamps is not None and known_at.has_duplicates:
            # Of rows published together, the one about the latest time counts.
            keys.insert(0, read_stamps(stamps, str(source), source.date_order).in_utc("UTC", ""))
        self._order = np.lexsort(keys)
        self.known_at = known_at[self._order]
        ties = [key[self._order[1:]] == key[self._order[:-1]] for key in keys]
        self._repeats = np.flatnonzero(np.all(ties, axis=0))

    def rows_known_by(self, times: pd.DatetimeIndex) -> np.ndarray:
        """For each time, the last row known by then, or -1 if none is recent enough."""
        stated = self._source.max_age
        max_age = parse_duration(stated) if stated else self.period + _LONG_WEEKEND
        rows = self.known_at.searchsorted(times, side="right") - 1
        return np.where(times - self.known_at[rows] <= max_age, rows, -1)

    def columns_at(self, rows: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
        """Each feature's values at these rows, with NaN for -1."""
        picks, absent = self._order[rows], np.flatnonzero(rows < 0)
        columns = ((name, self._file.read(name).to_pandas()) for name in self._names)
        for name, column in numeric_columns(columns, self._source):
            self._refuse_disagreement(name, column)
            values = column[picks]
            values[absent] = np.nan
            yield name, values

    def _assign_columns(self) -> tuple[pa.ChunkedArray | None, pa.ChunkedArray | None, list[str]]:
        """The `known_at` column, the stamps, and the names of the features."""
        names, stated = self._file.names, self._source.time
        if stated is not None and stated not in names:
            raise WfcvError(f"{self._source} has no column {stated!r}. {suggestion(stated, names)}")
        known = next((name for name in names if plain_name(name) == "knownat"), None)
        others = [at for at, name in enumerate(names) if name != known]
        # A number called "time" is a feature like any other, unless nothing else gives the stamps.
        texts = [at for at in others if names[at] == "ts" or self._holds_times(at)]
        found = time_columns(self._file.first_row, texts if texts or known else others)
        found = found or texts[:1]
        stamped = [stated] if stated else [names[at] for at in found]
        stamps = join_stamps(list(map(self._file.read, stamped))) if stamped else None
        unfit = {known, *stamped, *(names[at] for at in texts)}
        features = [name for name in names if name not in unfit and not self._counts_rows(name)]
        return None if known is None else self._file.read(known), stamps, features

    def _holds_times(self, at: int) -> bool:
        column = self._file.first_row.column(at)
        if not is_text(column):
            return bool(pa.types.is_temporal(column.type))
        cell = first_cell(self._file.first_row, at).strip()
        return bool(re.match(r"\d\d?:\d\d", cell) or STAMP.fullmatch(cell))

    def _counts_rows(self, name: str) -> bool:
        return bool(_NAMELESS.fullmatch(name)) and pa.types.is_integer(self._file.read(name).type)

    def _refuse_disagreement(self, name: str, column: np.ndarray) -> None:
        one, other = column[self._order[self._repeats]], column[self._order[self._repeats + 1]]
        differs = ~np.isclose(one, other, rtol=0, atol=0, equal_nan=True)
        if differs.any():
            raise WfcvError(
                f"{self._source} has two rows known at {self.known_at[self._repeats[differs][0]]} "
                f"that differ in {name!r}. Keep one row for each time, with a column per symbol."
            )


class _File(NamedTuple):
    names: list[str]
    first_row: pa.Table
    read: Callable[[str], pa.ChunkedArray]
    unterminated: bool = False


def _read_whole(source: FeatureFile, contents: Contents) -> _File:
    table = read_table(contents, encoding=source.encoding)
    named = zip(table.cells.column_names, table.cells.columns, strict=True)
    typed = [(name, _typed(cells, source.decimal or table.decimal)) for name, cells in named]
    # A separator at the end of each line leaves a column with no name and no values.
    typed = [(name, cells) for name, cells in typed if name or cells.to_pandas().notna().any()]
    names = [_FORMULA_GUARD.sub("", name) for name, _ in typed]
    cells = pa.table([cells for _, cells in typed], names=names)
    return _File(names, cells.slice(0, 1), cells.column, table.unterminated)


def _open_parquet(source: FeatureFile, contents: Contents) -> _File:
    """To be read one column at a time, as the whole file may not fit in memory."""
    with naming_damage(str(source)):
        file = pq.ParquetFile(contents.path, pre_buffer=False, buffer_size=2**16)
        first_row = pa.Table.from_batches(islice(file.iter_batches(1), 1), file.schema_arrow)
    read = naming_damage(str(source))(lambda name: file.read([name])[name])
    return _File(first_row.column_names, first_row, read)


def _typed(column: pa.ChunkedArray, decimal: str | None) -> pa.ChunkedArray | pa.Array:
    """Text as numbers or booleans, if all its cells are."""
    if is_text(column):
        with suppress(pa.ArrowInvalid):
            return column.cast(pa.int64())  # nanosecond stamps do not fit a float
        with suppress(WfcvError):
            return pa.array(parse_numbers(column, "", decimal))
        with suppress(pa.ArrowInvalid):
            words = pc.utf8_trim_whitespace(column)
            return pc.if_else(pc.equal(words, ""), None, words).cast(pa.bool_())
    return column
