"""The audit: the same assets again, in a temporary project whose future has been replaced."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from wfcv_assets.cli.local.instance import open_instance
from wfcv_assets.cli.local.runner import Runner
from wfcv_assets.defs.names import INGEST_JOB, folds_job
from wfcv_assets.defs.next_runs import NextRun, fold_range
from wfcv_assets.errors import WfcvError
from wfcv_assets.project import Project
from wfcv_assets.steps.audit import Cut, Past, checklist, choose_cuts, project_with_another_future
from wfcv_assets.steps.checks import Finding
from wfcv_assets.steps.run import Run
from wfcv_assets.store.folds import FOLD_ASSETS
from wfcv_assets.store.plan import Plan

__all__ = ["audit_experiment"]


def audit_experiment(
    project: Project, name: str, progress: Callable[[str, int, int], None]
) -> tuple[dict[str, Finding], list[str]]:
    """The checklist, and what could not be verified."""
    with project.lock():
        plan = Plan(project, name)
        if not plan.consistent or plan.unpublished:
            raise WfcvError(f"{name} has no current results to audit. Use `wfcv run` first.")
        progress("checking the published series", 0, 0)
        findings = checklist(plan)
        cuts = choose_cuts(plan)
        stored = [Past.at(cut, plan) for cut in cuts]
        bars = {
            dataset.name: dataset.bars.read() for dataset in (plan.dataset, *plan.dataset.inputs)
        }
    with TemporaryDirectory(prefix="audit-", dir=project.home) as folder:
        for number, (cut, past) in enumerate(zip(cuts, stored, strict=True), start=1):
            progress(f"replacing the future {cut.where}", 0, 0)
            other = project_with_another_future(plan, bars, cut, Path(folder))
            if failure := _materialize(other, name, cut):
                finding = Finding(False, f"{cut.where}: {failure}")
            else:
                finding = past.compare(Past.at(cut, Plan(other, name)), cut)
            findings[f"future replaced ({number})"] = finding
    return findings, plan.dataset.features.manifest["unverified"]


def _materialize(project: Project, name: str, cut: Cut) -> str | None:
    """Make the cut's folds, and return the reason if that fails."""
    run, folds = Run(project), [(name, str(asset)) for asset in FOLD_ASSETS]
    with open_instance(project) as instance:
        runner = Runner(run, instance)
        runner.execute(NextRun(INGEST_JOB, Plan(project, name).ingest_assets))
        if not run.failures:
            runner.execute(NextRun(folds_job(name), folds, fold_range(cut.folds[0], cut.folds[-1])))
    return next(iter(run.failures.values()), None)
