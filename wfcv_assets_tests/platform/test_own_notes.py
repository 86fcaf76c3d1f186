"""What a run notices about users' labels and models, besides their code."""

import pytest
import xgboost

import wfcv_assets as wfcv
from wfcv_assets_tests.functions.test_doubts import BARS, ROSE, SIDES, labels
from wfcv_assets_tests.platform.test_own_functions import edit, make_project
from wfcv_assets_tests.platform.test_own_models import XGBOOST, project_with


def test_a_notebook_is_warned_of_a_label_that_no_short_can_win():
    given = BARS[["volume"]], labels(ROSE), wfcv.generate_folds(BARS, 8, 4)
    with pytest.warns(UserWarning, match="never negative"):
        wfcv.run_cv_pipeline(*given, events=SIDES, rounds=2, workers=1)


def test_a_notebook_is_warned_of_events_that_are_left_out():
    given = BARS[["volume"]], labels(ROSE), wfcv.generate_folds(BARS, 8, 4)
    with pytest.warns(UserWarning, match="leaves out the events"):
        wfcv.run_cv_pipeline(*given, "long", events=SIDES, rounds=2, workers=1)


@pytest.mark.slow
def test_a_run_notes_a_label_that_is_turned_round_already(tmp_path):
    project = make_project(tmp_path, outcome="outcome.py:scaled_move", events="events.py:breakout")
    edit(tmp_path / "outcome.py", "ahead(bars, 5) /", "breakout(bars) * ahead(bars, 5) /")
    project.run()
    assert any("high where prices fell" in note for note in project.plan().notes)


@pytest.mark.slow
def test_an_upgrade_of_a_models_library_refits_and_is_no_trial(tmp_path, monkeypatch):
    (packages := tmp_path / "site-packages").mkdir()
    monkeypatch.syspath_prepend(packages)
    project = project_with(tmp_path / "project", XGBOOST, target="tail")
    fits = project.run()["fits_trained"]
    (packages / "other-1.dist-info").mkdir()
    assert project.run()["fits_trained"] == 0
    (packages / "xgboost-99.dist-info").mkdir()
    monkeypatch.setattr(xgboost, "__version__", "99")
    assert not project.status()["up_to_date"]
    assert (project.run()["fits_trained"], len(project.table("trials"))) == (fits, 1)
