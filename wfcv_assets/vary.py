"""`vary`: one table of `wfcv.toml` as a study, with a member for each combination of values."""

import re
from collections import Counter
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from itertools import product
from math import prod
from pathlib import PurePosixPath
from typing import Any

from wfcv_assets.errors import WfcvError, suggestion
from wfcv_assets.records import fingerprint
from wfcv_assets.settings import DatasetSettings, ExperimentSettings, LiveSettings

Table = dict[str, Any]

MOST_MEMBERS = 500
# Among the values of a key, this leaves the key out. TOML has no null.
DEFAULT = "default"
_LONGEST_NAME = 60
# A key that only one choice has a use for, so that the others need not refuse it.
_ONLY_WITH = {
    "rounds": ("model", ("lightgbm", DEFAULT)),
    "lightgbm": ("model", ("lightgbm", DEFAULT)),
    "barrier": ("outcome", ("barrier",)),
}


@dataclass(frozen=True)
class Study:
    """`members` has each one's varied values, and `tables` its whole settings, by its name."""

    name: str
    keys: list[str]
    members: dict[str, Table]
    tables: dict[str, Table]

    @property
    def digest(self) -> str:
        """Of the settings that decide its members' results."""
        idle = LiveSettings.model_fields
        return fingerprint(
            {
                member: {key: value for key, value in table.items() if key not in idle}
                for member, table in self.tables.items()
            }
        )


def expand(name: str, table: Table) -> Study:
    """The study that a table with `vary` describes.

    >>> expand("idea", {"vary": {"horizon": ["1h", "4h"], "lightgbm.lambda_l2": [0.5]}}).members
    ... # doctest: +NORMALIZE_WHITESPACE
    {'idea__1h__lambda_l2_0p5': {'horizon': '1h', 'lightgbm.lambda_l2': 0.5},
     'idea__4h__lambda_l2_0p5': {'horizon': '4h', 'lightgbm.lambda_l2': 0.5}}
    """
    try:
        varied = _varied(table)
        study = Study(name, list(varied), {}, {})
        for values in product(*varied.values()):
            chosen = dict(zip(varied, values, strict=True))
            idle = _idle_keys(chosen)
            chosen = {key: value for key, value in chosen.items() if _outer(key) not in idle}
            shared = {key: value for key, value in table.items() if key not in {*idle, "vary"}}
            member = _member_name(name, chosen)
            study.members[member] = dict.fromkeys(varied) | chosen
            study.tables[member] = _overlaid(shared, chosen)
    except WfcvError as error:
        raise WfcvError(f"experiments.{name}.vary: {error}") from None
    return study


def _varied(table: Table) -> dict[str, list[Any]]:
    if not isinstance(table["vary"], dict) or not table["vary"]:
        raise WfcvError('give each key its values, like { horizon = ["1h", "4h"] }.')
    varied, known = dict(_flattened(table["vary"])), ExperimentSettings.model_fields
    if table.get("open_holdout") or "open_holdout" in varied:
        raise WfcvError("a study cannot open the holdout. Give its best member a table of its own.")
    for key, values in varied.items():
        if _outer(key) in DatasetSettings.model_fields:
            raise WfcvError(f"{key!r} belongs to a dataset. Make one for each, and vary `dataset`.")
        if _outer(key) in LiveSettings.model_fields:
            raise WfcvError(f"{key!r} changes no result. Set it once, beside `vary`.")
        if _outer(key) not in known:
            raise WfcvError(f"unknown key {_outer(key)!r}. {suggestion(_outer(key), known)}")
        if not isinstance(values, list) or not values:
            raise WfcvError(f"{key} needs a list of values, not {values!r}.")
        words = Counter(_word(key, value).lower() for value in values)
        if twice := [value for value in values if words[_word(key, value).lower()] > 1]:
            raise WfcvError(f"{key} has {twice[0]!r} twice.")
    if (count := prod(map(len, varied.values()))) > MOST_MEMBERS:
        raise WfcvError(f"that makes {count:,} members, and a study has at most {MOST_MEMBERS}.")
    return varied


def _flattened(table: Table, above: str = "") -> Iterator[tuple[str, Any]]:
    """TOML reads `lightgbm.num_leaves` as a table in a table, unless it is in quotes."""
    for key, value in table.items():
        if isinstance(value, dict) and value:
            yield from _flattened(value, f"{above}{key}.")
        else:
            yield above + key, value


def _outer(key: str) -> str:
    return key.partition(".")[0]


def _idle_keys(chosen: Table) -> set[str]:
    return {
        key
        for key, (choice, users) in _ONLY_WITH.items()
        if choice in chosen and str(chosen[choice]).lower() not in users
    }


def _overlaid(shared: Table, chosen: Table) -> Table:
    table = deepcopy(shared)
    for key in sorted(chosen):  # a whole table first, and then keys within it
        *outer, last = key.split(".")
        inner = table
        for part in outer:
            if not isinstance(inner := inner.setdefault(part, {}), dict):
                raise WfcvError(f"{key} cannot be set, as {part} is not a table.")
        if chosen[key] == DEFAULT:
            inner.pop(last, None)
        else:
            inner[last] = deepcopy(chosen[key])
    return table


def _member_name(study: str, chosen: Table) -> str:
    """It depends on this member's values alone, so adding or reordering others renames nothing."""
    name = "__".join([study, *(_word(key, chosen[key]) for key in sorted(chosen))])
    if len(name) <= _LONGEST_NAME:
        return name
    return f"{name[: _LONGEST_NAME - 9]}_{fingerprint(study, chosen)[:8]}"


def _word(key: str, value: Any) -> str:
    """A value that speaks for itself, or else with its key. A digest stands for what is lost."""
    label = re.sub(r"[^A-Za-z0-9]+", "_", key.rpartition(".")[2])
    if isinstance(value, bool | int | float):
        return f"{label}_{str(value).lower().translate(str.maketrans('.-', 'pm', '+'))}"
    if value == DEFAULT or value == []:
        return f"{label}_{DEFAULT if value else 'none'}"
    if isinstance(value, str) and re.fullmatch(r"[a-z0-9]+([ _][a-z0-9]+)*", value, re.I):
        plain = value.replace(" ", "_")
        return plain if key in ("dataset", "side", "horizon", "model") else f"{label}_{plain}"
    gist = value[0] if isinstance(value, list) else value
    words = re.findall(r"[A-Za-z0-9]+", PurePosixPath(str(gist)).name.replace(".py:", "_"))
    return "_".join([label, "_".join(words)[:16].rstrip("_"), fingerprint(value)[:6]])
