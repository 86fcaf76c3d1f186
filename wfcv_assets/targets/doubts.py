"""How a user's rule or label may be free of look-ahead, and yet not say what they mean."""

import numpy as np
import pandas as pd

from wfcv_assets.targets.events import has_sides
from wfcv_assets.targets.task import Side, Task

_LEAST_ROWS, _ENOUGH_ROWS = 30, 50_000
_OPPOSED = -0.5
_NOTABLE_SHARE = 0.25


def doubts_about_events(events: pd.Series, side: Side, name: str) -> list[str]:
    """`events` are as the rule gave them, and `side` as the user did."""
    sides = set(np.unique(events)) if has_sides(events) else {0}
    if (side == "long" and -1 in sides) or (side == "short" and 1 in sides):
        return [
            f'side = "{side}" leaves out the events of {name} on the other side. '
            "Leave `side` out to follow both."
        ]
    if side == "both" and sides - {0} == {1}:
        return [
            f'With side = "both", every signal is long, as {name} gives only +1 and 0, which are '
            "sides. Return booleans to let the model pick the side."
        ]
    return []


def doubts_about_labels(rows: pd.DataFrame, task: Task, moves: pd.Series | None) -> list[str]:
    """`rows` have an `outcome` and perhaps an `event`, and `moves` are what prices did next."""
    sides = rows["event"] if "event" in rows else pd.Series(1, rows.index)
    outcome, doubts = rows["outcome"][sides != 0], []
    if (known := outcome.dropna()).empty:
        return []
    missing = outcome.loc[known.index[0] : known.index[-1]].isna().mean()
    if "event" in rows and missing > _NOTABLE_SHARE:
        doubts.append(
            f"{missing:.0%} of the events have no `outcome`, so the model learns nothing of them. "
            "With `entry_delay`, label the bars after an event too."
        )
    follows = task.side == "rule"
    shorted = known[sides[known.index] < 0] if follows else known
    if len(shorted) < _LEAST_ROWS:
        return doubts
    falls_are_zero = task.side == "short" and task.is_classifier and known.quantile(0.05) == 0
    if known.min() >= 0 and (follows or falls_are_zero):
        doubts.append(
            "`outcome` is never negative, so no short ever counts as a gain. "
            "Make it negative where a short did well, as -1 in place of 0."
        )
    elif moves is not None and _rank_correlation(shorted, moves) < _OPPOSED:
        doubts.append(
            f"`outcome` is high where prices fell{' after a short event' * follows}, so the model "
            "learns to pick losing trades. It must be higher the better a long did, whatever the "
            "side: wfcv turns it round for a short."
        )
    return doubts


def moves_to(ends: pd.Series, closes: pd.Series) -> pd.Series:
    """From a row's close to the last one by its end, for enough rows to judge by."""
    ends = ends.dropna()
    ends = ends.iloc[:: max(len(ends) // _ENOUGH_ROWS, 1)]
    return closes.to_numpy()[closes.index.searchsorted(ends, side="right") - 1] - closes[ends.index]


def _rank_correlation(values: pd.Series, others: pd.Series) -> float:
    ranks = pd.concat([values, others], axis=1, join="inner").dropna().rank()
    return float(ranks.corr().to_numpy()[0, 1]) if len(ranks) >= _LEAST_ROWS else np.nan
