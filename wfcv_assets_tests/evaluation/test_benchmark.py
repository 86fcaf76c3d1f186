import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

from wfcv_assets.evaluation.benchmark import Sample, excess_over_drift, excess_over_matched
from wfcv_assets.evaluation.blocks import Blocks

DAY, HOUR = np.divmod(np.arange(24 * 100), 24)
BLOCKS = Blocks(DAY, np.arange(len(DAY)), 1)


def excess(direction, returns):
    return excess_over_drift(
        Sample(direction.astype(int), returns, BLOCKS), HOUR, np.ones(len(DAY))
    )


def noise(runs):
    return np.random.default_rng(0).standard_normal((runs, len(DAY)))


@pytest.mark.parametrize("shares", [(0, 0.95, 0.05), (0, 0.1, 0.9), (0.3, 0.6, 0.1), (0.5, 0, 0.5)])
def test_the_estimate_is_per_signal_whatever_the_drift_and_the_share_that_signal(shares):
    direction = np.random.default_rng(0).choice([-1, 0, 1], len(DAY), p=shares)
    assert excess(direction, 7 + 2.0 * direction).mean == pytest.approx(2)


@pytest.mark.parametrize("on", [DAY % 10 > 0, HOUR == 9], ids=["most bars", "one hour"])
def test_the_error_is_the_true_one(on):
    means, errors, _ = np.transpose([excess(on, returns) for returns in noise(300)])
    assert errors.mean() == pytest.approx(means.std(), rel=0.2)


def test_buying_after_a_slow_fall_earns_no_excess_on_a_random_walk():
    ours, naive = [], []
    for returns in noise(400):
        price = np.append(0, returns.cumsum()[:-1])
        signal = price < price[np.maximum(np.arange(len(DAY)) - 24 * 10, 0)]
        ours.append(np.divide(*excess(signal, returns)[:2]))
        naive.append((returns[signal] - returns.mean()).sum() / np.sqrt(len(DAY) * signal.var()))
    assert np.mean(naive) > 0.25
    assert abs(np.nanmean(ours)) < 0.15


@pytest.mark.parametrize("on", [DAY >= 0, DAY < 60], ids=["always on", "one decision"])
def test_signals_that_hardly_change_have_no_estimate(on):
    assert np.isnan(excess(on, np.where(DAY < 60, 1.0, -1.0)).mean)


def test_signals_that_missed_every_crash_by_chance_are_not_sure_of_it():
    returns, signal = 0.1 * noise(1)[0], np.random.default_rng(1).random(len(DAY)) < 0.05
    returns[np.flatnonzero(~signal)[::110]] -= 20
    assert excess(signal, returns).interval()[0] < 0


def test_the_matched_excess_is_a_regression_with_a_term_for_each_cell():
    rng = np.random.default_rng(0)
    direction = (rng.random(len(DAY)) < HOUR / 30) * rng.choice([-1, 1, 1], len(DAY))
    returns = noise(1)[0] + HOUR + direction
    fitted = LinearRegression().fit(np.column_stack([direction, np.eye(24)[HOUR]]), returns)
    found = excess_over_matched(Sample(direction, returns, BLOCKS), HOUR)
    assert found.excess.mean == pytest.approx(fitted.coef_[0])
