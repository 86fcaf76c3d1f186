import numpy as np
import pytest
from scipy import stats

from wfcv_assets.evaluation.blocks import Blocks, Estimate, effective_count


def hourly_blocks(days, held):
    rows = np.arange(24 * days)
    return Blocks.lay(np.arange(len(rows) + held) // 24, rows, rows + held)


@pytest.mark.parametrize(("held", "sessions"), [(1, 1), (6, 1), (24, 3), (120, 15)])
def test_blocks_outlast_the_trades(held, sessions):
    blocks = hourly_blocks(300, held)
    assert (blocks.sessions, np.bincount(blocks.stretch).max()) == (sessions, held)


def test_bunched_signals_count_for_less():
    assert effective_count(np.array([5, 5, 0, 5, 5])) == 4
    assert effective_count(np.array([91, *[1] * 9])) == pytest.approx(1.2, abs=0.01)
    assert effective_count(np.zeros(3)) == 0


def test_intervals_are_students_and_widen_with_trials():
    estimate = Estimate(mean=3, error=1, freedom=20)
    assert estimate.interval() == pytest.approx(stats.t.interval(0.95, 20, loc=3))
    assert estimate.interval(10) == pytest.approx(stats.t.interval(0.995, 20, loc=3))
    assert estimate.p_value(10) == pytest.approx(10 * 2 * stats.t.sf(3, 20))
    assert estimate.p_value(10_000) == 1


@pytest.mark.parametrize("label_hours", [1, 12, 72])
def test_the_error_of_overlapping_labels_is_the_true_one(label_hours):
    blocks, rows = hourly_blocks(2000, label_hours), 24 * 2000
    walk = np.random.default_rng(0).standard_normal(rows + label_hours).cumsum()
    estimate = blocks.mean_of(walk[label_hours:] - walk[:-label_hours])
    assert estimate.error == pytest.approx(label_hours / np.sqrt(rows), rel=0.15)


def test_days_that_all_end_level_do_not_hide_the_risk_within_them():
    steps = np.random.default_rng(0).standard_normal((50, 24))
    values = (steps - steps.mean(axis=1, keepdims=True) + 0.01).ravel()
    low, _ = hourly_blocks(50, 1).mean_of(values).interval()
    assert low < 0


def test_one_day_gives_a_mean_but_no_interval():
    estimate = hourly_blocks(10, 1).mean_of(np.append(np.arange(5), np.full(235, np.nan)))
    assert estimate.mean == 2
    assert np.isnan([*estimate.interval(), estimate.p_value()]).all()
