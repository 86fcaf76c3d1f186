"""The sensor that keeps every experiment current."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import dagster as dg

from wfcv_assets.defs.backfills import backfill_at_work
from wfcv_assets.defs.deployment import Deployment, tag_key
from wfcv_assets.defs.history import History
from wfcv_assets.defs.liveness import end_dead_runs
from wfcv_assets.defs.next_runs import merge, next_run, plan_of, sharing_ingest
from wfcv_assets.defs.outline import Versions
from wfcv_assets.defs.retries import holding_back
from wfcv_assets.defs.watch import Watch
from wfcv_assets.errors import WfcvError, explain
from wfcv_assets.graph import PHASES, Graph, Phase
from wfcv_assets.project import CONFIG_NAME, Project, is_locked
from wfcv_assets.records import fingerprint
from wfcv_assets.store.files import stat_fingerprint
from wfcv_assets.store.plan import Plan
from wfcv_assets.store.studies import StudyPlan

# A file that cannot be followed counts as written once it has lain untouched this long.
SETTLE_SECONDS = 4
# A run that has been out of the queue for this long, and holds no lock, holds up nothing.
START_SECONDS = 120
# Dagster's daemon comes round this often. A tick with nothing to do watches files meanwhile.
_TICK_SECONDS = 5
_PHASE_TAG = "wfcv/phase"
_UNFINISHED = [
    dg.DagsterRunStatus[name]
    for name in ("QUEUED", "NOT_STARTED", "STARTING", "STARTED", "CANCELING")
]


def keep_current(deployment: Deployment, loaded: Graph, jobs: list[Any]) -> dg.SensorDefinition:
    watch: Watch | None = None
    reason = ""

    @dg.sensor(
        name=deployment.name("keep_current"),
        jobs=jobs or None,
        minimum_interval_seconds=1,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Notices changed files and settings, and recomputes only what they touch.",
    )
    def sensor(context: dg.SensorEvaluationContext) -> list[dg.RunRequest] | dg.SkipReason:
        nonlocal watch, reason
        by_daemon = context.code_location_origin is not None
        # A firm's daemon has others' sensors to serve.
        deadline = time.monotonic() + _TICK_SECONDS * (by_daemon and not deployment.shared)
        due = not (by_daemon and watch and watch.is_recent)
        while due or (watch and watch.wait(deadline) and not _is_stopped(context)):
            due, watch, fresh = False, None, Watch(deployment.root / CONFIG_NAME)
            found = _look(deployment, loaded, context.instance, fresh)
            if isinstance(found, list):
                return found
            watch, reason = fresh.begun(), found
            if time.monotonic() > deadline:
                break
        return dg.SkipReason(reason)

    return sensor


def _is_stopped(context: dg.SensorEvaluationContext) -> bool:
    """Dagster lets a tick that is under way start its runs, however long it has been watching."""
    here = context.code_location_origin
    return any(
        state.status.value == "STOPPED"
        for state in context.instance.all_instigator_state()
        if here and state.origin.location_name == here.location_name
        if state.instigator_name == context.sensor_name
    )


def _look(
    deployment: Deployment, loaded: Graph, instance: dg.DagsterInstance, watch: Watch
) -> list[dg.RunRequest] | str:
    """The runs to start, or why there are none. `watch` learns what would change that."""
    try:
        end_dead_runs(deployment.root, instance)
        if work := _at_work(deployment, loaded, instance):
            watch.until(lambda: not _at_work(deployment, loaded, instance))
            return f"Waiting for {work}."
        project = Project.load(deployment.root)
        names = [*project.choose([]), *project.studies]
    except (WfcvError, OSError) as error:
        return explain(error)
    history = History(instance, deployment, Versions(project))
    found: list[dg.RunRequest | str] = []
    for name in names:
        try:
            found += _work_of(plan_of(project, name), loaded, history, watch)
        except (WfcvError, OSError) as error:
            found.append(f"{name}: {explain(error)}")
    requests = [one for one in found if not isinstance(one, str)]
    for phase in _in_turn(deployment, instance):
        if due := [one for one in requests if one.tags[_PHASE_TAG] == phase]:
            return merge(sharing_ingest(deployment, due))
    return " ".join(map(str, found)) or "Everything is up to date."


def _at_work(deployment: Deployment, loaded: Graph, instance: dg.DagsterInstance) -> str | None:
    """Whatever is busy with this project, or about to be."""
    unfinished = dg.RunsFilter(statuses=_UNFINISHED, tags=deployment.tag)
    for record in instance.get_run_records(unfinished):
        run, waited = record.dagster_run, time.time() - record.update_timestamp.timestamp()
        if run.status == dg.DagsterRunStatus.QUEUED or waited < START_SECONDS:
            return f"run {run.run_id[:8]} of {run.job_name}"
    if backfill := backfill_at_work(instance, deployment, loaded):
        return f"backfill {backfill}"
    return "another run of this project" if is_locked(deployment.root) else None


def _in_turn(deployment: Deployment, instance: dg.DagsterInstance) -> tuple[Phase, ...]:
    """Phases take turns, so that a file which changes all the time starves none of them."""
    runs = instance.get_runs(dg.RunsFilter(tags=deployment.tag), limit=1)
    last = [run.tags.get(_PHASE_TAG) for run in runs]
    turn = next((at + 1 for at, phase in enumerate(PHASES) if phase in last), 0)
    return PHASES[turn:] + PHASES[:turn]


def _work_of(
    plan: Plan | StudyPlan, loaded: Graph, history: History, watch: Watch
) -> Iterator[dg.RunRequest | str]:
    """The runs that an experiment or a study needs now, and what to say of it otherwise."""
    if not plan.graph.items() <= loaded.items():
        raise WfcvError("it is new or rewired. Reload the definitions to include it.")
    files = []
    if isinstance(plan, Plan):
        yield from (f"{plan.name}: {note}" for note in plan.shrinkage)
        watch.add(files := plan.watched_files)
    for phase in PHASES:
        if not (run := next_run(plan, phase, history)):
            continue
        if isinstance(plan, Plan) and phase == "ingest" and (path := _being_written(plan, files)):
            watch.until(lambda: not _being_written(plan, files))
            yield f"{plan.name}: waiting for {path.name} to be written."
            return
        # Not a `run_key`: Dagster remembers those for ever, and so would skip an undoing.
        inputs = fingerprint(stat_fingerprint(files), _inputs(plan, phase))
        tagged = run.with_replaced_attrs(
            tags={**run.tags, _PHASE_TAG: phase, tag_key("inputs", plan.name): inputs}
        )
        yield holding_back(plan, phase, inputs, history) or tagged


def _inputs(plan: Plan | StudyPlan, phase: Phase) -> object:
    if isinstance(plan, StudyPlan):
        return plan.edition_key
    report = phase == "report" and plan.edition_key
    return plan.settings, plan.project.datasets, plan.project.compute, report


def _being_written(plan: Plan, files: list[Path]) -> Path | None:
    """One that has neither lain still, nor can be followed as it grows."""

    def is_fresh(path: Path) -> bool:
        moments = (stat := path.stat()).st_mtime, stat.st_ctime
        return any(abs(time.time() - moment) < SETTLE_SECONDS for moment in moments)

    fresh = [path for path in (*files, plan.project.root / CONFIG_NAME) if path.exists()]
    fresh = list(filter(is_fresh, fresh))
    followed = (dataset.followed(fresh) for dataset in plan.datasets.values())
    return min(set(fresh).difference(*followed), default=None)
