"""Labels, events and weights in plain pandas and LightGBM. It imports nothing from wfcv."""

import lightgbm as lgb
import numpy as np
import pandas as pd

from wfcv_assets_tests.oracle import PARAMETERS


def uniqueness(label_end, times):
    held = pd.DataFrame({ts: (times > ts) & (times <= end) for ts, end in label_end.items()})
    return held.div(held.sum(axis=1), axis=0).where(held).mean().fillna(1).to_numpy()


def meta_label(
    features, labels, sides, folds, rounds, lightgbm, weigh=None, percentiles=(None, 50)
):
    """Each validation bar's prediction and direction. `weigh` takes the training rows."""
    rows = labels.assign(gain=labels["outcome"] * sides)[sides != 0]
    features = features[sorted(features)].astype("float32")

    def between(table, start, end):
        return table[(table.index >= start) & (table.index < end)]

    def usable(start, end, limit):
        return between(rows, start, end).dropna().query("label_end < @limit")

    def fit(window):
        train = usable(window.train_start, window.train_end, window.val_start)
        least = 1e-300 if percentiles[0] is None else np.percentile(train["gain"], percentiles[0])
        weights = None if weigh is None else (w := np.asarray(weigh(train))) / w.mean()
        data = lgb.Dataset(features.loc[train.index], train["gain"] >= least, weight=weights)
        parameters = PARAMETERS | {"objective": "binary"} | lightgbm
        return lgb.train(parameters, data, max(rounds)), train, least

    def predict(booster, table, count):
        return booster.predict(features.loc[table.index], num_iteration=count, num_threads=1)

    parts = []
    for fold in folds:
        inner, _, least = fit(fold.inner)
        cv = usable(fold.inner.val_start, fold.inner.val_end, fold.val_start)
        chances = [predict(inner, cv, count) for count in rounds]
        losses = [-np.log(np.where(cv["gain"] >= least, p, 1 - p)).mean() for p in chances]
        chosen, (booster, train, _) = rounds[np.argmin(losses)], fit(fold)
        threshold = np.percentile(predict(booster, train, chosen), percentiles[1])
        side = between(sides, fold.val_start, fold.val_end)
        p = pd.Series(predict(booster, side, chosen), side.index).where(side != 0)
        parts.append(pd.DataFrame({"prediction": p, "direction": side * (p >= threshold)}))
    return pd.concat(parts)
