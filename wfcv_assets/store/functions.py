"""Whether what an experiment's function last gave still follows from its code and its bars."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from wfcv_assets.functions.named import Function
from wfcv_assets.records import fingerprint
from wfcv_assets.store.datasets import RESULTS_VERSION, DatasetPlan, next_bars_due
from wfcv_assets.store.files import read_parquet
from wfcv_assets.store.manifests import FunctionManifest
from wfcv_assets.store.snapshot import Snapshot

VALUES = "values.parquet"


class FunctionPlan:
    """Each is stored by itself, so that an edit of one reruns no other.

    `role` is the key that names it. It `reads` these datasets' bars, as `decided` by any settings.
    """

    def __init__(
        self, role: str, source: Function, folder: Path, reads: Sequence[DatasetPlan], decided: Any
    ) -> None:
        self.role, self.source, self._reads, self._decided = role, source, reads, decided
        self.stored = Snapshot(folder / role, FunctionManifest)

    @property
    def found(self) -> FunctionManifest:
        return self.stored.manifest

    @property
    def key(self) -> str:
        upstream = [(plan.bars_key, plan.bars.manifest.digest) for plan in self._reads]
        due = next_bars_due(one for one in self._reads if one.name in self.source.inputs)
        return fingerprint(self.source.canonical(), upstream, due, self._decided, RESULTS_VERSION)

    @property
    def consistent(self) -> bool:
        return self.stored.matches(self.key)

    def is_due(self, root: Path) -> bool:
        return not self.consistent or self.found.is_outdated(root)

    def read(self) -> pd.DataFrame:
        """Its columns of the returns, on every bar that does not wait for an input."""
        return read_parquet(self.stored.folder / VALUES).to_pandas().set_index("ts")
