import numpy as np
import pandas as pd
import pytest

from benchmarks.harness.markets import quoted
from wfcv_assets import CME_GLOBEX, evaluate
from wfcv_assets.evaluation.trades import non_overlapping


@pytest.fixture(scope="module")
def bars():
    """With halts at random, and a hole of two weeks."""
    whole = quoted(0, 6, "1h")
    kept = whole[np.random.default_rng(0).random(len(whole)) < 0.8]
    return kept.drop(kept.loc["2023-01-24":"2023-02-06"].index)


def by_hand(bars, row, horizon, delay):
    later = bars.iloc[row + 1 + delay :]
    pauses = bars.index[row : row + 2 + delay].diff()
    if later.empty or pauses.max() > pd.Timedelta(days=5):
        return np.nan
    day = CME_GLOBEX.locate(later.index).day
    leaving = later["open"].shift(-1).where(np.append(day[1:] == day[:-1], False), later["close"])
    if horizon.endswith("bars"):
        prices = leaving.iloc[int(horizon.split()[0]) - 1 :].tolist()
    else:
        due = later.index[0] + pd.Timedelta(horizon)
        prices = [*leaving[later.index + pd.Timedelta("1h") == due], *later.loc[due:, "open"]]
    return prices[0] / later["open"].iloc[0] - 1 if prices else np.nan


@pytest.mark.parametrize(("horizon", "delay"), [("1 bars", 0), ("5 bars", 2), ("1h", 0), ("4h", 1)])
def test_a_trade_runs_from_the_next_open_to_the_next_price_there_is(bars, horizon, delay):
    direction = pd.Series(np.random.default_rng(0).choice([-1, 1], len(bars)), bars.index)
    expected = direction * [by_hand(bars, row, horizon, delay) for row in range(len(bars))]
    found = evaluate(direction, bars, horizon, entry_delay=delay).earnings.signals["signal_return"]
    pd.testing.assert_series_equal(found, expected.dropna(), check_names=False)


def test_points_are_differences_even_below_zero(bars):
    shifted = bars - bars["close"].median()
    found = evaluate(pd.Series(-1, bars.index[:50]), shifted, "1 bars", returns="points")
    expected = -bars["close"].diff()[1:51].mean()
    assert found.pooled["prompt_return"] == pytest.approx(expected)


@pytest.mark.parametrize("blank", [np.nan, 0.0])
def test_an_open_that_is_no_price_gives_way_to_the_close_before(bars, blank):
    broken = bars.assign(open=bars["open"].mask(bars.index == bars.index[6], blank))
    found = evaluate(pd.Series(1, bars.index[[5]]), broken, "1 bars").pooled["signal_return"]
    assert found == pytest.approx(bars["open"].iloc[7] / bars["close"].iloc[5] - 1)


def test_a_trade_begins_when_the_last_has_ended():
    first, last = np.array([0, 1, 2, 3, 9, 10]), np.array([2, 1, 4, 9, 11, 12])
    assert non_overlapping(first, last) == [0, 3, 5]
