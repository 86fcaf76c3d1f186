from dataclasses import replace

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.optimize import brentq
from scipy.stats import norm

from benchmarks.harness.studies import alike, earning, panel
from wfcv_assets.evaluation.assess import judge
from wfcv_assets.evaluation.series import SessionSeries
from wfcv_assets.evaluation.trials import Trials, independent_worth, weigh_trials
from wfcv_assets_tests.evaluation.examples import market, rule_evidence


def series_of(count, likeness, seed=0):
    rng = np.random.default_rng(seed)
    [returns] = panel(rng, 1)
    return [earning(signal, returns).series for signal in alike(rng, count, likeness)]


def exact_worth(count, correlation):
    """Of equally correlated normal statistics, by integrating over what they share."""

    def any_above(limit):
        own = np.sqrt(1 - correlation)
        below = lambda z: norm.pdf(z) * norm.cdf((limit - correlation**0.5 * z) / own) ** count  # noqa: E731
        return 1 - quad(below, -8, 8)[0]

    return np.log(0.975) / norm.logcdf(brentq(lambda limit: any_above(limit) - 0.025, 1, 5))


@pytest.mark.parametrize(("count", "correlation"), [(3, 0), (50, 0), (20, 0.7), (20, 0.98)])
def test_trials_are_worth_what_theory_says(count, correlation):
    draws = np.random.default_rng(1).standard_normal((250, count + 1))
    luck = np.sqrt(correlation) * draws[:, :1] + np.sqrt(1 - correlation) * draws[:, 1:]
    assert independent_worth(luck) == pytest.approx(exact_worth(count, correlation), rel=0.15)


def test_copies_are_one_trial_but_a_mirror_image_is_another():
    [one] = series_of(1, 0)
    assert weigh_trials([one] * 20) == Trials(20, 1)
    assert weigh_trials([one, replace(one, gain=-one.gain)]) == Trials(2, 2)


def test_the_same_gains_in_another_period_are_another_trial():
    [one] = series_of(1, 0)
    assert weigh_trials([one, replace(one, day=one.day + 1400)]).effective > 1.9


def test_trials_with_no_series_or_a_short_one_count_in_full():
    [one] = series_of(1, 0)
    short = SessionSeries.from_frame(one.to_frame().head(20))
    empty = SessionSeries.from_frame(one.to_frame().head(0))
    assert weigh_trials([one, one, None, short, empty]) == Trials(5, 4)


def test_the_order_of_trials_does_not_matter():
    series = series_of(12, 0.9)
    assert 2 < weigh_trials(series).effective < 10
    assert weigh_trials(series) == weigh_trials(series[::-1])


def test_a_wild_trial_does_not_hide_the_tame_ones():
    tame = np.random.default_rng(2).standard_normal((250, 40))
    wild = np.random.default_rng(3).standard_normal((250, 10)) / 100
    wild[0] = 1
    assert independent_worth(np.hstack([tame, wild])) > 38


def test_the_series_adds_up_to_the_verdicts_excess():
    judgement = judge(rule_evidence(market()))
    series = SessionSeries.from_frame(judgement.series.to_frame())
    assert len(series) == 60
    assert str(series.day[0]) == "2023-01-09"
    assert series.gain.sum() / series.size.sum() == pytest.approx(judgement.pooled["excess_return"])
    assert 0.6 < np.linalg.norm(series.luck) / judgement.pooled["excess_return_error"] <= 1


def test_a_verdict_allows_for_what_the_trials_are_worth():
    alone = judge(rule_evidence(market(26, edge=0.3)))
    many = round(0.1 / alone.pooled["p_value"])
    twins, strangers = (alone.allowing_for(Trials(many, worth)) for worth in (2, many))
    assert (alone.edge, twins.edge, strangers.edge) == (True, True, False)
    assert twins.pooled["p_value_corrected"] == pytest.approx(2 * alone.pooled["p_value"])
    assert "which are worth 2.0 independent ones" in twins.verdict.text
