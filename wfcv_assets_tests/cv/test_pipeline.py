import subprocess
import sys
from itertools import product

import numpy as np
import pandas as pd
import pytest

import wfcv_assets as wfcv
from wfcv_assets import WfcvError
from wfcv_assets.market.synthetic import replace_future
from wfcv_assets_tests import oracle
from wfcv_assets_tests.sandbox import HISTORY, QUICK, until

BARS = until("2023-04-26")
MODEL = {name: QUICK[name] for name in ("rounds", "lightgbm")}
OPTIONS = {
    "plain": {},
    "thinned": {"model": {"thin": 3}},
    "grid": {"model": {"grid": {"num_leaves": [2, 8]}}},
    "regression": {"model": {"target": "return"}},
    "scaled": {"returns": {"outcome": "scaled"}},
    "both": {"side": "both", "returns": {"outcome": "scaled"}, "model": {"target": "return"}},
    "both barriers, thinned": {
        "side": "both",
        "returns": {"outcome": "barrier"},
        "model": {"target": "return", "thin": 2, "clip_percentile": 90},
    },
    "barrier": {"returns": {"outcome": "barrier", "barrier": 1.0}},
    "delayed": {"returns": {"entry_delay": 2}},
    "hours": {"returns": {"hours": "08:30-15:00"}},
    "gap": {"folds": {"gap": "1D"}},
    "expanding": {"folds": {"window": "expanding"}},
}


def walk(bars=BARS, horizon="6 bars", side="long", returns=None, folds=None, model=None):
    return wfcv.run_cv_pipeline(
        wfcv.builtin_features(bars),
        wfcv.forward_returns(bars, horizon, **returns or {}),
        wfcv.generate_folds(bars, 6, 2, **folds or {}),
        side,
        **MODEL | (model or {}),
    )


def decisions(fold):
    return fold.label_threshold, fold.signal_threshold, fold.rounds, fold.fit.model


@pytest.mark.parametrize("horizon", ["30 bars", "3D"])
@pytest.mark.parametrize(
    ("side", "target"), [*product(["long", "short"], ["tail", "return"]), ("both", "return")]
)
def test_equals_the_oracle(side, target, horizon):
    found = walk(BARS, horizon, side, model={"target": target, "thin": 1})
    features = wfcv.builtin_features(BARS)
    folds, rows = oracle.walk_forward(features, BARS["close"], horizon, side, target, 6, 2, **MODEL)
    assert all(fold.rows_purged for fold in found.folds)
    assert [(f.fold.key, f.rounds) for f in found.folds] == list(
        zip(folds["fold"], folds["rounds"], strict=True)
    )
    for name in folds.filter(like="threshold"):
        np.testing.assert_allclose([getattr(f, name) for f in found.folds], folds[name], atol=1e-12)
    expected = rows[rows["chosen"]]
    assert found.predictions.index.equals(expected.index)
    np.testing.assert_allclose(found.predictions["prediction"], expected["prediction"], atol=1e-12)
    np.testing.assert_array_equal(found.signals, expected["signal"])
    for name in ("direction", "label"):
        np.testing.assert_array_equal(found.predictions[name], expected[name])


@pytest.mark.parametrize("option", OPTIONS)
@pytest.mark.parametrize("horizon", ["6 bars", "3D"])
def test_the_future_changes_nothing_before_it(option, horizon):
    bars = until("2023-03-30").assign(known_at=lambda table: table.index + pd.Timedelta("1h"))
    before = walk(bars, horizon, **OPTIONS[option]).predictions
    boundary = pd.Timestamp("2023-03-19 18:00", tz="America/Chicago")
    for cut in (boundary, boundary + pd.Timedelta("17h")):
        for other in (replace_future(bars, cut), bars[bars["known_at"] <= cut]):
            after = walk(other, horizon, **OPTIONS[option]).predictions
            past = [
                t.loc[t["known_at"] <= cut, ["prediction", "threshold", "direction"]]
                for t in (before, after)
            ]
            pd.testing.assert_frame_equal(*past, check_exact=True)
            assert not after["prediction"].equals(before["prediction"])


def test_validation_rows_reach_no_decision_of_their_fold():
    features, returns = wfcv.builtin_features(BARS), wfcv.forward_returns(BARS, "6 bars")
    folds = wfcv.generate_folds(BARS, 6, 2)[:3]
    inside = (BARS.index >= folds[2].val_start) & (BARS.index < folds[2].val_end)
    plain = wfcv.run_cv_pipeline(features, returns, folds, "long", **MODEL)

    blown_up = features.mul(np.where(inside, 1000, 1), axis=0)
    scaled = wfcv.run_cv_pipeline(blown_up, returns, folds, "long", **MODEL)
    assert decisions(scaled.folds[2]) == decisions(plain.folds[2])

    returns.loc[inside, "forward_return"] = np.random.default_rng(0).permutation(
        returns["forward_return"][inside]
    )
    shuffled = wfcv.run_cv_pipeline(features, returns, folds, "long", **MODEL)
    assert decisions(shuffled.folds[2]) == decisions(plain.folds[2])
    assert shuffled.predictions["prediction"].equals(plain.predictions["prediction"])
    assert not shuffled.predictions["label"].equals(plain.predictions["label"])


