"""From a plan to the runs that carry it out. The command line and the sensor both ask here."""

from collections.abc import Callable, Collection, Iterable

import dagster as dg

from wfcv_assets.defs.deployment import RANGE_TAGS, Deployment, asset_at, experiment_tag, has_range
from wfcv_assets.defs.history import History
from wfcv_assets.graph import Asset, Phase, with_readers
from wfcv_assets.project import Project
from wfcv_assets.store.failures import read_failures
from wfcv_assets.store.folds import FOLD_ASSETS
from wfcv_assets.store.plan import Plan
from wfcv_assets.store.studies import StudyPlan
from wfcv_assets.store.unrecorded import is_unrecorded


def request(
    deployment: Deployment, experiment: str, assets: list[Asset], folds: Collection[str] = ()
) -> dg.RunRequest:
    """One run for these assets, over these folds and all between."""
    ends = dict(zip(RANGE_TAGS, (min(folds), max(folds)), strict=True)) if folds else {}
    is_update = assets[0].phase != assets[-1].phase
    return dg.RunRequest(
        job_name=deployment.update_job(experiment) if is_update else deployment.job(assets[0]),
        asset_selection=list(map(deployment.key, assets)),
        tags=ends | experiment_tag(experiment) | deployment.tag,
    )


def next_run(plan: Plan | StudyPlan, phase: Phase, history: History) -> dg.RunRequest | None:
    """What one phase still needs: on disk, or in Dagster's history."""

    def is_unsettled(asset: Asset) -> bool:
        behind = asset.name not in FOLD_ASSETS and history.is_behind(asset)
        failed = bool(read_failures(plan.project, [asset]))
        return behind or failed or is_unrecorded(plan.project, asset)

    if not (assets := _of_phase(plan, phase)):
        return None
    folds: Collection[str] = ()
    if isinstance(plan, StudyPlan):
        due = any(map(is_unsettled, assets)) or plan.due
    elif phase == "ingest":
        due = bool(assets := _to_ingest(plan, is_unsettled, history))
        # If ingest is likely to fail again, the newest fold should not show as failed with it.
        if due and _keeps_its_folds(plan, history) and not read_failures(plan.project, assets):
            assets, folds = assets + _of_phase(plan, "folds"), plan.laid.manifest.folds[-1:]
    elif phase == "folds":
        unsettled = any(map(is_unsettled, assets))
        due = plan.folds_laid and bool(folds := _folds_to_make(plan, unsettled, history))
    else:
        # Another experiment's update may have read newer bars, and under a fast feed always has.
        above = [asset for asset in plan.graph if asset.phase != phase]
        due = (any(map(is_unsettled, assets)) or plan.report_due) and (
            not plan.oos_due
            if plan.folds_laid
            else plan.published.whole and not any(map(is_unsettled, above))
        )
    return request(history.deployment, plan.name, assets, folds) if due else None


def plan_of(project: Project, name: str) -> Plan | StudyPlan:
    return (StudyPlan if name in project.studies else Plan)(project, name)


def _of_phase(plan: Plan | StudyPlan, phase: Phase) -> list[Asset]:
    return [asset for asset in plan.graph if asset.phase == phase]


def _to_ingest(plan: Plan, is_unsettled: Callable[[Asset], bool], history: History) -> list[Asset]:
    due = set(plan.ingest_due)
    if history.partitions(plan.name) != plan.laid.manifest.folds:
        due.add(Asset(plan.name, "folds"))
    return with_readers(plan.graph, "ingest", lambda asset: asset in due or is_unsettled(asset))


def _keeps_its_folds(plan: Plan, history: History) -> bool:
    """Whether only data is new, so that one run can go on from ingest to `oos`.

    A study's many members do better to share a run of ingest, which may leave them nothing to do.
    """
    if plan.project.study_of(plan.name):
        return False
    folds = plan.laid.manifest.folds
    registered = bool(folds) and history.partitions(plan.name) == folds
    return registered and history.has_the_settings_of(Asset(plan.name, "oos"))


def _folds_to_make(plan: Plan, unsettled: bool, history: History) -> set[str]:
    """A run of this job needs a range, so the last fold stands in when only `oos` is due."""
    names = [fold.name for fold in plan.folds]
    folds = {fold.name for fold in plan.unpublished}
    for asset in FOLD_ASSETS:
        folds |= history.folds_behind(Asset(plan.name, asset), names)
    return folds or ({names[-1]} if unsettled or plan.oos_due else set())


def sharing_ingest(deployment: Deployment, requests: list[dg.RunRequest]) -> list[dg.RunRequest]:
    """For runs that start in any order: cut updates down to ingest, if others need only that.

    Or an update would read newer bars before the others' folds had their turn, time after time.
    """
    plain = (one for one in requests if not has_range(one))
    shared = {key for one in plain for key in one.asset_selection or ()}

    def cut(one: dg.RunRequest) -> dg.RunRequest:
        keys = [key for key in one.asset_selection or () if asset_at(key).phase == "ingest"]
        if shared.isdisjoint(keys):
            return one
        tags = {name: value for name, value in one.tags.items() if name not in RANGE_TAGS}
        job = deployment.job(asset_at(keys[0]))
        return one.with_replaced_attrs(job_name=job, asset_selection=keys, tags=tags)

    return list(map(cut, requests))


def merge(requests: Iterable[dg.RunRequest]) -> list[dg.RunRequest]:
    """One run per job, so that experiments on one dataset read it once."""
    by_job: dict[str | None, dg.RunRequest] = {}
    for one in requests:
        earlier = by_job.get(one.job_name, one)
        keys = dict.fromkeys([*(earlier.asset_selection or ()), *(one.asset_selection or ())])
        tags = {**earlier.tags, **one.tags}
        by_job[one.job_name] = one.with_replaced_attrs(asset_selection=list(keys), tags=tags)
    return list(by_job.values())
