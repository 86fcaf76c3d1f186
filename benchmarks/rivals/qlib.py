"""qlib's `LGBModel`, with no early stopping and no experiment tracking to slow it."""

from collections.abc import Callable
from types import SimpleNamespace

import numpy as np
import pandas as pd
from qlib.contrib.model import gbdt
from qlib.data.dataset import DatasetH
from qlib.data.dataset.handler import DataHandlerLP

from benchmarks.rivals.inputs import FoldData, Settings, Split

# qlib would otherwise be charged for writing every round's metric to MLflow.
gbdt.R = SimpleNamespace(log_metrics=lambda **_: None)


def prepare(fold: FoldData, settings: Settings) -> Callable[[], np.ndarray]:
    dataset = _as_dataset(fold.own)
    # qlib cannot fit without a metric on the training rows, so it gets one with no logarithm.
    classifies = settings.parameters["objective"] == "binary"
    parameters = settings.parameters | {"metric": "binary_error" if classifies else "l2"}

    def work() -> np.ndarray:
        model = gbdt.LGBModel(
            loss="binary" if classifies else "mse",
            early_stopping_rounds=0,
            num_boost_round=max(settings.rounds),
            **parameters,
        )
        model.fit(dataset, verbose_eval=0)
        return model.predict(dataset).to_numpy()

    return work


def _as_dataset(split: Split) -> DatasetH:
    parts = {
        "feature": pd.DataFrame(np.vstack([split.train, split.test])).add_prefix("x"),
        "label": pd.DataFrame({"y": np.concatenate([split.train_labels, split.test_labels])}),
    }
    table = pd.concat(parts, axis=1)
    # qlib picks rows by time, and only their order matters here.
    times = pd.date_range("2000-01-01", periods=len(table), freq="min")
    table.index = pd.MultiIndex.from_product([times, ["market"]], names=["datetime", "instrument"])
    trained = len(split.train)
    segments = {"train": (times[0], times[trained - 1]), "test": (times[trained], times[-1])}
    return DatasetH(DataHandlerLP.from_df(table), segments)
