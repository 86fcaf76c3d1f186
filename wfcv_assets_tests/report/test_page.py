import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from wfcv_assets.evaluation.assess import assess
from wfcv_assets.report.page import render_report
from wfcv_assets.report.pictures import fold_timeline, key_plots
from wfcv_assets.report.scripts import vega
from wfcv_assets.targets.task import Task
from wfcv_assets_tests.evaluation.examples import (
    candidate_scores,
    feature_table,
    market,
    rule_evidence,
    two_sided_evidence,
)
from wfcv_assets_tests.report.pages import charts_of, page_of, without_scripts, words_of

SCRIPT = "</script><script>document.title = 'ran'</script><img src=x> a.b[0] \\ \"'+alert(1)+'"


@pytest.fixture(scope="module")
def usual():
    return rule_evidence(market(26, edge=0.4))


def with_columns(evidence, **columns):
    return replace(evidence, oos=evidence.oos.assign(**columns))


def without_labels(evidence):
    unknown = dict.fromkeys(["label", "outcome", "forward_return"], np.nan)
    scores = evidence.candidate_scores.assign(cv_loss=np.nan, oos_loss=np.nan)
    blank = with_columns(evidence, **unknown, volatility=np.nan)
    return replace(blank, candidate_scores=scores, features=blank.features.assign(drift=np.nan))


def with_an_empty_fold(evidence):
    tables = {name: getattr(evidence, name) for name in ("oos", "candidate_scores", "features")}
    kept = {name: t[t["fold"] != "2023-01-22"].reset_index(drop=True) for name, t in tables.items()}
    folds = evidence.folds.astype({"rounds": "Int64"})
    folds.loc[1, ["status", "label_threshold", "signal_threshold", "rounds"]] = "empty", *[None] * 3
    return replace(evidence, folds=folds, **kept)


def constant(evidence):
    flat = with_columns(evidence, prediction=0.05, direction=0)
    folds = evidence.folds.assign(status="constant", signal_threshold=np.nan)
    return replace(flat, folds=folds, features=evidence.features.assign(gain=0.0))


def with_candidates(evidence, **options):
    return replace(evidence, candidate_scores=candidate_scores(evidence.folds["fold"], **options))


def without_rounds(evidence):
    ridge = with_candidates(evidence, rounds=[1], grid=["alpha=1", "alpha=9"])
    tables = {name: getattr(ridge, name) for name in ("folds", "candidate_scores")}
    blank = {name: t.assign(rounds=None).astype({"rounds": "Int64"}) for name, t in tables.items()}
    return replace(ridge, **blank)


def large(_):
    evidence = rule_evidence(market(180, "1h"), fold_weeks=1)
    names = [f"feature_{number}" for number in range(500)]
    return replace(evidence, features=feature_table(evidence.folds["fold"], names))


def with_scripts(evidence):
    return replace(
        with_candidates(evidence, grid=[SCRIPT, "constructor"]),
        name=SCRIPT,
        notes=[SCRIPT],
        settings={SCRIPT: SCRIPT},
        folds=evidence.folds.assign(settings=SCRIPT, note=SCRIPT),
        features=feature_table(evidence.folds["fold"], [SCRIPT, "=1+1"]),
    )


CASES = {
    "usual": (lambda e: e, "100% of folds chose the most rounds"),
    "no signals": (lambda e: with_columns(e, direction=0), "No bar gave a signal. Add history"),
    "all signals": (lambda e: with_columns(e, direction=1), "100.0% of bars gave a signal"),
    "no labels": (without_labels, "When the signals gained"),
    "no outcomes": (lambda e: replace(e, horizon="99999 bars"), "is not known yet"),
    "one bar": (lambda e: e.between(*e.oos["ts"].iloc[[0, 0]]), "1 out-of-sample bar in 1 fold"),
    "one fold": (lambda _: rule_evidence(market(2)), "in 1 fold"),
    "empty fold": (with_an_empty_fold, ">empty<"),
    "constant": (constant, ">constant<"),
    "one candidate": (lambda e: with_candidates(e, rounds=[50]), "nothing was chosen"),
    "grid": (lambda e: with_candidates(e, grid=["depth=3", "depth=5"]), "by rounds, with depth=5"),
    "no rounds": (without_rounds, ">alpha=9<"),
    "regression": (lambda _: rule_evidence(market(), "dip", "short", "return"), "squared error"),
    "both sides": (lambda _: two_sided_evidence(market()), ">Short</li>"),
    "points": (lambda e: replace(e, unit="points"), "Total (points)"),
    "large": (large, "All 500 features"),
    "scripts": (with_scripts, "&lt;script&gt;"),
}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("case", CASES)
def test_every_kind_of_experiment_gets_a_sound_page(usual, case):
    change, phrase = CASES[case]
    evidence = change(usual)
    assessment = assess(evidence)
    page = without_scripts(render_report(evidence, assessment))
    assert phrase in page
    assert assessment.verdict.headline in page
    assert not re.search(r"(?<![a-z])(nan|inf)(?![a-z])|None<|n/a|<script|<img", page)
    assert len(page) < 1_000_000
    for svg in [*key_plots(assessment.judgement).values(), fold_timeline(evidence.folds)]:
        assert ElementTree.fromstring(svg).tag == "{http://www.w3.org/2000/svg}svg"


