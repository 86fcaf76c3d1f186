"""The process that calls `notify` with each pending event. No run depends on how it ends."""

import faulthandler
import inspect
import sys
import time
import traceback
from contextlib import suppress
from functools import cache
from pathlib import Path
from threading import Thread
from typing import Any

from wfcv_assets.errors import explain, listing
from wfcv_assets.functions.importing import Modules, UserImporter
from wfcv_assets.store.outbox import PATIENCE_SECONDS, Call, editing

_SECONDS_TO_LIVE = 60  # after its last call began


class Event(dict[str, Any]):
    """What `notify` is given. Its values are plain JSON, and each key is an attribute too."""

    def __init__(self, *values: Any, **more: Any) -> None:
        super().__init__(*values, **more)
        self.__dict__ = self


def deliver(root: Path, home: Path) -> None:
    began, threads = time.time(), []
    while call := _take(home, began):
        # Its watchdog ends the process even while compiled code holds the interpreter.
        faulthandler.dump_traceback_later(_SECONDS_TO_LIVE, exit=True)
        threads.append(thread := Thread(target=_make, args=(call, root, home)))
        thread.start()
        thread.join(PATIENCE_SECONDS)
    for thread in threads:
        thread.join()


def _take(home: Path, began: float) -> Call | None:
    """The oldest event. What earlier processes failed to tell its experiments is forgotten."""
    with editing(home) as outbox:
        if not outbox.pending:
            return None
        call = outbox.pending.pop(0)
        call.started, told = time.time(), set(call.experiments)
        kept = (
            one for one in outbox.taken if one.started >= began or told.isdisjoint(one.experiments)
        )
        outbox.taken = [*kept, call]
        return call


def _make(call: Call, root: Path, home: Path) -> None:
    error = ""
    try:
        file, _, name = call.function["function"].rpartition(":")
        send = getattr(_load(root / Path(file).expanduser(), root), name)
        result = send(_event(call), **_inputs(call.function["inputs"], root))
        if inspect.iscoroutine(result):
            import asyncio

            asyncio.run(result)
    except BaseException as raised:
        traceback.print_exc()
        error = f"failed: {explain(raised)}"
    with editing(home) as outbox, suppress(ValueError):  # a later process may have forgotten it
        outbox.taken.remove(call)
        call.error = error
        outbox.taken += [call] * bool(error)


def _event(call: Call) -> Event:
    return Event(
        kind=call.kind,
        experiment=call.experiments[0] if len(call.experiments) == 1 else call.study,
        study=call.study,
        message=f"{listing(call.experiments, 3)}: {call.text}",
        at=call.at,
        signal=call.signal and Event(call.signal),
        late=call.late,
    )


@cache
def _load(path: Path, root: Path) -> object:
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
