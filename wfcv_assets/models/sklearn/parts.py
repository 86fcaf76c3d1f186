"""What an unfitted estimator is made of, down to its steps' functions and splitters."""

import sys
from collections.abc import Iterator, Mapping
from functools import partial
from inspect import isclass, isfunction, ismethod, isroutine
from pathlib import Path
from typing import Any

import numpy as np
from joblib import hash as digest_of


def parts(value: Any) -> Iterator[Any]:
    """The value, and all that it holds."""
    seen: dict[int, Any] = {}
    waiting = [value]
    while waiting:
        if id(part := waiting.pop()) not in seen:
            yield seen.setdefault(id(part), part)
            waiting += (_contents(part) or {}).values()


def describe(value: Any, within: tuple[int, ...] = ()) -> Any:
    """Every parameter, as JSON-like values that are the same in any process. Code goes by name."""
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if id(value) in within:
        return "itself"
    if (contents := _contents(value)) is None:
        return name_of(value) if is_code(value) else digest_of(value)
    inside = (*within, id(value))
    return [name_of(type(value)), [[key, describe(one, inside)] for key, one in contents.items()]]


def code_in(value: Any) -> list[Any]:
    """The classes and functions that it is made of."""
    return [part if is_code(part) else type(part) for part in parts(value)]


def tell_functions_apart(value: Any) -> None:
    """Number its lambdas and other namesakes, so that each has a name to be stored under."""
    seen: dict[str, Any] = {}
    for position, code in enumerate(filter(isfunction, code_in(value))):
        if is_own(code) and seen.setdefault(name_of(code), code) is not code:
            code.__name__ += f"_{position}"


def files_of(value: Any) -> set[Path]:
    """Those of the user's that define its code."""
    own = filter(is_own, code_in(value))
    return {Path(one.__code__.co_filename) for code in own for one in functions_of(code)}


def functions_of(code: Any) -> list[Any]:
    """A function, or a class's methods, where they were not imported from a library."""
    members = [one for base in getattr(code, "__mro__", ()) for one in vars(base).values()]
    return [one for one in filter(isfunction, (code, *members)) if not _imported(one.__globals__)]


def packages_in(value: Any) -> set[str]:
    """Those that define its code, or any class that this inherits from."""
    return {package_of(one) for code in code_in(value) for one in getattr(code, "__mro__", [code])}


def libraries_of(value: Any) -> str:
    """The installed libraries that it comes from, with their versions."""
    packages = sorted(packages_in(value) - sys.stdlib_module_names)
    versions = {name: getattr(sys.modules.get(name), "__version__", "") for name in packages}
    return ", ".join(f"{name} {version}" for name, version in versions.items() if version)


def is_code(value: Any) -> bool:
    return (
        isclass(value) or isinstance(value, np.ufunc) or (isroutine(value) and not ismethod(value))
    )


def is_own(code: Any) -> bool:
    """Whether it cannot be imported by its name, as nothing in a user's file can."""
    module = sys.modules.get(name_of(code).rpartition(".")[0])
    return not isinstance(code, np.ufunc) and getattr(module, code.__name__, None) is not code


def name_of(code: Any) -> str:
    return f"{getattr(code, '__module__', None)}.{code.__name__}"


def package_of(code: Any) -> str:
    return name_of(code).partition(".")[0]


def _imported(names: dict[str, Any]) -> bool:
    return getattr(sys.modules.get(names.get("__name__", "")), "__dict__", None) is names


def _contents(value: Any) -> dict[str, Any] | None:
    """None for what cannot be opened: code, numbers and arrays."""
    if isinstance(value, Mapping):
        return {repr(key): one for key, one in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        ordered = value if isinstance(value, list | tuple) else sorted(value, key=repr)
        return {str(position): one for position, one in enumerate(ordered)}
    if isinstance(value, partial):
        return {"func": value.func, "args": value.args, "keywords": value.keywords}
    if ismethod(value):
        return {"self": value.__self__, "name": value.__name__}
    if is_code(value) or package_of(type(value)) in ("numpy", "pandas", "scipy"):
        return None
    return dict(sorted(vars(value).items())) if hasattr(value, "__dict__") else None
