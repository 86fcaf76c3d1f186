"""Which runs are still at work. Dagster's run monitoring does not watch local processes."""

import time

import dagster as dg
import psutil

PROCESS_TAG = "wfcv/process"
_SECONDS_TO_START = 120
_UNFINISHED = [
    dg.DagsterRunStatus[name]
    for name in ("QUEUED", "NOT_STARTED", "STARTING", "STARTED", "CANCELING")
]


def this_process() -> dict[str, str]:
    """A tag with its number and start time: the number alone may be used again."""
    process = psutil.Process()
    return {PROCESS_TAG: f"{process.pid}@{process.create_time():.0f}"}


def active_runs(instance: dg.DagsterInstance) -> list[dg.DagsterRun]:
    """Those whose process has died are marked as failed on the way."""
    active = []
    for record in instance.get_run_records(dg.RunsFilter(statuses=_UNFINISHED)):
        run, waited = record.dagster_run, time.time() - record.update_timestamp.timestamp()
        if process := run.tags.get(PROCESS_TAG):
            alive = _is_alive(*map(int, process.split("@")))
        else:
            alive = waited < _SECONDS_TO_START or run.status == dg.DagsterRunStatus.QUEUED
        if alive:
            active.append(run)
        elif not (instance.get_run_by_id(run.run_id) or run).is_finished:
            instance.report_run_failed(run, "The run's process ended without finishing.")
    return active


def _is_alive(pid: int, started: int) -> bool:
    try:
        process = psutil.Process(pid)
        return abs(process.create_time() - started) < 5 and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
