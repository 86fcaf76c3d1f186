"""Run Dagster jobs in this process, for a caller who holds the project's lock."""

from functools import cached_property

import dagster as dg

from wfcv_assets.cli.local.instance import active_runs, open_instance
from wfcv_assets.defs.next_runs import STAGES, NextRun, merge, next_run
from wfcv_assets.defs.resources import PROCESS_TAG, this_process
from wfcv_assets.errors import WfcvError, explain
from wfcv_assets.steps.run import Run
from wfcv_assets.store.plan import Plan
from wfcv_assets.store.scrub import scrub

__all__ = ["Runner", "run_experiments"]


def run_experiments(run: Run, names: list[str]) -> dict[str, str]:
    """Run each stage that is due, once, and return why each experiment that failed did so."""
    failed: dict[str, str] = {}
    scrub(run.project, names)
    with open_instance(run.project) as instance:
        active_runs(instance)
        runner = Runner(run, instance)
        for stage in STAGES:
            due = {}
            for name in (name for name in names if name not in failed):
                try:
                    if needed := next_run(Plan(run.project, name), stage, instance):
                        due[name] = needed
                except WfcvError as error:
                    failed[name] = explain(error)
            for merged in merge(list(due.values())):
                runner.execute(merged)
            for name, needed in due.items():
                if causes := [run.failures[a] for a in needed.assets if a in run.failures]:
                    failed[name] = causes[0]
    return failed


class Runner:
    def __init__(self, run: Run, instance: dg.DagsterInstance) -> None:
        self._run, self._instance = run, instance

    def execute(self, needed: NextRun) -> None:
        """An asset's failure is left in `Run.failures`; any other is raised."""
        known = len(self._run.failures)
        result = self._definitions.resolve_job_def(needed.job).execute_in_process(
            instance=self._instance,
            raise_on_error=False,
            asset_selection=needed.asset_keys,
            tags=needed.tags | {PROCESS_TAG: this_process()},
        )
        if result.success:
            return
        details = (event.event_specific_data for event in result.all_events)
        errors = [error for detail in details if (error := getattr(detail, "error", None))]
        # Dagster catches Ctrl-C, so that the run ends in good order.
        if any("Interrupt" in str(error.cls_name) for error in errors):
            raise KeyboardInterrupt
        if len(self._run.failures) == known:
            raise WfcvError(f"Run {result.run_id} failed. {errors[0].message if errors else ''}")

    @cached_property
    def _definitions(self) -> dg.Definitions:
        from wfcv_assets.defs.definitions import build_definitions

        return build_definitions(self._run.project, self._run)
