"""What a user's code reads besides its arguments.

Python's audit hooks tell of what Python opens, anywhere. pyarrow, DuckDB and others open files in
compiled code, of which only the kernel can tell.
"""

import ast
import os
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, wraps
from importlib.util import source_from_cache
from pathlib import Path
from types import FrameType
from typing import Any

import psutil

from wfcv_assets.functions.importing import Modules
from wfcv_assets.functions.seals import ABSENT, PRESENT, seal
from wfcv_assets.functions.territory import Territory

_OPENS = {"open", "sqlite3.connect", "os.listdir", "os.scandir", "os.mkdir"}
_STARTS_A_PROGRAM = {"subprocess.Popen", "os.system", "os.posix_spawn", "os.fork"}
_EVENTS = _OPENS | _STARTS_A_PROGRAM | {"socket.connect"}
_LOOKUPS = {"linecache", "importlib.metadata", "importlib_metadata"}
_WRITES_ONLY = os.O_WRONLY | os.O_TRUNC | os.O_EXCL
_MAY_HOLD_PATHS = {".cfg", ".ini", ".json", ".sh", ".sql", ".toml", ".yaml", ".yml"}
_MOST_SEARCHED_CHARACTERS = 100_000

_recording: list["Reads"] = []


class Reads(Modules):
    """`code` is the user's modules, `data` all else that they read, and `seals` covers both.

    A path is sealed before it is first read, so that an edit during the run breaks its seal.
    """

    def __init__(self, territory: Territory) -> None:
        super().__init__()
        self.data: set[Path] = set()
        self.used_network = False
        self.seals: dict[Path, str] = {}
        self._territory = territory
        self._looked_for: dict[Path, str] = {}
        self._written: set[Path] = set()
        self._not_read: set[Path] = set()
        self._local = threading.local()
        self._children = set(psutil.Process().children())

    def source(self, path: Path) -> bytes:
        if path not in self.code:
            with self._unrecorded():
                self.seals.setdefault(path, seal(path))
                self._territory.watch_names_in(_strings_in(super().source(path), path))
        return self.code[path]

    def look_for(self, path: Path) -> None:
        """Depend on whether this path exists."""
        if self._territory.owns(path):
            with self._unrecorded():
                self._looked_for.setdefault(path, PRESENT if path.exists() else ABSENT)

    def hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if getattr(self._local, "busy", False):
            return
        # Whatever goes wrong here would otherwise be raised in the user's call.
        with self._unrecorded(), suppress(OSError, ValueError):
            caller = self._caller(sys._getframe())
            if event == "socket.connect":
                self.used_network |= caller == "user" and isinstance(arguments[1], tuple)
            elif event in _STARTS_A_PROGRAM:
                # joblib, for one, runs a program just to count the cores.
                if self._is_called_directly(sys._getframe(2)):
                    self._territory.kernel.blind = True
                    self._territory.watch_names_in("\n".join(repr(arguments[:2]).split()))
            elif isinstance(name := arguments[0] or ".", str | bytes | os.PathLike):
                path = Path(os.path.abspath(os.fsdecode(name)))  # noqa: PTH100
                if path.suffix == ".pyc":
                    path = Path(source_from_cache(path))
                if caller == "library":
                    self._not_read.add(path.resolve())
                elif self._territory.owns(path):
                    self._note(event, path, arguments)

    def finish(self) -> None:
        """Add what was read past Python, and the other paths that lead to what was read."""
        territory = self._territory
        read, written = territory.kernel.close()
        if territory.kernel.blind or set(psutil.Process().children()) - self._children:
            # Unseen, or in a pool of workers, it may have read whatever it names or looks for.
            read |= territory.named_files() | self._looked_for.keys()
        known = {path.resolve() for path in (*self.seals, *self._written - written)}
        known |= self._not_read
        self._written |= written
        for path in (path for path in read if path.resolve() not in known and path.is_file()):
            self.data.add(path)
            for place in (path, *territory.searched_for(path)):
                sealed = seal(place)
                edited = territory.was_edited(place) and place not in self._written
                self.seals.setdefault(place, "edited while in use" if edited else sealed)
        self.seals = self._looked_for | self.seals
        self.data -= self.code.keys()
        self._settle_own_output()
        for path in (*self.code, *self.data):
            for link in territory.links_to(path):
                if self.seals.get(link, PRESENT) == PRESENT:
                    self.seals[link] = self.seals[path]

    def _note(self, event: str, path: Path, arguments: tuple[Any, ...]) -> None:
        if event == "os.stat":
            if path not in self._looked_for:
                self.look_for(path)
                self._territory.watch([path])
        elif event == "os.mkdir":
            self._written |= set() if path.exists() else {path}
        elif event == "open" and arguments[2] & _WRITES_ONLY:
            self._written |= set() if path in self.seals else {path}
        elif path not in self.seals and not (event == "open" and path.is_dir()):
            self.seals[path] = seal(path)
            if path.is_file():
                self.data.add(path)
                if path.suffix in _MAY_HOLD_PATHS:
                    with path.open(errors="replace") as file:
                        self._territory.watch_names_in(file.read(_MOST_SEARCHED_CHARACTERS))

    def _settle_own_output(self) -> None:
        """A scratch file is no input. A cache that outlives the call is one, as it stands now."""
        for path in list(self.seals):
            if path not in self.code and not self._written.isdisjoint((path, *path.parents)):
                if path in self.data and path.exists():
                    self.seals[path] = seal(path)
                else:
                    del self.seals[path]
                    self.data.discard(path)

    def _caller(self, frame: FrameType | None) -> str | None:
        """Who asks: "user", or a "library" that is being imported or looks up code or versions."""
        while frame := frame and frame.f_back:
            if Path(frame.f_code.co_filename) in self.code:
                return "user"
            module = frame.f_globals.get("__name__")
            if frame.f_code.co_name == "_find_and_load" or module in _LOOKUPS:
                return "library"
        return None

    def _is_called_directly(self, frame: FrameType) -> bool:
        """Whether only the standard library stands between this frame and the user's code."""
        for outer, _ in traceback.walk_stack(frame):
            if Path(outer.f_code.co_filename) in self.code:
                return True
            if outer.f_globals.get("__name__", "").split(".")[0] not in sys.stdlib_module_names:
                break
        return False

    @contextmanager
    def _unrecorded(self) -> Iterator[None]:
        before, self._local.busy = getattr(self._local, "busy", False), True
        try:
            yield
        finally:
            self._local.busy = before


@contextmanager
def recording_reads(territory: Territory) -> Iterator[Reads]:
    """The record is whole once the block ends."""
    _install_hook()
    reads, stat = Reads(territory), os.stat
    _recording.append(reads)
    os.stat = _audited(stat)
    try:
        yield reads
    finally:
        os.stat = stat
        _recording.remove(reads)
        reads.finish()


def _strings_in(code: bytes, path: Path) -> str:
    constants = (node for node in ast.walk(ast.parse(code, path)) if isinstance(node, ast.Constant))
    return "\n".join(node.value for node in constants if isinstance(node.value, str))


def _audited(stat: Callable[..., os.stat_result]) -> Callable[..., os.stat_result]:
    """Python raises no audit event when code asks whether a file exists."""

    @wraps(stat)
    def audited(path: Any, **options: Any) -> os.stat_result:
        for reads in _recording if options.get("dir_fd") is None else ():
            reads.hear("os.stat", (path,))
        return stat(path, **options)

    return audited


@cache
def _install_hook() -> None:
    """Once only, since a hook cannot be removed."""

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if _recording and event in _EVENTS:
            _recording[-1].hear(event, arguments)

    sys.addaudithook(hook)
