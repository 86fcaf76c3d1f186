"""wfcv's method as it is usually written: choose rounds on an inner fit, refit, and threshold."""

from collections.abc import Callable

import lightgbm as lgb
import numpy as np

from benchmarks.rivals.inputs import FoldData, Settings, Split


def prepare(fold: FoldData, settings: Settings) -> Callable[[], np.ndarray]:
    threads = settings.parameters["num_threads"]

    def fit(split: Split, rounds: int) -> lgb.Booster:
        return lgb.train(settings.parameters, lgb.Dataset(split.train, split.train_labels), rounds)

    def choose_rounds() -> int:
        if (inner := fold.inner) is None:
            return settings.rounds[len(settings.rounds) // 2]
        booster = fit(inner, max(settings.rounds))

        def log_loss(rounds: int) -> float:
            predictions = booster.predict(inner.test, num_iteration=rounds, num_threads=threads)
            return -np.log(np.where(inner.test_labels == 1, predictions, 1 - predictions)).mean()

        return min(settings.rounds, key=log_loss)

    def work() -> np.ndarray:
        booster = fit(fold.own, choose_rounds())
        # The signal threshold: the recipe must pay for it, though only predictions are compared.
        training_predictions = booster.predict(fold.own.train, num_threads=threads)
        np.percentile(training_predictions, settings.prediction_percentile)
        return booster.predict(fold.own.test, num_threads=threads)

    return work
