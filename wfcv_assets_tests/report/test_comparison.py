from dataclasses import replace

import pytest

from wfcv_assets.evaluation.assess import assess
from wfcv_assets.evaluation.study import Member, Period, compare
from wfcv_assets.report.study import StudyPage
from wfcv_assets_tests.evaluation.examples import market, rule_evidence, two_sided_evidence
from wfcv_assets_tests.report.pages import without_scripts


@pytest.fixture(scope="module")
def table():
    return market(20)


def member(evidence, **values):
    period = Period(*evidence.oos["ts"].iloc[[0, -1]])
    return Member(evidence.name, values, evidence.dataset, period, lambda: evidence)


def compared(*evidences):
    return StudyPage("Compared", [], compare([member(one) for one in evidences], {}))


def test_only_the_common_period_is_compared(table):
    early = rule_evidence(table.loc[:"2023-04-28"], "volatility", name="early")
    late = rule_evidence(table.loc["2023-02-05":], "momentum", name="late")
    shared = replace(early, oos=early.oos[early.oos["ts"] >= "2023-02-05"].reset_index(drop=True))
    page = compared(early, late)
    assert page.text.startswith("Common period: 2023-02-05 to 2023-04-28\n")
    row = page.ranking.set_index("experiment").loc["early"]
    for name in ("auc", "excess_return"):
        assert row[name] == assess(shared).pooled[name] != assess(early).pooled[name]


def test_long_and_short_are_matched_by_time(table):
    long = rule_evidence(table, "volatility")
    short = rule_evidence(table[table.index.hour >= 12], "dip", "short")
    both = long.oos.merge(short.oos, on="ts").query("direction_x == 1 and direction_y == -1")
    comparison = compared(short, long)
    assert len(both) > 1
    assert f"rule_long and the shorts of rule_short fire together on {len(both)} bars" in " ".join(
        comparison.text.split()
    )
    assert f"<td>{len(both)}</td>" in comparison.html


def test_two_sided_experiments_clash_only_where_they_disagree(table):
    up, same = (two_sided_evidence(table, name=name) for name in ("up", "same"))
    mirror = replace(up, name="mirror", oos=up.oos.assign(direction=-up.oos["direction"]))
    agreeing, opposed = (" ".join(compared(up, one).text.split()) for one in (same, mirror))
    assert "longs of up and the shorts of same fire together on 0 bars" in agreeing
    assert f"shorts of mirror fire together on {(up.direction > 0).sum():,} bars" in opposed


def test_each_experiment_compared_counts_as_a_trial(table):
    page = compared(*(rule_evidence(table, "bounce", name=name) for name in "abc")).html
    assert "3 settings tried" in page


def test_names_stay_text(table):
    page = compared(rule_evidence(table, name="<script>"), rule_evidence(table)).html
    assert "<script" not in without_scripts(page)
    assert "&lt;script&gt;</li>" in page


def test_with_no_common_period_each_is_judged_on_its_own(table):
    early = rule_evidence(table.loc[:"2023-02-03"], name="early")
    late = rule_evidence(table.loc["2023-03-05":], name="late")
    page = compared(early, late)
    assert page.text.startswith("No common period")
    assert page.ranking["difference"].isna().all()
    assert page.ranking["excess_return"].notna().all()
