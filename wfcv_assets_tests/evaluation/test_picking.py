"""Ways in which picking among trials, markets or periods could pass luck off as an edge."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from benchmarks import studies
from wfcv_assets.evaluation.assess import assess
from wfcv_assets.evaluation.evidence import Opening
from wfcv_assets.evaluation.joint import join_markets
from wfcv_assets.evaluation.standings import conclusions
from wfcv_assets.evaluation.study import Findings, compare
from wfcv_assets.evaluation.trials import Trials, independent_worth
from wfcv_assets_tests.evaluation.examples import market, rule_evidence
from wfcv_assets_tests.report.test_comparison import member


def named(legs):
    return {str(number): leg for number, leg in enumerate(legs)}


def test_few_blocks_make_no_unrelated_trials_alike_and_no_twins_unrelated():
    own = np.random.default_rng(0).normal(size=(15, 50))
    assert independent_worth(own) > 43
    assert independent_worth(own[:, :1] + 0.05 * own) < 2


def test_the_best_few_of_many_markets_are_no_edge():
    fooled = []
    for seed in range(30):
        legs = studies.markets(np.random.default_rng(seed), 0)
        best = {"idea": named(sorted(legs, key=lambda leg: -leg.excess.t)[:3])}
        fooled.append([join_markets(best, left_out=more)["idea"].edge for more in (0, 7)])
    unaware, aware = np.sum(fooled, axis=0)
    assert unaware > 6
    assert aware <= 1


def test_a_slow_idea_does_not_blur_how_a_quick_one_moves_with_its_markets():
    quick = studies.markets(np.random.default_rng(0), 0.8)
    slow = [
        leg._replace(series=replace(leg.series, block=leg.series.block // 20))
        for leg in studies.markets(np.random.default_rng(1), 0.8)
    ]
    both = join_markets({"quick": named(quick), "slow": named(slow), "twin": named(quick)})
    assert both["quick"].excess == join_markets({"quick": named(quick)})["quick"].excess
    assert both["quick"].trials.count == 3
    assert both["quick"].trials.effective == pytest.approx(2, abs=0.2)


@pytest.mark.parametrize("lost", [0.1, 1])
def test_a_joint_edge_says_if_it_is_gone_a_bar_later(lost):
    legs = studies.markets(np.random.default_rng(0), 0, 0.5)
    ideas = join_markets({"": named(leg._replace(fading=lost * leg.excess.mean) for leg in legs)})
    assert ideas[""].late_excess == pytest.approx((1 - lost) * ideas[""].excess.mean)
    [said] = conclusions(Findings([], None, Trials(1, 1), ideas=ideas), [])
    assert ("a bar later" in said) == (lost == 1)


def test_two_spellings_of_a_member_are_one_trial():
    one = replace(member(rule_evidence(market(8))), trial="the same")
    assert compare([one, replace(one, name="respelt")], {}).trials.count == 1


def test_a_holdout_allows_for_the_settings_that_scored_it_unsealed():
    opening = Opening(pd.Timestamp("2023-02-05 23:00Z"), 1, True, others=49)
    assert assess(rule_evidence(market(8), holdout=opening)).pooled["holdout_trials"] == 50


def test_a_comparison_gives_the_verdict_of_an_opened_holdout_first():
    sealed, opening = rule_evidence(market(8)), Opening(pd.Timestamp("2023-02-05 23:00Z"), 1, False)
    opened = replace(sealed, name="chosen", holdout=opening)
    first, *rest = conclusions(compare([member(sealed), member(opened)], {}), [])
    assert first.startswith(f"chosen has opened its holdout. {assess(opened).gist[0]}")
    assert "holdout" not in " ".join(rest)
