"""One fold's stored results, and whether they are current."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar

import pandas as pd

from wfcv_assets.cv.fits import Fits
from wfcv_assets.cv.folds import Fold
from wfcv_assets.cv.records import Choice, FoldRecords, Labels, Score
from wfcv_assets.errors import WfcvError
from wfcv_assets.records import Record
from wfcv_assets.store.files import read_parquet
from wfcv_assets.store.manifests import FoldManifest
from wfcv_assets.store.snapshot import Snapshot, staging

FOLD_ASSETS = ("labels", "boosters", "signals")

Result = TypeVar("Result", bound=Record)


@dataclass(frozen=True)
class Partition(Generic[Result]):
    """One fold of one asset: where it is stored, and the key that it must have."""

    folder: Path
    key: str
    kind: type[FoldManifest[Result]]
    fits: Fits

    @property
    def stored(self) -> Snapshot[FoldManifest[Result]]:
        return Snapshot(self.folder, self.kind)

    @property
    def current(self) -> Result | None:
        """The result, if it has the key and nothing that it needs is damaged."""
        result = stored.manifest.result if (stored := self.stored).matches(self.key) else None
        needed = result.fits if isinstance(result, Choice) else []
        return result if all(key in self.fits for key in needed) else None

    @property
    def lack(self) -> WfcvError:
        asset = self.folder.parent.name
        return WfcvError(f"`{asset}` is missing or stale. Materialize it first, or use `wfcv run`.")

    def require(self) -> Result:
        if result := self.current:
            return result
        raise self.lack

    def save(self, result: Result, tables: Mapping[str, pd.DataFrame] | None = None) -> None:
        with staging(self.folder) as stage:
            for name, table in (tables or {}).items():
                stage.write(f"{name}.parquet", table)
            stage.publish(self.kind(key=self.key, result=result))

    def read(self, table: str, columns: list[str] | None = None) -> pd.DataFrame:
        return read_parquet(self.stored.folder / f"{table}.parquet", columns).to_pandas()


@dataclass(frozen=True)
class FoldPlan:
    fold: Fold
    complete: bool
    labels: Partition[Labels]
    boosters: Partition[Choice]
    signals: Partition[Score]

    @property
    def name(self) -> str:
        return self.fold.key

    def partition(self, asset: str) -> Partition[Any]:
        return getattr(self, asset)

    @cached_property
    def records(self) -> FoldRecords:
        results = self.labels.require(), self.boosters.require(), self.signals.require()
        return FoldRecords(self.fold, *results)

    @cached_property
    def state(self) -> Literal["done", "stale", "missing"]:
        with suppress(WfcvError):
            if self.records:
                return "done"
        return "stale" if self.signals.stored.exists else "missing"
