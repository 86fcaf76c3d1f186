"""Events and weights from Python: equal to a plain script, and checked for look-ahead."""

import numpy as np
import pandas as pd
import pytest

import wfcv_assets as wfcv
from wfcv_assets.cv.thinning import Thinning
from wfcv_assets.cv.training import Features, training_set
from wfcv_assets.targets.task import Task
from wfcv_assets.targets.weights import uniqueness
from wfcv_assets_tests.functions import examples, plain
from wfcv_assets_tests.functions.examples import ahead, breakout

BARS = wfcv.synthetic_bars(12, "1h", edge=0.3)
FEATURES, LABELS, SIDES = wfcv.builtin_features(BARS), examples.first_touch(BARS), breakout(BARS)
FOLDS = wfcv.generate_folds(BARS, 6, 2)
MODEL = {"rounds": [3, 8, 20], "lightgbm": {"learning_rate": 0.2, "min_child_weight": 1}}
VOLUME = examples.by_volume(BARS).fillna(0)
EVERY_BAR = pd.Series(1, BARS.index)


def run(*arguments, **keys):
    return wfcv.run_cv_pipeline(FEATURES, LABELS, FOLDS, *arguments, workers=1, **MODEL | keys)


def decay(train):
    return 0.5 ** ((FOLDS[-1].val_end - train.index) / pd.Timedelta(weeks=2)).to_numpy()


def unique(train):
    return plain.uniqueness(train["label_end"], BARS.index)


def all_three(train):
    return decay(train) * unique(train) * VOLUME[train.index]


CASES = {
    "own label": ({"side": "long"}, EVERY_BAR, None, (95, 95)),
    "rule": ({"events": SIDES}, SIDES, None, (None, 50)),
    "rule as both": ({"events": SIDES[SIDES != 0], "side": "both"}, SIDES, None, (None, 50)),
    "rule's tail": ({"events": SIDES, "label_percentile": 70}, SIDES, None, (70, 50)),
    "rule's shorts": ({"events": SIDES, "side": "short"}, SIDES.clip(upper=0), None, (95, 95)),
    "chosen bars": ({"events": SIDES != 0, "side": "short"}, -SIDES.abs(), None, (95, 95)),
    "half life": ({"side": "long", "half_life": "2 weeks"}, EVERY_BAR, decay, (95, 95)),
    "uniqueness": ({"side": "long", "weights": "uniqueness"}, EVERY_BAR, unique, (95, 95)),
    "everything": (
        {"events": SIDES, "weights": [VOLUME, "uniqueness"], "half_life": "14D"},
        SIDES,
        all_three,
        (None, 50),
    ),
}
ALONE = ("own label", "half life", "uniqueness")  # "everything" has these too


@pytest.mark.filterwarnings("ignore:.*leaves out the events")
@pytest.mark.parametrize(
    "case", [pytest.param(one, marks=[pytest.mark.slow] * (one in ALONE)) for one in CASES]
)
def test_equals_a_plain_script(case):
    keys, sides, weigh, percentiles = CASES[case]
    expected = plain.meta_label(FEATURES, LABELS, sides, FOLDS, *MODEL.values(), weigh, percentiles)
    found = run(**keys).predictions
    assert found.index.equals(expected.index)
    np.testing.assert_allclose(found["prediction"], expected["prediction"], rtol=1e-6)
    assert found["direction"].tolist() == expected["direction"].tolist()
    assert found["signal"].any()
    assert found["label"][found["prediction"].isna()].isna().all()


def test_a_regression_on_both_sides_follows_a_rule_that_gives_sides_and_else_chooses():
    followed = run("both", target="return", events=SIDES).predictions.query("signal")
    assert followed["direction"].eq(SIDES[followed.index]).all()
    chosen = run("both", target="return", events=SIDES != 0).predictions.query("signal")
    assert set(chosen["direction"] * SIDES[chosen.index]) == {-1, 1}


