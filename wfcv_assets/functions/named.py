"""How `wfcv.toml` names a function."""

import re
from os.path import normpath
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, model_validator

from wfcv_assets.errors import WfcvError, suggestion
from wfcv_assets.validation import Settings, one_or_many

_FUNCTION = re.compile(r"(?P<file>.+\.py):(?P<name>[^\W\d]\w*)")
_EXAMPLE = '"my/code.py:build"'


class Function(Settings):
    """A function in a Python file, and the other datasets whose bars it is given."""

    function: str
    inputs: Annotated[tuple[str, ...], BeforeValidator(one_or_many)] = ()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not _FUNCTION.fullmatch(self.function):
            raise WfcvError(
                f"{self.function!r} does not name a file and a function in it. "
                f"Write it like {_EXAMPLE}."
            )
        if repeated := [name for name in self.inputs if self.inputs.count(name) > 1]:
            raise WfcvError(f"inputs lists {repeated[0]!r} twice.")
        return self

    @property
    def file(self) -> str:
        return self.function.rpartition(":")[0]

    @property
    def name(self) -> str:
        return self.function.rpartition(":")[2]

    def __str__(self) -> str:
        return self.function


def names_code(text: str) -> bool:
    return text.endswith(".py") or ".py:" in text


def read_choice(entry: Any, *choices: str) -> Any:
    """One of `choices`, or a `Function` from its name or its table.

    >>> read_choice("Ridge", "ridge"), read_choice("./my/model.py:make", "ridge").file
    ('ridge', 'my/model.py')
    """
    if entry is None or isinstance(entry, Function):
        return entry
    if isinstance(entry, str) and entry.lower() in choices:
        return entry.lower()
    if isinstance(entry, dict) or (isinstance(entry, str) and names_code(entry)):
        named = Function.parse(entry if isinstance(entry, dict) else {"function": entry})
        # So that another spelling is no other trial.
        function = f"{Path(normpath(named.file)).as_posix()}:{named.name}"
        return Function(function=function, inputs=tuple(sorted(named.inputs)))
    hint = f"{suggestion(entry, choices)} Or name" if choices else "Name"
    raise WfcvError(f"{entry!r} is not allowed. {hint} a function, like {_EXAMPLE}.")


def function_or(*choices: str) -> BeforeValidator:
    """For a key that holds a function or one of `choices`."""
    return BeforeValidator(lambda entry: read_choice(entry, *choices))


def existing_file(file: str, root: Path) -> Path:
    """The file that a setting names, counting from the project's folder."""
    path = Path(normpath(root.absolute() / Path(file).expanduser()))
    if not path.is_file():
        problem = "is a folder" if path.is_dir() else "does not exist"
        raise WfcvError(f"{path} {problem}. Correct {file!r} in the settings to name a file.")
    return path
