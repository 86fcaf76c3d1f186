"""That the last run left nothing to do, and that nothing stored has been touched since.

To plan every fold of a large study, and ask Dagster about each, takes far longer than to see that.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import wfcv_assets
from wfcv_assets.functions.seals import seals_of_libraries, stamp_of
from wfcv_assets.project import Project
from wfcv_assets.records import fingerprint
from wfcv_assets.store.files import read_json, update_json
from wfcv_assets.store.scrub import scrub

_FOLDERS = (
    *("datasets", "experiments", "studies", "fits", "logs"),
    *("failures", "unrecorded", "runs", "dagster/events"),
)
# SQLite's readers write to the first, and Python to the second.
_CHANGED_BY_READING = ("-shm", "__pycache__")
_SECONDS_TO_SCRUB = 0.5


def mark_settled(project: Project, names: Sequence[str]) -> None:
    with suppress(OSError):  # as on a full disk: the next run then looks at everything
        update_json(_record(project), {"experiments": list(names), "state": _state(project)})


def is_settled(project: Project, names: Sequence[str]) -> bool:
    """The user's own files are not covered: each plan tells whether those have changed."""
    record = read_json(_record(project))
    if not set(names) <= set(record.get("experiments", ())):
        return False
    return record["state"] == _state(project) and scrub(project, names, _SECONDS_TO_SCRUB)


def _record(project: Project) -> Path:
    return project.home / "settled.json"


def _state(project: Project) -> str:
    folders = [*(project.home / name for name in _FOLDERS), Path(wfcv_assets.__file__).parent]
    stamps = sorted(stamp for folder in folders for stamp in _stamps(str(folder)))
    tables = project.datasets, project.experiments, project.studies
    return fingerprint(tables, seals_of_libraries(), "\n".join(stamps))


def _stamps(folder: str) -> Iterator[str]:
    with suppress(FileNotFoundError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.endswith(_CHANGED_BY_READING):
                continue
            if entry.is_dir():
                yield from _stamps(entry.path)
            else:
                yield f"{entry.path} {stamp_of(entry.stat())}"
