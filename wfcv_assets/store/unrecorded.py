"""Which assets have changed outside Dagster since they were last materialized."""

from pathlib import Path

from wfcv_assets.graph import Asset
from wfcv_assets.project import Project


def mark_unrecorded(project: Project, asset: Asset) -> None:
    (path := _mark(project, asset)).parent.mkdir(exist_ok=True)
    path.touch()


def mark_recorded(project: Project, asset: Asset) -> None:
    _mark(project, asset).unlink(missing_ok=True)


def is_unrecorded(project: Project, asset: Asset) -> bool:
    return _mark(project, asset).exists()


def _mark(project: Project, asset: Asset) -> Path:
    return project.home / "unrecorded" / ".".join(asset)
