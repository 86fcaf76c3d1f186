"""From a plan to the runs that carry it out. The command line and the sensor both ask here."""

from collections.abc import Collection, Iterable

import dagster as dg

from wfcv_assets.defs.deployment import Deployment, experiment_tag
from wfcv_assets.defs.history import History
from wfcv_assets.graph import Asset, Graph, Phase
from wfcv_assets.project import Project
from wfcv_assets.store.failures import read_failures
from wfcv_assets.store.folds import FOLD_ASSETS
from wfcv_assets.store.plan import Plan
from wfcv_assets.store.studies import StudyPlan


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


def next_run(plan: Plan | StudyPlan, phase: Phase, history: History) -> dg.RunRequest | None:
    """What one phase still needs: on disk, or in Dagster's history."""
    assets = [asset for asset in graph_of(plan) if asset.phase == phase]
    unsettled = {
        asset
        for asset in assets
        if read_failures(plan.project, [asset])
        or (asset.name not in FOLD_ASSETS and history.is_behind(asset))
    }
    folds: set[str] = set()
    if not assets:
        return None
    if isinstance(plan, StudyPlan):
        due = bool(unsettled) or plan.due
    elif phase == "ingest":
        due = bool(assets := _to_ingest(plan, unsettled, history))
    elif not plan.consistent or not plan.laid.matches(plan.folds_key):
        due = False
    elif phase == "folds":
        due = bool(folds := _folds_to_make(plan, bool(unsettled), history))
    else:
        due = not plan.oos_due and (bool(unsettled) or plan.report_due)
    return request(history.deployment, plan.name, assets, folds) if due else None


def plan_of(project: Project, name: str) -> Plan | StudyPlan:
    return (StudyPlan if name in project.studies else Plan)(project, name)


def graph_of(plan: Plan | StudyPlan) -> Graph:
    if isinstance(plan, Plan):
        return plan.graph
    return {(ranking := Asset(plan.name, "ranking")): plan.project.graph[ranking]}


def _to_ingest(plan: Plan, unsettled: set[Asset], history: History) -> list[Asset]:
    due = {*plan.ingest_due, *unsettled}
    if history.partitions(plan.name) != plan.laid.manifest.folds:
        due.add(Asset(plan.name, "folds"))
    for asset, upstream in plan.graph.items():
        if asset.phase == "ingest" and due.intersection(upstream):
            due.add(asset)
    return [asset for asset in plan.graph if asset in due]


def _folds_to_make(plan: Plan, unsettled: bool, history: History) -> set[str]:
    """A run of this job needs a range, so the last fold stands in when only `oos` is due."""
    names = [fold.name for fold in plan.folds]
    folds = {fold.name for fold in plan.unpublished}
    for asset in FOLD_ASSETS:
        folds |= history.folds_behind(Asset(plan.name, asset), names)
    return folds or ({names[-1]} if unsettled or plan.oos_due else set())


def merge(requests: Iterable[dg.RunRequest]) -> list[dg.RunRequest]:
    """One run per job, so that experiments on one dataset read it once."""
    by_job: dict[str | None, dg.RunRequest] = {}
    for one in requests:
        earlier = by_job.get(one.job_name, one)
        keys = dict.fromkeys([*(earlier.asset_selection or ()), *(one.asset_selection or ())])
        tags = {**earlier.tags, **one.tags}
        by_job[one.job_name] = one.with_replaced_attrs(asset_selection=list(keys), tags=tags)
    return list(by_job.values())
