"""Stalls, and what `notify` is told. The clock is set, and everything else is real."""

import json
import subprocess
import sys
from collections import Counter

import pandas as pd
import pytest

from wfcv_assets.defs import status as shown
from wfcv_assets.notify import courier, tell
from wfcv_assets.store import issued, logs
from wfcv_assets_tests.platform.screens import marks
from wfcv_assets_tests.platform.test_colours import ui  # noqa: F401
from wfcv_assets_tests.sandbox import HISTORY, until, wait_for

RECORDS = """
import json
def send(event):
    with open("events.jsonl", "a") as file:
        print(json.dumps(event), file=file)
    print("sent", event.kind)
"""
HANGS = f"""{RECORDS}
import os, time
record = send
def send(event):
    record(event)
    while not os.path.exists("released"):
        time.sleep(0.1)
"""
_lines_read = Counter()


@pytest.fixture
def clock(monkeypatch):
    """Sets the time, in Chicago."""

    def set_to(text):
        for module in (logs, issued):
            monkeypatch.setattr(module, "now", lambda: chicago(text).tz_convert("UTC"))

    return set_to


@pytest.fixture(autouse=True)
def _wait_for_every_call(monkeypatch):
    monkeypatch.setattr(courier, "PATIENCE_SECONDS", 100)
    yield
    courier.wait_briefly()


def chicago(text):
    return pd.Timestamp(text, tz="America/Chicago").as_unit("us")


def listen(project, code=RECORDS, **settings):
    (project.root / "alerts.py").write_text(code)
    project.set(notify="alerts.py:send", **settings)


def events(project):
    """Those since this was last asked. A call may be writing, so its file is left alone."""
    courier.wait_briefly()
    (path := project.root / "events.jsonl").touch()
    lines = path.read_text().split("\n")[_lines_read[path] : -1]
    _lines_read[path] += len(lines)
    return list(map(json.loads, lines))


def troubles(project):
    return [event["kind"] for event in events(project) if event["kind"] != "signal"]


def feed(project, end):
    project.write_bars(until(end))
    return project.run()


def fired(project, since, name="long"):
    rows = project.table("signals", name).query("direction != 0")
    return [ts.isoformat() for ts in rows["ts"] if ts >= chicago(since)]


def test_old_data_is_not_stalled_until_a_limit_is_stated(project):
    project.run()
    assert (project.status()["live"], project.status()["up_to_date"]) == (False, True)
    project.set(max_age="3h")
    assert "feed of fut has stalled" in project.status()["stalled"]
    assert not project.status()["up_to_date"]


def test_the_settings_change_no_key(finished, project):
    listen(project, max_age="3h")
    before, after = finished.plan().settings, project.plan().settings
    assert (before.canonical(), before.model_dump()) == (after.canonical(), after.model_dump())
    assert not after.functions


def test_max_age_counts_only_the_markets_hours(finished, clock):
    clock("2023-04-09 17:30")  # the last bar closed at 00:00 on Wednesday, and Friday was short
    assert finished.status()["market_age_seconds"] == (16 + 23 + 15.25 + 0.5) * 3600
    assert finished.invoke("status", "--max-age", "55h").return_value == 0
    assert finished.invoke("status", "--max-age", "54h").return_value == 1


def test_each_new_signal_is_told_once(new_project):
    (project := new_project(until("2023-03-07 03:00"), signal_percentile=50)).run()
    listen(project)
    project.write_bars(until("2023-03-07 15:00"))
    assert "sent signal" in project.invoke("run").stderr
    told = events(project)
    assert [event["signal"]["ts"] for event in told] == fired(project, "2023-03-07 03:00") != []
    assert told[0]["message"].startswith("long: LONG signal, known at 2023-03-07")
    assert all(event["late"] for event in told)
    project.run()
    assert events(project) == []


@pytest.mark.thorough
def test_a_live_feed_stalls_and_recovers(project, ticker, ui, clock):  # noqa: F811
    listen(project)
    clock("2023-04-14 16:00:04")
    feed(project, "2023-04-14 16:00")
    status = project.status()
    assert (status["live"], status["delay_seconds"], status["max_age_seconds"]) == (True, 4, 7200)
    clock("2023-04-16 18:59")
    ticker.tick("show_status")
    assert (marks(ui()), troubles(project)) == ({}, [])
    clock("2023-04-16 19:01")
    ticker.tick("show_status")
    assert marks(ui())["long/oos:up_to_date"].startswith("ERROR: The feed of fut has stalled")
    assert troubles(project) == ["stall"]
    written = ticker.instance.event_log_storage.get_maximum_record_id()
    clock("2023-04-16 22:01")
    ticker.tick("show_status")
    assert ticker.instance.event_log_storage.get_maximum_record_id() == written
    project.run()
    assert troubles(project) == []
    project.write_bars(until("2023-04-16 22:00"))
    ticker.settle()
    assert (marks(ui()), troubles(project)) == ({}, ["recovery"])


@pytest.mark.thorough
def test_a_live_feed_that_catches_up_tells_a_day_of_signals(project, clock):
    listen(project, max_age="2h", signal_percentile=50)
    clock("2023-04-05 00:01")
    project.run()
    clock("2023-04-11 12:01")
    feed(project, "2023-04-11 12:00")
    told = {event["signal"]["ts"]: event["late"] for event in events(project) if event["signal"]}
    assert list(told) == fired(project, "2023-04-10 12:00") != fired(project, "2023-04-05")
    assert [ts for ts in told if not told[ts]] == fired(project, "2023-04-11 10:00")
    assert any(told.values())


