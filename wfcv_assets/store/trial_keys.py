"""What makes one trial another: its settings however spelt, its code, and the data that it brought.

More data makes no new trial, so data is not digested whole. Each week has a digest, and two
trials differ if they disagree on a week that both have.
"""

import json
from collections.abc import Callable, Mapping
from functools import cache
from itertools import pairwise
from os.path import normpath
from typing import Any

import numpy as np
import pandas as pd

from wfcv_assets.errors import WfcvError
from wfcv_assets.market.sessions import Session, instants_of
from wfcv_assets.records import fingerprint
from wfcv_assets.settings import DatasetSettings, ExperimentSettings
from wfcv_assets.store.files import digest

# By "WEEK SOURCE": a digest of the bars that the values stand on, and one of the values.
WeeklyValues = Mapping[str, tuple[str, str]]
_NOT_SETTINGS = ("method", "function_digests")


def experiment_key(settings: dict[str, Any]) -> str:
    """What tells one experiment from another on the same dataset."""
    return _as_read_today(ExperimentSettings, settings | {"dataset": "any"}, "open_holdout")


@cache
def trial_key(text: str) -> str:
    """Of a trial's logged settings."""
    settings = json.loads(text)
    dataset = settings["dataset"] | {"bars": "any"}
    dataset["features"] = sorted(map(_plain_source, dataset["features"]), key=fingerprint)
    made_by = (
        dataset.pop("feature_digest"),
        settings.pop("method", 1),
        settings.pop("function_digests", None),
    )
    read = _as_read_today(DatasetSettings, dataset, "holdout")
    return fingerprint(read, experiment_key(settings), made_by)


@cache
def idea_key(text: str) -> str:
    """Of a trial's logged settings, on whatever dataset."""
    settings = json.loads(text)
    return experiment_key({k: v for k, v in settings.items() if k not in _NOT_SETTINGS})


def weekly_values(
    source: str, bars: pd.DataFrame, values: Callable[[int, int], np.ndarray], session: Session
) -> dict[str, tuple[str, str]]:
    """Of each week but the last, which is still growing. `values` gives those between two rows.

    `bars` has the columns that they may follow from, so that a revised bar makes no new trial.
    """
    weeks, starts = np.unique(session.weeks(bars.index), return_index=True)
    given = np.column_stack([instants_of(bars.index).view(float), bars.to_numpy(float)])
    found, earlier = {}, 0
    for week, (start, stop) in zip(weeks, pairwise(starts), strict=False):
        own = values(start, stop).astype(np.float32)
        contents = given[earlier:stop], np.where(np.isnan(own), np.nan, own)
        basis, value = (digest(part.tobytes())[:8] for part in contents)
        found[f"{week} {source}"], earlier = (basis, value), start
    return found


def before_week(values: WeeklyValues, week: float) -> dict[str, tuple[str, str]]:
    return {name: pair for name, pair in values.items() if int(name.split()[0]) < week}


def agree(one: WeeklyValues, other: WeeklyValues) -> bool:
    """
    >>> first = {"1 x": ("bars", "a")}
    >>> agree(first, first | {"2 x": ("bars", "b")}), agree(first, {"1 x": ("bars", "b")})
    (True, False)
    """
    common = [name for name in one.keys() & other.keys() if one[name][0] == other[name][0]]
    return all(one[name] == other[name] for name in common) if common else not (one and other)


def _plain_source(source: Any) -> Any:
    if not source:
        return "builtin"
    paths = {key: normpath(source[key]) for key in ("file", "function") if key in source}
    return source | paths | ({"inputs": sorted(source["inputs"])} if "inputs" in source else {})


def _as_read_today(kind: type[DatasetSettings | ExperimentSettings], values: Any, idle: str) -> str:
    """A digest of stored settings that no key added since, and no other spelling, changes."""
    values = {key: value for key, value in values.items() if key != idle}
    try:
        return fingerprint(kind.parse(values).canonical())
    except WfcvError:  # no longer accepted, and so unlike any that is
        return fingerprint(values)
