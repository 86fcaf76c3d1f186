"""`wfcv report` on a chosen period, on old results, and beside experiments that have none."""

import re
from datetime import date
from importlib.metadata import version

import pandas as pd
import pytest

from wfcv_assets import WfcvError
from wfcv_assets_tests.report.pages import words_of

ALONE_AND_COMPARED = pytest.mark.parametrize("names", [["long"], ["long", "new"]])


@pytest.fixture
def box(project):
    """With a second experiment, which has not run."""
    experiments = project.config["experiments"]
    experiments["new"] = experiments["long"] | {"rounds": 3}
    project.save()
    return project


def report(box, *arguments):
    said = box.invoke("report", *arguments, "--out", "page.html").stdout
    return said, words_of((box.root / "page.html").read_text(encoding="utf-8"))


def bars_between(box, first, last):
    """A session opens at 17:00 on the evening before its day."""
    wall = pd.DatetimeIndex(box.table("oos").reset_index()["ts"]).tz_convert("America/Chicago")
    days = (wall.tz_localize(None) + pd.Timedelta(hours=7)).normalize()
    return int(((days >= first) & (days <= last)).sum())


def test_a_page_says_what_made_it_and_lists_no_idle_setting(project):
    project.run()
    _, words = report(project)
    assert re.search(rf"Made \d+-\d+-\d+ \(UTC\), by wfcv {version('wfcv')} Bars of fut", words)
    assert "Features of fut builtin" in words
    assert "label_percentile" in words
    assert not re.search("barrier|clip_percentile|Out of date|chosen period", words)


@ALONE_AND_COMPARED
def test_a_chosen_period_is_marked_as_a_trial(box, names):
    for text in report(box, *names, "--from", "2023-03-14", "--to", "2023-03-30"):
        assert (
            "chosen period, 2023-03-14 to 2023-03-30. Choosing a period is itself a trial" in text
        )


def test_a_chosen_period_holds_both_its_ends(box):
    _, words = report(box, "long", "--from", "2023-03-14", "--to", "2023-03-30")
    assert f"{bars_between(box, '2023-03-14', '2023-03-30'):,} out-of-sample bars" in words


@ALONE_AND_COMPARED
@pytest.mark.parametrize(
    ("period", "error"),
    [
        (["--from", "2023-03-30", "--to", "2023-03-14"], "before it begins"),
        (["--from", "9999-12-31"], "its results run from 2023-"),
        (["--to", "1001-01-01"], "its results run from 2023-"),
    ],
)
def test_an_empty_period_is_refused(box, names, period, error):
    with pytest.raises(WfcvError, match=error):
        report(box, *names, *period)


@ALONE_AND_COMPARED
def test_a_period_stops_at_a_holdout_that_was_sealed_after_the_run(box, names):
    box.set_dataset(holdout=date(2023, 3, 28))
    _, words = report(box, *names, "--to", "2023-04-04")
    assert "Out of date. The data or settings of long had changed" in words
    assert "to 2023-03-27 20:" in words  # where the bars end
    with pytest.raises(WfcvError, match="holdout from 2023-03-28 is sealed"):
        report(box, *names, "--from", "2023-03-28")


def test_experiments_without_results_do_not_stop_the_others(box):
    box.config["experiments"]["broken"] = {"dataset": "fut"}
    box.save()
    said, words = report(box)
    assert "1 member did not run: new." in said
    assert "broken failed." in words
    assert re.search(r"Ranking .* long .* new not run", words)
    with pytest.raises(WfcvError, match="None of these"):
        report(box, "new", "broken")
