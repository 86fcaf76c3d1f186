"""From a plan to the runs that carry it out. The command line and the sensor both ask here."""

from collections.abc import Collection, Iterable

import dagster as dg

from wfcv_assets.defs.names import experiment_tag, job_of, partitions
from wfcv_assets.graph import Asset, Phase
from wfcv_assets.store.plan import Plan


def request(experiment: str, assets: list[Asset], folds: Collection[str] = ()) -> dg.RunRequest:
    """One run for these assets of one job, over these folds and all between."""
    ends = {"start": min(folds), "end": max(folds)} if folds else {}
    return dg.RunRequest(
        job_name=job_of(assets[0]),
        asset_selection=[dg.AssetKey(asset) for asset in assets],
        tags={f"dagster/asset_partition_range_{end}": fold for end, fold in ends.items()}
        | experiment_tag(experiment),
    )


def next_run(plan: Plan, phase: Phase, instance: dg.DagsterInstance) -> dg.RunRequest | None:
    """What one phase of an experiment still needs: on disk, or in Dagster's history."""
    assets = [asset for asset in plan.graph if asset.phase == phase]
    latest = instance.get_latest_materialization_events([dg.AssetKey(asset) for asset in assets])
    unrecorded = [asset for asset in assets if not latest.get(dg.AssetKey(asset))]
    if phase == "ingest":
        due = plan.ingest_due + unrecorded
        registered = instance.get_dynamic_partitions(str(partitions(plan.name).name))
        if list(registered) != plan.laid.manifest.folds:
            due.append(Asset(plan.name, "folds"))
        return request(plan.name, list(dict.fromkeys(due))) if due else None
    if not plan.consistent or not plan.laid.matches(plan.folds_key):
        return None
    if phase == "report":
        return (
            request(plan.name, assets)
            if (unrecorded or plan.report_due) and not plan.oos_due
            else None
        )
    recorded = instance.get_materialized_partitions(dg.AssetKey([plan.name, "signals"]))
    folds = {fold.name for fold in plan.unpublished} | ({f.name for f in plan.folds} - recorded)
    if not folds and (unrecorded or plan.oos_due):
        folds = {plan.folds[-1].name}
    return request(plan.name, assets, folds) if folds else None


def merge(requests: Iterable[dg.RunRequest]) -> list[dg.RunRequest]:
    """One run per job, so that experiments on one dataset read it once."""
    by_job: dict[str | None, dg.RunRequest] = {}
    for one in requests:
        earlier = by_job.get(one.job_name, one)
        keys = dict.fromkeys([*(earlier.asset_selection or ()), *(one.asset_selection or ())])
        tags = {**earlier.tags, **one.tags}
        by_job[one.job_name] = one.with_replaced_attrs(asset_selection=list(keys), tags=tags)
    return list(by_job.values())
