"""Call a user's feature function on a stretch of history, and check what it returns."""

import inspect
import os
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wfcv_assets.errors import WfcvError, suggestion
from wfcv_assets.features.columns import check_names, numeric_columns
from wfcv_assets.features.importing import UserImporter, user_imports
from wfcv_assets.features.reads import Reads
from wfcv_assets.features.sources import FeatureFunction

_STDOUT, _STDERR = 1, 2


@dataclass(frozen=True)
class History:
    """A dataset's bars, and those of the function's inputs."""

    bars: pd.DataFrame
    inputs: Mapping[str, pd.DataFrame]

    def cut(self, start: int, stop: int) -> "History":
        """A private copy of these bars, and of no input bar known later than the last of them."""
        first, last = self.bars["known_at"].iloc[[start, stop - 1]]
        inputs = {}
        for name, bars in self.inputs.items():
            begin, end = bars["known_at"].searchsorted([first, last], side="right")
            inputs[name] = _copy(bars.iloc[max(begin - 1, 0) if start else 0 : end])
        return History(_copy(self.bars.iloc[start:stop]), inputs)


class UserFunction:
    """A loaded function, whose every fault becomes a `WfcvError`."""

    def __init__(self, source: FeatureFunction, path: Path, importer: UserImporter) -> None:
        self.source, self._importer = source, importer
        with self._explaining("could not be loaded"):
            module = importer.load(path)
        self._function = _find_function(vars(module), source)

    def __call__(self, history: History, start: int, stop: int) -> Iterator[tuple[str, np.ndarray]]:
        """The float32 columns that the function makes of these rows of history."""
        given = history.cut(start, stop)
        with self._explaining("failed"):
            result = self._function(given.bars, **given.inputs)
        frame = _as_frame(result, self.source)
        _check_index(frame.index, history.bars.index[start:stop], self.source)
        names = [_flat_name(label) for label in frame.columns]
        check_names(names, self.source)
        columns = zip(names, (column for _, column in frame.items()), strict=True)
        return numeric_columns(columns, self.source)

    @contextmanager
    def _explaining(self, verb: str) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            own = {str(file) for file in self._importer.reads.code}
            frames = traceback.extract_tb(error.__traceback__)
            places = [(frame.filename, frame.lineno) for frame in frames if frame.filename in own]
            message = str(error)
            if isinstance(error, SyntaxError) and error.filename in own:
                places, message = [(error.filename, error.lineno)], error.msg
            where = f" at {_shown(places[-1][0])}, line {places[-1][1]}" if places else ""
            problem = ": ".join(filter(None, [type(error).__name__, message]))
            raise WfcvError(f"{self.source} {verb}{where}: {problem}") from None


@contextmanager
def open_function(
    source: FeatureFunction, path: Path, root: Path, reads: Reads, *, quiet: bool = False
) -> Iterator[UserFunction]:
    """Load the function afresh. What it prints goes to stderr, or nowhere if `quiet`."""
    with user_imports(path.parent, root, reads) as importer, _diverted_output(quiet):
        yield UserFunction(source, path, importer)


@contextmanager
def _diverted_output(quiet: bool) -> Iterator[None]:
    with Path(os.devnull).open("w", encoding="utf-8") as nowhere, warnings.catch_warnings():
        stream = nowhere if quiet else sys.stderr
        if quiet:
            warnings.simplefilter("ignore")
        # Compiled libraries and child processes write to the descriptor, past sys.stdout.
        sys.stdout.flush()
        stdout = os.dup(_STDOUT)
        os.dup2(nowhere.fileno() if quiet else _STDERR, _STDOUT)
        try:
            with redirect_stdout(stream), redirect_stderr(stream):
                yield
        finally:
            sys.stdout.flush()
            os.dup2(stdout, _STDOUT)
            os.close(stdout)


def _find_function(namespace: dict[str, Any], source: FeatureFunction) -> Callable[..., Any]:
    function = namespace.get(source.name)
    if not callable(function):
        names = [name for name, value in namespace.items() if inspect.isfunction(value)]
        raise WfcvError(
            f"{source.file} has no function {source.name!r}. {suggestion(source.name, names)}"
        )
    try:
        signature = inspect.signature(function, follow_wrapped=False)
        signature.bind(None, **dict.fromkeys(source.inputs))
    except TypeError as error:
        call = ", ".join(["bars", *(f"{name}=..." for name in source.inputs)])
        raise WfcvError(
            f"{source} cannot be called as {source.name}({call}): {error}. Give it a parameter "
            "for each dataset in its `inputs`, and list in `inputs` each one that it needs."
        ) from None
    return function


def _as_frame(result: Any, source: FeatureFunction) -> pd.DataFrame:
    if isinstance(result, pd.Series):
        return result.to_frame(source.name if result.name is None else result.name)
    if not isinstance(result, pd.DataFrame):
        kind = "nothing" if result is None else f"a value of type {type(result).__name__}"
        raise WfcvError(f"{source} returned {kind}. Return a DataFrame on bars.index.")
    return result


def _check_index(index: pd.Index, expected: pd.DatetimeIndex, source: FeatureFunction) -> None:
    if not isinstance(index, pd.DatetimeIndex):
        problem = f"its index is a {type(index).__name__}, not the bars' times"
    elif index.tz is None:
        problem = "its index has lost its time zone"
    elif len(index) != len(expected):
        problem = f"it has {len(index):,} rows for {len(expected):,} bars"
    elif (moved := np.flatnonzero(index != expected)).size:
        problem = f"it has {index[moved[0]]} where the bars have {expected[moved[0]]}"
    else:
        return
    raise WfcvError(
        f"{source} must return a frame on bars.index, but {problem}. "
        "Keep every bar, in order, with NaN where there is no value."
    )


def _flat_name(label: Any) -> str:
    """`rolling().agg([...])` gives two levels of names."""
    return "_".join(filter(None, map(str, label))) if isinstance(label, tuple) else str(label)


def _copy(bars: pd.DataFrame) -> pd.DataFrame:
    return bars.copy().set_axis(bars.index.copy(deep=True))


def _shown(file: str) -> Path:
    path = Path(file)
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
