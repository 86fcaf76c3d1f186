"""Where Dagster's history is behind the stored results, so that its UI would show them wrongly.

Materializing such an asset computes nothing, and puts the history right.
"""

from collections.abc import Sequence

import dagster as dg
from dagster._core.storage.partition_status_cache import AssetPartitionStatus

from wfcv_assets.defs.deployment import Deployment
from wfcv_assets.defs.outline import Versions
from wfcv_assets.graph import Asset

CODE_VERSION = "dagster/code_version"
DATA_VERSION = "dagster/data_version"


class History:
    def __init__(
        self, instance: dg.DagsterInstance, deployment: Deployment, versions: Versions
    ) -> None:
        self.instance, self.deployment, self._versions = instance, deployment, versions

    def is_behind(self, asset: Asset) -> bool:
        """Whether it would show as missing, failed or unsynced."""
        keys = [self.deployment.key(asset), *self.deployment.writers(asset)]
        records = self.instance.get_asset_records(keys)
        entries = {record.asset_entry.asset_key: record.asset_entry for record in records}
        own = entries.get(keys[0])
        if not own or not (last := own.last_materialization):
            return True
        if own.last_run_id and own.last_run_id != last.run_id:
            attempt = self.instance.get_run_by_id(own.last_run_id)
            if attempt and attempt.is_finished:
                return True
        newest = max(entry.last_materialization_storage_id or 0 for entry in entries.values())
        rewritten = newest != own.last_materialization_storage_id
        return rewritten or (last.tags or {}).get(CODE_VERSION) != self._versions[asset]

    def folds_behind(self, asset: Asset, folds: Sequence[str]) -> set[str]:
        """The same, for each partition."""
        key, partitions = self.deployment.key(asset), self.deployment.partitions(asset.owner)
        statuses = self.instance.get_status_by_partition(key, folds, partitions) or {}
        tags = self.instance.event_log_storage.get_latest_tags_by_partition(
            key, dg.DagsterEventType.ASSET_MATERIALIZATION, [DATA_VERSION]
        )
        return {
            fold
            for fold in folds
            if statuses.get(fold) == AssetPartitionStatus.FAILED
            or tags.get(fold, {}).get(DATA_VERSION) != self._versions[asset]
        }

    def partitions(self, experiment: str) -> list[str]:
        name = str(self.deployment.partitions(experiment).name)
        return list(self.instance.get_dynamic_partitions(name))
