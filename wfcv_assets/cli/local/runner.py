"""Run Dagster jobs in this process, for a caller who holds the project's lock."""

from functools import cached_property
from uuid import uuid4

import dagster as dg
from dagster._core.definitions.job_base import InMemoryJob
from dagster._core.execution.api import execute_run_iterator
from dagster._core.remote_origin import (
    RegisteredCodeLocationOrigin,
    RemoteJobOrigin,
    RemoteRepositoryOrigin,
)

from wfcv_assets.cli.local.instance import open_instance
from wfcv_assets.defs.deployment import asset_at, has_range
from wfcv_assets.defs.history import History
from wfcv_assets.defs.liveness import alive, end_dead_runs
from wfcv_assets.defs.next_runs import merge, next_run, plan_of
from wfcv_assets.defs.outline import Outline
from wfcv_assets.defs.resources import Workspace
from wfcv_assets.defs.retention.trim import trim_history
from wfcv_assets.defs.status import clear_unrun_checks, report_run
from wfcv_assets.errors import WfcvError, explain
from wfcv_assets.graph import PHASES
from wfcv_assets.store.scrub import scrub

# Where the UI finds a run's job, to re-execute it. `execute_in_process` would leave that unsaid.
_REPOSITORY = RemoteRepositoryOrigin(RegisteredCodeLocationOrigin("wfcv"), "__repository__")


def run_experiments(workspace: Workspace, names: list[str]) -> dict[str, str]:
    """Run each phase that is due, once, and return why any experiment or study failed."""
    failed: dict[str, str] = {}
    cut_short: set[str] = set()
    scrub(workspace.project, names)
    with open_instance(workspace.project) as instance:
        end_dead_runs(workspace.project.root, instance)
        runner = Runner(workspace, instance)
        for phase in PHASES:
            due, history = {}, History(instance, workspace.deployment, workspace.versions)
            owners = workspace.project.studies_among(names) if phase == "ranking" else names
            # Dagster shows a fold as failed if an update stopped short of it, until it is run.
            spared = cut_short if phase == "folds" else set()
            for name in (name for name in owners if name not in failed or name in spared):
                try:
                    if needed := next_run(plan_of(workspace.project, name), phase, history):
                        due[name] = needed
                except WfcvError as error:
                    failed.setdefault(name, explain(error))
            causes = runner.execute_all(merge(due.values()))
            for name, needed in due.items():
                if own := [key for key in needed.asset_selection or () if key in causes]:
                    failed.setdefault(name, causes[own[0]])
                    if has_range(needed) and asset_at(own[0]).phase == "ingest":
                        cut_short.add(name)
        for name in names:
            report_run(instance, workspace, name, name in failed)
        trim_history(instance, workspace.deployment)
    return failed


class Runner:
    def __init__(self, workspace: Workspace, instance: dg.DagsterInstance) -> None:
        self._workspace, self._instance = workspace, instance

    def execute_all(self, requests: list[dg.RunRequest]) -> dict[dg.AssetKey, str]:
        """What several of them share is made once, so that all see the same bars."""
        causes: dict[dg.AssetKey, str] = {}
        made: set[dg.AssetKey] = set()
        # A run of one experiment comes after the one for many, which must spare the others.
        for request in sorted(requests, key=has_range):
            keys = request.asset_selection or []
            if not causes.keys() & keys:
                rest = [key for key in keys if key not in made]
                causes |= self.execute(request.with_replaced_attrs(asset_selection=rest))
                made.update(rest)
        return causes

    def execute(self, request: dg.RunRequest) -> dict[dg.AssetKey, str]:
        """Return why each asset that failed did so. Any other failure is raised."""
        job = self._definitions.resolve_job_def(str(request.job_name))
        keys = {key.to_python_identifier(): key for key in request.asset_selection or ()}
        with alive(self._workspace.project.root, run_id := str(uuid4())):
            run = self._instance.create_run_for_job(
                job,
                run_id=run_id,
                tags=request.tags,
                asset_selection=frozenset(keys.values()),
                remote_job_origin=RemoteJobOrigin(_REPOSITORY, job.name),
            )
            events = list(execute_run_iterator(InMemoryJob(job), run, self._instance))
        if any(event.is_job_success for event in events):
            return {}
        clear_unrun_checks(self._instance, list(job.asset_layer.asset_graph.asset_check_keys))
        details = (event.event_specific_data for event in events)
        errors = [error for detail in details if (error := getattr(detail, "error", None))]
        # Dagster catches Ctrl-C, so that the run ends in good order.
        if any("Interrupt" in str(error.cls_name) for error in errors):
            raise KeyboardInterrupt
        causes = {
            keys[str(event.step_key)]: str(failure.description)
            for event in events
            if event.is_step_failure and (failure := event.step_failure_data.user_failure_data)
        }
        if not causes:
            raise WfcvError(f"Run {run_id} failed. {errors[0].message if errors else ''}")
        return causes

    @cached_property
    def _definitions(self) -> dg.Definitions:
        from wfcv_assets.defs.definitions import definitions_of

        workspace = self._workspace
        return definitions_of(workspace.deployment, Outline.of(workspace.project), workspace)
