"""This project's backfills, among all those of an instance."""

from collections.abc import Iterator

import dagster as dg
from dagster._core.execution.backfill import BulkActionsFilter, BulkActionStatus, PartitionBackfill

from wfcv_assets.defs.deployment import Deployment
from wfcv_assets.graph import Graph

_REQUESTED, _FAILING = BulkActionStatus.REQUESTED, BulkActionStatus.FAILING


def backfill_at_work(
    instance: dg.DagsterInstance, deployment: Deployment, graph: Graph
) -> str | None:
    """The id of one that has only this project's assets to make."""
    own = set(map(deployment.key, graph))
    for backfill in instance.get_backfills(BulkActionsFilter(statuses=[_REQUESTED])):
        if backfill.asset_selection and own.issuperset(backfill.asset_selection):
            return backfill.backfill_id
    return None


def resume_backfills(
    context: dg.SensorEvaluationContext, deployment: Deployment, graph: Graph
) -> None:
    """Turn "Re-execute from failure" on a job's backfill into a plain backfill.

    Dagster 1.13 crashes on it if the job runs ranges, and passes over cancelled runs. A plain one
    resumes all the same, since no finished fold is computed again.
    """
    for backfill in _of_jobs(context, set(map(deployment.job, graph))):
        crashed = backfill.error and "PartitionKeyRange" in backfill.error.message
        if crashed or (backfill.from_failure and backfill.status == _REQUESTED):
            plain = backfill._replace(from_failure=False, status=_REQUESTED, error=None)
            context.instance.update_backfill(plain)


def _of_jobs(context: dg.SensorEvaluationContext, jobs: set[str]) -> Iterator[PartitionBackfill]:
    here = context.code_location_origin
    unfinished = BulkActionsFilter(statuses=[_REQUESTED, _FAILING])
    for backfill in context.instance.get_backfills(unfinished):
        origin = backfill.partition_set_origin
        there = origin and origin.repository_origin.code_location_origin.location_name
        if here and there == here.location_name and backfill.job_name in jobs:
            yield backfill
