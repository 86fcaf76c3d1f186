"""When the sensor tries failed work again. It counts the tries from Dagster's history."""

import time
from itertools import takewhile

import dagster as dg

from wfcv_assets.defs.deployment import experiment_tag, tag_key
from wfcv_assets.defs.history import History
from wfcv_assets.graph import Phase
from wfcv_assets.store.failures import Failure, read_failures
from wfcv_assets.store.plan import Plan
from wfcv_assets.store.studies import StudyPlan

# Work that keeps failing on the same inputs is tried again after each of these, then no more.
# Once it has failed on as many different inputs, even a change waits for the first of these.
RETRY_SECONDS = (30, 300, 3600)


def holding_back(plan: Plan | StudyPlan, phase: Phase, inputs: str, history: History) -> str | None:
    """Why work that has just failed is not tried now."""
    failed = _failed_tries(plan, phase, history)
    tried = [record.dagster_run.tags.get(tag_key("inputs", plan.name)) for record in failed]
    alike = len(list(takewhile(inputs.__eq__, tried)))
    failures = _failures(plan, phase) or read_failures(plan.project, plan.graph)
    # A growing file is a new input every time. Its next line may be the cure, so never give up.
    changes_fail = failures and len(set(tried)) >= len(RETRY_SECONDS) > 0
    if not (alike or changes_fail):
        return None
    cause = failures[0].message if failures else "Its last run did not finish."
    if alike > len(RETRY_SECONDS):
        return f"{plan.name} failed: {cause} It waits for a change, or for `wfcv run`."
    ended = failed[0].end_time or failed[0].update_timestamp.timestamp()
    wait = ended + RETRY_SECONDS[max(alike - 1, 0)] - time.time()
    return f"{plan.name} failed: {cause} Next try in {wait:.0f} s." if wait > 0 else None


def _failed_tries(plan: Plan | StudyPlan, phase: Phase, history: History) -> list[dg.RunRecord]:
    """Its runs of that phase since the last that succeeded, latest first."""
    deployment, most = history.deployment, len(RETRY_SECONDS) + 1
    jobs = {deployment.job(asset) for asset in plan.graph if asset.phase == phase}
    if phase == "ingest" or (phase == "folds" and _failures(plan, phase)):
        jobs.add(deployment.update_job(plan.name))  # which takes both phases
    tags = experiment_tag(plan.name) | deployment.tag
    tries = [
        record
        for job in jobs
        for record in history.instance.get_run_records(dg.RunsFilter(job_name=job, tags=tags), most)
    ]
    tries.sort(key=lambda record: -record.storage_id)
    return list(takewhile(lambda record: not record.dagster_run.is_success, tries[:most]))


def _failures(plan: Plan | StudyPlan, phase: Phase) -> list[Failure]:
    return read_failures(plan.project, (asset for asset in plan.graph if asset.phase == phase))
