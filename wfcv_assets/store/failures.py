"""Why each asset last failed, for `wfcv status` and the sensor to repeat."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from wfcv_assets.project import Project
from wfcv_assets.store.files import read_json, write_json

__all__ = ["clear_failure", "note_failure", "read_failure"]


def note_failure(project: Project, asset: tuple[str, str], message: str, folds: list[str]) -> None:
    with suppress(OSError):  # a full disk must not hide the failure that it caused
        write_json(_path(project, asset), {"message": message, "folds": folds})


def clear_failure(project: Project, asset: tuple[str, str]) -> None:
    _path(project, asset).unlink(missing_ok=True)


def read_failure(project: Project, asset: tuple[str, str]) -> dict[str, Any]:
    """`message` and `folds`, or nothing if the asset last succeeded."""
    return read_json(_path(project, asset))


def _path(project: Project, asset: tuple[str, str]) -> Path:
    return project.home / "failures" / f"{'.'.join(asset)}.json"
