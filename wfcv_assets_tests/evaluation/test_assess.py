from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr
from sklearn.metrics import average_precision_score, roc_auc_score

from benchmarks.harness.markets import SCORES
from wfcv_assets import evaluate
from wfcv_assets.errors import WfcvError
from wfcv_assets.evaluation.assess import assess
from wfcv_assets.evaluation.models import choice_summary, importance_stability, summarize_features
from wfcv_assets_tests.evaluation.examples import (
    candidate_scores,
    feature_table,
    market,
    model_evidence,
    rule_evidence,
    two_sided_evidence,
)


@pytest.fixture(scope="module")
def table():
    return market(edge=0.3)


@pytest.mark.parametrize("target", ["tail", "return"])
@pytest.mark.parametrize(("side", "sign"), [("long", 1), ("short", -1)])
def test_metrics_agree_with_a_plain_calculation(table, side, sign, target):
    evidence = rule_evidence(table, sign * SCORES["momentum"](table), side, target)
    metrics = assess(evidence).metrics.query("item.isna()").fillna({"fold": "pooled"})
    threshold = evidence.folds["label_threshold"].iloc[0]
    late = table["close"].pct_change(4).shift(-5)
    for fold, rows in [("pooled", evidence.oos), *evidence.oos.groupby("fold")]:
        known = rows.dropna(subset="label")
        fired, warm = known.query("direction != 0"), known.dropna(subset="volatility")
        strength = known["prediction"] * (sign if target == "return" else 1)
        expected = {
            "auc": roc_auc_score(known["label"], strength),
            "average_precision": average_precision_score(known["label"], strength),
            "volatility_auc": roc_auc_score(warm["label"], warm["volatility"]),
            "rank_ic": spearmanr(strength, sign * known["forward_return"])[0],
            "lift": fired["label"].mean() / known["label"].mean(),
            "opposite_tail_rate": (sign * fired["outcome"] <= -abs(threshold)).mean(),
            "signal_rate": rows["direction"].abs().mean(),
            "late_return": sign * late[rows.query("direction != 0")["ts"]].mean(),
        }
        found = metrics[metrics["fold"] == fold].set_index("metric")["value"]
        assert found[list(expected)].to_dict() == pytest.approx(expected)


def test_a_two_sided_model_is_scored_on_the_tail_that_it_leans_to(table):
    evidence = two_sided_evidence(table)
    found, rows = assess(evidence), evidence.oos.dropna(subset="label")
    right_way = (rows["prediction"] * rows["outcome"] > 0) & (rows["label"] == 1)
    fired = rows.query("direction != 0")
    gains = fired["direction"] * fired["forward_return"]
    expected = {
        "auc": roc_auc_score(right_way, rows["prediction"].abs()),
        "rank_ic": spearmanr(rows["prediction"], rows["forward_return"])[0],
        "wanted_tail_rate": (fired["label"] * (gains > 0)).mean(),
        "opposite_tail_rate": (fired["label"] * (gains < 0)).mean(),
        "signal_rate": evidence.oos["direction"].abs().mean(),
        "prompt_return": gains.mean(),
    }
    assert {name: found.pooled[name] for name in expected} == pytest.approx(expected)
    assert found.calibration["calibration_rows"].iloc[0] == pytest.approx(len(rows) / 100, abs=1)


def test_the_recipe_for_direction_is_not_advised_to_itself():
    verdict = assess(two_sided_evidence(market(26))).verdict
    assert verdict.conclusion == "volatility"
    assert "try other features" in verdict.text


def test_each_metric_has_one_row(table):
    metrics = assess(rule_evidence(table)).metrics
    assert metrics.dtypes.astype(str).to_dict() == {
        "fold": "str",
        "metric": "str",
        "item": "str",
        "value": "float64",
    }
    assert not metrics.duplicated(["fold", "metric", "item"]).any()