def test_the_page_shows_the_metrics_tables_numbers(usual):
    metrics, page = assess(usual).metrics, page_of(usual)
    for value in metrics.loc[metrics["metric"].isin(["auc", "average_precision"]), "value"]:
        assert f"<td>{value:.3f}</td>" in page


def test_no_word_on_the_range_when_folds_choose_within_it(usual):
    scores = usual.candidate_scores.assign(chosen=pd.col("rounds") == 20)
    assert "rounds on offer" not in page_of(replace(usual, candidate_scores=scores))


def test_a_short_regressions_gains_point_up():
    evidence = rule_evidence(market(), "dip", "short", "return")
    folds = evidence.folds.assign(signal_threshold=-0.002)
    charts = charts_of(page_of(replace(evidence, folds=folds)))
    assert charts["Predicted gain at which signals begin"][0].endswith("Threshold: 20.0 bp")
    assert "Threshold: -" not in charts["Gain at which the wanted tail begins"][0]
    assert "Predicted: -" not in charts["Calibration"][-1]


def test_a_regressions_first_screen_has_no_auc():
    evidence = rule_evidence(market(26), "volatility", target="return")
    assert assess(evidence).verdict.conclusion == "volatility"
    top = words_of(page_of(evidence)).partition("When the signals gained")[0]
    assert "Rank IC" in top
    assert "AUC" not in top


def test_a_barrier_page_says_how_many_signals_touched_one_and_has_no_tails():
    table = market(outcome="barrier")
    evidence = rule_evidence(table, task=Task(side="long", outcome="barrier"))
    oos = evidence.oos.assign(label=evidence.task.labels(table["outcome"].to_numpy(), 1))
    words = words_of(
        page_of(replace(evidence, oos=oos, folds=evidence.folds.assign(label_threshold=1.0)))
    )
    touched = oos.query("direction == 1")["barrier"].dropna().abs().mean()
    assert f"{touched:.0%} of the signals touched one" in words
    assert "tail" not in words


def test_a_delayed_entry_is_told_one_way(usual):
    page = page_of(replace(usual, entry_delay=3))
    assert "entered after a wait of 3 bars" in words_of(page)
    assert not re.search("own close|next bar|next open", words_of(page))
    assert charts_of(page)["Return per signal, by the wait"][0].startswith("After 3 bars")


def test_a_grid_with_one_number_of_rounds_is_charted_by_its_points(usual):
    charts = charts_of(page_of(with_candidates(usual, rounds=[50], grid=["depth=3", "depth=5"])))
    assert not [title for title in charts if "rounds" in title.lower()]
    tips = charts["Mean log loss above the best, by grid point"]
    assert [tip.split("\n")[0] for tip in tips] == ["depth=3", "depth=5"]


def test_the_digest_follows_the_prices(usual):
    revised = usual.bars.copy()
    revised.iloc[100, 1] += 0.25
    pages = (
        page_of(replace(usual, bars=bars)) for bars in (usual.bars, usual.bars.copy(), revised)
    )
    first, again, other = (re.findall("prices: <code>(.+?)<", page) for page in pages)
    assert first == again != other


def test_vega_is_kept_where_it_can_be_and_made_again_if_damaged(tmp_path, monkeypatch):
    made = iter(["first", "second"])
    monkeypatch.setattr("vl_convert.javascript_bundle", lambda _: next(made))
    (tmp_path / "blocked").touch()
    folders = [tmp_path / "blocked" / "cache", tmp_path / "cache"]
    assert [vega(folders).code for _ in range(2)] == ["first", "first"]
    [kept] = folders[1].iterdir()
    kept.write_bytes(kept.read_bytes()[:-1])
    assert vega(folders).code == "second"
