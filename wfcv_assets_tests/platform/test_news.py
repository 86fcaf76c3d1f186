"""What is news of a live feed: a signal after a weekend or a new name, but not every bar."""

import pytest

from wfcv_assets.notify import tell
from wfcv_assets_tests.platform.test_alerts import (  # noqa: F401
    _wait_for_every_call,
    clock,
    events,
    feed,
    fired,
    listen,
)
from wfcv_assets_tests.sandbox import until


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
def test_a_download_that_is_topped_up_tells_its_last_day_as_late(new_project, clock):  # noqa: F811
    listen(project := new_project(), signal_percentile=50)
    clock("2023-03-31 15:00")
    feed(project, "2023-03-27")
    feed(project, "2023-03-31 12:00")
    assert not project.status()["live"]
    assert signals(project) == [(ts, True) for ts in fired(project, "2023-03-30 14:00")] != []
    assert fired(project, "2023-03-27") != fired(project, "2023-03-30 14:00")


@pytest.mark.thorough
def test_a_signal_that_a_crash_left_untold_is_late(new_project, clock, monkeypatch):  # noqa: F811
    listen(project := new_project(), max_age="12h", signal_percentile=50)
    clock("2023-03-30 00:01")
    feed(project, "2023-03-30")
    clock("2023-03-30 11:01")
    with monkeypatch.context() as patch:
        patch.setattr(tell, "new_signals", lambda *_: [])
        feed(project, "2023-03-30 11:00")
    clock("2023-03-31 01:00")
    project.run()
    assert signals(project) == [(ts, True) for ts in fired(project, "2023-03-30")] != []


@pytest.mark.thorough
def test_a_new_name_loses_and_repeats_no_live_signal(new_project, clock):  # noqa: F811
    listen(project := new_project(), max_age="48h", signal_percentile=50)
    clock("2023-03-30 00:01")
    feed(project, "2023-03-30")
    project.rename(experiments={"long": "named"})
    clock("2023-04-01 00:01")
    feed(project, "2023-04-01")
    assert [ts for ts, _ in signals(project)] == fired(project, "2023-03-30", "named") != []


def test_a_daily_pause_is_no_stall(new_project, clock):  # noqa: F811
    bars = until("2023-04-04 09:00")
    project = new_project(bars[~bars.index.tz_convert("America/Chicago").hour.isin([9, 10, 11])])
    clock("2023-04-04 09:01")
    project.run()
    clock("2023-04-04 13:59")
    assert (project.status()["live"], project.status()["stalled"]) == (True, None)
    clock("2023-04-04 14:01")
    assert "has stalled" in project.status()["stalled"]


@pytest.mark.thorough
def test_a_new_bar_shows_only_if_no_run_takes_it_up(project, ticker, clock):  # noqa: F811
    project.set(max_age="3h")
    clock("2023-04-05 01:00:00")
    ticker.tick("show_status")
    written = (last := ticker.instance.event_log_storage.get_maximum_record_id)()
    project.write_bars(until("2023-04-05 01:00"))
    ticker.tick("show_status")
    assert last() == written
    clock("2023-04-05 01:00:16")
    ticker.tick("show_status")
    assert last() == written + 1
