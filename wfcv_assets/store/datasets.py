"""Whether a dataset's stored `bars` and `features` still follow from its files and settings."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from wfcv_assets.errors import WfcvError
from wfcv_assets.features.sources import Builtin, FeatureFile
from wfcv_assets.ingest.files import find_files
from wfcv_assets.project import Project
from wfcv_assets.records import fingerprint
from wfcv_assets.store.chunks import ChunkedTable
from wfcv_assets.store.files import stat_fingerprint
from wfcv_assets.store.following import followed
from wfcv_assets.store.manifests import BarsManifest, FeaturesManifest

if TYPE_CHECKING:
    from wfcv_assets.functions.watching import Site

# Raise this with any change that alters a result. All is made again, from fits that still apply.
RESULTS_VERSION = 4


class DatasetPlan:
    """A table is *consistent* if it matches the settings and the stored tables that it was built
    from, and *due* if it is not, or if the user's files have changed since.

    If `sealed`, its tables end where its holdout starts, and so does all that is made from them.
    """

    def __init__(self, project: Project, name: str, *, sealed: bool = False) -> None:
        self.project, self.name = project, name
        self.settings = project.dataset(name)
        self.folder = project.dataset_folder(name)
        self.seal: pd.Timestamp | None = self.settings.holdout_start if sealed else None
        self.bars = ChunkedTable(self.folder / "bars", BarsManifest, self.seal)
        self.features = ChunkedTable(self.folder / "features", FeaturesManifest, self.seal)

    @cached_property
    def inputs(self) -> list["DatasetPlan"]:
        return [DatasetPlan(self.project, name) for name in self.settings.inputs]

    @cached_property
    def bar_files(self) -> list[Path]:
        return find_files(self.settings.bars, self.project.root, exclude=self.project.home)

    @cached_property
    def bar_files_key(self) -> str:
        return stat_fingerprint(self.bar_files)

    @property
    def feature_files(self) -> list[Path]:
        named = [s.file for s in self.settings.features if not isinstance(s, Builtin)]
        return self.features.manifest.watched_files(named, self.project.root)

    def followed(self, changing: Iterable[Path]) -> set[Path]:
        """Those of these files, all just written, that it can read without waiting for them."""
        tables = {*self.bar_files} | {
            (self.project.root / Path(source.file).expanduser()).resolve()
            for source in self.settings.features
            if isinstance(source, FeatureFile)
        }
        return followed(self.folder, tables.intersection(changing))

    @property
    def site(self) -> "Site":
        """Functions are also watched where datasets keep their bars, as far as that can be told."""
        from wfcv_assets.functions.watching import Site

        folders = set()
        for name in self.project.datasets:
            with suppress(WfcvError):
                folders |= {path.parent for path in DatasetPlan(self.project, name).bar_files}
        ignored = [self.project.fits_folder, self.project.dagster_folder]
        return Site(self.project.root, sorted(folders), ignored)

    @property
    def bars_key(self) -> str:
        return fingerprint(self.settings.canonical("bars"), RESULTS_VERSION)

    @property
    def features_key(self) -> str:
        upstream = [(plan.bars_key, plan.bars.uncut.digest) for plan in (self, *self.inputs)]
        due = next_bars_due(self.inputs).values()
        return fingerprint(self.settings.canonical("features"), upstream, *due)

    def current_bars(self) -> ChunkedTable[BarsManifest]:
        if not self.bars.matches(self.bars_key):
            raise WfcvError(
                f"The bars of {self.name} are missing or stale. Materialize them first."
            )
        if not self.bars.chunks:
            raise WfcvError(
                f"holdout = {self.settings.holdout} seals every bar of {self.name}. "
                "Set a later date."
            )
        return self.bars

    def is_sealed_at(self, time: datetime | None) -> bool:
        return self.seal is not None and time is not None and time >= self.seal

    @property
    def consistent(self) -> bool:
        return self.bars.matches(self.bars_key) and self.features.matches(self.features_key)

    @property
    def bars_due(self) -> bool:
        files_changed = self.bars.manifest.sources != self.bar_files_key
        from_before_live = self.bars.manifest.continuation is None
        return files_changed or from_before_live or not self.bars.matches(self.bars_key)

    @property
    def features_due(self) -> bool:
        stale = not self.features.matches(self.features_key)
        return stale or self.features.manifest.is_outdated(self.project.root)

    @property
    def notes(self) -> list[str]:
        """What anyone who relies on this data should know about its bars."""
        bars = self.bars.manifest
        return [*bars.warnings, *([] if self.seal else bars.holdout_warnings)]


def next_bars_due(datasets: Iterable[DatasetPlan]) -> dict[str, datetime]:
    """When the next bar of each resampled one is due, which its stamps alone do not tell."""
    return {one.name: due for one in datasets if (due := one.bars.manifest.next_due)}
