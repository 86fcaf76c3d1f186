"""What the default thinning loses on each kind of experiment, in memory and on a few folds."""

from argparse import Namespace
from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import wfcv_assets as wfcv
from benchmarks.harness import label
from benchmarks.harness.edges import HELD_OUT, caught_t, planted, stretch
from benchmarks.harness.kinds import KINDS, OWN_LABEL
from benchmarks.harness.table import Row, progress, target
from wfcv_assets.cv.pipeline import CvResult

_HORIZON_BARS, _STRENGTH, _VAL_WEEKS = 15, 8, 13
_FIRST_SEED = 1_000  # the rule of thinning was tuned on lower ones, and on other shapes
NOTES = [
    f"Each case is two folds of {_VAL_WEEKS} weeks, with a horizon of {_HORIZON_BARS} bars. Each "
    "pair of figures is with `thin = 1`, then with the default.",
    "A classifier's AUC is a mean over folds of the real bars. A regression's planted t is a mean "
    "over the held-out shapes of `benchmarks.power`, and ± is the standard error of its change.",
]


class Found(NamedTuple):
    score: float
    signal_rate: float
    step: float


def loss_row(history: pd.DataFrame, kind: str, options: Namespace) -> Row:
    keys = KINDS[kind] | options.set
    classifies = keys.get("target") != "return"
    cases = np.array(list((_aucs if classifies else _planted_ts)(history, keys, options.seeds)))
    exact, thinned = (Found(*means) for means in cases.mean(axis=0))
    if classifies:
        scores = f"AUC {exact.score:.4f}, {thinned.score:.4f}"
        change = target(f"{thinned.score - exact.score:+.4f}", thinned.score >= exact.score - 0.004)
    else:
        scores = f"Planted t {exact.score:.2f}, {thinned.score:.2f}"
        changes = pd.Series(cases[:, 1, 0] - cases[:, 0, 0]) / exact.score
        change = target(f"{changes.mean():+.1%} ± {changes.sem():.1%}", changes.mean() >= -0.05)
    return {
        "Kind": kind,
        "Cases": str(len(cases)),
        "One row in": f"{thinned.step:.0f}",
        "Score": scores,
        "Change": change,
        "Signal rate": f"{exact.signal_rate:.2%}, {thinned.signal_rate:.2%}",
    }


def _aucs(history: pd.DataFrame, keys: dict[str, Any], seeds: int) -> Iterator[list[Found]]:
    def auc(oos: pd.DataFrame) -> float:
        folds = oos.dropna(subset="label").groupby("fold")
        return np.mean([roc_auc_score(rows["label"], rows["prediction"]) for _, rows in folds])

    for seed in range(_FIRST_SEED, _FIRST_SEED + seeds):
        bars, folds = stretch(history, seed, 2, _VAL_WEEKS)
        yield [_found(auc(one.predictions), one) for one in _both_ways(bars, folds, keys)]


def _planted_ts(history: pd.DataFrame, keys: dict[str, Any], seeds: int) -> Iterator[list[Found]]:
    for seed, (_, shape) in enumerate(product(range(seeds), HELD_OUT), _FIRST_SEED):
        real, folds = stretch(history, seed, 2, _VAL_WEEKS)
        bars = planted(real, shape, _HORIZON_BARS, _STRENGTH, seed)
        noise, total = (_returns(one)["forward_return"] for one in (real, bars))
        results = _both_ways(bars, folds, keys)
        found = [_found(caught_t(one.signals, noise, total), one) for one in results]
        progress(f"{shape.__name__} {seed}: {found[0].score:.2f}, {found[1].score:.2f}")
        yield found


def _both_ways(bars: pd.DataFrame, folds: list, keys: dict[str, Any]) -> list[CvResult]:
    others = {"side": "long"} | keys
    features, returns = wfcv.builtin_features(bars), _returns(bars, others.pop("outcome", "return"))
    return [
        wfcv.run_cv_pipeline(features, returns, folds, **others, thin=thin) for thin in (1, "auto")
    ]


def _returns(bars: pd.DataFrame, outcome: str = "return") -> pd.DataFrame:
    given = label.build if outcome == OWN_LABEL else outcome
    return wfcv.forward_returns(bars, f"{_HORIZON_BARS} bars", outcome=given)


def _found(score: float, result: CvResult) -> Found:
    return Found(score, result.signals.mean(), np.mean([one.fit.thin for one in result.folds]))
