"""The method written out plainly with pandas and LightGBM. It imports nothing from wfcv."""

import lightgbm as lgb
import numpy as np
import pandas as pd

ZONE = "America/Chicago"
PARAMETERS = {
    "learning_rate": 0.01,
    "max_depth": 5,
    "num_leaves": 31,
    "min_child_weight": 15,
    "reg_lambda": 2,
    "colsample_bytree": 0.7,
    "subsample": 0.8,
    "subsample_freq": 1,
    "seed": 1,
    "deterministic": True,
    "force_row_wise": True,
    "num_threads": 1,
    "verbose": -1,
}


def returns_of(close, horizon):
    """For bars with none missing."""
    if horizon.endswith("bars"):
        rows = int(horizon.split()[0])
        end = close.index.to_series().shift(-rows)
        return pd.DataFrame({"value": close.pct_change(rows).shift(-rows), "end": end})
    end = close.index + pd.Timedelta(horizon)
    return pd.DataFrame({"value": close.reindex(end).to_numpy() / close - 1, "end": end})


def window(sunday, train_weeks, val_weeks):
    def chicago(weeks, days, hour):
        return (sunday + pd.Timedelta(days=7 * weeks + days, hours=hour)).tz_localize(ZONE)

    train = chicago(-train_weeks, 0, 17), chicago(0, -2, 16)
    return *train, chicago(0, 0, 17), chicago(val_weeks, -2, 16)


def walk_forward(features, close, horizon, side, target, train_weeks, val_weeks, rounds, lightgbm):
    """Each fold's decisions, and the predictions of every candidate."""
    returns, features = returns_of(close, horizon), features[sorted(features)].astype("float32")
    times, percentile = close.index, 95 if side == "long" else 5

    def label(values, threshold):
        return (values >= threshold if side == "long" else values <= threshold).astype(float)

    def usable(start, end, limit):
        inside = (times >= start) & (times < end)
        return inside & returns["value"].notna() & (returns["end"] < limit)

    def fit(sunday):
        train_start, train_end, val_start, _ = window(sunday, train_weeks, val_weeks)
        rows = usable(train_start, train_end, val_start)
        values = returns["value"][rows]
        threshold = values.quantile(percentile / 100)
        y = label(values, threshold) if target == "tail" else values
        objective = {"objective": "binary" if target == "tail" else "regression"}
        data = lgb.Dataset(features[rows].to_numpy(), y.to_numpy())
        return lgb.train(PARAMETERS | objective | lightgbm, data, max(rounds)), threshold, rows

    def predict(booster, rows, count):
        return booster.predict(features[rows].to_numpy(), num_iteration=count, num_threads=1)

    folds, candidates = [], []
    for step in range(-100, 100):
        sunday = pd.Timestamp("2024-01-07") + pd.Timedelta(weeks=step * val_weeks)
        train_start, _, val_start, val_end = window(sunday, train_weeks, val_weeks)
        if times[0] >= train_start + pd.Timedelta(days=5) or times[-1] < val_start:
            continue
        previous = sunday - pd.Timedelta(weeks=val_weeks)
        inner, inner_threshold, _ = fit(previous)
        cv = usable(*window(previous, train_weeks, val_weeks)[2:], val_start)
        truth, losses = returns["value"][cv], []
        for count in rounds:
            p, y = predict(inner, cv, count), label(truth, inner_threshold)
            log_loss = -(y * np.log(p) + (1 - y) * np.log(1 - p)) if target == "tail" else None
            losses.append((log_loss if target == "tail" else (p - truth) ** 2).mean())
        chosen = rounds[int(np.argmin(losses))]

        booster, threshold, rows = fit(sunday)
        validation = (times >= val_start) & (times < val_end)
        low = side == "short" and target == "return"
        for count in rounds:
            level = np.percentile(predict(booster, rows, count), 5 if low else 95)
            p = predict(booster, validation, count)
            columns = {"prediction": p, "signal": p <= level if low else p >= level}
            known = returns["value"][validation]
            columns |= {"label": label(known, threshold).where(known.notna()).to_numpy()}
            table = pd.DataFrame(columns, times[validation])
            candidates.append(table.assign(rounds=count, chosen=count == chosen))
            if count == chosen:
                folds.append((str(sunday.date()), threshold, level, chosen))
    names = ["fold", "label_threshold", "signal_threshold", "rounds"]
    return pd.DataFrame(folds, columns=names), pd.concat(candidates)
