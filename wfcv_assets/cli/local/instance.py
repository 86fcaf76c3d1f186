"""The project's Dagster instance, shared by the command line and the UI."""

import json
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import dagster as dg
from filelock import FileLock

from wfcv_assets.defs.resources import PROCESS_TAG, is_alive
from wfcv_assets.project import Project
from wfcv_assets.store.files import write_text

__all__ = ["active_runs", "open_instance"]

_SETTINGS = """\
telemetry:
  enabled: false
nux:
  enabled: false
# Quiet on the console. Every event still reaches the UI.
python_logs:
  python_log_level: CRITICAL
# One run holds the project's lock while the next starts up.
run_queue:
  max_concurrent_runs: 2
  dequeue_interval_seconds: 1
event_log_storage:
  module: wfcv_assets.cli.local.event_log
  class: EventLog
  config:
    base_dir: {events}
compute_logs:
  module: dagster.core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager
retention:
  sensor:
    purge_after_days:
      skipped: 1
"""
_DATABASES = ("history/runs.db", "events/event_log.db", "schedules/schedules.db")
_SECONDS_TO_START = 120
_UNFINISHED = [
    dg.DagsterRunStatus[name]
    for name in ("QUEUED", "NOT_STARTED", "STARTING", "STARTED", "CANCELING")
]


def open_instance(project: Project) -> dg.DagsterInstance:
    """The instance holds only history, so a damaged one is set aside and runs write it anew."""
    home = project.dagster_folder
    home.mkdir(parents=True, exist_ok=True)
    # Databases that another process is just creating would look damaged.
    with FileLock(home.with_suffix(".lock")):
        if any(_is_damaged(home / database) for database in _DATABASES):
            shutil.rmtree(damaged := home.with_suffix(".damaged"), ignore_errors=True)
            home.rename(damaged)
        settings = home / "dagster.yaml"
        text = _SETTINGS.format(events=json.dumps(str(home / "events"), ensure_ascii=False))
        if not settings.exists() or settings.read_text(encoding="utf-8") != text:
            write_text(settings, text)
        return dg.DagsterInstance.from_config(str(home))


def active_runs(instance: dg.DagsterInstance) -> list[dg.DagsterRun]:
    """The runs still at work. Those whose process has died are marked as failed on the way."""
    active = []
    for record in instance.get_run_records(dg.RunsFilter(statuses=_UNFINISHED)):
        run, waited = record.dagster_run, time.time() - record.update_timestamp.timestamp()
        if process := run.tags.get(PROCESS_TAG):
            alive = is_alive(process)
        else:
            alive = waited < _SECONDS_TO_START or run.status == dg.DagsterRunStatus.QUEUED
        if alive:
            active.append(run)
        elif not (instance.get_run_by_id(run.run_id) or run).is_finished:
            instance.report_run_failed(run, "The run's process ended without finishing.")
    return active


def _is_damaged(database: Path) -> bool:
    """Whether it is corrupt, or was never finished: Dagster fills this table last."""
    if not database.exists():
        return False
    try:
        with closing(sqlite3.connect(database)) as con:
            return not con.execute("SELECT * FROM secondary_indexes").fetchall()
    except sqlite3.DatabaseError as error:
        return error.sqlite_errorname in ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")
