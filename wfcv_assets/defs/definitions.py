"""A project's Dagster definitions, alone or among a firm's own."""

import re
import warnings
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import dagster as dg

from wfcv_assets.defs.assets import build_asset
from wfcv_assets.defs.deployment import Deployment
from wfcv_assets.defs.outline import Outline
from wfcv_assets.defs.resources import Workspace, workspace_resource
from wfcv_assets.defs.retention.sensor import tidy_history
from wfcv_assets.defs.sensor import keep_current
from wfcv_assets.defs.status import show_status, up_to_date
from wfcv_assets.errors import WfcvError, suggestion
from wfcv_assets.graph import Asset, lineage
from wfcv_assets.project import project_root

Upstream = str | Sequence[str] | dg.AssetKey | dg.AssetSpec | dg.AssetsDefinition | dg.SourceAsset

_JOBS = {
    "ingest": "Read the data and lay out the folds.",
    "folds": "Fit and score folds, then publish.",
    "update": "Read new data, and take it through the folds that it touches.",
    "report": "Judge each published series.",
    "ranking": "Rank each study's members.",
}


def build_definitions(
    project: str | PathLike[str],
    prefix: str | Sequence[str] | None = None,
    upstream: Mapping[str, Upstream] | None = None,
    keep_history: bool = False,
) -> dg.Definitions:
    """The assets, checks, jobs and sensors of the project in this folder, to merge with your own.

    `prefix` goes before each asset's key, and into every other name: give each project its own.
    `upstream` maps a dataset to the asset that writes its files, or to that asset's key.
    `keep_history` leaves out the sensor that deletes this project's old runs.
    """
    root = project_root(Path(project))
    outline, words = Outline.load(root), [prefix] if isinstance(prefix, str) else prefix or []
    parts = tuple(part for word in words for part in word.split("/"))
    if not all(re.fullmatch(r"[A-Za-z0-9_-]+", part) for part in parts):
        raise WfcvError(f"prefix: use letters, digits, '_' and '-', not {prefix!r}.")
    datasets = {asset.owner for asset in outline.graph if asset.kind == "dataset"}
    for name in (upstream or {}).keys() - datasets:
        raise WfcvError(f"upstream: there is no dataset {name!r}. {suggestion(name, datasets)}")
    writers = {name: _keys_of(asset) for name, asset in (upstream or {}).items()}
    return definitions_of(Deployment(root, True, parts, writers, keep_history), outline)


@dg.definitions
def defs() -> dg.Definitions:
    """The project in the working directory as a code location of its own, for `workspace.yaml`."""
    root = project_root(Path())
    return definitions_of(Deployment(root), Outline.load(root))


def definitions_of(
    deployment: Deployment, outline: Outline, workspace: Workspace | None = None
) -> dg.Definitions:
    """`workspace` is for a caller who holds the project's lock already."""
    warnings.filterwarnings("ignore", "Parameter `backfill_policy`", dg.BetaWarning)
    graph = outline.graph
    checks = [up_to_date(deployment, asset.owner) for asset in graph if asset.name == "oos"]
    jobs = _jobs(deployment, outline)
    assets = [build_asset(deployment, node) for node in outline.nodes]
    made = [key for asset in assets for key in asset.check_keys]
    sensors = [keep_current(deployment, graph, jobs), show_status(deployment, graph, made)]
    if not deployment.keeps_history:
        sensors.append(tidy_history(deployment, graph, [sensor.name for sensor in sensors]))
    return dg.Definitions(
        assets=assets,
        asset_checks=checks,
        jobs=jobs,
        sensors=sensors,
        resources={deployment.resource: workspace or workspace_resource(deployment)},
        executor=None if deployment.shared else dg.in_process_executor,
    )


def _jobs(deployment: Deployment, outline: Outline) -> list[Any]:
    def job(name: str, assets: Iterable[Asset], kind: str) -> Any:
        return dg.define_asset_job(
            name,
            list(map(deployment.key, assets)),
            description=_JOBS[kind],
            run_tags=deployment.tag,
            # Folds run in parallel inside a step; a process per step would only add start-up time.
            executor_def=dg.in_process_executor,
        )

    graph, by_job = outline.graph, defaultdict(list)
    for asset in graph:
        by_job[deployment.job(asset)].append(asset)
    phases = [job(name, assets, assets[0].phase) for name, assets in by_job.items()]
    return phases + [
        job(deployment.update_job(node.asset.owner), lineage(graph, node.asset), "update")
        for node in outline.nodes
        if node.asset.name == "oos" and node.group[0] != "study"
    ]


def _keys_of(asset: Upstream) -> list[dg.AssetKey]:
    if isinstance(asset, dg.AssetsDefinition):
        return sorted(asset.keys)
    if isinstance(asset, str):
        return [dg.AssetKey.from_user_string(asset)]
    return [dg.AssetDep(asset).asset_key]
