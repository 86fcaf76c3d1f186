from dataclasses import replace

import pytest

from wfcv_assets.errors import WfcvError
from wfcv_assets.evaluation.assess import assess
from wfcv_assets.report.comparison import render_comparison
from wfcv_assets_tests.evaluation.examples import market, rule_evidence, two_sided_evidence


@pytest.fixture(scope="module")
def table():
    return market(20)


def test_only_the_common_period_is_compared(table):
    early = rule_evidence(table.loc[:"2023-04-28"], "volatility", name="early")
    late = rule_evidence(table.loc["2023-02-05":], "momentum", name="late")
    shared = replace(early, oos=early.oos[early.oos["ts"] >= "2023-02-05"].reset_index(drop=True))
    period, first, _ = render_comparison([early, late]).text.splitlines()
    assert period == "Common period: 2023-02-05 to 2023-04-28"
    assert first.endswith(f"AUC {assess(shared).pooled['auc']:.3f}.")
    assert not first.endswith(f"AUC {assess(early).pooled['auc']:.3f}.")


def test_long_and_short_are_matched_by_time(table):
    long = rule_evidence(table, "volatility")
    short = rule_evidence(table[table.index.hour >= 12], "dip", "short")
    both = long.oos.merge(short.oos, on="ts").query("direction_x == 1 and direction_y == -1")
    comparison = render_comparison([short, long])
    assert len(both) > 1
    assert (
        f"rule_long and the shorts of rule_short fire together on {len(both)} bars"
        in comparison.text
    )
    assert f"<td>{len(both)}</td>" in comparison.html


def test_two_sided_experiments_clash_only_where_they_disagree(table):
    up, same = (two_sided_evidence(table, name=name) for name in ("up", "same"))
    mirror = replace(up, name="mirror", oos=up.oos.assign(direction=-up.oos["direction"]))
    text, longs = render_comparison([up, same, mirror]).text, (up.direction > 0).sum()
    assert "longs of up and the shorts of same fire together on 0 bars" in text
    assert f"longs of up and the shorts of mirror fire together on {longs:,} bars" in text


def test_each_experiment_compared_counts_as_a_trial(table):
    page = render_comparison([rule_evidence(table, "bounce", name=name) for name in "abc"]).html
    assert "3 settings tried" in page


def test_names_stay_text(table):
    page = render_comparison([rule_evidence(table, name="<script>"), rule_evidence(table)]).html
    assert "<script" not in page
    assert "&lt;script&gt;</text>" in page


def test_no_common_period_is_an_error(table):
    early = rule_evidence(table.loc[:"2023-02-03"], name="early")
    late = rule_evidence(table.loc["2023-03-05":], name="late")
    with pytest.raises(WfcvError, match="no common period: early covers 2023-01-08 to 2023-02-03"):
        render_comparison([early, late])


def test_one_experiment_is_no_comparison(table):
    with pytest.raises(WfcvError, match="at least two"):
        render_comparison([rule_evidence(table)])
