"""What `wfcv prune` frees of the project's Dagster instance."""

from typing import NamedTuple

from wfcv_assets.cli.local.instance import open_instance
from wfcv_assets.defs.deployment import Deployment
from wfcv_assets.defs.liveness import end_dead_runs
from wfcv_assets.defs.retention.own import compact
from wfcv_assets.defs.retention.trim import Trimmer
from wfcv_assets.project import Project
from wfcv_assets.store.prune import size_of


class Freed(NamedTuple):
    runs: int = 0
    size: int = 0


def prune_history(project: Project, dry_run: bool = False) -> Freed:
    """Keep only the state of the assets in `wfcv.toml`, and the latest failures."""
    if not project.dagster_folder.exists():
        return Freed()
    owners = {*project.datasets, *project.experiments, *project.studies}
    before = size_of(project.dagster_folder)
    with project.lock(), open_instance(project) as instance:
        assets = set(instance.get_asset_keys())
        removed = {key for key in assets if key.path[0] not in owners}
        trimmer = Trimmer(instance, Deployment(project.root), assets - removed)
        if dry_run:
            return Freed(len(spare := trimmer.spare_runs(recent=0)), trimmer.size(spare))
        end_dead_runs(project.root, instance)
        instance.wipe_assets(list(removed))
        trimmer.delete(spare := trimmer.spare_runs(recent=0))
        compact(instance, always=True)
    return Freed(len(spare), max(before - size_of(project.dagster_folder), 0))
