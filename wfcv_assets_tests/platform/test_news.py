"""Signals that are news, though a weekend or a new name comes between."""

import pytest

from wfcv_assets_tests.platform.test_alerts import (  # noqa: F401
    _wait_for_every_call,
    clock,
    events,
    feed,
    fired,
    listen,
)


def signals(project):
    return [(one["signal"]["ts"], one["late"]) for one in events(project) if one["signal"]]


@pytest.mark.thorough
def test_a_weekend_makes_no_signal_late_or_old(new_project, clock):  # noqa: F811
    listen(project := new_project(), max_age="20h", signal_percentile=50)
    feed(project, "2023-03-30 23:00")
    clock("2023-04-02 17:30")
    feed(project, "2023-04-01")
    assert signals(project) == [(ts, False) for ts in fired(project, "2023-03-30 23:00")] != []


@pytest.mark.thorough
def test_a_new_name_loses_and_repeats_no_live_signal(new_project, clock):  # noqa: F811
    listen(project := new_project(), max_age="48h", signal_percentile=50)
    clock("2023-03-30 00:01")
    feed(project, "2023-03-30")
    project.rename(experiments={"long": "named"})
    clock("2023-04-01 00:01")
    feed(project, "2023-04-01")
    assert [ts for ts, _ in signals(project)] == fired(project, "2023-03-30", "named") != []