def test_rare_events_leave_no_fold_empty():
    # A burst of them every third week, so that a validation window may have none.
    events = SIDES.where(wfcv.CME_GLOBEX.weeks(BARS.index) % 3 == 0, 0)
    result = wfcv.run_cv_pipeline(FEATURES, LABELS, FOLDS, events=events, model="logistic")
    assert [fold.status for fold in result.folds] == ["ok"] * len(FOLDS)
    assert 0 in result.predictions.groupby("fold")["prediction"].count().tolist()


def test_the_splitter_trains_on_the_events_that_the_method_does():
    events = SIDES.where(wfcv.CME_GLOBEX.weeks(BARS.index) % 3 == 0, 0)
    folds = [one for one in run(events=events).folds if one.candidate_scores["oos_loss"].count()]
    splitter = wfcv.WalkForwardSplit(6, 2, returns=LABELS, events=events)
    for X in (FEATURES, FEATURES[events != 0]):
        splits = list(splitter.split(X))
        assert [len(train) for train, _ in splits] == [fold.train_rows for fold in folds]
        assert all(events[X.index[np.append(*split)]].all() for split in splits)


def test_weights_multiply_those_of_thinning():
    rows, task = LABELS.dropna(), Task.parse({"side": "long"})
    features = Features(["row"], lambda times: rows.index.searchsorted(times)[:, None])
    given = rows, task.limits(rows["outcome"].to_numpy()), features, task, Thinning(4)
    own = np.arange(len(rows)) + 1.0
    thinned, weighted = training_set(*given), training_set(*given, own)
    assert set(thinned.weights.round()) == {1, 4}
    np.testing.assert_allclose(
        weighted.weights, thinned.weights * own[thinned.features[:, 0]], 1e-6
    )


@pytest.mark.parametrize("seed", range(5))
def test_uniqueness_equals_its_definition(seed):
    rng, times = np.random.default_rng(seed), BARS.index[:80]
    rows = np.sort(rng.choice(60, 25, replace=False))
    label_end = pd.Series(times[rows + rng.integers(0, 20, 25)], times[rows])
    np.testing.assert_allclose(uniqueness(label_end, times), plain.uniqueness(label_end, times))


@pytest.mark.slow
def test_functions_give_what_their_series_do():
    by_function = run(events=breakout, weights=examples.by_volume, bars=BARS)
    pd.testing.assert_frame_equal(by_function[0], run(events=SIDES, weights=VOLUME)[0])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"events": examples.peeking_rule}, "peeking_rule: 'event' looks ahead"),
        ({"events": lambda b: breakout(b).mask(breakout(b) * ahead(b, 1) < -0.003, 0)}, "ahead"),
        ({"events": lambda bars: bars["volume"] > bars["volume"].median()}, "looks ahead"),
        ({"weights": examples.by_the_move_to_come}, "by_the_move_to_come: 'weight' looks ahead"),
        ({"weights": lambda bars: bars["volume"] / bars["volume"].sum()}, "looks ahead"),
        ({"events": lambda b: b["close"] > np.random.default_rng().normal(b["close"])}, "determ"),
        ({"events": lambda bars: bars["close"]}, r"neither \+1, 0 nor -1 on 1,380 of the bars"),
        ({"events": lambda bars: bars[["high", "low"]] > 0}, "one series, not 2 columns"),
        ({"events": lambda bars: breakout(bars).to_numpy()}, "type ndarray"),
        ({"events": breakout, "bars": None}, "bars=bars"),
        ({"events": SIDES != 0, "side": None}, "gives booleans, which name no side"),
        ({"events": SIDES.abs(), "side": "short"}, "no event on the short side"),
        ({"events": SIDES * 0}, "finds no event"),
        ({"side": "rule"}, "needs `events`"),
        ({"weights": -VOLUME}, "negative or infinite"),
        ({"weights": VOLUME * 0}, "zero or null on every training row"),
        ({"weights": "unique"}, "Did you mean 'uniqueness'"),
        ({"weights": VOLUME.to_numpy()}, "a function of the bars or a series"),
        ({"half_life": "0D"}, "longer than nothing"),
    ],
)
def test_faults_are_named(keys, message):
    with pytest.raises(wfcv.WfcvError, match=message):
        run(**{"side": "long", "bars": BARS} | keys)
