"""A small walk forward, and the same in plain pandas and scikit-learn."""

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier

import wfcv_assets as wfcv
from wfcv_assets_tests import oracle

BARS = wfcv.synthetic_bars(13, "1h", edge=0.6)
FEATURES = wfcv.builtin_features(BARS).iloc[:, ::4].copy()
FEATURES.iloc[::13, 0] = np.nan
FULL = FEATURES.fillna(0)
RETURNS = wfcv.forward_returns(BARS, "6 bars")
FOLDS = wfcv.generate_folds(BARS, 6, 2)[1:]


def walk(model, features=FEATURES, returns=RETURNS, target="return", **keys):
    return wfcv.run_cv_pipeline(
        features, returns, FOLDS, "long", 80, model=model, target=target, **keys
    )


def window(sunday, classifies):
    """Which rows train and which validate, with every row's target."""
    returns, times = oracle.returns_of(BARS["close"], "6 bars"), BARS.index
    start, end, val_start, val_end = oracle.window(sunday, 6, 2)
    train = (times >= start) & (times < end) & (returns["end"] < val_start)
    value, known = returns["value"], returns["value"][train]
    y = value >= known.quantile(0.8) if classifies else value.clip(*known.quantile([0.02, 0.98]))
    return train, (times >= val_start) & (times < val_end), y.astype("float32").astype(float)


def inner_window(sunday, classifies):
    train, cv, y = window(sunday - pd.Timedelta(weeks=2), classifies)
    ends = oracle.returns_of(BARS["close"], "6 bars")["end"]
    return train, cv & (ends < oracle.window(sunday, 6, 2)[2]), y


def plain_script(estimator, parameter, values, features=FEATURES):
    """Each fold's choice, and all the predictions and signals."""
    x, classifies = features.astype(float), is_classifier(estimator)

    def predictions(value, train, y):
        model = clone(estimator).set_params(**{parameter: value}).fit(x[train], y[train])
        return pd.Series(model.predict_proba(x)[:, 1] if classifies else model.predict(x), x.index)

    def loss(value, train, cv, y):
        p, y = predictions(value, train, y)[cv], y[cv]
        return (-np.log(p.where(y == 1, 1 - p)) if classifies else (p - y) ** 2).mean()

    chosen, parts = [], []
    for sunday in (pd.Timestamp(fold.key) for fold in FOLDS):
        inner = inner_window(sunday, classifies)
        chosen.append(values[np.argmin([loss(value, *inner) for value in values])])
        train, scored, y = window(sunday, classifies)
        p = predictions(chosen[-1], train, y)
        signal = (p >= p[train].quantile(0.95)) & (p[train].nunique() > 1)
        parts.append(pd.DataFrame({"prediction": p, "signal": signal})[scored])
    return chosen, pd.concat(parts)


def assert_equals_script(result, chosen, expected):
    assert [float(fold.settings.partition("=")[2]) for fold in result.folds] == chosen
    found = result.predictions
    np.testing.assert_allclose(found["prediction"], expected["prediction"], rtol=1e-6, atol=1e-10)
    assert found["signal"].tolist() == expected["signal"].tolist()
    assert found["signal"].any()
