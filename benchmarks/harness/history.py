"""Dagster's history after more updates than there is time to compute."""

import time
from typing import NamedTuple
from uuid import uuid4

import dagster as dg

from wfcv_assets.cli.local.instance import open_instance
from wfcv_assets.defs.deployment import Deployment
from wfcv_assets.defs.retention.trim import trim_history
from wfcv_assets.project import Project
from wfcv_assets.store.prune import size_of


class Repeated(NamedTuple):
    """The history's bytes after each repeat, and the mean CPU seconds of trimming."""

    sizes: list[int]
    seconds_to_trim: float


def repeat_run(project: Project, run_id: str, times: int) -> Repeated:
    """Log a run and its events again and again, and trim after each as `wfcv run` does."""
    sizes, seconds = [], 0.0
    with open_instance(project) as instance:
        run, events = instance.get_run_by_id(run_id), instance.all_logs(run_id)
        for _ in range(times):
            again = instance.add_run(run._replace(run_id=str(uuid4())))
            for event in events:
                instance.store_event(_logged_by(again, event))
            started = time.process_time()
            trim_history(instance, Deployment(project.root))
            seconds += time.process_time() - started
            sizes.append(size_of(project.dagster_folder))
    return Repeated(sizes, seconds / times)


def _logged_by(run: dg.DagsterRun, event: dg.EventLogEntry) -> dg.EventLogEntry:
    return event._replace(run_id=run.run_id, timestamp=time.time())
