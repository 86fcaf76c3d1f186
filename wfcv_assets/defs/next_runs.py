"""From a plan to the runs that carry it out. The command line and the sensor both ask here."""

from collections.abc import Collection, Iterable

import dagster as dg

from wfcv_assets.defs.deployment import Deployment, experiment_tag
from wfcv_assets.defs.history import History
from wfcv_assets.graph import Asset, Phase
from wfcv_assets.store.failures import read_failures
from wfcv_assets.store.folds import FOLD_ASSETS
from wfcv_assets.store.plan import Plan


def request(
    deployment: Deployment, experiment: str, assets: list[Asset], folds: Collection[str] = ()
) -> dg.RunRequest:
    """One run for these assets of one job, over these folds and all between."""
    ends = {"start": min(folds), "end": max(folds)} if folds else {}
    return dg.RunRequest(
        job_name=deployment.job(assets[0]),
        asset_selection=list(map(deployment.key, assets)),
        tags={f"dagster/asset_partition_range_{end}": fold for end, fold in ends.items()}
        | experiment_tag(experiment)
        | deployment.tag,
    )


def next_run(plan: Plan, phase: Phase, history: History) -> dg.RunRequest | None:
    """What one phase of an experiment still needs: on disk, or in Dagster's history."""
    if phase != "ingest" and not (plan.consistent and plan.laid.matches(plan.folds_key)):
        return None
    assets = [asset for asset in plan.graph if asset.phase == phase]
    unsettled = [
        asset
        for asset in assets
        if read_failures(plan.project, [asset])
        or (asset.name not in FOLD_ASSETS and history.is_behind(asset))
    ]
    folds: set[str] = set()
    if phase == "ingest":
        due = {*plan.ingest_due, *unsettled}
        if history.partitions(plan.name) != plan.laid.manifest.folds:
            due.add(Asset(plan.name, "folds"))
        for asset in assets:
            due.update([asset] if due & set(plan.graph[asset]) else ())
        assets = [asset for asset in assets if asset in due]
    elif phase == "folds":
        names = [fold.name for fold in plan.folds]
        folds.update(fold.name for fold in plan.unpublished)
        for name in FOLD_ASSETS:
            folds |= history.folds_behind(Asset(plan.name, name), names)
        if not folds and (unsettled or plan.oos_due):
            folds = {names[-1]}
        assets = assets if folds else []
    elif plan.oos_due or not (unsettled or plan.report_due):
        assets = []
    return request(history.deployment, plan.name, assets, folds) if assets else None


def merge(requests: Iterable[dg.RunRequest]) -> list[dg.RunRequest]:
    """One run per job, so that experiments on one dataset read it once."""
    by_job: dict[str | None, dg.RunRequest] = {}
    for one in requests:
        earlier = by_job.get(one.job_name, one)
        keys = dict.fromkeys([*(earlier.asset_selection or ()), *(one.asset_selection or ())])
        tags = {**earlier.tags, **one.tags}
        by_job[one.job_name] = one.with_replaced_attrs(asset_selection=list(keys), tags=tags)
    return list(by_job.values())
