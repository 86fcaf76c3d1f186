"""Which files are the user's, and in which folders a function may open them."""

import glob
import os
import re
import sys
import zoneinfo
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from os.path import expanduser, isdir, isfile
from pathlib import Path

from wfcv_assets.functions.fanotify import Fanotify
from wfcv_assets.functions.seals import stamp

_SYSTEM = [
    *map(Path, ("/bin", "/dev", "/etc", "/lib", "/lib64", "/proc", "/sys", "/usr", "/System")),
    *map(Path, ("/Library", sys.prefix, sys.base_prefix, *zoneinfo.TZPATH)),
    Path(__file__).parents[2],
]
_LIBRARY_FOLDERS = {"site-packages", "dist-packages", "__pycache__", "node_modules"}
_MOST_FOLDERS = 8_000
_DEPTH_ELSEWHERE = 2
# What stands around a path in Python, SQL, a command or a file of settings.
_AROUND_A_PATH = re.compile(r"""['"{}\n]|: | = """)


class Territory:
    """The kernel watches only folders that it is told of: the project's, and any named in code."""

    def __init__(
        self, root: Path, code: Path, data: Sequence[Path], foreign: Sequence[Path]
    ) -> None:
        self.kernel = Fanotify()
        self._root, self._code = root, code
        self._caches = set(Path.home().glob(".*"))  # libraries' own, unless the code names them
        others = [*_SYSTEM, *self._caches, *foreign]
        self._is_own = dict.fromkeys(others, False) | dict.fromkeys([root, code, *data], True)
        self._depths: dict[Path, int] = {}
        self._stamps: dict[Path, str] = {}
        self._links: dict[Path, set[Path]] = defaultdict(set)
        self._names: set[str] = set()
        self.watch([code, *data], _DEPTH_ELSEWHERE)
        self.watch([root], depth=_MOST_FOLDERS)

    def owns(self, path: Path) -> bool:
        """False for the files of the system and of installed libraries."""
        nearest = next((place for place in (path, *path.parents) if place in self._is_own), path)
        return self._is_own.get(nearest, True) and _LIBRARY_FOLDERS.isdisjoint(path.parts)

    def watch(self, places: Iterable[Path], depth: int = 0) -> None:
        """Watch each folder to this depth, and each file's own folder."""
        waiting = deque((place, depth) for place in places)
        while waiting and len(self._depths) < _MOST_FOLDERS:
            place, left = waiting.popleft()
            if (real := Path(os.path.realpath(place))) != place:
                self._links[real].add(place)
            folder, left = (real, left) if isdir(real) else (real.parent, 0)  # noqa: PTH112
            if self._depths.get(folder, -1) >= left or not self.owns(folder):
                continue
            with suppress(OSError), os.scandir(folder) as found:
                entries = list(found)
                if folder not in self._depths:
                    self.kernel.watch(folder)
                    self._stamps |= {path: stamp(path) for path in (folder, *map(Path, entries))}
                self._depths[folder] = left
                waiting += [
                    (Path(entry), left - 1) for entry in entries if left and _leads_on(entry)
                ]
        self.kernel.blind |= bool(waiting)

    def was_edited(self, path: Path) -> bool:
        """Whether a file or folder has changed since the watch on it began."""
        real = path.resolve()
        watched = real in self._depths or real.parent in self._depths
        return watched and self._stamps.get(real) != stamp(real)

    def watch_names_in(self, text: str) -> None:
        """Watch whatever this text names, alone or through an environment variable."""
        pieces = {piece.strip() for piece in _AROUND_A_PATH.split(text)}
        pieces |= {os.environ[piece] for piece in pieces & os.environ.keys()}
        names = {expanduser(p) for p in pieces if re.search(r"\w", p) and p.isprintable()}  # noqa: PTH111
        names -= self._names
        self._names |= names
        # Of "/data/es_*.csv", or of "/data/es_" before a {field}, the folder is known.
        heads = {re.sub(r"[^/]*[*?].*|[^/]*$", "", name).rstrip("/") for name in names} - {""}
        bases = {self._root, self._code, *self._root.parents[:-1], Path.home()}
        places = {os.path.join(base, name) for base in bases for name in names | heads}  # noqa: PTH118
        named = list(map(Path, sorted(filter(os.path.exists, places))))
        self._is_own |= {path: True for path in named if self._caches & {path, *path.parents}}
        self.watch(named, _DEPTH_ELSEWHERE)

    def named_files(self) -> set[Path]:
        """The files that the texts name outright, by a pattern or by their folder."""
        patterns = self._names | {f"{name}/*" for name in self._names if "/" in name}
        found = (
            Path(os.path.normpath(base / match))
            for base in {self._root, self._code}
            for pattern in patterns
            for match in glob.glob(pattern, root_dir=base)  # noqa: PTH207
        )
        return set(filter(self.owns, filter(isfile, found)))

    def searched_for(self, path: Path) -> Iterator[Path]:
        """The folders that were listed to find a file, if the texts do not spell out its name."""
        spelt = {part for name in self._names for part in name.split("/")}
        while path.name not in spelt and path != self._root and path.parent in self._depths:
            yield (path := path.parent)

    def links_to(self, path: Path) -> list[Path]:
        """The other paths of a file. A link may be repointed while the file stays as it is."""
        places = (place for place in (path, *path.parents) if place in self._links)
        return [link / path.relative_to(place) for place in places for link in self._links[place]]


def _leads_on(entry: os.DirEntry[str]) -> bool:
    return not entry.name.startswith(".") and (entry.is_symlink() or entry.is_dir())
