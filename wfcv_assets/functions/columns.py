"""A source's columns as float32, kept out of memory when there are many."""

import weakref
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import numpy as np
import pandas as pd

from wfcv_assets.errors import WfcvError, listing

_BYTES_IN_MEMORY = 128 * 2**20
_VALUE_BYTES = 4


class ColumnStore:
    """Float32 columns of one length, in memory or, past 128 MB, in a nameless file in `scratch`.

    A wide function's result fills memory by itself, and the look-ahead check needs room for a
    second one. Plain reads, unlike a memory map, leave nothing resident.
    """

    def __init__(
        self, columns: Iterable[tuple[str, np.ndarray]], scratch: Path | None = None
    ) -> None:
        self._columns: dict[str, np.ndarray | int] = {}  # or where in the file it begins
        self._file: IO[bytes] | None = None
        self.length = 0
        for name, values in columns:
            column, self.length = np.array(values, np.float32), len(values)
            column.flags.writeable = False
            if (len(self._columns) + 1) * column.nbytes <= _BYTES_IN_MEMORY:
                self._columns[name] = column
                continue
            if self._file is None:
                self._file = TemporaryFile(dir=scratch)  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            self._columns[name] = self._file.tell()
            self._file.write(column.data)

    @property
    def names(self) -> list[str]:
        return list(self._columns)

    def read(self, name: str, start: int = 0, stop: int | None = None) -> np.ndarray:
        """A read-only `column[start:stop]`."""
        if isinstance(column := self._columns[name], np.ndarray):
            return column[start:stop]
        assert self._file is not None
        rows = range(self.length)[start:stop]
        self._file.seek(column + rows.start * _VALUE_BYTES)
        return np.frombuffer(self._file.read(len(rows) * _VALUE_BYTES), np.float32)


def check_names(names: list[str], source: object) -> None:
    if not names:
        raise WfcvError(f"{source} has no feature columns. Add one, or leave it out of `features`.")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise WfcvError(
            f"{source} has more than one column called {listing(map(repr, repeated))}. "
            "Give each a name of its own."
        )


def numeric_columns(
    columns: Iterable[tuple[str, pd.Series]], source: object
) -> Iterator[tuple[str, np.ndarray]]:
    """Convert one column at a time. At the end, name all that could not be."""
    faults = []
    for name, column in columns:
        values = _as_float32(column)
        if values is None:
            faults.append(f"{name!r} ({_first_non_number(column)})")
        else:
            yield name, values
    if faults:
        raise WfcvError(
            f"{source}: these columns are not numeric: {listing(faults)}. Encode or drop them."
        )


def _as_float32(column: pd.Series) -> np.ndarray | None:
    if column.dtype.kind not in "biuf":
        # Booleans become objects once they hold a NaN, and categories may be numbers.
        if column.dtype.kind in "mMc":
            return None
        try:
            column = pd.to_numeric(column.astype(object))
        except (TypeError, ValueError):
            return None
    with np.errstate(over="ignore"):
        values = column.to_numpy(np.float32, na_value=np.nan)
    infinite = np.isinf(values)
    return np.where(infinite, np.nan, values) if infinite.any() else values


def _first_non_number(column: pd.Series) -> str:
    texts = column.dropna().astype(str)
    odd = texts[~texts.str.fullmatch(r"\s*([+-]?[\d.,]+([eE][+-]?\d+)?)?\s*")]
    if len(odd):
        return f"it holds {odd.iloc[0][:40]!r}"
    commas = texts[texts.str.contains(",")]
    return f"{commas.iloc[0]!r} needs the `decimal` setting" if len(commas) else str(column.dtype)