def test_the_report_is_the_evaluation_of_its_signals(table):
    evidence = rule_evidence(table, trials=3, entry_delay=2)
    direction = evidence.oos.set_index("ts")["direction"]
    alone, found = evaluate(direction, table, "4 bars", 3, entry_delay=2), assess(evidence)
    assert found.verdict.headline == alone.headline
    pd.testing.assert_frame_equal(found.metrics[: len(alone.metrics)], alone.metrics)


def test_the_folds_and_the_calibration_add_up(table):
    evidence = rule_evidence(table.iloc[:-10], bars=table)
    found, oos = assess(evidence), evidence.oos
    total = (found.folds["excess_return"] * found.folds["signals"]).sum()
    assert total == pytest.approx(found.pooled["excess_return"] * found.pooled["signals"])
    rows, _, observed = found.calibration.to_numpy().T
    assert (rows.sum(), rows @ observed) == pytest.approx(
        (oos["label"].count(), oos["label"].sum())
    )


def test_a_fold_with_one_class_has_a_null_auc(table):
    evidence = rule_evidence(table)
    evidence.oos.loc[evidence.oos["fold"] == "2023-01-22", "label"] = 0.0
    scores = assess(evidence).folds["auc"]
    assert scores.index[scores.isna()].tolist() == ["2023-01-22"]


def test_nothing_to_assess_is_an_error(table):
    evidence = rule_evidence(table)
    with pytest.raises(WfcvError, match="no out-of-sample bars"):
        assess(replace(evidence, oos=evidence.oos.iloc[:0]))


def test_a_model_shows_an_edge_only_where_there_is_one():
    verdict = assess(model_evidence(drift=0.03, bounce=0.5)).verdict
    assert verdict.conclusion == "volatility"
    assert 'side = "both", target = "return" and outcome = "scaled"' in verdict.text
    assert assess(model_evidence(edge=0.5, drift=0.03, bounce=0.5)).verdict.edge


@pytest.mark.slow
@pytest.mark.parametrize("target", ["tail", "return"])
def test_the_level_and_the_power_hold_for_models(target):
    def edges(seeds, **walk):
        made = (
            model_evidence(target=target, seed=seed, drift=0.03, bounce=0.5, **walk)
            for seed in range(seeds)
        )
        return sum(assess(evidence).verdict.edge for evidence in made)

    without, planted = edges(200), edges(20, edge=0.5)
    print(f"{target}: an edge in {without} of 200 runs with none, and {planted} of 20 with one")
    assert without <= 10
    assert planted >= 16


def test_a_leak_is_too_good_to_be_true(table):
    assert "wfcv audit" in assess(rule_evidence(table, table["forward_return"])).verdict.text


def test_a_fold_that_could_not_choose_is_not_counted_as_choosing():
    scores = candidate_scores(["a", "b"])
    scores.loc[scores["fold"] == "a", ["cv_loss", "chosen"]] = pd.DataFrame(
        {"cv_loss": np.nan, "chosen": [False, True, False]}
    )
    assert choice_summary(scores) == pytest.approx(
        {"nested_oos_loss": (2 / 20 + 2 / 30) / 2, "fewest_rounds_share": 0, "most_rounds_share": 1}
    )


def test_importance_is_a_share_of_each_fold_that_made_a_split():
    features = feature_table(["x", "y", "z"]).assign(gain=[1, 2, 7, 600, 300, 100, 0, 0, 0])
    shares = summarize_features(features)["gain_share"]
    assert list(shares.items()) == [("c", pytest.approx(0.4)), ("a", 0.35), ("b", 0.25)]
    assert importance_stability(features)["importance_stability"] == -1


def test_the_manual_explains_every_metric(table):
    manual = (Path(__file__).parents[2] / "docs" / "metrics.md").read_text(encoding="utf-8")
    names = (
        assess(two_sided_evidence(table))
        .metrics["metric"]
        .str.replace("^(year|half)_|_(low|high)$", "", regex=True)
    )
    assert {name for name in names if f"`{name}" not in manual} == set()
