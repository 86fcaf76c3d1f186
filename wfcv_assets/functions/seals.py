"""The state of the files that a result was made from, to tell when it must be made again."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path

import xxhash

Seals = Mapping[str, str]

# The seals of a path of which only its existence counts.
ABSENT, PRESENT = "absent", "present"
_MOST_HASHED_BYTES = 1 << 20


def seal(path: Path) -> str:
    """Text that changes with a file's content, or with the names in a folder."""
    try:
        if path.is_dir():
            names = sorted(child.name for child in path.iterdir())
            content = os.fsencode("/".join(n for n in names if not n.startswith((".", "__"))))
        elif not path.is_file():
            return PRESENT if path.exists() else ABSENT
        elif path.stat().st_size > _MOST_HASHED_BYTES:  # too slow to read on every look
            return stamp(path)
        else:
            content = path.read_bytes()
    except (OSError, ValueError):
        return ABSENT
    return xxhash.xxh3_128_hexdigest(content)


def stamp(path: Path) -> str:
    """Text that changes with every write, since no edit or copy can restore ctime."""
    try:
        return stamp_of(path.stat())
    except OSError:
        return ABSENT


def stamp_of(stat: os.stat_result) -> str:
    return f"{stat.st_ino} {stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"


def seals_of_libraries() -> Seals:
    """They break with any install or upgrade, which adds or renames a `.dist-info` folder."""
    return {folder: seal(Path(folder)) for folder in sys.path if folder.endswith("-packages")}


def any_broken(seals: Seals) -> bool:
    return any(
        not os.path.exists(name) if sealed == PRESENT else seal(Path(name)) != sealed  # noqa: PTH110
        for name, sealed in seals.items()
    )
