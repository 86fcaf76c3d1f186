"""However a call of `notify` ends, the later events arrive, in order, and nothing lingers."""

import subprocess
import sys
import time

import pytest
from filelock import FileLock

from wfcv_assets.notify import courier, deliver
from wfcv_assets.project import project_home
from wfcv_assets.store.outbox import Call, Outbox, editing
from wfcv_assets_tests.sandbox import wait_for

SCRIPT = """
import os, re, subprocess, sys, time
def send(event):
    if event.kind == "bad":
        {}
    with open("told", "a") as file:
        print(event.kind, file=file)
"""


def queue(root, *kinds, misdeed="pass"):
    (root / "alerts.py").write_text(SCRIPT.format(misdeed))
    (root / "told").touch()
    function = {"function": "alerts.py:send", "inputs": []}
    with editing(project_home(root)) as outbox:
        outbox.pending += [Call(function, ["long"], None, kind, kind, "") for kind in kinds]


def start(root, seconds_to_live=60):
    code = (
        f"import {deliver.__name__} as d; d._SECONDS_TO_LIVE = {seconds_to_live}\n"
        "d.deliver(*map(d.Path, d.sys.argv[1:]))"
    )
    return subprocess.Popen([sys.executable, "-c", code, root, project_home(root)], cwd=root)


def told(root):
    return (root / "told").read_text().split()


@pytest.mark.parametrize("misdeed", ["sys.exit(1)", "os._exit(0)", "os.kill(os.getpid(), 9)"])
def test_one_that_exits_starves_no_later_event(tmp_path, misdeed):
    queue(tmp_path, "first", "bad", "last", misdeed=misdeed)
    start(tmp_path).wait(50)
    assert told(tmp_path) == ["first", "last"]


def test_faults_do_not_pile_up(tmp_path):
    for _ in range(4):
        queue(tmp_path, "bad", misdeed="os._exit(0)")
        start(tmp_path).wait(50)
    assert len(Outbox.read(project_home(tmp_path)).taken) == 2


@pytest.mark.thorough
def test_one_that_holds_the_interpreter_starves_no_later_event(tmp_path):
    queue(tmp_path, "bad", "last", misdeed="re.match('(a+)+b', 'a' * 99)")
    start(tmp_path, seconds_to_live=2).wait(50)
    assert told(tmp_path) == ["last"]


@pytest.mark.thorough
def test_a_program_that_it_waits_for_ends_with_it(tmp_path):
    program = "import filelock as f, time; (l := f.FileLock('held')).acquire(); time.sleep(40)"
    queue(tmp_path, "bad", misdeed=f"subprocess.run([sys.executable, '-c', {program!r}])")
    start(tmp_path, seconds_to_live=3).wait(50)
    assert (tmp_path / "held").exists()
    FileLock(tmp_path / "held").acquire(timeout=5)


@pytest.mark.thorough
def test_events_stay_in_order_when_a_run_and_a_sensor_both_deliver(tmp_path):
    queue(tmp_path, "bad", "last", misdeed="time.sleep(1)")
    for process in [start(tmp_path), start(tmp_path)]:
        process.wait(50)
    assert told(tmp_path) == ["bad", "last"]


@pytest.mark.thorough
def test_one_that_hung_is_not_waited_for_again(tmp_path, monkeypatch):
    monkeypatch.setattr(courier, "PATIENCE_SECONDS", 30)
    hangs = "while not os.path.exists('released'): time.sleep(0.1)"
    try:
        queue(tmp_path, "bad", misdeed=hangs)
        start(tmp_path)
        wait_for(lambda: Outbox.read(project_home(tmp_path)).fault("long"))
        queue(tmp_path, "bad", misdeed="time.sleep(5); print('waited')")
        courier.dispatch(tmp_path)
        assert "waited" not in courier.wait_briefly()
        wait_for(lambda: not Outbox.read(project_home(tmp_path)).pending)
        assert Outbox.read(project_home(tmp_path)).fault("long")
    finally:
        (tmp_path / "released").touch()


def test_a_signal_that_waits_its_turn_may_become_late(tmp_path):
    queue(tmp_path, "bad", "bad", misdeed="event.kind = event.late")
    with editing(project_home(tmp_path)) as outbox:
        outbox.pending[0].late_at, outbox.pending[1].late_at = time.time() + 3600, time.time() - 1
    start(tmp_path).wait()
    assert told(tmp_path) == ["False", "True"]
