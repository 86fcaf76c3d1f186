"""What needs no run: nothing new, or more bars of the same session.

Dagster takes longer to start than such an update does, so the assets' own steps are called without
it. All else is left to Dagster, failures too, and its next run records what was done here.
"""

from collections.abc import Sequence
from contextlib import suppress

from wfcv_assets.cv.fits import Fits
from wfcv_assets.graph import Asset
from wfcv_assets.project import Project
from wfcv_assets.store.datasets import DatasetPlan
from wfcv_assets.store.failures import read_failures
from wfcv_assets.store.folds import FOLD_ASSETS
from wfcv_assets.store.plan import Plan
from wfcv_assets.store.settled import is_settled
from wfcv_assets.store.status import stall_of
from wfcv_assets.store.studies import StudyPlan
from wfcv_assets.store.unrecorded import mark_unrecorded


def take_the_shortcut(project: Project, names: Sequence[str], fits: Fits) -> bool:
    """Whether it has left nothing to do. What it stored is kept either way."""
    with suppress(Exception):  # a run will meet the same error, and record it
        before = [Plan(project, name) for name in names]
        if not all(map(_has_only_new_data, before)):
            return False
        due = {asset for plan in before for asset in plan.ingest_due}
        if not due:
            return is_settled(project, names)
        _ingest(project, [asset for asset in project.graph if asset in due])
        if not all(_extend(Plan(project, name), fits) for name in names):
            return False
        after = [Plan(project, name) for name in names]
        studies = (StudyPlan(project, name) for name in project.studies_among(names))
        stale = any(plan.report_due for plan in after) or any(study.due for study in studies)
        return _rows(after) > _rows(before) and not stale and not any(map(_input_stalled, after))
    return False


def _has_only_new_data(plan: Plan) -> bool:
    same = plan.published.manifest.settings == plan.settings.model_dump(mode="json")
    troubled = read_failures(plan.project, plan.graph) or _input_stalled(plan)
    return same and plan.dataset.consistent and not troubled


def _input_stalled(plan: Plan) -> bool:
    """Dagster is to show when that begins and ends."""
    return bool(plan.waiting and stall_of(plan))


def _ingest(project: Project, assets: list[Asset]) -> None:
    from wfcv_assets.steps.bars import store_bars
    from wfcv_assets.steps.features import store_features
    from wfcv_assets.steps.returns import store_returns

    for asset in assets:
        mark_unrecorded(project, asset)
        match asset.name:
            case "bars":
                store_bars(DatasetPlan(project, asset.owner))
            case "features":
                store_features(DatasetPlan(project, asset.owner))
            case "returns":
                store_returns(Plan(project, asset.owner))


def _extend(plan: Plan, fits: Fits) -> bool:
    """Publish, if no more than the newest fold has changed, and within its last session."""
    import duckdb

    from wfcv_assets.steps.folds import store_folds
    from wfcv_assets.steps.partitions import store_partitions
    from wfcv_assets.steps.publish import publish_oos

    published, (*earlier, newest) = plan.published.manifest, plan.folds
    is_new_session = plan.last_session != published.last_session
    if is_new_session or any(fold in earlier for fold in plan.unpublished):
        return False
    if not plan.laid.matches(plan.folds_key):
        store_folds(plan.folder, plan.folds_key, [fold.fold for fold in plan.folds])
    if not plan.oos_due and newest.state == "done":
        return True
    for name in (*FOLD_ASSETS, "oos"):
        mark_unrecorded(plan.project, Asset(plan.name, name))
    for name in FOLD_ASSETS:
        if any(store_partitions(plan, name, [newest], fits).values()):
            return False
    with duckdb.connect() as con:
        checks = publish_oos(Plan(plan.project, plan.name), con)
    return all(check.passed for check in checks.values())


def _rows(plans: list[Plan]) -> int:
    return sum(plan.published.manifest.rows for plan in plans)
