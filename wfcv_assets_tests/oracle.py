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
    times = close.index

    def label(values, train):
        high, low = values >= train.quantile(0.95), values <= train.quantile(0.05)
        return {"long": high, "short": low, "both": high | low}[side].astype(float)

    def target_of(values, train):
        clipped = values.clip(train.quantile(0.02), train.quantile(0.98))
        return label(values, train) if target == "tail" else clipped

    def usable(start, end, limit):
        inside = (times >= start) & (times < end)
        return inside & returns["value"].notna() & (returns["end"] < limit)

    def fit(sunday):
        train_start, train_end, val_start, _ = window(sunday, train_weeks, val_weeks)
        rows = usable(train_start, train_end, val_start)
        values = returns["value"][rows]
        y = target_of(values, values)
        objective = {"objective": "binary" if target == "tail" else "regression"}
        data = lgb.Dataset(features[rows].to_numpy(), y.to_numpy())
        return lgb.train(PARAMETERS | objective | lightgbm, data, max(rounds)), values, rows

    def predict(booster, rows, count):
        return booster.predict(features[rows].to_numpy(), num_iteration=count, num_threads=1)

    folds, candidates = [], []
    for step in range(-100, 100):
        sunday = pd.Timestamp("2024-01-07") + pd.Timedelta(weeks=step * val_weeks)
        train_start, _, val_start, val_end = window(sunday, train_weeks, val_weeks)
        if times[0] >= train_start + pd.Timedelta(days=5) or times[-1] < val_start:
            continue
        previous = sunday - pd.Timedelta(weeks=val_weeks)
        inner, inner_train, _ = fit(previous)
        cv = usable(*window(previous, train_weeks, val_weeks)[2:], val_start)
        truth, losses = returns["value"][cv], []
        for count in rounds:
            p, y = predict(inner, cv, count), target_of(truth, inner_train)
            log_loss = -(y * np.log(p) + (1 - y) * np.log(1 - p)) if target == "tail" else None
            losses.append((log_loss if target == "tail" else (p - y) ** 2).mean())
        chosen = rounds[int(np.argmin(losses))]

        booster, train, rows = fit(sunday)
        validation = (times >= val_start) & (times < val_end)
        for count in rounds:
            low, high = np.percentile(predict(booster, rows, count), [5, 95])
            p, known = predict(booster, validation, count), returns["value"][validation]
            if side == "short":
                level, direction = (
                    (high, -1 * (p >= high)) if target == "tail" else (low, -1 * (p <= low))
                )
            else:
                level, direction = high, 1 * (p >= high) - (p <= low) * (side == "both")
            columns = {"prediction": p, "signal": direction != 0, "direction": direction}
            columns |= {"label": label(known, train).where(known.notna()).to_numpy()}
            table = pd.DataFrame(columns, times[validation])
            candidates.append(table.assign(rounds=count, chosen=count == chosen))
            if count == chosen:
                fold = {"fold": str(sunday.date()), "rounds": chosen, "signal_threshold": level}
                fold["label_threshold"] = train.quantile(0.05 if side == "short" else 0.95)
                if side == "both":
                    fold["short_label_threshold"] = train.quantile(0.05)
                    fold["short_signal_threshold"] = low
                folds.append(fold)
    return pd.DataFrame(folds), pd.concat(candidates)
