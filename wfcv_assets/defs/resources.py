"""What every run is given: the project, under its lock, and its fits."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import dagster as dg

from wfcv_assets.defs.liveness import this_process
from wfcv_assets.errors import WfcvError
from wfcv_assets.project import Project
from wfcv_assets.store.fits import FitCache

# Hears what is being done, how much of it is done, and how much there is.
Progress = Callable[[str, int, int], None]


class Workspace:
    def __init__(self, project: Project, progress: Progress = lambda *_: None) -> None:
        self.project, self.progress = project, progress
        self.fits = FitCache(project.fits_folder, project.compute)


class ProjectResource(dg.ConfigurableResource):
    """Waits for the project's lock, then reads `wfcv.toml` afresh for this run."""

    root: str

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[Workspace]:
        if context.instance and context.run:
            context.instance.add_run_tags(context.run.run_id, this_process())
        try:
            with Project.load(self.root).lock():
                yield Workspace(Project.load(self.root))
        except WfcvError as error:
            raise dg.Failure(str(error)) from None
