"""Get hold of a user's function: afresh from its file, or as a notebook hands it over."""

import inspect
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from threading import RLock
from typing import Any, Protocol

import pandas as pd

from wfcv_assets.errors import WfcvError, suggestion
from wfcv_assets.functions.calls import UserFunction, explaining
from wfcv_assets.functions.importing import Modules, user_imports
from wfcv_assets.functions.named import Function, existing_file
from wfcv_assets.functions.seals import Seals, any_broken

_STDOUT, _STDERR = 1, 2
# Loading changes the working folder, the modules and the output of the whole process.
_LOADING = RLock()


class Opener(Protocol):
    """Gives a function for the length of a block. If `quiet`, what it prints is dropped."""

    def __call__(self, *, quiet: bool = False) -> AbstractContextManager[UserFunction]: ...


@dataclass(frozen=True)
class Bound:
    """A project's function that takes no bars. It runs only while its `seals` hold."""

    source: Function
    root: Path
    seals: Seals
    inputs: Callable[[], Mapping[str, pd.DataFrame]]

    def __call__(self) -> Any:
        with open_function(self.source, self.root, Modules(), takes_bars=False, quiet=True) as make:
            made = make(**self.inputs())
        # Asked afterwards, so that no edit is ever filed under the key of the code before it.
        if any_broken(self.seals):
            raise WfcvError(f"{self.source} has changed since it was checked. Use `wfcv run`.")
        return made


@contextmanager
def open_function(
    source: Function, root: Path, modules: Modules, *, takes_bars: bool = True, quiet: bool = False
) -> Iterator[UserFunction]:
    """Load the function afresh. What it prints goes to stderr."""
    path = existing_file(source.file, root)
    with _LOADING, user_imports(path.parent, root, modules) as importer, diverted_output(quiet):
        with explaining(f"{source} could not be loaded", modules.code):
            module = importer.load(path)
        yield UserFunction(str(source), _find(vars(module), source, takes_bars), modules.code)


@contextmanager
def open_given(function: Callable[..., Any], *, quiet: bool = False) -> Iterator[UserFunction]:
    """A function that the caller has loaded already."""
    code = getattr(function, "__code__", None)
    loaded = UserFunction(name_of(function), function, [Path(code.co_filename)] if code else [])
    with _LOADING, diverted_output(quiet):
        yield loaded


def name_of(function: Callable[..., Any]) -> str:
    return getattr(function, "__name__", type(function).__name__)


@contextmanager
def diverted_output(quiet: bool = False) -> Iterator[None]:
    """Keep what a user's code prints out of a command's own output."""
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


def _find(namespace: dict[str, Any], source: Function, takes_bars: bool) -> Callable[..., Any]:
    function = namespace.get(source.name)
    if not callable(function):
        names = [name for name, value in namespace.items() if inspect.isfunction(value)]
        raise WfcvError(
            f"{source.file} has no function {source.name!r}. {suggestion(source.name, names)}"
        )
    first = ["bars"] if takes_bars else []
    try:
        signature = inspect.signature(function, follow_wrapped=False)
        signature.bind(*first, **dict.fromkeys(source.inputs))
    except TypeError as error:
        call = ", ".join([*first, *(f"{name}=..." for name in source.inputs)])
        raise WfcvError(
            f"{source} cannot be called as {source.name}({call}): {error}. Give it a parameter "
            "for each dataset in its `inputs`, and list in `inputs` each one that it needs."
        ) from None
    return function
