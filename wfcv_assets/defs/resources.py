"""What every run is given: the project, under its lock, and its fits."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import cached_property

import dagster as dg

from wfcv_assets.defs.deployment import Deployment
from wfcv_assets.defs.liveness import alive
from wfcv_assets.defs.outline import Versions
from wfcv_assets.errors import WfcvError
from wfcv_assets.project import Project, project_lock
from wfcv_assets.steps.progress import Progress
from wfcv_assets.store.fits import FitCache


class Workspace:
    def __init__(
        self,
        project: Project,
        progress: Progress = lambda *_: None,
        deployment: Deployment | None = None,
        fits: FitCache | None = None,
    ) -> None:
        self.project, self.progress = project, progress
        self.deployment = deployment or Deployment(project.root)
        self.fits = fits or FitCache(project.fits_folder, project.compute)

    @cached_property
    def versions(self) -> Versions:
        return Versions(self.project)


def workspace_resource(deployment: Deployment) -> dg.ResourceDefinition:
    @dg.resource(description="Waits for the project's lock, then reads `wfcv.toml` afresh.")
    def workspace(context: dg.InitResourceContext) -> Iterator[Workspace]:
        with ExitStack() as held:
            # Others' jobs may hold wfcv's assets too, and so may runs under others' executors.
            if (run := context.run) and context.instance:
                if not deployment.shared:
                    context.instance.add_run_tags(run.run_id, deployment.tag)
                if not deployment.shared or deployment.tag.items() <= run.tags.items():
                    held.enter_context(alive(deployment.root, run.run_id))
            held.enter_context(project_lock(deployment.root))
            try:
                project = Project.load(deployment.root)
            except WfcvError as error:
                raise dg.Failure(str(error)) from None
            yield Workspace(project, deployment=deployment)

    return workspace
