"""mlforecast's `cross_validation`, once per fold, since each fold has labels of its own.

As one series, a fold would be predicted step by step, with a call for each bar. So each bar to
predict ends a short series of its own, after a slice of the training rows. They keep their order,
and the fold takes one fit and one predict.
"""

from collections.abc import Callable

import lightgbm as lgb
import numpy as np
import pandas as pd
from mlforecast import MLForecast

from benchmarks.rivals.inputs import FoldData, Settings, Split


def prepare(fold: FoldData, settings: Settings) -> Callable[[], np.ndarray]:
    panel = _as_panel(fold.own)

    def work() -> np.ndarray:
        # With the binary objective a regressor predicts probabilities; a classifier would not.
        model = lgb.LGBMRegressor(n_estimators=max(settings.rounds), **settings.parameters)
        result = MLForecast({"model": model}, freq=1).cross_validation(
            panel,
            n_windows=1,
            h=1,
            static_features=[],
            dropna=False,
            as_numpy=True,
            validate_data=False,
        )
        return result["model"].to_numpy()

    return work


def _as_panel(split: Split) -> pd.DataFrame:
    trained, tested = len(split.train), len(split.test)
    if trained < tested:
        raise ValueError("Each series needs a training row: train on more weeks than are tested.")
    series = np.concatenate([np.arange(trained) * tested // trained, np.arange(tested)])
    order = np.argsort(series, kind="stable")
    panel = pd.DataFrame(np.vstack([split.train, split.test])[order]).add_prefix("x")
    # A null target is refused, and those of the rows to predict are never read.
    targets = np.concatenate([split.train_labels, np.zeros(tested, np.float32)])
    panel = panel.assign(unique_id=series[order], y=targets[order])
    return panel.assign(ds=panel.groupby("unique_id").cumcount())
