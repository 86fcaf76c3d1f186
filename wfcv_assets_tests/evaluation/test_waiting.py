"""Prices that linger in part of the day, or for long."""

import numpy as np
import pytest

from benchmarks.harness.markets import RULES, planted, quoted, thin_nights
from wfcv_assets import evaluate


def signals(rule, bars):
    return RULES[rule](bars, np.random.default_rng(0))


def t_of(found, name):
    return 2 * found.pooled[name] / (found.pooled[f"{name}_high"] - found.pooled[name])


@pytest.mark.parametrize("rule", ["fade", "fade at night"])
@pytest.mark.parametrize(
    ("copies", "columns"),
    [
        ({"copied": 1}, ["open", "close"]),
        ({"filled": 0.5}, ["open", "close"]),
        ({"filled": 0.6}, ["close"]),
    ],
    ids=["opens copied", "bars filled", "closes filled"],
)
def test_thin_nights_keep_no_bounce_in_the_trades(copies, columns, rule):
    markets = (thin_nights(seed, **copies)[columns] for seed in range(8))
    found = [evaluate(signals(rule, bars), bars, "3 bars") for bars in markets]
    assert np.mean([one.pooled["waiting_share"] for one in found]) > 0.15
    assert np.mean([t_of(one, "excess_return") for one in found]) < 0.7


def test_a_wide_bounce_waits_out_even_a_few_filled_bars():
    closes = quoted(0, 26, "5min", spread=3e-3)["close"]
    closes = closes.mask(np.random.default_rng(0).random(len(closes)) < 0.09).ffill()
    assert not evaluate(np.sign(-closes.diff()), closes, "1 bars").edge


def test_thin_nights_hide_no_edge_that_ignores_the_bounce():
    bars = thin_nights(0, copied=1).dropna()
    direction = signals("random", bars)
    assert evaluate(direction, planted(bars, direction, 5e-4, 1), "1 bars").edge


def test_an_edge_that_could_be_bounce_in_the_opens_says_so():
    bars = quoted(0, 26, spread=2e-3)

    def text(rule):
        direction = signals(rule, bars)
        found = evaluate(direction, planted(bars, direction, 8e-4, 1), "1 bars")
        assert found.edge
        return found.verdict.text

    assert "check the spread" in text("bounce")
    assert "check the spread" not in text("random")
