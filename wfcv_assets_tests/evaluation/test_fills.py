"""Bars that were filled in give no edge, and hide none."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.harness.markets import RULES, on_ticks, planted, quoted, settled
from wfcv_assets import evaluate, synthetic_bars
from wfcv_assets.evaluation.fills import with_copies_flattened


def forward_filled(bars, share):
    traded = np.random.default_rng(0).random(len(bars)) > share
    return bars[traded].reindex(bars.index).ffill().dropna()


def around_the_clock(bars):
    close = bars["close"].asfreq("1h").ffill()
    return pd.DataFrame({"open": bars["open"].asfreq("1h").fillna(close), "close": close})


@pytest.mark.parametrize(
    "bars",
    [
        settled(0, copied=0).asfreq("D").ffill(),
        forward_filled(quoted(0, 8, "5min", 1e-4), 0.1),
        forward_filled(on_ticks(0), 0.2),
    ],
    ids=["weekends", "empty bars", "on ticks"],
)
def test_a_copied_bar_does_not_pay_its_move_again(bars):
    assert not evaluate(np.sign(bars["close"] - bars["open"]), bars, "1 bars").edge


def test_copied_bars_hide_no_edge():
    bars = quoted(0, 8, "5min", 1e-4)
    direction = RULES["random"](bars, np.random.default_rng(1))
    filled = forward_filled(planted(bars, direction, 5e-4, 1), 0.1)
    assert evaluate(direction[filled.index], filled, "1 bars").edge


def test_bars_that_repeat_by_chance_are_left_alone():
    bars = on_ticks(0).assign(high=np.nan, low=np.nan)
    assert (bars[["open", "close"]].diff() == 0).all(axis=1).sum() > 100
    assert with_copies_flattened(bars) is bars


@pytest.mark.parametrize("rule", ["night", "one hour", "always on"])
def test_filled_breaks_and_weekends_do_not_turn_drift_into_an_edge(rule):
    bars = synthetic_bars(52, "1h", drift=0.2)
    filled = around_the_clock(bars)
    direction = RULES[rule](bars, np.random.default_rng(0))
    found = evaluate(direction.reindex(filled.index, fill_value=False), filled, "1 bars")
    assert not found.edge


def test_a_market_that_trades_at_weekends_has_every_signal_judged():
    times = pd.date_range("2024-01-01", periods=2000, freq="1h", tz="UTC")
    closes = pd.Series(500.0 + np.random.default_rng(0).integers(-1, 2, 2000).cumsum(), times)
    direction = pd.Series(np.arange(2000) % 7 == 0, times)[:-10]
    assert len(evaluate(direction, closes, "1 bars").earnings.signals) == direction.sum()


def test_a_trade_over_a_filled_weekend_enters_at_mondays_open():
    bars = settled(0, days=300, copied=0)
    filled = bars.asfreq("D").ffill()
    fridays = pd.Series(filled.index.day_of_week == 4, filled.index)
    mondays = bars[bars.index.day_of_week == 0][1:]
    found = evaluate(fridays, filled, "3 bars").earnings.signals["signal_return"]
    np.testing.assert_allclose(found, mondays["close"] / mondays["open"] - 1)
