"""Where a command may write: never onto a project's inputs, logs or results, or among its bars.

Files are compared by what they are on disk, so no link or other spelling of a path gets past.
"""

import glob
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from wfcv_assets.errors import WfcvError
from wfcv_assets.ingest.files import find_files, is_stray
from wfcv_assets.project import CONFIG_NAME, Project, find_root
from wfcv_assets.store.datasets import DatasetPlan
from wfcv_assets.store.plan import Plan


def refuse_to_overwrite(path: Path) -> None:
    """Guard the project in the working directory, and any that `path` lies in."""
    roots = {find_root(place) for place in (Path.cwd(), path.absolute(), path.resolve())}
    for root in filter(None, roots):
        try:
            project = Project.load(root)
        except WfcvError as error:
            raise WfcvError(f"Cannot tell whether {path} is safe to write. {error}") from None
        if _any_is(_with_folders(path), _stored(project)) or _any_is([path], _inputs(project)):
            raise WfcvError(f"{path} is one of the project's own files. Choose another name.")
        for name, table in project.datasets.items():
            if _would_join(path, project, str(table.get("bars"))):
                raise WfcvError(f"{path} would be read as bars of {name}. Write it elsewhere.")


def _stored(project: Project) -> Iterator[Path]:
    yield project.home
    for folder, subfolders, files in os.walk(project.home, followlinks=True):
        yield from (Path(folder, name) for name in subfolders + files)


def _inputs(project: Project) -> Iterator[Path]:
    yield from (project.root / name for name in (CONFIG_NAME, "workspace.yaml", "dagster.yaml"))
    # The tables as they were typed, since a mistake in one must not expose its files.
    for text in _texts([project.datasets, project.experiments]):
        for file in (text, text.rpartition(":")[0]):
            if os.path.isfile(named := project.root / os.path.expanduser(file)):  # noqa: PTH111, PTH113
                yield named
    for name, table in project.datasets.items():
        yield from _bar_files(project, str(table.get("bars")))
        with suppress(WfcvError):
            yield from DatasetPlan(project, name).feature_files
    for name in project.experiments:
        with suppress(WfcvError):
            yield from Plan(project, name).function_files


def _would_join(path: Path, project: Project, bars: str) -> bool:
    """Whether a new file would be found beside the bars that a folder or glob holds already."""
    if is_stray(path.name) or not _bar_files(project, bars):
        return False
    pattern = Path(bars).expanduser()
    return _any_is(_with_folders(path), _matches(project, pattern)) or any(
        fnmatch(part.name, pattern.name)
        and _any_is([part.parent], _matches(project, pattern.parent))
        for part in _with_folders(path)
    )


def _matches(project: Project, pattern: Path) -> list[Path]:
    names = glob.glob(str(pattern), root_dir=project.root, recursive=True)  # noqa: PTH207
    return [project.root / name for name in (str(pattern), *names)]


def _bar_files(project: Project, bars: str) -> list[Path]:
    with suppress(WfcvError):
        return find_files(bars, project.root, exclude=project.home)
    return []


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)


def _with_folders(path: Path) -> list[Path]:
    """A path, and the folders that it really lies in."""
    folder = path.parent.resolve()
    return [folder / path.name, folder, *folder.parents]


def _any_is(paths: Iterable[Path], others: Iterable[Path]) -> bool:
    return not set(_identities(paths)).isdisjoint(_identities(others))


def _identities(paths: Iterable[Path]) -> Iterator[tuple[int, int]]:
    for path in paths:
        with suppress(OSError):
            stat = path.stat()
            yield stat.st_dev, stat.st_ino
