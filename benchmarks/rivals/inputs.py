"""What a rival is given. Rivals' environments have no wfcv, so this needs only NumPy."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np


class Split(NamedTuple):
    """Purged, labelled training rows, and the rows to predict. Unknown labels are NaN."""

    train: np.ndarray
    train_labels: np.ndarray
    test: np.ndarray
    test_labels: np.ndarray


class FoldData(NamedTuple):
    """`inner` tests on the CV rows. It is None where there is no candidate to choose."""

    own: Split
    inner: Split | None


@dataclass(frozen=True)
class Settings:
    parameters: dict[str, Any]
    rounds: list[int]
    prediction_percentile: float
    folds: list[str]

    @classmethod
    def load(cls, folder: Path) -> "Settings":
        return cls(**json.loads((folder / "settings.json").read_text()))


def load_fold(folder: Path, fold: str) -> FoldData:
    def split(role: str) -> Split | None:
        if not (path := folder / f"{fold}-{role}.npz").exists():
            return None
        # Mapped anew each time, so that a rival's memory holds only the fold at hand.
        features = np.load(folder / "features.npy", mmap_mode="r")
        with np.load(path) as rows:
            train, test = features[rows["train"]], features[rows["test"]]
            return Split(train, rows["train_labels"], test, rows["test_labels"])

    return FoldData(split("own"), split("inner"))
