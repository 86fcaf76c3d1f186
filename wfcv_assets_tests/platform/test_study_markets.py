"""A study over several markets: no way of reading or trimming it forgets the others."""

import pytest

from wfcv_assets import synthetic_bars
from wfcv_assets_tests.platform.test_study_results import pooled
from wfcv_assets_tests.sandbox import Sandbox

pytestmark = pytest.mark.slow
MARKETS = ["a", "b", "c"]


@pytest.fixture(scope="module")
def markets(tmp_path_factory):
    project = Sandbox(tmp_path_factory.mktemp("markets"), val_weeks=9, rounds=[8])
    for seed, name in enumerate(MARKETS):
        synthetic_bars(24, "1h", seed=seed).to_parquet(project.root / f"{name}.parquet")
    project.config["datasets"] = {name: {"bars": f"{name}.parquet"} for name in MARKETS}
    project.set(vary={"dataset": MARKETS})
    project.run()
    return project


def said(project, *arguments):
    return " ".join(project.invoke(*arguments).output.split())


def test_a_members_own_report_agrees_with_its_study(markets):
    for row in markets.table("ranking").itertuples():
        own = pooled(markets, row.experiment)
        assert own["trials"] == row.trials == 3
        assert own["effective_trials"] == pytest.approx(row.effective_trials)
        assert markets.status(row.experiment)["up_to_date"]
    assert "Warning" not in said(markets, "status")
    assert "other market" not in said(markets, "report", "long")


def test_comparing_two_members_allows_for_the_third(markets):
    text = said(markets, "report", "long__a", "long__b")
    assert "3 settings tried" in text
    assert "also tried on 1 other market" in text


def test_a_market_that_is_dropped_outdates_the_ranking_and_still_counts(markets, tmp_path):
    project = markets.copy(tmp_path / "copy")
    project.set(vary={"dataset": MARKETS[:2]})
    with pytest.warns(UserWarning, match="`ranking` of long are out of date"):
        project.table("ranking")
    assert "`ranking` of long" in said(project, "status")
    assert "also tried on 1 other market" in project.run()["studies"]["long"]["ranking"]
    assert "Warning" not in said(project, "export", "long", "ranking", "ranking.csv")


def test_a_dropped_market_still_counts_once_a_setting_has_changed(markets, tmp_path):
    project = markets.copy(tmp_path / "copy")
    project.set(vary={"dataset": MARKETS[:2]}, rounds=[9])
    project.run()
    assert "also tried on 1 other market" in said(project, "report", "long")
