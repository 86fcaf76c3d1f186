"""The least that a walk-forward can do: no selection, no threshold, nothing stored."""

from collections.abc import Callable

import lightgbm as lgb
import numpy as np

from benchmarks.rivals.inputs import FoldData, Settings


def prepare(fold: FoldData, settings: Settings) -> Callable[[], np.ndarray]:
    def work() -> np.ndarray:
        data = lgb.Dataset(fold.own.train, fold.own.train_labels)
        booster = lgb.train(settings.parameters, data, max(settings.rounds))
        return booster.predict(fold.own.test, num_threads=settings.parameters["num_threads"])

    return work
