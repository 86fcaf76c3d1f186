"""Evidence made from synthetic bars, mostly with a simple rule in place of a model."""

from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.harness.markets import SCORES, strongest
from wfcv_assets import builtin_features, generate_folds, run_cv_pipeline
from wfcv_assets.evaluation.evidence import Evidence
from wfcv_assets.market.sessions import CME_GLOBEX
from wfcv_assets.market.synthetic import synthetic_bars
from wfcv_assets.targets.returns import forward_returns
from wfcv_assets.targets.task import Task

WEEK = pd.Timedelta(weeks=1)


def market(weeks=12, bar_size="15min", horizon="4 bars", outcome="return", **walk):
    """The returns table of a synthetic market, with its opens and closes."""
    bars = synthetic_bars(weeks, bar_size, **walk)[["open", "close"]]
    table = forward_returns(bars, horizon, outcome=outcome).join(bars)
    return table.assign(outcome=table.get("outcome", table["forward_return"]))


def rule_evidence(table, rule="momentum", side="long", target="tail", fold_weeks=2, **changes):
    """Signal on a rule's strongest scores."""
    task = Task(side=side, target=target)
    strength = (SCORES[rule](table) if isinstance(rule, str) else rule).fillna(0)
    number = ((table.index - table.index[0]) // (fold_weeks * WEEK)).to_numpy()
    starts = table.index[0] + pd.to_timedelta(np.arange(number[-1] + 1) * fold_weeks * 7, "D")
    names = starts.strftime("%Y-%m-%d")
    threshold = table["outcome"].quantile(task.label_percentile / 100)
    oos = table.assign(
        fold=pd.Categorical.from_codes(number, names),
        prediction=task.prediction_direction * strength,
        direction=task.direction * strongest(strength),
        label=task.labels(table["outcome"].to_numpy(), threshold),
    )
    folds = {
        "fold": names,
        "fold_id": np.arange(len(names)) + 1,
        "train_start": starts - 8 * WEEK,
        "train_end": starts,
        "val_start": starts,
        "val_end": starts + fold_weeks * WEEK,
        "complete": names != names[-1],
        "status": "ok",
        "label_threshold": threshold,
        "signal_threshold": strength.quantile(0.95),
        "rounds": 30,
        "settings": "",
        "train_rows": 5000,
        "rows_purged": 4,
        "note": "",
    }
    fields = {
        "name": f"rule_{side}",
        "dataset": "synthetic",
        "task": task,
        "session": CME_GLOBEX,
        "horizon": "4 bars",
        "entry_delay": 0,
        "unit": "percent",
        "trials": 1,
        "settings": {"side": side},
        "notes": [],
        "bars": table[["open", "close"]],
        "oos": oos.reset_index(),
        "folds": pd.DataFrame(folds),
        "candidate_scores": candidate_scores(names),
        "features": feature_table(names),
    }
    return Evidence(**fields | changes)


def two_sided_evidence(table, rule="momentum", **changes):
    """Long on a rule's highest scores and short on its lowest, as with `side = "both"`."""
    long = rule_evidence(table, rule, target="return", **changes)
    task, oos = Task(side="both", target="return", outcome="scaled"), long.oos
    high, low = oos["outcome"].quantile([0.95, 0.05])
    direction = oos["direction"] - strongest(-oos["prediction"])
    label = task.labels(oos["outcome"].to_numpy(), high, low)
    folds = long.folds.assign(short_label_threshold=low, short_signal_threshold=-0.01)
    return replace(long, task=task, oos=oos.assign(direction=direction, label=label), folds=folds)


def candidate_scores(folds, rounds=(10, 20, 30), grid=("",)):
    """Losses that fall with the rounds, so that every fold chooses the last candidate."""
    keys = {"fold": folds, "settings": grid, "rounds": rounds}
    table = pd.MultiIndex.from_product(keys.values(), names=list(keys)).to_frame(index=False)
    chosen = (table["rounds"] == rounds[-1]) & (table["settings"] == grid[-1])
    return table.assign(cv_loss=1 / table["rounds"], oos_loss=2 / table["rounds"], chosen=chosen)


def feature_table(folds, names=("a", "b", "c")):
    """Gains of 1, 2, 3, … in every fold."""
    table = pd.MultiIndex.from_product([folds, names], names=["fold", "feature"])
    gain = np.tile(np.arange(len(names)) + 1.0, len(folds))
    return table.to_frame(index=False).assign(gain=gain, drift=gain / 10)


def model_evidence(weeks=30, side="long", target="tail", **walk):
    """Evidence whose signals come from LightGBM, walked forward on the built-in features."""
    bars = synthetic_bars(weeks, "15min", **walk)
    table = forward_returns(bars, "4 bars").eval("outcome = forward_return")
    result = run_cv_pipeline(
        builtin_features(bars),
        table,
        generate_folds(bars.index, train_weeks=8, val_weeks=8),
        side,
        target=target,
        rounds=[20],
        lightgbm={"learning_rate": 0.1, "max_bin": 31},
        workers=1,
    )
    decided = result.predictions[["fold", "prediction", "direction", "label"]]
    scored = table.join(bars[["open", "close"]]).join(decided, how="inner")
    frame = rule_evidence(scored, scored["prediction"], side, target, fold_weeks=8)
    folds = frame.folds.assign(
        fold=[fold.fold.key for fold in result.folds],
        label_threshold=[fold.label_threshold for fold in result.folds],
    )
    return replace(frame, oos=scored.reset_index(), folds=folds)
