"""What nested selection chooses among: LightGBM settings, and a number of rounds."""

from collections.abc import Mapping
from itertools import product
from math import prod
from typing import Annotated, Any, Literal

from pydantic import Field, StrictInt, field_validator

from wfcv_assets.errors import WfcvError
from wfcv_assets.models.lightgbm.allowed import checked_settings
from wfcv_assets.models.lightgbm.parameters import DEFAULTS, changed_settings
from wfcv_assets.validation import Settings, compared_as

MAX_ROUNDS = 100_000
MAX_CANDIDATES = 200
MAX_GRID_POINTS = 100

# Direction is faint: small trees that each see few features find it best, and a few weeks of CV
# rows choose rounds no better than a fixed number. `benchmarks/power.py` measures the result.
_SMALL_TREES = {"num_leaves": 4, "feature_fraction": 0.2, "learning_rate": 0.02, "max_bin": 63}
_SMALL_TREES_ROUNDS = 100


def generate_iteration_candidates(max_rounds: int = 500, step: int = 50) -> list[int]:
    """Rounds to choose among: every `step` up to and including `max_rounds`.

    >>> generate_iteration_candidates(120)
    [50, 100, 120]
    """
    if max_rounds < 1 or step < 1:
        raise WfcvError(f"max_rounds ({max_rounds}) and step ({step}) must be at least 1.")
    return [*range(step, max_rounds, step), max_rounds]


def with_small_trees(keys: dict[str, Any]) -> dict[str, Any]:
    """An experiment's keys, laid over the defaults of a scaled regression."""
    if not isinstance(stated := keys.get("lightgbm", {}), Mapping):
        return keys
    named = checked_settings(dict(stated), "lightgbm")
    unstated = {name: value for name, value in _SMALL_TREES.items() if name not in named}
    deeper = int(named.get("max_depth") or 0) > DEFAULTS["max_depth"]
    if deeper and "num_leaves" not in named and not keys.get("grid"):
        raise WfcvError(
            "lightgbm: max_depth has no effect on the four leaves that a scaled regression has "
            "by default. For deeper trees, raise num_leaves."
        )
    return {"rounds": _SMALL_TREES_ROUNDS, **keys, "lightgbm": {**unstated, **stated}}


class ModelSettings(Settings):
    """The keys of an experiment that decide its fits."""

    decides = "boosters"

    rounds: tuple[Annotated[StrictInt, Field(le=MAX_ROUNDS)], ...] = Field(
        tuple(generate_iteration_candidates()), min_length=1, max_length=MAX_CANDIDATES
    )
    thin: Literal["auto"] | int = "auto"
    lightgbm: Annotated[dict[str, Any], compared_as(changed_settings)] = Field(default_factory=dict)
    grid: dict[str, Annotated[list[Any], Field(min_length=1)]] = Field(default_factory=dict)

    @field_validator("rounds", mode="before")
    @classmethod
    def _allow_one_number(cls, rounds: Any) -> Any:
        return [rounds] if isinstance(rounds, int) else rounds

    @field_validator("rounds")
    @classmethod
    def _order_rounds(cls, rounds: tuple[int, ...]) -> tuple[int, ...]:
        if min(rounds) < 1:
            raise WfcvError(f"{min(rounds)} is under 1 (LightGBM would read it as all trees).")
        return tuple(sorted(set(rounds)))

    @field_validator("thin", mode="before")
    @classmethod
    def _check_thin(cls, thin: Any) -> Any:
        if thin != "auto" and (type(thin) is not int or not 1 <= thin <= 1000):
            raise WfcvError(f'{thin!r} is neither "auto" nor a whole number from 1 to 1000.')
        return thin

    @field_validator("grid")
    @classmethod
    def _limit_grid(cls, grid: dict[str, list[Any]]) -> dict[str, list[Any]]:
        if (size := prod(len(values) for values in grid.values())) > MAX_GRID_POINTS:
            raise WfcvError(f"{size} points are over the limit of {MAX_GRID_POINTS}.")
        for name, values in grid.items():
            for position, value in enumerate(values):
                if isinstance(value, str | int | float) and value in values[:position]:
                    raise WfcvError(f"{name} lists {value!r} twice.")
        return dict(sorted(grid.items()))

    @property
    def grid_points(self) -> list[dict[str, Any]]:
        """Every combination in the grid: one empty point if there is none."""
        return [
            dict(zip(self.grid, values, strict=True)) for values in product(*self.grid.values())
        ]
