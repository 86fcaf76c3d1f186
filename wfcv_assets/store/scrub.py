"""Find damage that left a file's size and modification time as they were."""

import random
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from math import inf
from pathlib import Path

from wfcv_assets.graph import Asset, lineage
from wfcv_assets.project import Project
from wfcv_assets.store.files import digest, read_json


def scrub(project: Project, experiments: Sequence[str], seconds: float = inf) -> bool:
    """Read what these experiments rest on, and leave each damaged file due to be rebuilt.

    After `seconds` it begins no further experiment. Return whether all that it read was sound.
    """
    deadline, sound = time.monotonic() + seconds, True
    seen: set[Path] = set()
    digests: dict[tuple[int, int], str] = {}
    for name in random.sample(experiments, len(experiments)):
        assets = lineage(project.graph, Asset(name, "report"))
        folders = {project.home / f"{asset.kind}s" / asset.owner for asset in assets}
        for file, recorded in _files(project, folders, seen):
            with suppress(FileNotFoundError):
                stat = file.stat()
                if (inode := (stat.st_dev, stat.st_ino)) not in digests:
                    digests[inode] = digest(file.read_bytes())
                if digests[inode] != recorded:
                    file.touch()  # a new time makes every check read it, through any of its links
                    sound = False
        if time.monotonic() > deadline:
            break
    return sound


def _files(project: Project, folders: set[Path], seen: set[Path]) -> Iterator[tuple[Path, str]]:
    """Each with its recorded digest: of these folders and their fits, unless `seen` before."""
    while folders := folders - seen:
        seen.add(folder := folders.pop())
        for path in folder.rglob("*.json"):
            record = read_json(path)
            folders |= {project.fits_folder / fit for fit in record.get("fits", [])}
            for name, (_, _, recorded) in record.get("files", {}).items():
                yield path.parent / name, recorded
