"""The tables of `wfcv.toml`. Each key is defined beside the code that reads it."""

from contextlib import suppress
from datetime import date, datetime, time
from fnmatch import fnmatchcase
from os.path import normpath
from typing import Annotated, Any, Literal, Self

import pandas as pd
from pydantic import Field, field_validator, model_validator

from wfcv_assets.cv.folds import FoldSettings
from wfcv_assets.cv.settings import RecipeSettings
from wfcv_assets.errors import WfcvError, suggestion
from wfcv_assets.features.sources import Builtin, Source, parse_source
from wfcv_assets.functions.named import Function, function_or
from wfcv_assets.ingest.settings import BarSettings
from wfcv_assets.targets.events import side_for
from wfcv_assets.targets.returns import ReturnSettings
from wfcv_assets.validation import ADDED, AS_A_SET, Decides, Settings, compared_as, parse_duration

Patterns = Annotated[tuple[str, ...], AS_A_SET]


class DatasetSettings(BarSettings):
    """A `[datasets.NAME]` table."""

    bars: Annotated[str, Decides("bars"), compared_as(normpath)] = Field(min_length=1)
    features: Annotated[tuple[Source, ...], Decides("features")] = Field((Builtin(),), min_length=1)
    # It changes no bar, but where their files are cut.
    holdout: Annotated[date | None, Decides("bars"), ADDED] = None

    @field_validator("holdout", mode="before")
    @classmethod
    def _read_session(cls, value: Any) -> date | None:
        """Only ISO 8601, since 03/04 could be either of two days."""
        if value is None:
            return None
        with suppress(ValueError):
            moment = datetime.fromisoformat(str(value).strip().replace("/", "-"))
            if moment.time() == time() and pd.Timestamp.min.year < moment.year < 2262:
                return moment.date()
        raise WfcvError(f"'{value}' is not a session's date. Write it like 2024-01-01.")

    @property
    def holdout_start(self) -> pd.Timestamp | None:
        """When the holdout's first session opens."""
        if not self.holdout:
            return None
        return self.session.opens(pd.DatetimeIndex([self.holdout]))[0].tz_convert("UTC")

    @field_validator("features", mode="before")
    @classmethod
    def _read_sources(cls, entries: Any) -> list[Source]:
        return [parse_source(one) for one in (entries if isinstance(entries, list) else [entries])]

    @property
    def inputs(self) -> list[str]:
        """The other datasets whose bars this one's feature functions read."""
        functions = [source for source in self.features if isinstance(source, Function)]
        return sorted({name for function in functions for name in function.inputs})


class LiveSettings(Settings):
    """The keys of an experiment that change no result. No dump has them, and so no key or trial."""

    notify: Annotated[Function | None, function_or()] = Field(None, exclude=True)
    max_age: str | Literal[False] | None = Field(None, exclude=True)

    @field_validator("max_age", mode="before")
    @classmethod
    def _read_limit(cls, value: Any) -> Any:
        if value is not None and value is not False and not parse_duration(value):
            raise WfcvError("must be above zero, or false for no limit.")
        return value


class ExperimentSettings(RecipeSettings, ReturnSettings, FoldSettings, LiveSettings):
    """An `[experiments.NAME]` table."""

    dataset: Annotated[str, Decides("oos")]
    include: Annotated[Patterns | None, Decides("folds")] = None
    exclude: Annotated[Patterns, Decides("folds")] = ()
    events: Annotated[Function | None, function_or(), Decides("returns"), ADDED] = None
    open_holdout: Annotated[bool, Decides("returns"), ADDED] = Field(False, strict=True)

    @model_validator(mode="before")
    @classmethod
    def _default_to_the_rules_side(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        side = side_for(values.get("side"), values.get("target"), bool(values.get("events")))
        return values if side is None else values | {"side": side}

    @model_validator(mode="after")
    def _refuse_values_without_effect(self) -> Self:
        if self.outcome == "barrier" and self.label_percentile not in (5, 95, None):
            raise WfcvError("label_percentile has no effect on barrier labels: set `barrier`.")
        if self.outcome != "barrier" and self.barrier != ReturnSettings().barrier:
            raise WfcvError('barrier has no effect without outcome = "barrier".')
        if self.outcome == "return":
            self.refuse_a_loss_without_effect()
        return self

    @property
    def functions(self) -> dict[str, Function]:
        """The user's functions that its results follow from, by the key that names each."""
        listed = {key: value if isinstance(value, tuple) else [value] for key, value in self}
        del listed["notify"]
        return {key: one for key in listed for one in listed[key] if isinstance(one, Function)}

    @property
    def inputs(self) -> list[str]:
        """The datasets whose bars those functions read, besides their own."""
        return sorted({name for function in self.functions.values() for name in function.inputs})

    def select(self, columns: list[str]) -> list[str]:
        """The feature columns that this experiment's models are given."""
        included = columns if self.include is None else _matching(self.include, columns, "include")
        excluded = _matching(self.exclude, columns, "exclude")
        if chosen := [name for name in columns if name in included and name not in excluded]:
            for learner in self.recipe().learners:
                learner.check(chosen)
            return chosen
        raise WfcvError("`include` and `exclude` leave no feature column.")


def _matching(patterns: tuple[str, ...], columns: list[str], key: str) -> set[str]:
    found = set()
    for pattern in patterns:
        # An exact name comes first, since `ret[5,m]` is a column and not a pattern.
        names = [pattern] if pattern in columns else [c for c in columns if fnmatchcase(c, pattern)]
        if not names:
            hint = suggestion(pattern, columns)
            raise WfcvError(f"{key}: the feature column {pattern!r} is missing. {hint}")
        found.update(names)
    return found
