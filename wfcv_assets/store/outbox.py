"""What `notify` has been told, is still to be told, and failed to take.

It is one file under one lock, so an event is queued once and taken once, by whatever process.
Little is imported here, so that the process which delivers events starts at once.
"""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from filelock import FileLock

# A call that takes longer is not waited for, and shows as a fault until it returns.
PATIENCE_SECONDS = 3
SHORT_PATIENCE_SECONDS = 0.5  # for the calls after one that has not returned


@dataclass
class Listener:
    """An experiment with `notify`. It knows of the signals `until` a bar, `made_by` some trial."""

    function: dict[str, Any]
    began: str
    study: str | None = None
    until: str | None = None
    made_by: str = ""
    troubles: list[str] = field(default_factory=list)


@dataclass
class Call:
    """One event, of one experiment or of several members of a study."""

    function: dict[str, Any]
    experiments: list[str]
    study: str | None
    kind: str
    text: str
    at: str
    signal: dict[str, Any] | None = None
    late_at: float | None = None  # a signal may become late as it waits its turn
    started: float = 0
    error: str = ""

    @property
    def hangs(self) -> bool:
        """Of one that is taken. The margin lets a run that gave up on it find that so."""
        return not self.error and time.time() - self.started > PATIENCE_SECONDS / 2


@dataclass
class Outbox:
    """A call that is taken from `pending` stays in `taken` unless it succeeds."""

    listeners: dict[str, Listener] = field(default_factory=dict)
    pending: list[Call] = field(default_factory=list)
    taken: list[Call] = field(default_factory=list)

    @classmethod
    def read(cls, home: Path) -> Self:
        """One that is lost begins anew, and so repeats no signal."""
        try:
            kept = json.loads(outbox_file(home).read_bytes())
            listeners = {name: Listener(**one) for name, one in kept["listeners"].items()}
            return cls(listeners, *([Call(**one) for one in kept[k]] for k in ("pending", "taken")))
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return cls()

    def fault(self, experiment: str) -> str | None:
        for call in reversed(self.taken):
            if experiment in call.experiments and (call.error or call.hangs):
                problem = call.error or "did not return: it hangs, or its process was ended"
                when = time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(call.started))
                return f"{call.function['function']} {problem} ({call.kind} event, {when} UTC)."
        return None


@contextmanager
def editing(home: Path) -> Iterator[Outbox]:
    path = outbox_file(home)
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        # Not by `asdict`, whose copies would slow every call of a long backlog.
        before = json.dumps(outbox := Outbox.read(home), default=vars)
        yield outbox
        if (after := json.dumps(outbox, default=vars)) != before:
            (scratch := path.with_suffix(".tmp")).write_text(after, encoding="utf-8")
            scratch.replace(path)


def outbox_file(home: Path) -> Path:
    return home / "notify" / "outbox.json"
