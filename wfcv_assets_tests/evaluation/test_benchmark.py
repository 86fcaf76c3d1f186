import numpy as np
import pytest

from wfcv_assets.evaluation.benchmark import excess_over_like_bars
from wfcv_assets.evaluation.blocks import Blocks

DAYS = 100
DAY, HOUR = np.divmod(np.arange(24 * DAYS), 24)
CALM = np.ones(len(DAY))


def excess(returns, signal, volatility=CALM):
    return excess_over_like_bars(
        returns, signal, volatility, HOUR.astype("m8[h]"), Blocks(DAY, 1, 1)
    )


def test_drift_at_a_time_of_day_is_no_excess():
    assert excess(np.where(HOUR == 9, 5.0, 1.0), HOUR == 9).per_signal == pytest.approx(0)


def test_drift_that_comes_with_volatility_is_no_excess():
    wild = DAY % 4 == 0
    found = excess(np.where(wild, 5.0, 1.0), wild & (HOUR < 3), np.where(wild, 2.0, 1.0))
    assert found.per_signal == pytest.approx(0)


@pytest.mark.parametrize(
    ("day", "compared"),
    [(10, range(12, 100)), (90, [*range(89), *range(92, 100)])],
    ids=["later days only", "earlier ones too near the end"],
)
def test_a_signal_is_compared_with_days_that_are_not_its_neighbours(day, compared):
    returns = np.random.default_rng(0).standard_normal(len(DAY))
    signal, like = (day == DAY) & (HOUR == 9), np.isin(DAY, compared) & (HOUR == 9)
    assert excess(returns, signal).per_signal == pytest.approx(
        returns[signal] - returns[like].mean()
    )


def test_volatility_seen_only_once_is_compared_with_all_later_bars():
    returns, wild = np.random.default_rng(0).standard_normal(len(DAY)), DAY == 10
    found = excess(returns, wild, np.where(wild, 9.0, 1.0))
    assert found.per_signal == pytest.approx(returns[wild] - returns[DAY >= 12].mean())


def test_an_edge_shrinks_by_the_share_of_like_bars_that_signal():
    signal = (HOUR == 9) & (DAY % 4 > 0)
    found = excess(signal.astype(float), signal)
    assert found.signal_share == pytest.approx(0.75, abs=0.02)
    assert found.estimate.mean == pytest.approx(1 - found.signal_share)


def test_the_error_counts_the_benchmarks_own_noise():
    # These signals take half of their kind, and the other half is all they are compared with.
    rng, signal = np.random.default_rng(0), (HOUR == 9) & (DAY >= 20) & (DAY < 70)
    means, errors, _ = np.transpose(
        [excess(rng.standard_normal(len(DAY)), signal).estimate for _ in range(300)]
    )
    assert errors.mean() == pytest.approx(means.std(), rel=0.15)


def test_buying_after_a_slow_fall_earns_no_excess_on_a_random_walk():
    rng, ours, naive = np.random.default_rng(0), [], []
    for _ in range(300):
        returns = rng.standard_normal(len(DAY))
        price = np.append(0, returns.cumsum()[:-1])
        signal = price < price[np.maximum(np.arange(len(DAY)) - 24 * 20, 0)]
        ours.append(excess(returns, signal).per_signal.sum())
        naive.append((returns[signal] - returns.mean()).sum())
    assert np.mean(naive) > 3 * np.std(naive) / np.sqrt(300)
    assert abs(np.mean(ours)) < 2 * np.std(ours) / np.sqrt(300)
