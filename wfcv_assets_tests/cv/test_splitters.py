import numpy as np
import pandas as pd
import purgedcv
import pytest
from sklearn.linear_model import Lasso, LassoCV, Ridge
from sklearn.model_selection import GridSearchCV, cross_validate

from wfcv_assets.cv.folds import generate_folds
from wfcv_assets.cv.labels import compute_fold_labels
from wfcv_assets.cv.nested import NestedTimeSeriesSplit, nested_cross_validate
from wfcv_assets.cv.splitters import WalkForwardSplit
from wfcv_assets.errors import WfcvError
from wfcv_assets.market.synthetic import synthetic_bars
from wfcv_assets.targets.returns import forward_returns

NOONS = pd.bdate_range("2024-01-08 12:00", periods=15, normalize=False, tz="America/Chicago")
THREE_WEEKS = pd.DataFrame({"x": range(15)}, index=NOONS)


def as_lists(splits):
    return [(train.tolist(), test.tolist()) for train, test in splits]


def linear_problem(index, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.standard_normal((len(index), 3)), index, columns=list("abc"))
    return X, 2 * X["a"] + 0.1 * rng.standard_normal(len(index))


@pytest.fixture(scope="module")
def bars():
    return synthetic_bars(12, "1h")


@pytest.mark.parametrize(
    ("settings", "first", "second"),
    [
        ({"horizon": "1h"}, [0, 1, 2, 3, 4], [5, 6, 7, 8, 9]),
        ({"horizon": "3 bars"}, [0, 1], [5, 6]),
        ({"horizon": "3D"}, [0, 1], [5, 6]),  # it may have been counted in rows
        # Thursday's label ends exactly on Sunday's open.
        ({"returns": NOONS.to_series() + pd.Timedelta("77h")}, [0, 1, 2], [5, 6, 7]),
        ({"horizon": "1h", "gap": "1D"}, [0, 1, 2, 3], [5, 6, 7, 8]),
        ({"horizon": "3 bars", "window": "expanding"}, [0, 1], [0, 1, 2, 3, 4, 5, 6]),
    ],
)
def test_walk_forward_indices(settings, first, second):
    splitter = WalkForwardSplit(1, 1, **settings)
    assert as_lists(splitter.split(THREE_WEEKS)) == [
        (first, [5, 6, 7, 8, 9]),
        (second, [10, 11, 12, 13, 14]),
    ]
    assert splitter.get_n_splits(THREE_WEEKS) == 2


def test_positions_follow_the_order_of_x():
    train, test = next(WalkForwardSplit(1, 1, horizon="3 bars").split(THREE_WEEKS[::-1]))
    assert (train.tolist(), test.tolist()) == ([14, 13], [9, 8, 7, 6, 5])


def test_a_fold_with_no_rows_is_left_out():
    noons = pd.bdate_range(NOONS[0], periods=20, normalize=False)
    X = pd.DataFrame({"x": 0}, index=noons.delete(slice(5, 10)))
    splits = as_lists(WalkForwardSplit(1, 1, horizon="1h").split(X))
    assert splits == [([5, 6, 7, 8, 9], [10, 11, 12, 13, 14])]


@pytest.mark.parametrize("horizon", ["2h", "30 bars", "3D"])
def test_training_rows_are_the_platforms_whatever_was_dropped(bars, horizon):
    returns = forward_returns(bars, horizon)
    X = bars.iloc[140:].sample(frac=0.7, random_state=0).sort_index()
    splits = WalkForwardSplit(4, 2, returns=returns).split(X)
    for fold, (train, test) in zip(generate_folds(bars, 4, 2), splits, strict=True):
        labels = compute_fold_labels(returns, fold, "long")
        assert list(X.index[train]) == list(labels.train.index.intersection(X.index))
        assert list(X.index[test]) == list(labels.validation.index.intersection(X.index))


def test_counting_bars_over_dropped_rows_never_keeps_a_label_that_reaches_validation(bars):
    label_end = forward_returns(bars, "30 bars")["label_end"]
    X = bars.sample(frac=0.5, random_state=0).sort_index()
    splits = WalkForwardSplit(4, 2, horizon="30 bars").split(X)
    for fold, (train, _) in zip(generate_folds(X, 4, 2), splits, strict=True):
        assert label_end[X.index[train]].max() < fold.val_start


@pytest.mark.parametrize("seed", range(5))
def test_the_purge_agrees_with_purgedcv(bars, seed):
    times = bars.index.to_series()
    # purgedcv keeps a label that ends exactly on the boundary, so let none end on the hour.
    hours = np.random.default_rng(seed).integers(0, 200, len(times)) + 0.5
    ends = times + pd.to_timedelta(hours, unit="h")
    splits = WalkForwardSplit(4, 2, returns=ends).split(bars)
    for fold, (train, test) in zip(generate_folds(bars, 4, 2), splits, strict=True):
        window = np.flatnonzero(times.between(fold.train_start, fold.train_end, "left"))
        assert train.tolist() == purgedcv.purge(window, test, times, ends).tolist()
        assert len(train) < len(window)


