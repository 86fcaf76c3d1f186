from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr
from sklearn.metrics import average_precision_score, roc_auc_score

from wfcv_assets.errors import WfcvError
from wfcv_assets.evaluation.assess import assess
from wfcv_assets.evaluation.edge import non_overlapping
from wfcv_assets.evaluation.models import choice_summary, importance_stability, summarize_features
from wfcv_assets_tests.evaluation.examples import (
    RULES,
    candidate_scores,
    feature_table,
    market,
    rule_evidence,
)


@pytest.fixture(scope="module")
def table():
    return market(edge=0.3)


@pytest.mark.parametrize("target", ["tail", "return"])
@pytest.mark.parametrize(("side", "sign"), [("long", 1), ("short", -1)])
def test_metrics_agree_with_a_plain_calculation(table, side, sign, target):
    evidence = rule_evidence(table, sign * RULES["momentum"](table["close"]), side, target)
    metrics = assess(evidence).metrics.query("item.isna()").fillna({"fold": "pooled"})
    threshold = evidence.folds["label_threshold"].iloc[0]
    for fold, rows in [("pooled", evidence.oos), *evidence.oos.groupby("fold")]:
        known = rows.dropna(subset="label")
        fired, warm = known[known["signal"]], known.dropna(subset="volatility")
        strength = known["prediction"] * (sign if target == "return" else 1)
        expected = {
            "auc": roc_auc_score(known["label"], strength),
            "average_precision": average_precision_score(known["label"], strength),
            "volatility_auc": roc_auc_score(warm["label"], warm["volatility"]),
            "rank_ic": spearmanr(strength, sign * known["forward_return"])[0],
            "lift": fired["label"].mean() / known["label"].mean(),
            "opposite_tail_rate": (sign * fired["outcome"] <= -abs(threshold)).mean(),
            "signal_rate": rows["signal"].mean(),
            "late_return": sign * rows.loc[rows["signal"], "late_return"].mean(),
        }
        found = metrics[metrics["fold"] == fold].set_index("metric")["value"]
        assert found[list(expected)].to_dict() == pytest.approx(expected)


def test_each_metric_has_one_row(table):
    metrics = assess(rule_evidence(table)).metrics
    assert metrics.dtypes.astype(str).to_dict() == {
        "fold": "str",
        "metric": "str",
        "item": "str",
        "value": "float64",
    }
    assert not metrics.duplicated(["fold", "metric", "item"]).any()


def test_the_curve_and_the_calibration_add_up(table):
    evidence = rule_evidence(table)
    found, oos = assess(evidence), evidence.oos
    judged = oos.loc[oos["signal"], "late_return"].dropna()
    totals = [judged.sum(), found.pooled["excess_return"] * len(judged)]
    assert found.curve.iloc[[0, -1]].to_numpy().ravel() == pytest.approx([0, 0, *totals])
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


def test_a_trade_begins_when_the_last_has_ended():
    starts, ends = np.array([0, 1, 2, 3, 9, 10]), np.array([3, 2, 5, 10, 12, 13])
    assert non_overlapping(starts, ends) == [0, 3, 5]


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
    manual = (Path(__file__).parents[2] / "docs" / "report.md").read_text(encoding="utf-8")
    names = (
        assess(rule_evidence(table)).metrics["metric"].str.replace("_(low|high)$", "", regex=True)
    )
    assert {name for name in names if f"`{name}" not in manual} == set()