@pytest.mark.thorough
def test_replayed_history_is_not_told(new_project):
    listen(project := new_project(until("2023-03-08")), signal_percentile=50)
    project.run()
    feed(project, "2023-03-22")
    revised = until("2023-03-22").copy()
    revised.loc["2023-03-20":, ["open", "high", "low", "close"]] *= 1.001
    project.write_bars(revised)
    project.run()
    project.set_dataset(holdout="2023-03-23")
    feed(project, "2023-03-28")
    project.set(open_holdout=True)
    project.run()
    del project.config["experiments"]["long"]["notify"]
    project.save()
    feed(project, "2023-03-30")
    listen(project)
    project.run()
    assert events(project) == []
    feed(project, "2023-04-01")
    assert len(events(project)) == len(fired(project, "2023-03-30")) > 0


@pytest.mark.thorough
def test_a_stalled_input_is_red_on_old_dates_too(project, ui):  # noqa: F811
    def write_input(end):
        times = until(end).index + pd.Timedelta("1h")
        rows = pd.DataFrame({"known_at": times, "mine": HISTORY["volume"].to_numpy()[: len(times)]})
        rows.to_parquet(project.root / "mine.parquet")

    write_input("2023-04-05")
    project.set_dataset(features=["builtin", "mine.parquet"])
    listen(project)
    feed(project, "2023-04-05 01:00")
    assert (project.status()["up_to_date"], project.status()["stalled"]) == (False, None)
    for end in ("2023-04-05 06:00", "2023-04-05 07:00"):
        feed(project, end)
    said = marks(ui())["long/oos:up_to_date"]
    assert said.startswith("ERROR: An input has stalled")
    assert "mine.parquet" in said
    write_input("2023-04-05 07:00")
    project.run()
    assert project.status()["up_to_date"]
    assert troubles(project) == ["stall", "recovery"]


@pytest.mark.thorough
@pytest.mark.parametrize("file", ["data/raw/bad.parquet", "wfcv.toml"])
def test_a_failure_is_told_once_by_whoever_sees_it(project, ticker, file):
    listen(project)
    ticker.settle()
    (project.root / file).write_bytes(b"PAR1 and no more")
    ticker.settle()
    project.start("run").communicate()
    [event] = events(project)
    assert event["kind"] == "failure"
    assert file.rpartition("/")[2] in event["message"]
    (project.root / file).unlink()
    project.save()
    project.run()
    ticker.settle()
    assert troubles(project) == ["recovery"]


@pytest.mark.slow
def test_a_study_tells_a_shared_trouble_once(project):
    listen(project, vary={"signal_percentile": [50, 55]})
    project.run()
    (project.raw / "bad.parquet").write_bytes(b"PAR1 and no more")
    project.run(ok=False)
    (project.raw / "bad.parquet").unlink()
    feed(project, "2023-04-07")
    told = [(event["kind"], event["experiment"]) for event in events(project)]
    members = [f"long__signal_percentile_{level}" for level in (50, 55)]
    signals = [("signal", name) for name in members for _ in fired(project, "2023-04-05", name)]
    assert sorted(told) == [("failure", "long"), ("recovery", "long"), *signals]
    assert signals


@pytest.mark.slow
def test_a_run_killed_before_delivery_loses_nothing(project):
    listen(project, signal_percentile=50)
    project.run()
    project.write_bars(until("2023-04-11"))
    kill = f"import os, {tell.__name__} as tell; tell.dispatch = lambda _: os._exit(9)"
    project.start("run", before=kill).communicate()
    assert events(project) == []
    project.run()
    told = [event["signal"]["ts"] for event in events(project)]
    assert told == fired(project, "2023-04-05") != []


@pytest.mark.thorough
def test_one_that_hangs_holds_up_nothing(project):
    listen(project, HANGS, max_age="1h")
    try:
        assert "sent" in project.start("run").communicate(timeout=50)[1]
        assert "did not return" in wait_for(lambda: project.status()["notify_error"])
        project.set(max_age=False)
        project.start("run").communicate(timeout=50)
        told = []
        wait_for(lambda: told.extend(troubles(project)) or len(told) > 1)
        assert told == ["stall", "recovery"]
    finally:
        (project.root / "released").touch()
    wait_for(lambda: not project.status()["notify_error"])


def test_one_that_raises_shows_in_the_status_until_a_call_succeeds(project):
    listen(project, "async def send(event):\n    raise OSError('no network')", max_age="1h")
    project.run()
    assert "alerts.py:send failed: OSError: no network" in project.invoke("status").stdout
    listen(project, max_age=False)
    project.run()
    assert (project.status()["notify_error"], troubles(project)) == (None, ["recovery"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"notify": "alert.py:send"}, "alert.py does not exist"),
        ({"notify": "alerts.py:sent"}, "no function 'sent'. Did you mean 'send'"),
        ({"notify": "alerts.py"}, "does not name a file and a function"),
        ({"max_age": 10}, "max_age: 10 is not a length of time"),
        ({"max_age": "0s"}, "max_age: must be above zero"),
        ({"vary": {"max_age": ["1h", "2h"]}}, "changes no result"),
    ],
)
def test_wrong_settings_are_errors(project, settings, message):
    listen(project)
    project.set(**settings)
    [error] = project.status()["errors"]
    assert message in error


def test_an_idle_tick_reads_no_status(project, ticker, monkeypatch):
    ticker.tick("show_status")
    asked, status = [], shown.experiment_status
    monkeypatch.setattr(shown, "experiment_status", lambda *a: asked.append(a) or status(*a))
    ticker.tick("show_status")
    assert not asked
    project.write_bars(until("2023-04-06"), "more.parquet")
    ticker.tick("show_status")
    assert len(asked) == 1


def test_the_process_that_delivers_imports_nothing_heavy():
    code = "import sys, wfcv_assets.notify.deliver; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
