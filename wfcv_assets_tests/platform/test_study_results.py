import pandas as pd
import pytest

from wfcv_assets.errors import WfcvError
from wfcv_assets.project import Project
from wfcv_assets.steps.study import store_study
from wfcv_assets.store.studies import StudyPlan
from wfcv_assets_tests.sandbox import HISTORY, Sandbox

TWINS = [89.9, 90.0, 90.1]


def pooled(project, name):
    metrics = project.table("metrics", name)
    return metrics[metrics["fold"].isna() & metrics["item"].isna()].set_index("metric")["value"]


def study(project):
    return StudyPlan(Project.load(project.root), "long")


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    vary = {"signal_percentile": [*TWINS, 900]}
    project = Sandbox(tmp_path_factory.mktemp("twins"), HISTORY, val_weeks=9, rounds=[8], vary=vary)
    project.run(ok=False)
    store_study(study(project))
    return project


def test_every_member_allows_for_the_same_few_trials(twins):
    names = [name for name, (plan, _) in study(twins).members.items() if plan]
    each = [pooled(twins, name) for name in names]
    assert [one["trials"] for one in each] == [3, 3, 3]
    [worth] = {one["effective_trials"] for one in each}
    assert 1 <= worth < 2
    assert not any(twins.plan(name).report_due for name in names)


def test_the_ranking_lists_a_member_that_failed(twins):
    plan = study(twins)
    ranking = pd.read_parquet(plan.stored.folder / "ranking.parquet")
    assert list(ranking.columns[:5]) == [
        *("experiment", "signal_percentile", "excess_return", "p_value_corrected", "edge")
    ]
    assert list(ranking["status"]) == ["ranked"] * 3 + ["failed"]
    assert "signal_percentile" in ranking["verdict"].iloc[-1]
    own = pooled(twins, ranking["experiment"][0])
    assert ranking["p_value_corrected"][0] == own["p_value_corrected"]
    assert plan.stored.manifest.text in twins.invoke("report", "long").stdout
    assert not plan.due


@pytest.mark.slow
def test_another_trial_on_its_bars_counts_against_a_study(twins, tmp_path):
    project = twins.copy(tmp_path / "copy")
    table = {key: v for key, v in project.config["experiments"]["long"].items() if key != "vary"}
    project.config["experiments"]["short"] = table | {"side": "short"}
    project.save()
    project.run("short")
    assert "4 settings tried" in " ".join(project.invoke("report", "long").stdout.split())


@pytest.mark.slow
def test_experiments_with_no_common_period_are_not_compared(tmp_path):
    project = Sandbox(tmp_path, sides=("long", "short"), rounds=[3])
    HISTORY.loc["2023-04-02":].to_parquet(tmp_path / "late.parquet")
    project.config["datasets"]["late"] = {"bars": "late.parquet"}
    project.config["experiments"]["short"]["dataset"] = "late"
    project.save()
    project.run()
    with pytest.raises(WfcvError, match="no common period: long covers"):
        project.invoke("report")


@pytest.mark.slow
def test_a_run_begins_with_the_verdict_of_an_opened_holdout(tmp_path):
    project = Sandbox(tmp_path, HISTORY, ("long", "short"), val_weeks=9, open_holdout=True)
    project.set_dataset(holdout="2023-05-01")
    result = project.run()["experiments"]["long"]
    assert result["headline"].startswith("In the holdout")
    assert "from 2023-05-01 to 2023-06-23. 2 settings have opened it" in result["verdict"]
    signals = project.table("signals").query("direction != 0")["known_at"] > "2023-05-01"
    assert pooled(project, "long")["holdout_signals"] == pytest.approx(signals.sum(), abs=1)
