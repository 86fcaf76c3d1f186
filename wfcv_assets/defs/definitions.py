"""A project's Dagster definitions. They take only names from `wfcv.toml`; runs read the values."""

import warnings
from typing import Any

import dagster as dg
from dagster_duckdb import DuckDBResource

from wfcv_assets.defs.dataset_assets import dataset_assets
from wfcv_assets.defs.experiment_assets import experiment_assets
from wfcv_assets.defs.fold_assets import fold_assets
from wfcv_assets.defs.names import INGEST_JOB, REPORTS_JOB, folds_job
from wfcv_assets.defs.resources import ProjectResource
from wfcv_assets.defs.sensor import keep_current
from wfcv_assets.project import Project
from wfcv_assets.steps.run import Run
from wfcv_assets.store.folds import FOLD_ASSETS

__all__ = ["build_definitions", "defs"]

_INGEST = ("bars", "features", "returns", "folds")


def build_definitions(project: Project, run: Run | None = None) -> dg.Definitions:
    """`run` is for a caller who holds the lock and wants to hear of progress and failures."""
    warnings.filterwarnings("ignore", "Parameter `backfill_policy`", dg.BetaWarning)
    inputs, experiments = project.wiring
    assets = [asset for name in inputs for asset in dataset_assets(name, inputs[name])]
    for name, dataset in experiments.items():
        assets += experiment_assets(name, dataset) + fold_assets(name, dataset)

    def job(name: str, description: str, owners: list[str], *names: str) -> Any:
        keys = [a.key for a in assets if a.key.path[0] in owners and a.key.path[1] in names]
        return dg.define_asset_job(name, dg.AssetSelection.assets(*keys), description=description)

    jobs = [
        job(INGEST_JOB, "Read the data and lay out the folds.", [*inputs, *experiments], *_INGEST),
        job(REPORTS_JOB, "Judge each published series.", list(experiments), "report"),
        *(
            job(folds_job(name), "Fit and score folds, then publish.", [name], *FOLD_ASSETS, "oos")
            for name in experiments
        ),
    ]
    return dg.Definitions(
        assets=assets,
        jobs=jobs,
        sensors=[keep_current(project, jobs)],
        resources={
            "run": run or ProjectResource(root=str(project.root)),
            "duckdb": DuckDBResource(database=":memory:"),
        },
        # Folds run in parallel inside a step; a process per step would only add start-up time.
        executor=dg.in_process_executor,
    )


@dg.definitions
def defs() -> dg.Definitions:
    """The definitions of the project in the working directory, for `workspace.yaml`."""
    return build_definitions(Project.load())