def test_a_fold_does_not_depend_on_the_others_or_on_column_order():
    features, returns = wfcv.builtin_features(BARS), wfcv.forward_returns(BARS, "6 bars")
    folds = wfcv.generate_folds(BARS, 6, 2)
    alone = wfcv.run_cv_pipeline(
        features.iloc[:, ::-1], returns, folds[3:4], "long", workers=1, **MODEL
    )
    pd.testing.assert_frame_equal(
        alone.predictions, walk().predictions.loc[alone.predictions.index]
    )


def test_volume_that_begins_later_changes_no_earlier_prediction():
    late = BARS.assign(volume=BARS["volume"].where(BARS.index > "2023-04-20"))
    with_volume, without = (walk(bars).predictions for bars in (late, BARS.drop(columns="volume")))
    assert with_volume["prediction"].equals(without["prediction"])


@pytest.mark.parametrize("target", ["tail", "return"])
@pytest.mark.parametrize(("side", "direction"), [("long", 1), ("short", -1)])
def test_signals_find_a_planted_effect_and_no_other(side, direction, target):
    def t_statistic(edge):
        bars = wfcv.synthetic_bars(16, "15min", edge=edge, seed=3)
        oos = walk(bars, "1 bar", side, model={"target": target, "rounds": [10]}).predictions
        moves = direction * oos.loc[oos["signal"], "forward_return"]
        return moves.mean() / moves.sem()

    assert t_statistic(edge=0.6) > 4
    assert abs(t_statistic(edge=0)) < 2.5


def test_a_grid_is_chosen_by_cv_loss():
    for fold in walk(model={"grid": {"num_leaves": [2, 8], "lambda_l2": [0, 50]}}).folds:
        scores = fold.candidate_scores
        best = scores.loc[scores["cv_loss"].idxmin()]
        assert (len(scores), fold.rounds, fold.settings) == (12, best["rounds"], best["settings"])
        assert f"num_leaves={fold.fit.parameters['num_leaves']}" in fold.settings


def test_ties_go_to_the_fewest_rounds():
    stunted = {
        "learning_rate": 1,
        "min_child_weight": 1,
        "min_gain_to_split": 25,
        "bagging_freq": 0,
    }
    for fold in walk(model={"rounds": [200, 300], "lightgbm": stunted}).folds:
        assert (fold.candidate_scores["cv_loss"].nunique(), fold.rounds) == (1, 200)


def test_no_fold_is_scored_until_half_of_its_training_weeks_follow_a_hole():
    bars = HISTORY[(HISTORY.index < "2023-03-04") | (HISTORY.index > "2023-05-06")]
    result = walk(bars)
    folds = {fold.fold.key: fold for fold in result.folds}
    # They train on one, three and five weeks of six.
    assert [folds[key].status for key in ("2023-05-14", "2023-05-28", "2023-06-11")] == [
        *("empty", "ok", "ok")
    ]
    assert folds["2023-05-14"].note == "no returns in most weeks of its training window"
    assert set(result.predictions["fold"]) == {"2023-02-19", "2023-05-28", "2023-06-11"}
    splits = wfcv.WalkForwardSplit(6, 2, horizon="6 bars").split(bars)
    assert [bars.index[test[0]] for _, test in splits] == [
        rows.index[0] for _, rows in result.predictions.groupby("fold")
    ]


def test_a_single_training_row_after_a_hole_stops_no_other_fold():
    bars = HISTORY[(HISTORY.index < "2023-03-04") | (HISTORY.index >= "2023-05-12 19:00")]
    last = walk(bars, "1 bar").folds[-3:]
    assert (last[0].train_rows, [fold.status for fold in last]) == (1, ["empty", "empty", "ok"])


def test_with_no_inner_model_the_middle_candidate_is_used():
    features, returns = wfcv.builtin_features(BARS), wfcv.forward_returns(BARS, "6 bars")
    folds = wfcv.generate_folds(BARS, 2, 2)[:1]
    [fold] = wfcv.run_cv_pipeline(features, returns, folds, "long", **MODEL).folds
    assert (fold.rounds, fold.note) == (8, "no inner model, so the middle candidate")


def test_all_constant_fits_name_the_settings():
    with pytest.raises(WfcvError, match=r"Every fit is constant.*min_child_weight"):
        walk(model={"lightgbm": {"min_child_weight": 1e6}})


def test_a_positional_setting_needs_columns_in_the_models_order():
    features = wfcv.builtin_features(BARS)[["volatility_24", "momentum_6"]]
    returns, folds = wfcv.forward_returns(BARS, "4h"), wfcv.generate_folds(BARS, 6, 2)
    with pytest.raises(WfcvError, match="in order of name"):
        wfcv.run_cv_pipeline(features, returns, folds, "long", lightgbm={"mc": [1, 0]})


def test_zero_rounds_are_refused():
    with pytest.raises(WfcvError, match="rounds: 0 is under 1"):
        walk(model={"rounds": [0, 100]})


def test_assembly_refuses_rows_that_are_not_out_of_sample():
    first = wfcv.generate_folds(BARS, 6, 2)[0]
    inside = BARS.loc[first.val_start : first.val_end, "close"]
    with pytest.raises(WfcvError, match="outside its validation window"):
        wfcv.assemble_oos_predictions([(first, BARS["close"])])
    with pytest.raises(WfcvError, match="twice"):
        wfcv.assemble_oos_predictions([(first, inside), (first, inside)])


def test_the_api_loads_no_dagster():
    code = "from wfcv_assets import *; import sys; sys.exit('dagster' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
