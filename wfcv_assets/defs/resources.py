"""What every run is given: the project, under its lock, and an in-memory DuckDB."""

from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg
import psutil

from wfcv_assets.errors import WfcvError
from wfcv_assets.project import Project
from wfcv_assets.steps.run import Run

__all__ = ["PROCESS_TAG", "ProjectResource", "is_alive", "this_process"]

PROCESS_TAG = "wfcv/process"


class ProjectResource(dg.ConfigurableResource):
    """Waits for the project's lock, then reads `wfcv.toml` afresh for this run."""

    root: str

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[Run]:
        if context.instance and context.run:
            context.instance.add_run_tags(context.run.run_id, {PROCESS_TAG: this_process()})
        try:
            with Project.load(self.root).lock():
                yield Run(Project.load(self.root))
        except WfcvError as error:
            raise dg.Failure(str(error)) from None


def this_process() -> str:
    """A process's number and start time: the number alone may be used again."""
    process = psutil.Process()
    return f"{process.pid}@{process.create_time():.0f}"


def is_alive(tag: str) -> bool:
    pid, started = map(int, tag.split("@"))
    try:
        process = psutil.Process(pid)
        return abs(process.create_time() - started) < 5 and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
