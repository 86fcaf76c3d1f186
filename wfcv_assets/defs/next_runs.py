"""From a plan to the runs that carry it out. The command line and the sensor both ask here."""

from dataclasses import dataclass, field
from typing import Literal

import dagster as dg

from wfcv_assets.defs.names import INGEST_JOB, REPORTS_JOB, folds_job, partitions
from wfcv_assets.store.folds import FOLD_ASSETS
from wfcv_assets.store.plan import Plan

__all__ = ["STAGES", "NextRun", "Stage", "fold_range", "merge", "next_run"]

# A run cannot create its own partitions, so ingest comes first. Reports come last, when the
# trials of all experiments have been counted.
Stage = Literal["ingest", "folds", "report"]
STAGES: tuple[Stage, ...] = ("ingest", "folds", "report")


@dataclass(frozen=True)
class NextRun:
    job: str
    assets: list[tuple[str, str]]
    tags: dict[str, str] = field(default_factory=dict)

    @property
    def asset_keys(self) -> list[dg.AssetKey]:
        return [dg.AssetKey(asset) for asset in self.assets]


def next_run(plan: Plan, stage: Stage, instance: dg.DagsterInstance) -> NextRun | None:
    """What one stage of an experiment still needs: on disk, or in Dagster's history."""
    if stage == "ingest":
        return _ingest(plan, instance)
    if not plan.consistent or not plan.windows.matches(plan.windows_key):
        return None
    if stage == "folds":
        return _folds(plan, instance)
    report = (plan.name, "report")
    due = plan.report_due or _never_materialized(instance, [report])
    return NextRun(REPORTS_JOB, [report]) if due and not plan.oos_due else None


def merge(runs: list[NextRun]) -> list[NextRun]:
    """One run per job, so that experiments on one dataset read it once."""
    by_job: dict[str, NextRun] = {}
    for run in runs:
        earlier = by_job[run.job].assets if run.job in by_job else []
        by_job[run.job] = NextRun(run.job, list(dict.fromkeys(earlier + run.assets)), run.tags)
    return list(by_job.values())


def fold_range(first: str, last: str) -> dict[str, str]:
    """The tags that make one run cover these partitions and all between."""
    return {"dagster/asset_partition_range_start": first, "dagster/asset_partition_range_end": last}


def _ingest(plan: Plan, instance: dg.DagsterInstance) -> NextRun | None:
    due = plan.ingest_due
    assets = due + _never_materialized(instance, plan.ingest_assets)
    registered = instance.get_dynamic_partitions(str(partitions(plan.name).name))
    if not due and list(registered) != list(plan.windows.manifest["folds"]):
        assets.append((plan.name, "folds"))
    return NextRun(INGEST_JOB, assets) if assets else None


def _folds(plan: Plan, instance: dg.DagsterInstance) -> NextRun | None:
    recorded = instance.get_materialized_partitions(dg.AssetKey([plan.name, "signals"]))
    due = {fold.name for fold in plan.unpublished} | ({f.name for f in plan.folds} - recorded)
    if not due and (plan.oos_due or _never_materialized(instance, [(plan.name, "oos")])):
        due = {plan.folds[-1].name}
    assets = [(plan.name, asset) for asset in (*FOLD_ASSETS, "oos")]
    return NextRun(folds_job(plan.name), assets, fold_range(min(due), max(due))) if due else None


def _never_materialized(
    instance: dg.DagsterInstance, assets: list[tuple[str, str]]
) -> list[tuple[str, str]]:
    latest = instance.get_latest_materialization_events([dg.AssetKey(asset) for asset in assets])
    return [asset for asset in assets if not latest.get(dg.AssetKey(asset))]
