"""A project's Dagster definitions. They take only names from `wfcv.toml`; runs read the values."""

import warnings

import dagster as dg
from dagster_duckdb import DuckDBResource

from wfcv_assets.defs.assets import build_asset
from wfcv_assets.defs.names import job_of
from wfcv_assets.defs.resources import ProjectResource, Workspace
from wfcv_assets.defs.sensor import keep_current
from wfcv_assets.project import Project

_JOBS = {
    "ingest": "Read the data and lay out the folds.",
    "folds": "Fit and score folds, then publish.",
    "report": "Judge each published series.",
}


def build_definitions(project: Project, workspace: Workspace | None = None) -> dg.Definitions:
    """`workspace` is for a caller who holds the project's lock already."""
    warnings.filterwarnings("ignore", "Parameter `backfill_policy`", dg.BetaWarning)
    graph = project.graph
    jobs = [
        dg.define_asset_job(
            job,
            [dg.AssetKey(asset) for asset in graph if job_of(asset) == job],
            description=_JOBS[phase],
        )
        for job, phase in {job_of(asset): asset.phase for asset in graph}.items()
    ]
    return dg.Definitions(
        assets=[build_asset(asset, upstream) for asset, upstream in graph.items()],
        jobs=jobs,
        sensors=[keep_current(project, jobs)],
        resources={
            "wfcv": workspace or ProjectResource(root=str(project.root)),
            "duckdb": DuckDBResource(database=":memory:"),
        },
        # Folds run in parallel inside a step; a process per step would only add start-up time.
        executor=dg.in_process_executor,
    )


@dg.definitions
def defs() -> dg.Definitions:
    """The definitions of the project in the working directory, for `workspace.yaml`."""
    return build_definitions(Project.load())
