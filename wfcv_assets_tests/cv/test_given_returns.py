"""Returns with a clock horizon and no `label_end`, through each function that takes them."""

import pandas as pd
import pytest

import wfcv_assets as wfcv
from wfcv_assets_tests.sandbox import until

CLOSE = until("2023-04-05")["close"].tz_convert("America/Chicago")
DAY_HOURS = CLOSE.between_time("08:00", "11:00")


@pytest.mark.parametrize("drop_nulls", [False, True])
@pytest.mark.parametrize(
    ("close", "rows", "horizon"),
    [
        (DAY_HOURS, 3, "3h"),
        (DAY_HOURS, 1, "1h"),
        (CLOSE, 3, "3h"),
        (CLOSE, 168, "1 week"),
        (CLOSE.at_time("12:00"), 3, "3D"),
    ],
)
def test_returns_counted_in_rows_are_purged_by_the_count(close, rows, horizon, drop_nulls):
    returns = close.pct_change(rows).shift(-rows)
    returns = returns.dropna() if drop_nulls else returns
    fold = wfcv.generate_folds(close, 6, 2)[0]
    expected = close.index[close.index < fold.val_start][:-rows]

    labels = wfcv.compute_fold_labels(returns, fold, "long", horizon=horizon)
    assert (labels.rows_purged, list(labels.train.index)) == (rows, list(expected))

    X = close.to_frame().loc[returns.index]
    for splitter, y in [({}, None), ({}, returns), ({"returns": returns}, None)]:
        train, _ = next(wfcv.WalkForwardSplit(6, 2, horizon=horizon, **splitter).split(X, y))
        assert list(X.index[train]) == list(expected)

    model = {"target": "return", "rounds": 1, "lightgbm": {"min_data": 2, "min_hessian": 1}}
    [result] = wfcv.run_cv_pipeline(X, returns, [fold], "long", horizon=horizon, **model).folds
    assert result.rows_purged == rows


@pytest.mark.parametrize("close", [CLOSE, DAY_HOURS], ids=["all hours", "day hours"])
@pytest.mark.parametrize("horizon", ["2h", "3D", "1 week"])
def test_true_clock_returns_lose_no_further_row(close, horizon):
    table = wfcv.forward_returns(close, horizon)
    for fold in wfcv.generate_folds(close, 6, 2):
        plain = wfcv.compute_fold_labels(table["forward_return"], fold, "long", horizon=horizon)
        pd.testing.assert_series_equal(
            plain.train, wfcv.compute_fold_labels(table, fold, "long").train
        )
