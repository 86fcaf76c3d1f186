"""Start the process that delivers events. It shares no pipe, lock or terminal with this one."""

import subprocess
import sys
import time
from pathlib import Path
from threading import Thread
from typing import NamedTuple

from wfcv_assets.project import project_home
from wfcv_assets.store.outbox import PATIENCE_SECONDS, SHORT_PATIENCE_SECONDS, Outbox, outbox_file

_MOST_OUTPUT_BYTES = 1 << 20


class _Delivery(NamedTuple):
    ended: Thread
    deadline: float
    output: Path
    offset: int


_deliveries: list[_Delivery] = []


def dispatch(root: Path) -> None:
    home = project_home(root)
    path = outbox_file(home).with_name("output.log")
    hung = any(call.hangs for call in Outbox.read(home).taken)
    patience = SHORT_PATIENCE_SECONDS if hung else PATIENCE_SECONDS
    with path.open("ab") as output:
        if (offset := output.tell()) > _MOST_OUTPUT_BYTES:
            offset = output.truncate(0)
        process = subprocess.Popen(
            [sys.executable, "-PBum", f"{__package__}.deliver", str(root), str(home)],
            cwd=root,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    (ended := Thread(target=process.wait, daemon=True)).start()
    _deliveries.append(_Delivery(ended, time.monotonic() + patience, path, offset))
    del _deliveries[1:-10]  # a sensor never waits for them


def wait_briefly() -> str:
    """Give the calls that this process started a moment to end, and return what they printed."""
    if not _deliveries:
        return ""
    for one in _deliveries:
        one.ended.join(one.deadline - time.monotonic())
    first = _deliveries[0]
    _deliveries.clear()
    printed = first.output.read_bytes() if first.output.exists() else b""
    return printed[first.offset :].decode(errors="replace")
