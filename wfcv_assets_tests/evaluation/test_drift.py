"""The drift is measured mostly on calm bars, where that is safe."""

import numpy as np
import pandas as pd
import pytest

from wfcv_assets import evaluate, synthetic_bars
from wfcv_assets.evaluation.benchmark import Sample, excess_over_drift
from wfcv_assets.evaluation.blocks import Blocks
from wfcv_assets.evaluation.conditions import Conditions

DAY, HOUR = np.divmod(np.arange(24 * 200), 24)
BLOCKS = Blocks(DAY, np.arange(len(DAY)), 1)
SIZES = np.select([HOUR < 4, HOUR < 8, HOUR < 16], [1, 0.6, 1.2], 4)
NOISE = SIZES * np.random.default_rng(0).standard_normal((200, len(DAY)))
QUIET = HOUR < 4


def excess(direction, returns):
    return excess_over_drift(Sample(direction.astype(int), returns, BLOCKS), HOUR, SIZES)


def test_the_error_is_true_and_near_the_least_that_any_weights_allow():
    means, errors, _ = np.transpose([excess(QUIET, returns) for returns in NOISE])
    least = np.sqrt(1 / QUIET.sum() + 1 / np.sum(SIZES[~QUIET] ** -2))
    assert errors.mean() == pytest.approx(means.std(), rel=0.15)
    assert errors.mean() < 1.1 * least


@pytest.mark.parametrize("sides", [(1,), (-1,), (1, 1, -1)])
def test_the_estimate_is_per_signal_whatever_the_drift(sides):
    direction = QUIET * np.random.default_rng(0).choice(sides, len(DAY))
    assert excess(direction, 7 + 2.0 * direction).mean == pytest.approx(2)


@pytest.mark.parametrize("power", [1, 2])
@pytest.mark.parametrize("hours", [range(4), range(8, 12), range(0, 24, 4)])
def test_a_drift_that_grows_with_risk_flatters_no_long_of_ordinary_risk(hours, power):
    assert excess(np.isin(HOUR, hours), SIZES**power).mean < 0.01


def test_a_crash_does_not_discount_itself():
    conditions = Conditions({"UTC": 2 * HOUR}, np.zeros(len(DAY), np.int8), 60)
    crashed = np.where(np.arange(len(DAY)) == 100, -500, NOISE[0])
    before, after = (
        conditions.usual_sizes(Sample(QUIET, returns, BLOCKS)) for returns in (NOISE[0], crashed)
    )
    assert after[100] == pytest.approx(before[100], rel=0.05)
    assert after[124] > 3 * before[124]


def test_signals_in_quiet_hours_are_not_lost_in_the_noise_of_busy_ones():
    times = synthetic_bars(26, "1h").index
    steps = 1e-3 * np.where(times.hour < 16, 1, 6) * NOISE[0, : len(times)] / SIZES[: len(times)]
    closes, quiet = pd.Series(100 * np.cumprod(1 + steps), times), times.hour < 4
    found = evaluate(pd.Series(quiet, times), closes, "1 bars").pooled
    # Over the plain error, equal weights give 2.0 and the best ones 1.16.
    assert found["excess_return_error"] < 1.5 * 1e-3 / np.sqrt(quiet.sum())
