"""Whether a choice among a rule's events beat taking them all."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import wfcv_assets as wfcv
from benchmarks.events import breakout, level_rows
from benchmarks.harness import markets

BARS = markets.quoted(0, 26, spread=0)
SIDES = breakout(BARS)
HALF = SIDES * (np.random.default_rng(0).random(len(BARS)) < 0.5)


def judge(direction, bars, **options):
    return wfcv.evaluate(direction, bars, "1 bars", events=SIDES, **options)


@pytest.mark.parametrize(
    ("rewarded", "says"),
    [
        (HALF, "The model beat taking"),
        (SIDES, "The model was not shown to beat taking"),
        (SIDES - HALF, "The model did worse than taking"),
    ],
)
def test_only_a_better_choice_beats_the_rule(rewarded, says):
    bars = markets.planted(BARS, rewarded, 8e-4, 1)
    result = judge(HALF, bars)
    assert says in result.verdict.text
    assert result.pooled["beat_every_event"] == (rewarded is HALF)
    gains = SIDES * (bars["open"].shift(-2) / bars["open"].shift(-1) - 1)
    plain = gains[HALF != 0].mean() - gains[SIDES != 0].mean()
    assert result.pooled["choice_gain"] == pytest.approx(plain, abs=2e-5)


def test_taking_the_longs_of_a_rising_market_is_no_better_choice():
    rising = BARS.mul(np.exp(5e-4 * np.arange(len(BARS))), axis=0)
    assert "not shown to beat" in judge(SIDES.clip(lower=0), rising).verdict.text


def test_trials_widen_the_interval():
    bars = markets.planted(BARS, HALF, 3e-4, 1)
    found = [judge(HALF, bars, trials=n).pooled["beat_every_event"] for n in (1, 10**9)]
    assert found == [1, 0]


@pytest.mark.parametrize("direction", [SIDES, SIDES * 0, HALF.where(HALF.abs().cumsum() < 20, 0)])
def test_too_few_on_either_hand_are_not_judged(direction):
    assert "too few were taken, or left out" in judge(direction, BARS).verdict.text


def test_a_signal_that_is_no_event_is_refused():
    with pytest.raises(wfcv.WfcvError, match="is not one of the `events`"):
        judge(-HALF, BARS)


def test_the_example_goes_from_a_rule_to_a_verdict_in_under_25_lines(capsys):
    example = Path(__file__).parents[2] / "docs" / "breakout.py"
    runpy.run_path(str(example))
    assert "The model beat taking every event" in capsys.readouterr().out
    assert len(example.read_text().splitlines()) < 25


@pytest.mark.slow
def test_luck_seldom_beats_the_rule():
    for row in level_rows(30):
        assert float(row["Said to beat"].rstrip("%")) <= 5, row
