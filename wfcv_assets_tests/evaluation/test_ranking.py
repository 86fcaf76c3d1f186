import numpy as np
import pytest
from scipy.stats import spearmanr
from sklearn.metrics import average_precision_score, roc_auc_score

from wfcv_assets.evaluation.ranking import auc, average_precision, rank_correlation


@pytest.mark.parametrize("decimals", [0, 1, 12], ids=["many ties", "some ties", "no ties"])
def test_scores_equal_scikit_learns_and_scipys(decimals):
    rng = np.random.default_rng(decimals)
    scores = rng.standard_normal(3000).round(decimals)
    outcomes = (scores + 2 * rng.standard_normal(3000)).round(decimals)
    tail = outcomes > 2.5
    assert auc(scores, tail) == pytest.approx(roc_auc_score(tail, scores))
    assert average_precision(scores, tail) == pytest.approx(average_precision_score(tail, scores))
    assert rank_correlation(scores, outcomes) == pytest.approx(spearmanr(scores, outcomes)[0])


@pytest.mark.parametrize("labels", [[], [True, True], [False, False]])
def test_one_class_has_no_score(labels):
    scores, positive = np.arange(len(labels), dtype=float), np.array(labels, bool)
    assert np.isnan(auc(scores, positive))
    assert np.isnan(average_precision(scores, positive))


@pytest.mark.parametrize("rows", [0, 1, 5])
def test_a_constant_has_no_correlation(rows):
    assert np.isnan(rank_correlation(np.ones(rows), np.arange(rows, dtype=float)))
