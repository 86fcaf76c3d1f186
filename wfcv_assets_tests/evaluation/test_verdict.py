"""The verdict on markets whose truth is known. `benchmarks.verdict` makes many more runs."""

from collections import Counter
from functools import partial

import numpy as np
import pandas as pd
import pytest

from benchmarks.harness import markets
from benchmarks.harness.markets import RULES, SCORES, planted, quoted, strongest, walk
from benchmarks.verdict import NO_EDGE, PLANTED, SPARSE, Case, conclusions, smallest_edges
from wfcv_assets import CME_GLOBEX, evaluate, forward_returns
from wfcv_assets.evaluation.blocks import LEVEL

BP = 1e-4


@pytest.fixture(scope="module")
def bars():
    return walk(0, 26, drift=0, bounce=0)


def signals(rule, bars):
    return RULES[rule](bars, np.random.default_rng(0))


def with_an_edge(direction, bars, edge, **options):
    return evaluate(direction, planted(bars, direction, edge, 1), "1 bars", **options)


def test_luck_passes_for_an_edge_no_more_often_than_stated():
    found = (counts for case in NO_EDGE.values() for counts in conclusions(case, 4).values())
    total = sum(found, Counter())
    judged = total.total() - total["too few"] - total["holding"]
    assert judged > 150
    assert total["edge"] <= LEVEL * judged


@pytest.mark.slow
@pytest.mark.parametrize("name", NO_EDGE)
def test_the_level_holds_for_each_rule(name):
    found = conclusions(NO_EDGE[name], 400)
    assert max(counts["edge"] for counts in found.values()) <= LEVEL * 400


@pytest.mark.parametrize(
    ("case", "runs"),
    [
        (Case(partial(walk, weeks=26, bar_size="1h", drift=0, bounce=0), "1 bars", ["random"]), 20),
        pytest.param(PLANTED["Next bar"]._replace(rules=SPARSE), 100, marks=pytest.mark.slow),
    ],
    ids=["quick", "each rule"],
)
def test_the_power_is_near_a_plain_t_tests(case, runs):
    assert all(ours <= 1.2 * plain for ours, plain, _ in smallest_edges(case, runs).values())


def test_a_fall_at_the_end_makes_no_edge_of_earlier_longs():
    found = conclusions(Case(markets.rise_then_fall, "120 bars", ["random", "always on"]), 20)
    assert found["random"]["edge"] <= 1
    assert found["always on"] == {"holding": 20}


def test_falls_behind_a_halt_count():
    halting = markets.halting(0, falls_a_week=30)
    labels = forward_returns(halting, "15min")["forward_return"]
    assert labels[halting["risky"]].mean() > 20 * BP
    found = evaluate(halting["risky"], halting, "15min").pooled
    assert found["excess_return_low"] < 0 < found["excess_return_high"] < 15 * BP


FORMS = {
    "opens of their own": lambda **walk: quoted(0, 26, **walk),
    "opens that repeat closes": lambda spread: walk(0, 26, drift=0, bounce=spread / 1e-3),
    "closes alone": lambda **walk: quoted(0, 26, **walk).assign(open=np.nan),
}


@pytest.mark.parametrize("form", FORMS)
def test_an_edge_in_the_next_bar_is_found_and_is_gone_a_bar_later(form):
    prices = FORMS[form](spread=5e-4)
    found = with_an_edge(signals("random", prices), prices, 8 * BP)
    assert found.headline == "The signals predict direction, before costs."
    assert ("own close" in found.verdict.text) == (form != "opens of their own")
    decay = found.earnings.decay["delayed_return"]
    assert decay[["0 bars", "1 bar"]].tolist() == pytest.approx([8 * BP, 0], abs=2 * BP)


@pytest.mark.parametrize("form", FORMS)
def test_bounce_pays_only_at_a_price_that_cannot_be_had(form):
    prices = FORMS[form](spread=1e-3)
    found = evaluate(signals("bounce", prices), prices, "1 bars")
    assert found.pooled["prompt_return_low"] > 0
    assert not found.edge
    assert ("bid-ask bounce" in found.verdict.text) == (form != "opens of their own")


def test_a_settlement_is_no_price_to_enter_at():
    days = CME_GLOBEX.opens(pd.bdate_range("2010", periods=2000))
    steps = 0.01 * markets.shocks(days, 0)
    daily = markets.bars_of(steps * [5, 1], days)
    after_hours = pd.Series(np.sign(steps[:, 0]), days).shift(-1)
    for prices in (daily, daily["close"]):
        found = evaluate(after_hours, prices, "1 bars")
        assert found.pooled["prompt_return_low"] > 0
        assert not found.edge


@pytest.mark.parametrize(
    ("prices", "rule"),
    [
        (markets.on_ticks(0, copied=0.3), "fade"),
        (markets.on_ticks(0, filled=0.3), "fade"),
        (markets.on_ticks(0)[["close"]], "fell, then held"),
        (markets.on_ticks(0, filled=0.5)[["close"]], "fade"),
        (markets.settled(0, 4000), "to the middle"),
        (markets.settled(0, 4000, copied=0.4), "to the middle"),
        (markets.on_ticks(0, copied=1).assign(open=lambda bars: bars["open"] + 1e-5), "fade"),
    ],
)
def test_a_price_that_lingers_is_no_edge(prices, rule):
    found = evaluate(signals(rule, prices), prices, "1 bars")
    assert found.pooled["prompt_return_low"] > 0
    assert found.pooled["waiting_share"] > 0.5
    assert not found.edge


