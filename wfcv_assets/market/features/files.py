"""A file of features, joined to bars by the moment at which each of its rows became known."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from wfcv_assets.errors import WfcvError, listing, suggestion
from wfcv_assets.market.features.columns import check_names, numeric_columns
from wfcv_assets.market.features.sources import FeatureFile
from wfcv_assets.market.features.timing import time_rows
from wfcv_assets.market.sessions import instants_of
from wfcv_assets.market.stamps import parse_stamps
from wfcv_assets.market.tables import read_table
from wfcv_assets.validation import parse_duration

__all__ = ["FeatureTable"]

_LONG_WEEKEND = pd.Timedelta(days=4)
_STAMP_NAMES = ("ts", "timestamp", "datetime", "ts_event", "date", "time", "observation_date")
# What pandas calls an index that had no name, once it is saved.
_NAMELESS = re.compile(r"|index|unnamed:_0|__index_level_0__")
# An apostrophe keeps a spreadsheet from running a name like `=1+1`; `wfcv export` adds one.
_FORMULA_GUARD = re.compile(r"^'(?=[=+\-@])")

_TRUTH = {"true": 1.0, "false": 0.0, "": np.nan}


class FeatureTable:
    """A file's rows in the order in which they became known."""

    def __init__(self, source: FeatureFile, path: Path) -> None:
        self._source = source
        self.unconfirmed_from: pd.Timestamp | None = None
        is_parquet = path.suffix.lower() in (".parquet", ".pq")
        self._file = _ParquetColumns(source, path) if is_parquet else _TextColumns(source, path)
        check_names(self._file.names, source)
        if not len(self._file.read(self._file.names[0])):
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
        keys = [instants_of(known_at)]
        if known is not None and stamps is not None and known_at.has_duplicates:
            # Of rows published together, the one about the latest time counts.
            about = parse_stamps(stamps, str(source), timezone="UTC", date_order=source.date_order)
            keys.insert(0, instants_of(about))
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
        columns = ((name, self._file.read(name)) for name in self._names)
        for name, column in numeric_columns(columns, self._source):
            self._refuse_disagreement(name, column)
            values = column[picks]
            values[absent] = np.nan
            yield name, values

    def _assign_columns(self) -> tuple[pd.Series | None, pd.Series | None, list[str]]:
        """The `known_at` column, the stamps, and the names of the features."""
        names, stated = self._file.names, self._source.time
        if stated is not None and stated not in names:
            raise WfcvError(f"{self._source} has no column {stated!r}. {suggestion(stated, names)}")
        by_key = {re.sub(r"[\s-]", "_", name.strip().lower()): name for name in names}
        known = by_key.get("known_at")
        nameless = [name for key, name in by_key.items() if _NAMELESS.fullmatch(key)]
        counters = [name for name in nameless if self._counts_rows(name)]
        named = [by_key[key] for key in _STAMP_NAMES if key in by_key]
        # A number called "time" beside the real stamps is a feature like any other.
        clocks = [name for name in named + nameless if name == "ts" or self._holds_times(name)]
        fallback = [] if known else [*named, *filter(self._holds_times, names[:1])]
        stamp = stated or next(iter(clocks + fallback), None)
        stamps = None if stamp is None else self._file.read(stamp)
        if stamp == by_key.get("date") and by_key.get("time") in clocks and not stated:
            time_of_day = self._file.read(by_key["time"]).astype(str)
            stamps = self._file.read(by_key["date"]).astype(str) + " " + time_of_day
        features = [name for name in names if name not in (known, stamp, *clocks, *counters)]
        return None if known is None else self._file.read(known), stamps, features

    def _holds_times(self, name: str) -> bool:
        column = self._file.read(name)
        return column.dtype.kind not in "biuf" and any(map(str.isdigit, str(column.iloc[0])))

    def _counts_rows(self, name: str) -> bool:
        column = self._file.read(name)
        return name.lower() != "index" and column.dtype.kind in "iu"

    def _refuse_disagreement(self, name: str, column: np.ndarray) -> None:
        one, other = column[self._order[self._repeats]], column[self._order[self._repeats + 1]]
        differs = ~np.isclose(one, other, rtol=0, atol=0, equal_nan=True)
        if differs.any():
            raise WfcvError(
                f"{self._source} has two rows known at {self.known_at[self._repeats[differs][0]]} "
                f"that differ in {name!r}. Keep one row for each time, with a column per symbol."
            )


class _TextColumns:
    def __init__(self, source: FeatureFile, path: Path) -> None:
        frame = read_table(path, encoding=source.encoding, decimal=source.decimal)
        # A separator at the end of each line leaves a column with no name and no values.
        self._frame = frame.loc[:, (frame.columns != "") | frame.notna().any().to_numpy()]
        self.names = [_FORMULA_GUARD.sub("", str(name)) for name in self._frame.columns]

    def read(self, name: str) -> pd.Series:
        column = self._frame.iloc[:, self.names.index(name)].rename(name)
        if column.dtype == "str" and column.iloc[0].strip().lower() in _TRUTH:
            words = column.str.strip().str.lower()
            return words.map(_TRUTH) if words.isin(_TRUTH).all() else column
        return column


class _ParquetColumns:
    """One column at a time, as the whole file may not fit in memory."""

    def __init__(self, source: FeatureFile, path: Path) -> None:
        self._source, self._path = source, path
        try:
            self._metadata = pq.read_metadata(path)
        except (OSError, pa.ArrowException) as error:
            raise self._unreadable(error) from None
        self.names = self._metadata.schema.to_arrow_schema().names

    def read(self, name: str) -> pd.Series:
        try:
            with pq.ParquetFile(self._path, metadata=self._metadata) as file:
                return file.read([name])[name].to_pandas().rename(name)
        except (OSError, pa.ArrowException) as error:
            raise self._unreadable(error) from None

    def _unreadable(self, error: Exception) -> WfcvError:
        return WfcvError(f"{self._source} cannot be read as Parquet ({error}). Write it again.")
