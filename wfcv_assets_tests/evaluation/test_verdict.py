"""The verdict on markets whose truth is known. The slow tests print their counts with `-s`."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from wfcv_assets.evaluation.assess import assess
from wfcv_assets.evaluation.blocks import LEVEL
from wfcv_assets_tests.evaluation.examples import (
    RULES,
    market,
    model_evidence,
    rule_evidence,
    strongest,
)

NO_EDGE = {"drift": 0.03, "bounce": 0.5}


def findings_without_an_edge(seeds, **shape):
    found = {rule: Counter() for rule in RULES}
    for seed in range(seeds):
        table = market(seed=seed, **shape, **NO_EDGE)
        evidence = rule_evidence(table, fold_weeks=1000)
        for name, rule in RULES.items():
            evidence.oos["signal"] = strongest(rule(table["close"]).fillna(0)).to_numpy()
            found[name][assess(evidence).verdict.finding] += 1
    return found


def test_luck_passes_for_an_edge_no_more_often_than_stated():
    total = sum(findings_without_an_edge(30, weeks=26).values(), Counter())
    judged = total.total() - total["too few"]
    assert judged > 100
    assert total["edge"] <= LEVEL * judged


@pytest.mark.slow
@pytest.mark.parametrize(
    "shape",
    [
        {"weeks": 12},
        {"weeks": 52},
        {"weeks": 26, "outcome": "barrier", "horizon": "16 bars"},
        {"weeks": 104, "bar_size": "1h", "horizon": "48 bars"},
    ],
    ids=str,
)
def test_the_level_holds_for_each_rule(shape):
    found = findings_without_an_edge(200, **shape)
    print(shape, *found.items(), sep="\n")
    assert max(findings["edge"] for findings in found.values()) <= LEVEL * 200


@pytest.mark.slow
@pytest.mark.parametrize("target", ["tail", "return"])
def test_the_level_and_the_power_hold_for_models(target):
    def findings(seeds, **walk):
        made = (
            model_evidence(target=target, seed=seed, **NO_EDGE, **walk) for seed in range(seeds)
        )
        return Counter(assess(evidence).verdict.finding for evidence in made)

    without, planted = findings(100), findings(20, edge=0.5)
    print(target, without, planted, sep="\n")
    assert without["edge"] <= LEVEL * 100
    assert planted["edge"] >= 16


@pytest.mark.parametrize(("side", "sign"), [("long", 1), ("short", -1)])
def test_a_planted_edge_is_found(side, sign):
    tables = [market(52, seed=seed, edge=0.3, **NO_EDGE) for seed in range(8)]
    made = (
        rule_evidence(t, sign * RULES["momentum"](t["close"]), side, "tail", 52) for t in tables
    )
    assert sum(assess(evidence).verdict.edge for evidence in made) >= 7


def test_a_model_shows_an_edge_only_where_there_is_one():
    assert assess(model_evidence(**NO_EDGE)).verdict.finding == "volatility"
    verdict = assess(model_evidence(edge=0.5, **NO_EDGE)).verdict
    assert verdict.edge
    assert "before costs" in verdict.headline
    assert "round-trip cost" in verdict.text


def test_bounce_pays_only_at_a_price_that_cannot_be_had():
    found = assess(rule_evidence(market(26, bounce=1.0), "bounce"))
    assert found.pooled["prompt_return_low"] > 0
    assert not found.verdict.edge


def test_drift_pays_but_is_no_edge():
    found = assess(rule_evidence(market(26, drift=0.3), "bounce"))
    assert found.pooled["late_return_low"] > 0
    assert not found.verdict.edge


def test_an_edge_that_drift_outweighs_is_said_to_lose_money():
    table = market(52, edge=0.3, drift=-0.5)
    verdict = assess(rule_evidence(table, table["close"].pct_change(16))).verdict
    assert verdict.edge
    assert "nothing to pay costs with" in verdict.text


def test_enough_trials_explain_an_edge_away():
    evidence = rule_evidence(market(26, edge=0.3))
    once = assess(evidence)
    trials = int(2 * LEVEL / once.pooled["p_value"])
    often = assess(replace(evidence, trials=trials))
    assert (once.verdict.finding, often.verdict.finding) == ("edge", "unproven")
    assert f"{trials:,} settings tried" in often.verdict.text


def test_signals_on_the_wrong_side_are_called_worse():
    evidence = rule_evidence(market(26, edge=0.5), side="short")
    assert assess(evidence).verdict.finding == "reversed"


def test_random_signals_predict_nothing():
    table = market(26)
    noise = pd.Series(np.random.default_rng(1).random(len(table)), table.index)
    assert assess(rule_evidence(table, noise)).verdict.finding == "nothing"


def test_a_leak_is_too_good_to_be_true():
    table = market()
    assert "wfcv audit" in assess(rule_evidence(table, table["forward_return"])).verdict.text


def test_perfect_signals_on_a_few_days_are_too_few():
    evidence = rule_evidence(market())
    oos = evidence.oos
    oos["signal"] = (oos["late_return"] > 0) & (oos.index < 92 * 6)
    found = assess(evidence)
    assert found.pooled["trades"] > 30
    assert found.verdict.headline.startswith("Too few signals to tell")
    assert not found.verdict.edge
