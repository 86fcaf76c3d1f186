import re
import shutil
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from wfcv_assets.evaluation.assess import assess
from wfcv_assets.report.page import key_plots, render_report
from wfcv_assets_tests.evaluation.examples import (
    candidate_scores,
    feature_table,
    market,
    rule_evidence,
    two_sided_evidence,
)

SCRIPT = "<script>document.title = 'ran'</script>"


@pytest.fixture(scope="module")
def usual():
    return rule_evidence(market(26, edge=0.4))


def page_of(evidence):
    return render_report(evidence, assess(evidence))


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
        with_candidates(evidence, grid=[SCRIPT]),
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
    "no labels": (without_labels, "Volatility alone scores n/a"),
    "no outcomes": (lambda e: replace(e, horizon="99999 bars"), "is not known yet"),
    "one bar": (lambda e: e.between(*e.oos["ts"].iloc[[0, 0]]), "1 out-of-sample bar in 1 fold"),
    "one fold": (lambda _: rule_evidence(market(2)), "in 1 fold"),
    "empty fold": (with_an_empty_fold, ">empty<"),
    "constant": (constant, ">constant<"),
    "one candidate": (lambda e: with_candidates(e, rounds=[50]), "nothing was chosen"),
    "grid": (lambda e: with_candidates(e, grid=["depth=3", "depth=5"]), "Rounds, with depth=5"),
    "no rounds": (without_rounds, ">alpha=9<"),
    "regression": (lambda _: rule_evidence(market(), "dip", "short", "return"), "squared error"),
    "both sides": (lambda _: two_sided_evidence(market()), ">Short</text>"),
    "points": (lambda e: replace(e, unit="points"), "Excess (points)"),
    "large": (large, "All 500 features"),
    "scripts": (with_scripts, "&lt;script&gt;"),
}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("case", CASES)
def test_every_kind_of_experiment_gets_a_sound_page(usual, case):
    change, phrase = CASES[case]
    evidence = change(usual)
    assessment = assess(evidence)
    page = render_report(evidence, assessment)
    assert phrase in page
    assert assessment.verdict.headline in page
    assert not re.search(r"(?<![a-z])(nan|inf)(?![a-z])|None<|<script|\bsrc=|href=|url\(", page)
    assert len(page) < 500_000
    for svg in [*key_plots(evidence, assessment).values(), *re.findall("<svg.*?</svg>", page)]:
        assert ElementTree.fromstring(svg).tag == "{http://www.w3.org/2000/svg}svg"


def test_the_page_shows_the_metrics_tables_numbers(usual):
    metrics, page = assess(usual).metrics, page_of(usual)
    for value in metrics.loc[metrics["metric"].isin(["auc", "average_precision"]), "value"]:
        assert f"<td>{value:.3f}</td>" in page


def test_key_plots_are_the_pages_own(usual):
    page, plots = page_of(usual), key_plots(usual, assess(usual))
    assert [svg in page for svg in plots.values()] == [True] * 4


def test_no_word_on_the_range_when_folds_choose_within_it(usual):
    scores = usual.candidate_scores.assign(chosen=pd.col("rounds") == 20)
    assert "rounds on offer" not in page_of(replace(usual, candidate_scores=scores))


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_a_browser_shows_names_as_text_and_fetches_nothing(usual):
    playwright = pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        page, requests = browser.new_page(viewport={"width": 420, "height": 800}), []
        page.on("request", requests.append)
        page.set_content(page_of(with_scripts(usual)))
        assert page.locator("script").count() == 0
        assert {SCRIPT, "=1+1"} <= set(page.locator("td").all_inner_texts())
        assert page.evaluate("document.documentElement.scrollWidth") == 420
        assert not requests
