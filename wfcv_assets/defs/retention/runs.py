"""Which of a project's runs are still of use, whatever became of their assets."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

import dagster as dg
import sqlalchemy as sql
from dagster._core.execution.backfill import BULK_ACTION_TERMINAL_STATUSES
from dagster._core.storage.dagster_run import FINISHED_STATUSES
from dagster._core.storage.runs.schema import BulkActionsTable as BACKFILLS
from dagster._core.storage.runs.schema import RunsTable as RUNS
from dagster._core.storage.runs.schema import RunTagsTable as TAGS

from wfcv_assets.defs.deployment import experiment_tag

FAILED_RUNS = 20
# No fewer than the sensor counts before it gives up.
FAILURES_IN_A_ROW = 5
_ANCESTORS = ("dagster/parent_run_id", "dagster/root_run_id")


class Run(NamedTuple):
    """Loading Dagster's own record of a run takes far longer."""

    id: str
    job: str
    status: dg.DagsterRunStatus
    tags: dict[str, str]


def read_runs(runs: sql.Connection, tagged: Mapping[str, str]) -> list[Run]:
    """Those with these tags, latest first."""
    rows = sql.select(RUNS.c.run_id, RUNS.c.pipeline_name, RUNS.c.status, TAGS.c.key, TAGS.c.value)
    rows = rows.outerjoin_from(RUNS, TAGS, RUNS.c.run_id == TAGS.c.run_id)
    for key, value in tagged.items():
        ids = sql.select(TAGS.c.run_id).filter_by(key=key, value=value).correlate(None)
        rows = rows.where(RUNS.c.run_id.in_(ids))
    found: dict[str, Run] = {}
    for run, job, status, key, value in runs.execute(rows.order_by(RUNS.c.id.desc())):
        found.setdefault(run, Run(run, job, dg.DagsterRunStatus(status), {})).tags[key] = value
    return list(found.values())


def unfinished_backfills(runs: sql.Connection) -> set[str]:
    ended = BACKFILLS.c.status.in_([status.value for status in BULK_ACTION_TERMINAL_STATUSES])
    return set(runs.scalars(sql.select(BACKFILLS.c.key).where(~ended)))


def runs_of_use(runs: list[Run], owners: Collection[str], backfills: Collection[str]) -> set[str]:
    """The latest failures, what is still at work, and what the sensor counts."""
    failed = [run for run in runs if run.status == dg.DagsterRunStatus.FAILURE]
    at_work = [
        run
        for run in runs
        if run.status not in FINISHED_STATUSES or run.tags.get("dagster/backfill") in backfills
    ]
    return {run.id for run in (*failed[:FAILED_RUNS], *at_work, *_last_tries(runs, owners))}


def with_ancestors(runs: list[Run], kept: set[str]) -> set[str]:
    """A re-execution reads the events of the runs that it repeats, and its page lists them."""
    kept = set(kept)
    for run in runs:
        if run.id in kept:
            kept.update(run.tags[tag] for tag in _ANCESTORS if tag in run.tags)
    return kept


def _last_tries(runs: list[Run], owners: Collection[str]) -> Iterator[Run]:
    """Each job's runs for each experiment, back to the last that succeeded."""
    tags = {tag for owner in owners for tag in experiment_tag(owner)}
    left: dict[tuple[str, str], int] = defaultdict(lambda: FAILURES_IN_A_ROW)
    for run in runs:
        for work in ((run.job, tag) for tag in run.tags.keys() & tags):
            if left[work]:
                yield run
                left[work] = 0 if run.status == dg.DagsterRunStatus.SUCCESS else left[work] - 1
