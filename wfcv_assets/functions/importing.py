"""Import a user's Python file as it is on disk now, and leave no trace of it."""

import sys
import sysconfig
from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager
from importlib import invalidate_caches
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType

_STANDARD_LIBRARY = (sysconfig.get_path("stdlib"), sysconfig.get_path("platstdlib"))
_NEVER_RELOADED = ("__main__", "__mp_main__", __name__.partition(".")[0])


class Modules:
    """The text of the user's modules, which stays the same however often they are loaded."""

    def __init__(self) -> None:
        self.code: dict[Path, bytes] = {}

    def source(self, path: Path) -> bytes:
        if path not in self.code:
            self.code[path] = path.read_bytes()
        return self.code[path]

    def look_for(self, path: Path) -> None:
        """Hear that an import depends on whether this path exists."""


class _SourceOnlyLoader(SourceFileLoader):
    """Bytecode is trusted by size and whole seconds, so it can hide a quick edit."""

    def __init__(self, name: str, path: str, modules: Modules) -> None:
        super().__init__(name, path)
        self._modules = modules

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self._modules.source(Path(self.path)), self.path)


class UserImporter:
    """Loads every module that is not an installed library from source, through `modules`."""

    def __init__(self, folders: list[Path], modules: Modules) -> None:
        self.folders, self.modules = folders, modules

    def load(self, path: Path) -> ModuleType:
        name = path.stem if path.stem.isidentifier() else "function"
        while name in sys.modules:
            name += "_"
        loader = _SourceOnlyLoader(name, str(path), self.modules)
        # As a package over its folder, the file can also say `from . import helpers`.
        spec = spec_from_file_location(
            name, path, loader=loader, submodule_search_locations=[str(path.parent)]
        )
        assert spec is not None
        sys.modules[name] = module = module_from_spec(spec)
        loader.exec_module(module)
        return module

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target)
        if spec and not _is_users(name, spec):
            return None
        # A file that appears in one of these places would be imported in its stead.
        stem = name.rpartition(".")[2]
        for folder in self.folders if path is None else map(Path, path):
            self.modules.look_for(folder / f"{stem}.py")
            self.modules.look_for(folder / stem / "__init__.py")
        if spec is None or not spec.origin:
            return None
        spec.loader = _SourceOnlyLoader(name, spec.origin, self.modules)
        return spec


@contextmanager
def user_imports(folder: Path, root: Path, modules: Modules) -> Iterator[UserImporter]:
    """Work in `root`, with both folders importable and none of the user's modules cached."""
    importer, search_path = UserImporter([folder, root], modules), sys.path.copy()
    set_aside = _forget_users_modules()
    sys.path[:0] = [str(folder), str(root)]
    sys.meta_path.insert(sys.meta_path.index(PathFinder), importer)
    invalidate_caches()
    try:
        with chdir(root):
            yield importer
    finally:
        sys.meta_path.remove(importer)
        _forget_users_modules()
        sys.modules.update(set_aside)
        sys.path[:] = search_path


def _forget_users_modules() -> dict[str, ModuleType]:
    names = [
        name
        for name, module in sys.modules.copy().items()
        # Some libraries put lazy stand-ins here, which any attribute access would wake.
        if type(module) is ModuleType and _is_users(name, module.__spec__)
    ]
    return {name: sys.modules.pop(name) for name in names}


def _is_users(name: str, spec: ModuleSpec | None) -> bool:
    if spec is None or name.partition(".")[0] in _NEVER_RELOADED:
        return False
    if spec.origin is None:  # a folder with no __init__.py
        places = list(spec.submodule_search_locations or ())
    else:
        places = [spec.origin] if spec.origin.endswith(".py") else []
    return bool(places) and not any(map(_is_installed, places))


def _is_installed(place: str) -> bool:
    return (
        "site-packages" in place or "dist-packages" in place or place.startswith(_STANDARD_LIBRARY)
    )
