"""Which of a project's runs have died. Dagster's run monitoring does not watch local processes.

A run holds a lock of its own, which the system frees when its process dies. Unlike a process id,
that means the same on every host, and a re-executed run does not inherit it.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import dagster as dg
from filelock import FileLock, Timeout

from wfcv_assets.project import project_home


@contextmanager
def alive(root: Path, run_id: str) -> Iterator[None]:
    """If the process dies in here, `end_dead_runs` will mark the run as failed."""
    mark = _folder(root) / f"{run_id}.run"
    mark.parent.mkdir(parents=True, exist_ok=True)
    with _lock(mark):
        mark.touch()
        try:
            yield
        finally:
            _remove(mark)


def end_dead_runs(root: Path, instance: dg.DagsterInstance) -> None:
    for mark in _folder(root).glob("*.run"):
        # The run may be in another instance's history, which will see to it.
        if instance.has_run(mark.stem):
            with suppress(Timeout), _lock(mark).acquire(blocking=False):
                run = instance.get_run_by_id(mark.stem)
                if run and not run.is_finished and mark.exists():
                    instance.report_run_failed(run, "The run's process ended without finishing.")
                _remove(mark)


def _folder(root: Path) -> Path:
    return project_home(root) / "runs"


def _lock(mark: Path) -> FileLock:
    return FileLock(mark.with_suffix(".lock"))


def _remove(mark: Path) -> None:
    for path in (mark, mark.with_suffix(".lock")):
        with suppress(OSError):
            path.unlink()
