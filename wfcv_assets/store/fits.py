"""The fit cache: a project's fits, on disk."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from wfcv_assets.cv.fits import Fits
from wfcv_assets.cv.workers import ComputeSettings
from wfcv_assets.errors import WfcvError
from wfcv_assets.models.learner import TEXT_FILE, Fit, Learner
from wfcv_assets.store.files import read_parquet, write_bytes
from wfcv_assets.store.manifests import FitManifest
from wfcv_assets.store.snapshot import Snapshot, staging

_MOST_LOADED = 16


class FitCache(Fits):
    def __init__(self, folder: Path, compute: ComputeSettings) -> None:
        super().__init__(compute)
        self.folder = folder
        self._load: Callable[..., Fit] = lru_cache(_MOST_LOADED)(self._read)

    def __contains__(self, key: str) -> bool:
        return self.stored(key).whole

    def stored(self, key: str) -> Snapshot[FitManifest]:
        return Snapshot(self.folder / key, FitManifest)

    def save(self, key: str, fit: Fit) -> None:
        name, content = fit.file()
        with staging(self.folder / key) as stage:
            write_bytes(stage.folder / name, content)
            stage.write("scores.parquet", pd.DataFrame(fit.scores.T).rename(columns=str))
            stage.write("profile.parquet", pd.DataFrame(fit.profile).rename(columns=str))
            stage.publish(FitManifest(parameters=fit.parameters, rows=fit.rows, thin=fit.thin))

    def load(self, key: str, learner: Learner) -> Fit:
        return self._load(key, learner)

    def scores(self, key: str) -> np.ndarray:
        """The summary of each candidate's training predictions."""
        return np.array(read_parquet(self.stored(key).folder / "scores.parquet").columns)

    def _read(self, key: str, learner: Learner) -> Fit:
        if not (stored := self.stored(key)).whole:
            raise WfcvError(f"The fit in {stored.target} is damaged. The next run rebuilds it.")
        [name] = (name for name in stored.manifest.files if name.startswith("model."))
        content = (stored.folder / name).read_bytes()
        fields = stored.manifest.model_dump(include={"parameters", "rows", "thin"}) | {
            "model": content.decode() if name == TEXT_FILE else content,
            "scores": self.scores(key),
            "profile": np.array(read_parquet(stored.folder / "profile.parquet").columns).T,
        }
        try:
            return learner.load(**fields)
        except WfcvError as error:
            raise WfcvError(
                f"{error}\nIf the model's code has changed, use `wfcv run`. "
                f"If not, remove {stored.target} first."
            ) from None
