"""Which bars must wait, because a file or another dataset that they need is late."""

from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

import pandas as pd

from wfcv_assets.features.timing import next_due, usual_step
from wfcv_assets.functions.history import History


class Wait(NamedTuple):
    """The first `covered` bars can be scored. The rest, if any, wait for this `reason`."""

    covered: int
    reason: str | None


def wait_for_inputs(
    history: History, function: object, timezone: str, inputs_due: Mapping[str, datetime]
) -> Wait:
    """An input that is not in `inputs_due` is due one usual step after its last bar."""
    waits = [Wait(len(history.bars), None)]
    for name, other in history.inputs.items():
        known_at, step = pd.DatetimeIndex(other["known_at"]), usual_step(other.index)
        late = f"Dataset {name!r}, an input of {function},"
        due = inputs_due.get(name) or next_due(known_at, step, timezone)
        waits.append(wait_for(history.bars, late, known_at, due))
    return min(waits, key=lambda wait: wait.covered)


def wait_for(bars: pd.DataFrame, name: str, known_at: pd.DatetimeIndex, due: datetime) -> Wait:
    """How many bars precede the moment when a source's next row is due, and why the rest wait."""
    covered = int(bars["known_at"].searchsorted(due))
    if not (waiting := len(bars) - covered):
        return Wait(covered, None)
    reason = (
        f"{name} ends with the row known at {known_at[-1]:%Y-%m-%d %H:%M} UTC, and the next was "
        f"due at {due:%Y-%m-%d %H:%M} UTC. Until it is updated, "
        + ("1 bar waits." if waiting == 1 else f"{waiting:,} bars wait.")
    )
    return Wait(covered, reason)
