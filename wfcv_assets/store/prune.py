"""Delete what can be rebuilt and no experiment needs. Inputs and logs always stay."""

import shutil
from contextlib import suppress
from pathlib import Path

from wfcv_assets.cv.records import Choice
from wfcv_assets.errors import WfcvError
from wfcv_assets.project import Project
from wfcv_assets.store.issued import issued_logs
from wfcv_assets.store.manifests import FoldManifest, OosManifest
from wfcv_assets.store.plan import Plan
from wfcv_assets.store.renames import remember_owners
from wfcv_assets.store.snapshot import Snapshot
from wfcv_assets.store.trials import trial_log


def prune(project: Project, dry_run: bool = False) -> dict[Path, int]:
    """Remove unneeded fits and the results of removed tables; return each folder's bytes."""
    with project.lock():
        needed = {
            project.fits_folder: _needed_fits(project),
            project.home / "datasets": set(project.datasets),
            project.home / "experiments": set(project.experiments),
            project.studies_folder: set(project.studies),
        }
        unneeded = [
            path
            for folder, names in needed.items()
            for path in sorted(folder.glob("*"))
            if path.is_dir() and path.name not in names
        ]
        sizes = {path: size_of(path) for path in unneeded}
        if not dry_run:
            # Older logs can be told only by the results that are about to go.
            remember_owners(project)
            trial_log(project).mend()
            for path in unneeded:
                shutil.rmtree(path)
    return sizes


def lost_logs(project: Project) -> list[Path]:
    """While there is one, any fit may have issued its signals."""
    return [path for log in issued_logs(project).values() for path in log.lost]


def _needed_fits(project: Project) -> set[str]:
    needed: set[str] = set()
    for name in project.experiments:
        folder = project.experiment_folder(name)
        if _is_unfinished(project, name):
            raise WfcvError(
                f"{name} has folds still to do, whose finished fits cannot yet be told from "
                "unneeded ones. Use `wfcv run` first, or remove the experiment."
            )
        needed.update(Snapshot(folder / "published", OosManifest).manifest.fits)
        for partition in folder.glob("boosters/[!.]*/"):
            choice = Snapshot(partition, FoldManifest[Choice]).manifest.result
            needed.update(choice.fits if choice else ())
    # A model that issued a signal cannot be rebuilt once its data has been revised.
    for log in issued_logs(project).values():
        needed.update(log.rows["model"].unique())
    if lost_logs(project):
        needed.update(path.name for path in project.fits_folder.glob("*"))
    return needed


def _is_unfinished(project: Project, name: str) -> bool:
    try:
        folds = Plan(project, name).folds
    except WfcvError:  # nothing can be fitted for it as it stands
        return False
    return any(fold.labels.current and not fold.boosters.current for fold in folds)


def size_of(folder: Path) -> int:
    size = 0
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError):  # SQLite's logs come and go while the UI is up
            size += path.stat().st_size * path.is_file()
    return size
