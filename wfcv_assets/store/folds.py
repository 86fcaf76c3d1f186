"""One fold's stored records, and whether they are current."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from wfcv_assets.cv.folds import Fold, Window
from wfcv_assets.errors import WfcvError
from wfcv_assets.store.files import intact, read_json, seal, write_json
from wfcv_assets.store.fits import FitCache

__all__ = ["FOLD_ASSETS", "FoldAsset", "FoldPlan"]

FoldAsset = Literal["labels", "boosters", "signals"]
FOLD_ASSETS: tuple[FoldAsset, ...] = ("labels", "boosters", "signals")


@dataclass(frozen=True)
class FoldPlan:
    """One partition: the key that each of its records must have, and where they are."""

    fold: Fold
    complete: bool
    windows: dict[str, Window]  # "own", and "inner" if there is a choice to make
    keys: dict[FoldAsset, str]
    folder: Path
    cache: FitCache

    @property
    def name(self) -> str:
        return self.fold.key

    def stored(self, asset: FoldAsset) -> dict[str, Any]:
        """An asset's record, current or not."""
        return read_json(self.folder / f"{asset}.json")

    def record(self, asset: FoldAsset) -> dict[str, Any]:
        """An asset's record if it is current and its files are whole, else an empty one."""
        record = self.stored(asset)
        current = record.get("key") == self.keys[asset] and intact(self.folder, record["files"])
        return record if current and all(k in self.cache for k in record.get("fits", [])) else {}

    def require(self, asset: FoldAsset) -> dict[str, Any]:
        if record := self.record(asset):
            return record
        raise WfcvError(f"`{asset}` is missing or stale. Materialize it first, or use `wfcv run`.")

    def save(self, asset: FoldAsset, record: dict[str, Any], *files: str) -> dict[str, Any]:
        seals = {name: seal(self.folder / name) for name in files}
        write_json(
            self.folder / f"{asset}.json", record | {"key": self.keys[asset], "files": seals}
        )
        return record

    @cached_property
    def state(self) -> Literal["done", "stale", "missing"]:
        if all(self.record(asset) for asset in FOLD_ASSETS):
            return "done"
        return "stale" if self.stored("signals") else "missing"
