"""Where a project stands in a Dagster deployment, and what its parts are called there."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import dagster as dg

from wfcv_assets.graph import Asset
from wfcv_assets.records import fingerprint

RANGE_TAGS = "dagster/asset_partition_range_start", "dagster/asset_partition_range_end"


@dataclass(frozen=True)
class Deployment:
    """A project is `shared` if others' definitions may be merged with its own.

    `upstream` has, for a dataset, the assets of others that write its files.
    """

    root: Path
    shared: bool = False
    prefix: tuple[str, ...] = ()
    upstream: Mapping[str, list[dg.AssetKey]] = field(default_factory=dict)
    keeps_history: bool = False

    def key(self, asset: Asset) -> dg.AssetKey:
        return dg.AssetKey([*self.prefix, *asset])

    def writers(self, asset: Asset) -> list[dg.AssetKey]:
        return self.upstream.get(asset.owner, []) if asset.name == "bars" else []

    def name(self, *words: str) -> str:
        """For a job, sensor, group, resource or set of partitions."""
        return "_".join(["wfcv"] * self.shared + [*self.prefix, *words]).replace("-", "_")

    def job(self, asset: Asset) -> str:
        """Each experiment's folds are a job of their own, as they have partitions of their own."""
        jobs = {"folds": f"{asset.owner}_folds", "report": "reports", "ranking": "rankings"}
        return self.name(jobs.get(asset.phase, asset.phase))

    def update_job(self, experiment: str) -> str:
        """Takes new data to `oos` in one run, once there are folds for it to have a range."""
        return self.name(experiment, "update")

    def partitions(self, experiment: str) -> dg.DynamicPartitionsDefinition:
        return dg.DynamicPartitionsDefinition(name=self.name(experiment, "fold"))

    @property
    def resource(self) -> str:
        return self.name("project")

    @property
    def tag(self) -> dict[str, str]:
        """Marks this project's own runs, of all those in an instance."""
        return {"wfcv/project": fingerprint(self.root, self.prefix)[:12]}


def asset_at(key: dg.AssetKey) -> Asset:
    return Asset(*key.path[-2:])


def has_range(request: dg.RunRequest) -> bool:
    """Whether it runs over folds."""
    return RANGE_TAGS[0] in request.tags


def experiment_tag(experiment: str) -> dict[str, str]:
    """Marks a run that does work for it. One run may serve several."""
    return {tag_key("for", experiment): "true"}


def tag_key(kind: str, experiment: str) -> str:
    """Dagster allows one slash, and 63 characters after it."""
    return f"wfcv.{kind}/{experiment[:63]}"
