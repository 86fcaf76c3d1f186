"""Fits, each under a key that hashes exactly what its learner was given.

Sharing inner fits, resuming after a crash and refitting only what a revision touched are all
this one mechanism. These stay in memory; a project's are on disk.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import xxhash

from wfcv_assets.cv.workers import ComputeSettings, Job, fit_all
from wfcv_assets.models.learner import Fit, Learner, TrainingSet
from wfcv_assets.records import fingerprint

_MOST_REMEMBERED_BYTES = 500_000_000


def fit_key(learner: Learner, data: TrainingSet) -> str:
    arrays = data.features, data.targets, data.weights, data.calibration
    digests = [None if array is None else (array.shape, _digest(array)) for array in arrays]
    return fingerprint(digests, *learner.identity(data), data.thin, learner.version)


class Fits:
    def __init__(self, compute: ComputeSettings) -> None:
        self.compute = compute
        self.trained: set[str] = set()
        self._kept: dict[str, Fit] = {}
        self._predictions: dict[tuple[str, str], np.ndarray] = {}

    def __contains__(self, key: str) -> bool:
        return key in self._kept

    def save(self, key: str, fit: Fit) -> None:
        self._kept[key] = fit

    def load(self, key: str, learner: Learner) -> Fit:
        return self._kept[key]

    def train(self, jobs: Iterable[Job]) -> Iterator[tuple[str, Exception | None]]:
        """Fit and keep those that are lacking, yielding each one's key and any error."""
        self._predictions.clear()
        started: set[str] = set()

        def lacking() -> Iterator[Job]:
            for job in jobs:
                if job.key not in started and job.key not in self:
                    started.add(job.key)
                    yield job

        for key, fit in fit_all(lacking(), self.compute):
            if isinstance(fit, Fit):
                self.save(key, fit)
                self.trained.add(key)
            yield key, None if isinstance(fit, Fit) else fit

    def predict(self, key: str, learner: Learner, features: np.ndarray) -> np.ndarray:
        """Memoized, since one fold's CV predictions are the previous fold's OOS ones."""
        question = key, _digest(features)
        if (predictions := self._predictions.get(question)) is None:
            predictions = self.load(key, learner).predict(features)
            if len(self._predictions) * predictions.nbytes < _MOST_REMEMBERED_BYTES:
                self._predictions[question] = predictions
        return predictions


def _digest(array: np.ndarray) -> str:
    return xxhash.xxh3_128_hexdigest(array.ravel().data)
