import numpy as np
import pandas as pd
import pytest

from wfcv_assets import evaluate, synthetic_bars
from wfcv_assets.evaluation.assess import assess
from wfcv_assets_tests.evaluation.examples import market as table_of
from wfcv_assets_tests.evaluation.examples import rule_evidence


def values(metrics, name, by="item"):
    return metrics[metrics["metric"] == name].dropna(subset=by).set_index(by)["value"]


@pytest.fixture(scope="module")
def bars():
    return synthetic_bars(70, "1h")


def next_bars_returns(bars):
    """From an open to the next, for bars whose trade lies within one session."""
    within = bars.index.to_series().diff(-2) == pd.Timedelta(hours=-2)
    return (bars["open"].shift(-2) / bars["open"].shift(-1) - 1).where(within)


def test_years_and_halves_add_up_each_signals_own_trade(bars):
    returns = next_bars_returns(bars)
    direction = returns.notna() * np.random.default_rng(0).choice([-1, 0, 0, 1], len(bars))
    metrics, gains = (
        evaluate(direction, bars, "1 bar").metrics,
        (direction * returns)[direction != 0],
    )
    # A session opens at 17:00 on the evening before its day.
    days = (
        gains.index.tz_convert("America/Chicago").tz_localize(None) + pd.Timedelta(hours=7)
    ).normalize()
    by_year = gains.groupby(days.year.astype(str))
    for name, expected in {
        "signal_return_total": by_year.sum(),
        "signal_return": by_year.mean(),
    }.items():
        assert values(metrics, f"year_{name}").to_dict() == pytest.approx(expected.to_dict())
    recent = days > days[0] + (days[-1] - days[0]) / 2 - pd.Timedelta(hours=1)
    expected = {"early": gains[~recent].sum(), "recent": gains[recent].sum()}
    assert values(metrics, "half_signal_return_total").to_dict() == pytest.approx(expected)


@pytest.mark.parametrize("fades", [True, False])
def test_an_edge_that_has_gone_is_told_from_one_that_lasts(bars, fades):
    random = np.random.default_rng(1)
    knowing = random.random(len(bars)) < 0.3
    knowing[len(bars) // 2 :] &= not fades
    known = np.sign(next_bars_returns(bars)).fillna(0)
    found = evaluate(known.where(knowing, random.choice([-1, 1], len(bars))), bars, "1 bar")
    low, high = found.gains.change.interval()
    assert high < 0 if fades else low < 0 < high
    assert ("more than what luck" in found.to_html()) == fades


def test_the_folds_totals_add_up_and_a_fold_without_signals_has_none():
    evidence = rule_evidence(table_of(12))
    quiet = evidence.folds["fold"].iloc[1]
    evidence.oos.loc[evidence.oos["fold"] == quiet, "direction"] = 0
    found = assess(evidence)
    counts = values(found.metrics, "judged_signals", "fold")
    for name in ("signal_return", "excess_return"):
        totals = values(found.metrics, f"{name}_total", "fold")
        assert totals[quiet] == 0
        assert totals.sum() == pytest.approx(found.pooled[name] * counts.sum())
