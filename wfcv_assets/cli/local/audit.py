"""The audit: the same assets again, in a temporary project whose future has been replaced."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from wfcv_assets.cli.local.instance import open_instance
from wfcv_assets.cli.local.runner import Runner
from wfcv_assets.defs.next_runs import request
from wfcv_assets.defs.resources import Workspace
from wfcv_assets.errors import WfcvError
from wfcv_assets.graph import Asset, lineage
from wfcv_assets.project import Project
from wfcv_assets.steps.audit import Cut, Past, checklist, choose_cuts, project_with_another_future
from wfcv_assets.steps.checks import CheckResult
from wfcv_assets.steps.progress import Progress
from wfcv_assets.store.folds import FOLD_ASSETS
from wfcv_assets.store.plan import Plan


def audit_experiment(
    project: Project, name: str, progress: Progress
) -> tuple[dict[str, CheckResult], list[str]]:
    """The checklist, and what could not be verified."""
    with project.lock():
        plan = Plan(project, name)
        if not plan.consistent or plan.unpublished or not plan.published.whole:
            raise WfcvError(f"{name} has no current results to audit. Use `wfcv run` first.")
        progress("checking the published series", 0, 0)
        results = checklist(plan)
        cuts = choose_cuts(plan)
        stored = [Past.at(cut, plan) for cut in cuts]
        bars = {one.name: one.bars.read() for one in plan.datasets.values()}
    with TemporaryDirectory(prefix="audit-", dir=project.home) as folder:
        for number, (cut, past) in enumerate(zip(cuts, stored, strict=True), start=1):
            progress(f"replacing the future {cut.where}", 0, 0)
            other = project_with_another_future(plan, bars, cut, Path(folder))
            if failure := _materialize(other, name, cut):
                result = CheckResult(False, f"{cut.where}: {failure}")
            else:
                result = past.compare(Past.at(cut, Plan(other, name)), cut)
            results[f"future replaced ({number})"] = result
    return results, plan.unverified


def _materialize(project: Project, name: str, cut: Cut) -> str | None:
    """Make the cut's folds, and return the reason if that fails."""
    needed, workspace = lineage(project.graph, Asset(name, "oos")), Workspace(project)
    ask = partial(request, workspace.deployment, name)
    ingest = ask([asset for asset in needed if asset.phase == "ingest"])
    folds = ask([asset for asset in needed if asset.name in FOLD_ASSETS], cut.folds)
    with open_instance(project) as instance:
        runner = Runner(workspace, instance)
        causes = runner.execute(ingest) or runner.execute(folds)
    return next(iter(causes.values()), None)
