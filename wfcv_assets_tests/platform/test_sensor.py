"""Single ticks of the sensor. test_ui.py runs it under the real daemon."""

import pytest

from wfcv_assets.cv.recipe import Recipe
from wfcv_assets.defs import retries, sensor
from wfcv_assets_tests.sandbox import until


def test_follows_files_and_settings_there_and_back(project, finished, ticker):
    assert ticker.settle() == ([], "Everything is up to date.")
    project.write_bars(until("2023-04-18"), "more.parquet")
    assert ticker.settle()[0] == ["long_update", "reports"]
    assert len(project.table("folds")) == 5
    (project.raw / "more.parquet").unlink()
    assert "The data shrank" in ticker.settle()[1]
    for percentile in (90, 95):
        project.set(signal_percentile=percentile)
        assert ticker.settle()[0] == ["long_folds", "reports"]
    project.assert_equals(finished)


def test_waits_for_a_file_that_is_being_written(project, ticker, monkeypatch):
    monkeypatch.setattr(sensor, "SETTLE_SECONDS", 600)
    (project.raw / "half.parquet").write_bytes(b"PAR1 and no more yet")
    jobs, reason = ticker.settle()
    assert not jobs
    assert "to be written" in reason


def test_gives_up_on_a_failure_until_it_is_mended(project, ticker, monkeypatch):
    (project.raw / "bad.parquet").write_bytes(b"PAR1 and no more")
    jobs, reason = ticker.settle()
    assert jobs == ["long_update", "long_folds"]
    assert "bad.parquet" in reason
    assert "Next try" in reason
    monkeypatch.setattr(retries, "RETRY_SECONDS", (0, 0))
    jobs, reason = ticker.settle()
    assert jobs == ["ingest", "ingest"]
    assert "waits for a change" in reason
    project.write_bars(until("2023-04-07"), "bad.parquet")
    assert ticker.settle() == (["ingest", "long_folds", "reports"], "Everything is up to date.")


def test_says_what_is_wrong_with_the_settings(project, ticker):
    project.set(horizn="4h")
    assert "Did you mean 'horizon'" in ticker.tick().skip_message
    (project.root / "wfcv.toml").write_text("[[[")
    assert "not valid" in ticker.tick().skip_message


@pytest.mark.thorough
def test_inputs_that_once_failed_are_tried_afresh_after_others(project, ticker, monkeypatch):
    monkeypatch.setattr(retries, "RETRY_SECONDS", ())
    project.set(signal_percentile=90)
    with monkeypatch.context() as patch:
        patch.setattr(Recipe, "score", lambda *_: 1 / 0)
        assert "waits for a change" in ticker.settle()[1]
    for percentile in (80, 90):
        project.set(signal_percentile=percentile)
        assert ticker.settle()[0] == ["long_folds", "reports"]
