"""The process that calls `notify` with each pending event. No run depends on how it ends."""

import faulthandler
import inspect
import os
import signal
import sys
import time
import traceback
from contextlib import suppress
from functools import cache
from pathlib import Path
from threading import Thread
from typing import Any

from filelock import BaseFileLock, FileLock, Timeout

from wfcv_assets.errors import explain, listing
from wfcv_assets.functions.importing import Modules, UserImporter
from wfcv_assets.store.outbox import (
    PATIENCE_SECONDS,
    SHORT_PATIENCE_SECONDS,
    Call,
    Outbox,
    editing,
    outbox_file,
)

_SECONDS_TO_LIVE = 60  # after its last call began


class Event(dict[str, Any]):
    """What `notify` is given. Its values are plain JSON, and each key is an attribute too."""

    def __init__(self, *values: Any, **more: Any) -> None:
        super().__init__(*values, **more)
        self.__dict__ = self


def deliver(root: Path, home: Path) -> None:
    """Make the calls in a child process, and go on in another if a call ends that one."""
    began, tried = time.time(), None
    if not hasattr(os, "fork"):
        _make_calls(root, home, began)
        return
    while (oldest := Outbox.read(home).pending[:1]) and oldest != tried:
        tried = oldest
        if not (child := os.fork()):
            os.setpgid(0, 0)
            _make_calls(root, home, began)
            return
        if os.waitpid(child, 0)[1]:
            with suppress(OSError):  # the programs that a call was waiting for, if any
                os.killpg(child, signal.SIGKILL)


def _make_calls(root: Path, home: Path, began: float) -> None:
    """One process at a time has the turn, which keeps the events in order."""
    turn = FileLock(outbox_file(home).with_name("turn.lock"))
    try:
        turn.acquire(blocking=False)
    except Timeout:
        return
    threads: list[Thread] = []
    while call := _take(home, began, turn):
        # Its watchdog ends the process even while compiled code holds the interpreter.
        faulthandler.dump_traceback_later(_SECONDS_TO_LIVE, exit=True)
        hanging = [thread for thread in threads if thread.is_alive()]
        threads = [*hanging, thread := Thread(target=_make, args=(call, root, home, began))]
        thread.start()
        thread.join(SHORT_PATIENCE_SECONDS if hanging else PATIENCE_SECONDS)
    for thread in threads:
        thread.join()


def _take(home: Path, began: float, turn: BaseFileLock) -> Call | None:
    """The oldest event. Of the faults before it, the last still shows until it has returned."""
    with editing(home) as outbox:
        if not outbox.pending:
            turn.release()  # before another event can be queued, so that its process gets the turn
            return None
        call = outbox.pending.pop(0)
        call.started = time.time()
        forgotten = _faults_before(outbox, call, began)[:-1]
        outbox.taken = [*(one for one in outbox.taken if one not in forgotten), call]
        return call


def _faults_before(outbox: Outbox, call: Call, began: float) -> list[Call]:
    """What earlier processes failed to tell its experiments."""
    told = set(call.experiments)
    return [one for one in outbox.taken if one.started < began and told & set(one.experiments)]


def _make(call: Call, root: Path, home: Path, began: float) -> None:
    error = ""
    try:
        file, _, name = call.function["function"].rpartition(":")
        path = root / Path(file).expanduser()
        send = getattr(_load(path, root, path.stat().st_mtime_ns), name)
        result = send(_event(call), **_inputs(call.function["inputs"], root))
        if inspect.iscoroutine(result):
            import asyncio

            asyncio.run(result)
    except BaseException as raised:
        traceback.print_exc()
        error = f"failed: {explain(raised)}"
    with editing(home) as outbox, suppress(ValueError):  # a later process may have forgotten it
        outbox.taken.remove(call)
        call.error, forgotten = error, _faults_before(outbox, call, began)
        outbox.taken = [one for one in outbox.taken if one not in forgotten] + [call] * bool(error)


def _event(call: Call) -> Event:
    return Event(
        kind=call.kind,
        experiment=call.experiments[0] if len(call.experiments) == 1 else call.study,
        study=call.study,
        message=f"{listing(call.experiments, 3)}: {call.text}",
        at=call.at,
        signal=call.signal and Event(call.signal),
        late=call.late_at is not None and call.started > call.late_at,
    )


@cache
def _load(path: Path, root: Path, _written: int) -> object:
    """Again once it is edited, so that a mended function gets the rest of a backlog."""
    sys.path[:0] = [str(path.parent), str(root)]
    return UserImporter([], Modules()).load(path)


def _inputs(datasets: list[str], root: Path) -> dict[str, Any]:
    if not datasets:
        return {}
    from wfcv_assets.project import Project
    from wfcv_assets.store.datasets import DatasetPlan

    project = Project.load(root)
    return {name: DatasetPlan(project, name).current_bars().read() for name in datasets}


if __name__ == "__main__":
    deliver(*map(Path, sys.argv[1:]))
