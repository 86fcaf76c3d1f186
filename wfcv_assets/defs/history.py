"""Where Dagster's history is behind the stored results, so that its UI would show them wrongly.

Materializing such an asset computes nothing, and puts the history right.
"""

from collections.abc import Sequence
from functools import cached_property

import dagster as dg
from dagster._core.storage.event_log.base import AssetEntry
from dagster._core.storage.partition_status_cache import AssetPartitionStatus

from wfcv_assets.defs.deployment import Deployment
from wfcv_assets.defs.outline import Versions
from wfcv_assets.graph import Asset

CODE_VERSION = "dagster/code_version"
DATA_VERSION = "dagster/data_version"


class History:
    """As it is when first asked."""

    def __init__(
        self, instance: dg.DagsterInstance, deployment: Deployment, versions: Versions
    ) -> None:
        self.instance, self.deployment, self._versions = instance, deployment, versions

    def is_behind(self, asset: Asset) -> bool:
        """Whether it would show as missing, failed or unsynced."""
        own = self._entries.get(self.deployment.key(asset))
        if not own or not (last := own.last_materialization):
            return True
        if own.last_run_id and own.last_run_id != last.run_id:
            attempt = self.instance.get_run_by_id(own.last_run_id)
            if attempt and attempt.is_finished:
                return True
        writers = filter(None, map(self._entries.get, self.deployment.writers(asset)))
        made = own.last_materialization_storage_id or 0
        rewritten = any((one.last_materialization_storage_id or 0) > made for one in writers)
        return rewritten or not self.has_the_settings_of(asset)

    def has_the_settings_of(self, asset: Asset) -> bool:
        """Whether it was last made with today's settings, for itself and for all above it."""
        own = self._entries.get(self.deployment.key(asset))
        tags = own and own.last_materialization and own.last_materialization.tags
        return (tags or {}).get(CODE_VERSION) == self._versions[asset]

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

    @cached_property
    def _entries(self) -> dict[dg.AssetKey, AssetEntry]:
        keys = [self.deployment.key(asset) for asset in self._versions.graph]
        keys += [key for writers in self.deployment.upstream.values() for key in writers]
        records = self.instance.get_asset_records(keys)
        return {record.asset_entry.asset_key: record.asset_entry for record in records}