def test_a_range_may_give_the_bounce_away(bars):
    close = bars["close"] + np.random.default_rng(0).choice([-4, 4], len(bars))
    prices = bars.assign(open=close.shift(), close=close)
    rose, eased = close > prices["open"], signals("to the middle", prices) > 0
    found = evaluate((rose & eased).astype(int) - (~rose & ~eased), prices, "1 bars")
    assert found.pooled["prompt_return_low"] > 0
    assert not found.edge


def test_copied_daily_opens_hide_no_edge_that_ignores_the_range():
    daily = markets.settled(0).dropna()
    direction = signals("coin flips", daily)
    lift = (1 + 20 * BP * direction.shift(fill_value=0)).cumprod()
    moved = daily.mul(lift, axis=0)
    assert evaluate(direction, moved.assign(open=moved["close"].shift()), "1 bars").edge


def test_the_error_allows_for_spells_that_meet_the_good_years_by_chance():
    prices = markets.rise_then_fall(0)
    prices = prices.mul(np.exp(-np.abs(np.linspace(-2, 1, len(prices)))), axis=0)
    spells = (RULES["long spells"](prices, np.random.default_rng(seed)) for seed in range(40))
    found = [evaluate(direction, prices, "4 bars").pooled for direction in spells]
    assert np.nanstd([one["excess_return"] / one["excess_return_error"] for one in found]) < 1.3


def test_a_true_reversal_is_found_where_opens_are_prices():
    prices = quoted(0, 26)
    assert with_an_edge(signals("bounce", prices), prices, 8 * BP).edge


def test_opens_that_repeat_closes_are_found_in_part_of_the_history():
    prices = quoted(0, 26)
    early = np.arange(len(prices)) < len(prices) * 0.4
    prices["open"] = prices["open"].mask(early, prices["close"].shift())
    found = evaluate(signals("bounce", prices), prices, "1 bars")
    assert 0.2 < found.pooled["waiting_share"] < 0.6
    assert not found.edge


def test_signals_that_fill_much_of_their_band_show_their_whole_edge(bars):
    busy = strongest(SCORES["volatility"](bars), 0.2)
    direction = busy & (np.random.default_rng(0).random(len(bars)) < 0.57)
    without, found = (with_an_edge(direction, bars, edge) for edge in (0, 5 * BP))
    gained = found.pooled["excess_return"] - without.pooled["excess_return"]
    assert gained == pytest.approx(5 * BP, rel=0.01)
    assert found.verdict.conclusion == "edge"


@pytest.mark.parametrize("share", [1, 0.3], ids=["all of its bars", "some of them"])
@pytest.mark.parametrize(
    ("zone", "hours", "named"),
    [
        ("America/Chicago", [9], "09:00 to 10:00 America/Chicago"),
        ("UTC", [23, 0], "23:00 to 01:00 UTC"),
    ],
)
def test_an_edge_of_the_clock_names_its_hours(bars, zone, hours, named, share):
    then = pd.Series(bars.index.tz_convert(zone).hour.isin(hours), bars.index)
    direction = then & (np.random.default_rng(0).random(len(bars)) < share)
    found = evaluate(direction, planted(bars, then, 10 * BP, 1), "1 bars")
    assert found.edge
    assert found.headline.endswith(f"belongs to the time of day ({named}).")


@pytest.mark.parametrize(("sign", "named"), [(1, "busiest"), (-1, "calmest")])
def test_an_edge_of_volatility_names_its_band(bars, sign, named):
    volatility = (sign * SCORES["volatility"](bars)).rank(pct=True)
    found = with_an_edge(volatility > 0.8, bars, 3 * BP)
    assert found.edge
    assert f"belongs to the volatility (the {named} " in found.headline


def test_longs_and_shorts_are_judged_together(bars):
    direction = signals("reversal, both ways", quoted(1, 26))
    found = with_an_edge(direction, bars, 8 * BP)
    assert found.edge
    assert found.pooled["excess_return_low"] < 8 * BP < found.pooled["excess_return_high"]
    assert found.pooled["short_signals"] == (direction < 0).sum() > 0


def test_drift_pays_but_is_no_edge():
    rising = walk(0, 26, drift=0.3)
    found = evaluate(signals("random", rising), rising, "4 bars")
    assert found.pooled["signal_return_low"] > 0
    assert found.verdict.conclusion == "nothing"


def test_an_edge_that_drift_outweighs_is_said_to_lose_money():
    falling = walk(0, 26, drift=-1)
    found = with_an_edge(signals("random", falling), falling, 8 * BP)
    assert found.edge
    assert "nothing to pay costs with" in found.verdict.text


def test_enough_trials_explain_an_edge_away(bars):
    once = with_an_edge(signals("random", bars), bars, 3 * BP)
    trials = int(2 * LEVEL / once.pooled["p_value"])
    often = with_an_edge(signals("random", bars), bars, 3 * BP, trials=trials)
    assert (once.verdict.conclusion, often.verdict.conclusion) == ("edge", "unproven")
    assert f"{trials:,} settings tried" in often.verdict.text


def test_signals_on_the_wrong_side_are_called_worse(bars):
    assert with_an_edge(signals("random", bars), bars, -8 * BP).verdict.conclusion == "reversed"


def test_signals_that_see_their_own_bar_are_too_good_to_be_true(bars):
    peeking = np.sign(bars["close"].diff().shift(-1))
    assert "see the future" in evaluate(peeking, bars, "1 bars").verdict.text


def test_perfect_signals_on_a_few_days_are_too_few(bars):
    rises = (bars["close"].diff().shift(-1) > 0) & (bars.index < bars.index[92 * 6])
    found = evaluate(rises, bars, "1 bars")
    assert found.pooled["trades"] > 30
    assert found.headline.startswith("Too few signals to tell")
    assert not found.edge
