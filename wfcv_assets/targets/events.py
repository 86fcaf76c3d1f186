"""`events`: the bars that count, and for meta-labelling the side that a rule takes on each."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from wfcv_assets.errors import WfcvError
from wfcv_assets.functions.series import as_numbers, checked_series, refuse_rows
from wfcv_assets.targets.task import Task


def read_events(values: pd.Series, name: str) -> pd.Series:
    """Booleans, or a rule's sides as int8. The type tells which, as later values must not."""
    numbers = as_numbers(values, f"{name}: events")
    refuse_rows(
        ~np.isin(numbers, (-1, 0, 1)) & ~np.isnan(numbers),
        values.index,
        f"{name}: an event is neither +1, 0 nor -1",
        "Return booleans, or the rule's side, as np.sign gives it.",
    )
    kind = bool if pd.api.types.infer_dtype(values) == "boolean" else np.int8
    return pd.Series(np.nan_to_num(numbers).astype(kind), values.index)


checked_events = partial(checked_series, "event", read_events)


def has_sides(events: pd.Series) -> bool:
    return events.dtype != bool


def side_for(side: Any, target: Any, has_events: bool) -> Any:
    """With events, a side that is left out is the rule's. So is "both", for a classifier."""
    if not has_events and str(side).lower() == "rule":
        raise WfcvError('side = "rule" needs `events`, the function that gives the sides.')
    classifies_both = str(side).lower() == "both" and str(target or "tail").lower() == "tail"
    return "rule" if has_events and (side is None or classifies_both) else side


def counted_events(events: pd.Series, task: Task, name: str) -> pd.Series:
    """The `event` column: 0 where a bar does not count, or else 1 or the rule's side."""
    if task.side == "rule" and not has_sides(events):
        raise WfcvError(
            f'{name} gives booleans, which name no side. Set side = "long" or "short", or '
            "return +1 or -1 for the rule's side, and else 0."
        )
    one_sided = has_sides(events) and task.side in ("long", "short")
    counted = events.where(events == task.direction, 0) if one_sided else events
    if not counted.any():
        hint = f" on the {task.side} side. Numbers give sides; booleans only choose bars"
        raise WfcvError(f"{name} finds no event{hint * one_sided}.")
    return counted.astype(np.int8).rename("event")