def test_walk_forward_inside_scikit_learn(bars):
    X, y = linear_problem(bars.index)
    splitter = WalkForwardSplit(4, 2, returns=forward_returns(bars, "2h"))
    search = GridSearchCV(Ridge(), {"alpha": [1e4, 0.1]}, cv=splitter).fit(X, y)
    assert (search.best_params_, search.n_splits_) == ({"alpha": 0.1}, 4)
    scores = cross_validate(Ridge(0.1), X, y, cv=splitter)["test_score"]
    assert scores.mean() == pytest.approx(search.best_score_)
    assert LassoCV(alphas=5, cv=list(splitter.split(X))).fit(X, y).mse_path_.shape == (5, 4)
    with pytest.raises(WfcvError, match=r"pass cv=list\(splitter.split\(X\)\)"):
        LassoCV(cv=splitter).fit(X, y)


@pytest.mark.parametrize(
    ("settings", "X", "message"),
    [
        ({}, THREE_WEEKS, "cannot purge without knowing when labels end"),
        ({"returns": THREE_WEEKS["x"]}, THREE_WEEKS, "do not say when their labels end"),
        ({"horizon": "soon"}, THREE_WEEKS, "'soon' is not a horizon"),
        ({"horizon": "1h", "window": "roling"}, THREE_WEEKS, "Did you mean 'rolling'"),
        ({"horizon": "1h"}, THREE_WEEKS.tz_localize(None), "timezone-aware"),
        ({"horizon": "1h"}, THREE_WEEKS[:5], "Too little data"),
        ({"horizon": "9 bars"}, THREE_WEEKS, "No fold has rows"),
        ({"horizon": "1h", "returns": THREE_WEEKS["x"].shift(1, "h")}, THREE_WEEKS, "in common"),
    ],
)
def test_walk_forward_refusals(settings, X, message):
    with pytest.raises(WfcvError, match=message):
        WalkForwardSplit(1, 1, **settings).split(X)


def test_repr_shows_the_settings():
    assert (
        repr(WalkForwardSplit(8, horizon="1h")) == "WalkForwardSplit(train_weeks=8, horizon='1h')"
    )


def test_nested_windows_of_a_year():
    days = pd.date_range("2018-01-01", "2018-12-31")
    spans = [
        [f"{days[rows[0]]:%m-%d} to {days[rows[-1]]:%m-%d}" for rows in (train, cv, test)]
        for _, test, [(train, cv)] in NestedTimeSeriesSplit(3).split(days.to_frame())
    ]
    assert spans == [
        ["01-01 to 03-14", "03-15 to 05-26", "05-27 to 08-07"],
        ["01-01 to 05-26", "05-27 to 08-07", "08-08 to 10-19"],
        ["01-01 to 08-07", "08-08 to 10-19", "10-20 to 12-31"],
    ]


def test_the_gap_purges_both_boundaries_and_spare_rows_train():
    [(train_cv, test, inner_cv)] = NestedTimeSeriesSplit(1, gap=2).split(np.zeros(14))
    assert train_cv.tolist() == [0, 1, 2, 3, 4, 5, 6, 7]
    assert as_lists(inner_cv) == [([0, 1, 2, 3], [6, 7])]
    assert test.tolist() == [10, 11, 12, 13]


@pytest.mark.parametrize(
    ("settings", "X", "message"),
    [
        ({"n_splits": 0}, range(9), "n_splits must be a whole number, 1 or more, not 0"),
        ({"gap": "1h"}, range(9), "gap must be a whole number, 0 or more, not '1h'"),
        ({"n_splits": 3, "gap": 1}, range(9), "9 rows are too few .* 10 are needed"),
        ({"n_splits": 2}, THREE_WEEKS[::-1], "not in time order"),
    ],
)
def test_nested_refusals(settings, X, message):
    with pytest.raises(WfcvError, match=message):
        list(NestedTimeSeriesSplit(**settings).split(X))


def test_nested_cross_validate_equals_lassocv_on_each_fold():
    X, y = linear_problem(pd.date_range("2018-01-01", "2018-12-31"))
    alphas, splitter = [1.0, 0.1, 0.001], NestedTimeSeriesSplit(3, gap=2)
    result = nested_cross_validate(Lasso(), X, y, {"alpha": alphas}, cv=splitter)
    expected = []
    for (train_cv, test, inner_cv), best in zip(splitter.split(X), result.best_params, strict=True):
        lasso = LassoCV(alphas=alphas, cv=inner_cv).fit(X.iloc[train_cv], y.iloc[train_cv])
        assert best == {"alpha": lasso.alpha_}
        expected.append(lasso.score(X.iloc[test], y.iloc[test]))
    assert result.scores == pytest.approx(expected)
    assert result.mean == pytest.approx(np.mean(expected))


def test_test_rows_and_purged_rows_reach_no_fit():
    X, y = linear_problem(pd.RangeIndex(90))

    def fitted(target):
        splitter = NestedTimeSeriesSplit(1, gap=3)
        result = nested_cross_validate(Lasso(), X, target, {"alpha": [1, 0.01]}, cv=splitter)
        return result.estimators[0].coef_.tolist()

    assert fitted(y.where(y.index < 57, 1000)) == fitted(y)
    assert fitted(y.where(y.index < 56, 1000)) != fitted(y)


def test_misaligned_x_and_y_are_refused():
    X, y = linear_problem(pd.RangeIndex(90))
    with pytest.raises(WfcvError, match="different indexes"):
        nested_cross_validate(Lasso(), X[1:], y[:-1], {}, cv=NestedTimeSeriesSplit(2))
