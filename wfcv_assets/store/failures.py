"""Why each asset last failed. Dagster's history may be another instance's, so this is beside it."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from wfcv_assets.graph import Asset
from wfcv_assets.project import Project
from wfcv_assets.records import Record
from wfcv_assets.store.files import read_json, write_text


class Failure(Record):
    message: str
    folds: list[str]


def keep_failure(project: Project, asset: Asset, failure: Failure | None) -> None:
    """None says that the asset has succeeded."""
    if failure is None:
        _path(project, asset).unlink(missing_ok=True)
        return
    with suppress(OSError):  # a full disk must not hide the failure that it caused
        write_text(_path(project, asset), failure.model_dump_json())


def read_failures(project: Project, assets: Iterable[Asset]) -> list[Failure]:
    return [Failure(**kept) for asset in assets if (kept := read_json(_path(project, asset)))]


def _path(project: Project, asset: Asset) -> Path:
    return project.home / "failures" / f"{'.'.join(asset)}.json"
