"""The sensor that keeps every experiment current."""

import json
import time
from pathlib import Path
from typing import Any

import dagster as dg
from dagster._core.execution.backfill import BulkActionsFilter, BulkActionStatus

from wfcv_assets.cli.local.instance import active_runs
from wfcv_assets.defs.next_runs import STAGES, NextRun, Stage, merge, next_run
from wfcv_assets.errors import WfcvError, explain
from wfcv_assets.project import CONFIG_NAME, Project
from wfcv_assets.store.failures import read_failure
from wfcv_assets.store.files import fingerprint, stat_fingerprint
from wfcv_assets.store.plan import Plan

__all__ = ["keep_current"]

# A file counts as written once it has lain untouched this long.
SETTLE_SECONDS = 4
# Work that keeps failing on the same inputs is tried again after each of these, then no more.
RETRY_SECONDS = (30, 300, 3600)


def keep_current(loaded: Project, jobs: list[Any]) -> dg.SensorDefinition:
    @dg.sensor(
        name="keep_current",
        jobs=jobs,
        minimum_interval_seconds=1,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Notices changed files and settings, and recomputes only what they touch.",
    )
    def sensor(context: dg.SensorEvaluationContext) -> dg.SensorResult | dg.SkipReason:
        instance = context.instance
        if active := active_runs(instance):
            return dg.SkipReason(f"Waiting for run {active[0].run_id[:8]} of {active[0].job_name}.")
        if instance.get_backfills(
            BulkActionsFilter(statuses=[BulkActionStatus.REQUESTED]), limit=1
        ):
            return dg.SkipReason("Waiting for a backfill.")
        try:
            project = Project.load(loaded.root)
            if project.is_locked():
                return dg.SkipReason("Waiting for another wfcv command.")
            tick = _Tick(project, loaded, instance, json.loads(context.cursor or "{}"))
        except (WfcvError, OSError) as error:
            return dg.SkipReason(explain(error))
        requests = [
            dg.RunRequest(job_name=run.job, asset_selection=run.asset_keys, tags=run.tags)
            for run in tick.choose_runs()
        ]
        reason = None if requests else " ".join(tick.reasons) or "Everything is up to date."
        return dg.SensorResult(requests, skip_reason=reason, cursor=json.dumps(tick.cursor))

    return sensor


class _Tick:
    """One look at the project. The cursor counts attempts, which `run_key` cannot: Dagster
    remembers a key for ever, and so would skip a setting that is changed and changed back."""

    def __init__(
        self,
        project: Project,
        loaded: Project,
        instance: dg.DagsterInstance,
        cursor: dict[str, Any],
    ) -> None:
        self.reasons: list[str] = []
        self.cursor: dict[str, Any] = {"attempts": {}}
        self._before, self._instance = cursor, instance
        self._due: dict[Stage, dict[str, NextRun]] = {stage: {} for stage in STAGES}
        for name in project.choose([]):
            try:
                self._consider(Plan(project, name), loaded)
            except (WfcvError, OSError) as error:
                self.reasons.append(f"{name}: {explain(error)}")

    def choose_runs(self) -> list[NextRun]:
        # Stages take turns, so that a file which changes all the time starves none of them.
        turn = self._before.get("turn", 0)
        for stage in STAGES[turn:] + STAGES[:turn]:
            if runs := self._due[stage]:
                self.cursor["turn"] = STAGES.index(stage) + 1
                for label in runs:
                    attempt = self.cursor["attempts"][label]
                    attempt |= {"count": attempt["count"] + 1, "since": None}
                return merge(list(runs.values()))
        return []

    def _consider(self, plan: Plan, loaded: Project) -> None:
        if _wiring(plan.project, plan.name) != _wiring(loaded, plan.name):
            raise WfcvError("it is new or rewired. Reload the definitions to include it.")
        self.reasons += [f"{plan.name}: {note}" for note in plan.shrinkage]
        files = plan.dataset.watched_files
        settings = plan.settings, plan.project.datasets, plan.project.compute
        for stage in STAGES:
            if not (run := next_run(plan, stage, self._instance)):
                continue
            label = f"{plan.name} {stage}"
            key = fingerprint(
                stat_fingerprint(files), settings, stage == "report" and plan.report_key
            )
            attempt = self._before.get("attempts", {}).get(label, {})
            if attempt.get("key") != key:
                attempt = {"key": key, "count": 0, "since": None}
            # Waits count from when the attempt was seen to have ended.
            self.cursor["attempts"][label] = attempt | {"since": attempt["since"] or time.time()}
            unsettled = _being_written([*files, plan.project.root / CONFIG_NAME])
            if stage == "ingest" and unsettled:
                self.reasons.append(f"{plan.name}: waiting for {unsettled.name} to be written.")
                return
            if reason := _holding_back(plan, run, self.cursor["attempts"][label]):
                self.reasons.append(reason)
            else:
                self._due[stage][label] = run


def _wiring(project: Project, experiment: str) -> Any:
    inputs, datasets = project.wiring
    return (dataset := datasets.get(experiment)), inputs.get(str(dataset))


def _being_written(files: list[Path]) -> Path | None:
    now = time.time()
    for path in filter(Path.exists, files):
        stat = path.stat()
        if any(abs(now - moment) < SETTLE_SECONDS for moment in (stat.st_mtime, stat.st_ctime)):
            return path
    return None


def _holding_back(plan: Plan, run: NextRun, attempt: dict[str, Any]) -> str | None:
    """Why work that was already tried on these very inputs is not tried now."""
    if not attempt["count"]:
        return None
    failures = [read_failure(plan.project, asset) for asset in run.assets]
    cause = next((f["message"] for f in failures if f), "Its last run did not finish.")
    if attempt["count"] > len(RETRY_SECONDS):
        return f"{plan.name} failed: {cause} It waits for a change, or for `wfcv run`."
    wait = attempt["since"] + RETRY_SECONDS[attempt["count"] - 1] - time.time()
    return f"{plan.name} failed: {cause} Next try in {wait:.0f} s." if wait > 0 else None
