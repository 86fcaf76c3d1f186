"""The project's Dagster instance, shared by the command line and the UI."""

import json
import shutil
import sqlite3
from pathlib import Path

import dagster as dg
from filelock import FileLock
from sqlalchemy.exc import DatabaseError

from wfcv_assets.project import Project
from wfcv_assets.store.files import write_text
from wfcv_assets.store.snapshot import staging

# The first stands for a missing table. A lock or a full disk is no damage.
_DAMAGE = (sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_SETTINGS = """\
telemetry:
  enabled: false
nux:
  enabled: false
# Quiet on the console. Every event still reaches the UI.
python_logs:
  python_log_level: CRITICAL
# One run holds the project's lock while the next starts up.
run_coordinator:
  module: wfcv_assets.cli.local.launcher
  class: Queue
  config:
    max_concurrent_runs: 2
    dequeue_interval_seconds: 1
run_launcher:
  module: wfcv_assets.cli.local.launcher
  class: Launcher
# For a run that died before it could take its lock.
run_monitoring:
  enabled: true
  start_timeout_seconds: 120
  poll_interval_seconds: 15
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


def open_instance(project: Project) -> dg.DagsterInstance:
    """The instance holds only history, so a damaged one is set aside and runs write it anew."""
    home = project.dagster_folder
    home.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(home.with_suffix(".lock")):
        if home.exists():
            try:
                return _open(home)
            except DatabaseError as error:
                if getattr(error.orig, "sqlite_errorcode", None) not in _DAMAGE:
                    raise
                shutil.rmtree(damaged := home.with_suffix(".damaged"), ignore_errors=True)
                home.rename(damaged)
        # Made aside, so that a crash leaves no half-made database.
        with staging(home) as stage:
            _open(stage.folder).dispose()
            stage.folder.rename(home)
        return _open(home)


def _open(home: Path) -> dg.DagsterInstance:
    settings = home / "dagster.yaml"
    text = _SETTINGS.format(events=json.dumps(str(home / "events"), ensure_ascii=False))
    if not settings.exists() or settings.read_text(encoding="utf-8") != text:
        write_text(settings, text)
    instance = dg.DagsterInstance.from_config(str(home))
    # Each of these opens one of its databases.
    instance.get_runs(limit=1)
    instance.get_asset_keys(limit=1)
    instance.all_instigator_state()
    return instance
