"""Own labels, events, weights and models together equal a plain scikit-learn script."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

import wfcv_assets as wfcv
from wfcv_assets_tests.functions import examples, plain

BARS = wfcv.synthetic_bars(12, "1h", edge=0.3)
FEATURES = wfcv.builtin_features(BARS).sort_index(axis=1).astype("float32").astype(float)
LABELS, SIDES = examples.first_touch(BARS), examples.breakout(BARS)
FOLDS, VOLUME = wfcv.generate_folds(BARS, 6, 2), examples.by_volume(BARS).fillna(0)


def pipeline(last):
    fill = SimpleImputer(strategy="median", keep_empty_features=True)
    return Pipeline([("fill", fill), ("scale", StandardScaler()), ("last", last)])


def script(model, fold):
    events = LABELS.assign(gain=LABELS["outcome"] * SIDES)[SIDES != 0]
    train = events[(events.index >= fold.train_start) & (events["label_end"] < fold.val_start)]
    test = events[(events.index >= fold.val_start) & (events.index < fold.val_end)]
    weights = plain.uniqueness(train["label_end"], BARS.index) * VOLUME[train.index]
    weights *= 0.5 ** ((fold.val_start - train.index) / np.timedelta64(14, "D")).to_numpy()
    gain, classifies = train["gain"], hasattr(model, "predict_proba")
    y = gain > 0 if classifies else gain.clip(*gain.quantile([0.02, 0.98]))
    model = clone(model).fit(
        FEATURES.loc[train.index], y, last__sample_weight=weights / weights.mean()
    )
    predict = (lambda X: model.predict_proba(X)[:, 1]) if classifies else model.predict
    seen, new = (predict(FEATURES.loc[rows.index]) for rows in (train, test))
    return new, SIDES[test.index] * (new >= np.median(seen))


@pytest.mark.parametrize(
    ("last", "keys"),
    [
        (Ridge(100.0), {"target": "return", "model": "ridge", "grid": {"alpha": [100]}}),
        (Ridge(100.0), {"target": "return"}),
        (LogisticRegression(C=0.01), {"model": "logistic", "grid": {"C": [0.01]}}),
        (LogisticRegression(C=0.01), {}),
    ],
)
def test_a_weighted_meta_label_equals_a_plain_script(last, keys):
    keys = {"model": pipeline(last), "weights": [VOLUME, "uniqueness"], "half_life": "14D"} | keys
    result = wfcv.run_cv_pipeline(FEATURES, LABELS, FOLDS, events=SIDES, workers=1, **keys)
    for fold in FOLDS:
        predictions, directions = script(pipeline(last), fold)
        found = result.predictions.loc[directions.index]
        np.testing.assert_allclose(found["prediction"], predictions, rtol=1e-4, atol=1e-8)
        assert found["direction"].tolist() == directions.tolist()
