"""Call a user's function on a stretch of history, and check the shape of what it returns."""

import traceback
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wfcv_assets.errors import WfcvError
from wfcv_assets.functions.history import History


@dataclass(frozen=True)
class UserFunction:
    """A function whose every fault becomes a `WfcvError`, with its place in the user's `files`."""

    name: str
    function: Callable[..., Any]
    files: Collection[Path]

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        with explaining(f"{self.name} failed", self.files):
            return self.function(*arguments, **keywords)

    def on(self, history: History, start: int, stop: int) -> pd.DataFrame:
        """What it makes of these rows of history. A series with no name takes the function's."""
        given = history.cut(start, stop)
        result = self(given.bars, **given.inputs)
        if isinstance(result, pd.Series):
            own_name = self.name.rpartition(":")[2]
            result = result.to_frame(own_name if result.name is None else result.name)
        if not isinstance(result, pd.DataFrame):
            kind = "nothing" if result is None else f"a value of type {type(result).__name__}"
            raise WfcvError(
                f"{self.name} returned {kind}. Return a DataFrame or a Series on bars.index."
            )
        self._check_index(result.index, history.bars.index[start:stop])
        return result

    def _check_index(self, index: pd.Index, expected: pd.DatetimeIndex) -> None:
        if not isinstance(index, pd.DatetimeIndex):
            problem = f"its index is a {type(index).__name__}, not the bars' times"
        elif index.tz is None:
            problem = "its index has lost its time zone"
        elif len(index) != len(expected):
            problem = f"it has {len(index):,} rows for {len(expected):,} bars"
        elif not index.equals(expected) and (moved := np.flatnonzero(index != expected)).size:
            problem = f"it has {index[moved[0]]} where the bars have {expected[moved[0]]}"
        else:
            return
        raise WfcvError(
            f"{self.name} must return its values on bars.index, but {problem}. "
            "Keep every bar, in order, with NaN where there is no value."
        )


@contextmanager
def explaining(what_happened: str, files: Collection[Path]) -> Iterator[None]:
    """Turn any error into one that names the last line that it passed in these files."""
    try:
        yield
    except (Exception, SystemExit) as error:
        own = {str(file) for file in files}
        frames = traceback.extract_tb(error.__traceback__)
        places = [(frame.filename, frame.lineno) for frame in frames if frame.filename in own]
        message = str(error)
        if isinstance(error, SyntaxError) and error.filename in own:
            places, message = [(error.filename, error.lineno)], error.msg
        where = f" at {_shown(places[-1][0])}, line {places[-1][1]}" if places else ""
        kind = None if isinstance(error, WfcvError) else type(error).__name__
        problem = ": ".join(filter(None, [kind, message]))
        raise WfcvError(f"{what_happened}{where}: {problem}") from None


def _shown(file: str) -> Path:
    path = Path(file)
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
