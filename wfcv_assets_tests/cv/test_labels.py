import numpy as np
import pandas as pd
import pytest

from wfcv_assets import (
    WfcvError,
    compute_fold_labels,
    create_labels,
    forward_returns,
    generate_folds,
)

FRIDAY = pd.date_range("2024-01-05 09:00", periods=7, freq="1h", tz="America/Chicago")
SUNDAY = pd.date_range("2024-01-07 17:00", periods=3, freq="1h", tz="America/Chicago")
CLOSE = pd.Series([100.0, 101, 103, 106, 110, 115, 121, 900, 950, 990], FRIDAY.append(SUNDAY))
[FOLD] = generate_folds(CLOSE, 1, 1)


def test_ten_bars_with_a_horizon_of_three():
    labels = compute_fold_labels(forward_returns(CLOSE, "3 bars"), FOLD, "long")
    assert list(labels.train.index) == list(CLOSE.index[:4])
    assert labels.rows_purged == 3
    assert labels.validation.isna().tolist() == [True, True, True]


def test_a_label_that_ends_on_the_boundary_is_purged_before_the_percentile():
    returns = forward_returns(CLOSE, "3 bars")
    assert returns["label_end"].iloc[4] == FOLD.val_start
    threshold = compute_fold_labels(returns, FOLD, "long", 50).threshold
    assert threshold == pytest.approx((110 / 101 + 115 / 103) / 2 - 1)


def test_plain_returns_need_their_horizon():
    plain = CLOSE.pct_change(3).shift(-3)
    with pytest.raises(WfcvError, match="do not say when their labels end"):
        compute_fold_labels(plain, FOLD, "long")
    assert len(compute_fold_labels(plain, FOLD, "long", horizon="3 bars").train) == 4


def test_returns_counted_in_rows_are_purged_though_called_clock_time():
    plain = CLOSE.pct_change(3).shift(-3)
    assert len(compute_fold_labels(plain, FOLD, "long", horizon="3h").train) == 4


def test_an_edited_return_is_the_one_that_is_labelled():
    returns = forward_returns(CLOSE, "3 bars")
    returns["forward_return"] *= -1
    assert compute_fold_labels(returns, FOLD, "long").threshold < 0


def test_both_tails_include_their_threshold():
    returns = pd.Series([-2.0, -1, 1, 2, np.nan])
    np.testing.assert_array_equal(create_labels(returns, "long", 1), [0, 0, 1, 1, np.nan])
    np.testing.assert_array_equal(create_labels(returns, "short", -1), [1, 1, 0, 0, np.nan])


def test_flat_bars_are_no_tail():
    returns = pd.Series([-1.0, 0, 1])
    assert create_labels(returns, "long", 0).tolist() == [0, 0, 1]
    assert create_labels(returns, "short", 0).tolist() == [1, 0, 0]


@pytest.mark.parametrize(
    ("side", "percentile", "meant"), [("long", 5, 95), ("short", 95, 5), ("long", 0.95, 95)]
)
def test_the_wrong_tail_is_refused(side, percentile, meant):
    with pytest.raises(WfcvError, match=f"wrong tail .* Did you mean {meant}"):
        compute_fold_labels(forward_returns(CLOSE, "3 bars"), FOLD, side, percentile)
