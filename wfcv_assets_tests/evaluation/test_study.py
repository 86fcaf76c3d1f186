from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from benchmarks import studies
from wfcv_assets.evaluation.assess import assess, judge
from wfcv_assets.evaluation.evidence import Opening
from wfcv_assets.evaluation.joint import join_markets
from wfcv_assets.evaluation.selection import overfitting
from wfcv_assets.evaluation.standings import Absent
from wfcv_assets.evaluation.study import compare
from wfcv_assets.report.page import render_report
from wfcv_assets.report.study import StudyPage
from wfcv_assets_tests.evaluation.examples import market, rule_evidence
from wfcv_assets_tests.report.test_comparison import member


@pytest.fixture(scope="module")
def trending():
    return market(26, edge=0.4)


def test_overfitting_equals_a_plain_count():
    gains = np.random.default_rng(0).normal([0.5, 0, 0, 0], 1, (8, 4))
    worse = []
    for half in map(list, combinations(range(8), 4)):
        own, rest = (
            part.mean(axis=0) / part.std(axis=0)
            for part in (gains[half], np.delete(gains, half, 0))
        )
        worse.append(np.sum(rest > rest[own.argmax()]) >= 2)
    assert 0 < overfitting(gains) == pytest.approx(np.mean(worse))
    assert overfitting(gains[:, [0, 0]]) == 0.5


def test_a_planted_edge_ranks_first_among_fifty():
    found = studies.measure(studies.CASES[studies.PLANTED], 3)
    assert found["First ranks first"] == found["First has an edge"] == 1
    assert found["Overfitting"] < 0.2


def test_an_edge_too_weak_for_any_market_is_found_across_them():
    found = studies.measure(studies.CASES[studies.WEAK], 10)
    assert found["Joint edge"] >= 0.7
    assert found["First has an edge"] <= 0.3


@pytest.mark.slow
@pytest.mark.parametrize("case", [name for name in studies.CASES if name.startswith("Noise")])
def test_noise_is_seldom_called_an_edge(case):
    assert studies.measure(studies.CASES[case], 200).filter(like=" edge").max() <= 0.05


def test_one_market_under_ten_names_is_no_more_evidence():
    [leg] = studies.members(np.random.default_rng(0), 1, 0, edge=0.1)
    joint = join_markets({"idea": dict.fromkeys("abcdefghij", leg)})["idea"]
    assert joint.excess == pytest.approx(leg.excess)


def test_the_ranking_tells_a_twin_from_a_loser(trending):
    best, loser = (rule_evidence(trending, rule, name=rule) for rule in ("momentum", "dip"))
    twin = best.oos.assign(direction=best.direction * (np.arange(len(best.oos)) % 50 > 0))
    silent = replace(best, name="silent", oos=best.oos.assign(direction=0))
    members = [member(one, n=len(one.name)) for one in (loser, silent, best)]
    members.append(member(replace(best, name="twin", oos=twin), n=None))
    broken = Absent("broken", {"n": 1}, "failed", "No such file.")
    page = StudyPage("idea", ["n"], compare(members, {"synthetic": [None]}), [broken])
    table = page.ranking.set_index("experiment")
    assert list(table.index[2:]) == ["dip", "silent", "broken"]
    assert list(table["edge"]) == [True, True, False, False, False]
    assert list(table["ties_with_best"][:3]) == [True, True, False]
    widths = table["difference_high"] - table["difference_low"]
    assert widths.iloc[1] < widths["dip"] / 5
    assert table.loc["dip", "trials"] == 5
    first = page.findings.entries[0]
    assert first.running_total.iloc[-1] == pytest.approx(first.information_ratio * first.years)
    assert table["n"].dtype == "Int64"
    assert page.headline == "2 of 4 members predict direction, before costs."
    assert "1 member failed: broken." in page.text
    assert "No such file." in page.html
    backwards = replace(page, findings=compare(members[::-1], {"synthetic": [None]}))
    pd.testing.assert_frame_equal(backwards.ranking, page.ranking, check_exact=True)


def test_markets_join_in_their_own_volatility_and_over_their_own_history(trending):
    def joined(scale):
        young = market(26, edge=0.4, seed=1).loc["2023-04-02":]
        one, other = rule_evidence(trending, name="a", dataset="a"), rule_evidence(young, name="b")
        other = replace(other, dataset="b", unit="points", bars=other.bars * scale)
        return compare([member(one), member(other)], {}).ideas[""]

    joint = joined(1)
    assert joint.edge
    assert joined(1000).excess == pytest.approx(joint.excess)
    assert joint.legs["a"].trades == judge(rule_evidence(trending)).pooled["trades"]


def test_a_study_with_no_results_still_has_a_page():
    page = StudyPage("idea", [], compare([], {}), [Absent("a", {}, "not run")])
    assert page.headline in page.html
    assert list(page.ranking["status"]) == ["not run"]


def test_an_opened_holdout_is_judged_alone_and_comes_first(trending):
    start, evidence = pd.Timestamp("2023-05-07 22:00Z"), rule_evidence(trending, trials=7)
    fading = np.where(evidence.oos["ts"] < start, 1, -1) * evidence.direction
    evidence = replace(evidence, oos=evidence.oos.assign(direction=fading))
    alone = judge(replace(evidence.between(start, trending.index[-1]), trials=1)).pooled
    assessment = assess(opened := replace(evidence, holdout=Opening(start, 3, True)))
    assert assessment.pooled["holdout_excess_return"] == alone["excess_return"] < 0
    assert assessment.pooled["holdout_p_value_corrected"] == pytest.approx(3 * alone["p_value"])
    assert assessment.gist[0].startswith("In the holdout: no directional edge")
    page = render_report(opened, assessment)
    assert page.index("scored before it was sealed") < page.index("7 settings tried")
    assert "holdout" not in render_report(evidence, assess(evidence))
