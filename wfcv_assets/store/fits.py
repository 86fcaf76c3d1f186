"""The fit cache. A key hashes exactly what LightGBM is given, and nothing else.

Sharing inner fits, resuming after a crash and refitting only what a revision touched are all
this one mechanism.
"""

from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import xxhash

from wfcv_assets.cv.fit import Fit
from wfcv_assets.cv.training import FitInput
from wfcv_assets.errors import WfcvError
from wfcv_assets.store.files import fingerprint, read_parquet, write_text
from wfcv_assets.store.snapshot import Snapshot, staging

__all__ = ["FitCache", "fit_key", "results_version"]

# Raise this with any change to wfcv that alters a stored result.
_RESULTS_VERSION = 1
_FACTS = ("parameters", "trees", "rows", "thin")


@cache
def results_version() -> str:
    return f"{_RESULTS_VERSION}, LightGBM {version('lightgbm')}"


def fit_key(given: FitInput) -> str:
    arrays = given.features, given.targets, given.weights, given.calibration
    digests = [
        None if array is None else (array.shape, xxhash.xxh3_128_hexdigest(array.ravel().data))
        for array in arrays
    ]
    return fingerprint(digests, given.parameters, given.rounds, given.thin, results_version())


class FitCache:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def __contains__(self, key: str) -> bool:
        return Snapshot(self.folder / key).whole

    def save(self, key: str, fit: Fit) -> None:
        with staging(self.folder / key) as stage:
            write_text(stage.folder / "model.txt", fit.model)
            stage.write("scores.parquet", pd.DataFrame(fit.scores.T, columns=map(str, fit.rounds)))
            stage.write("profile.parquet", pd.DataFrame(fit.profile).rename(columns=str))
            stage.publish({name: getattr(fit, name) for name in _FACTS})

    def facts(self, key: str) -> dict[str, Any]:
        manifest = Snapshot(self.folder / key).manifest
        return {name: manifest[name] for name in _FACTS}

    def scores(self, key: str) -> pa.Table:
        """The summary of the training predictions, with a column for each number of rounds."""
        return read_parquet(Snapshot(self.folder / key).folder / "scores.parquet")

    def load(self, key: str) -> Fit:
        stored = Snapshot(self.folder / key)
        if not stored.whole:
            raise WfcvError(f"The fit in {stored.target} is damaged. The next run rebuilds it.")
        scores = self.scores(key)
        return Fit(
            model=(stored.folder / "model.txt").read_bytes().decode(),
            rounds=tuple(map(int, scores.column_names)),
            scores=np.array(scores.columns),
            profile=np.array(read_parquet(stored.folder / "profile.parquet").columns).T,
            **self.facts(key),
        )
