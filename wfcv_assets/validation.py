"""Settings models that name a misspelt key or a bad value, with the nearest right one."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from inspect import get_annotations
from typing import Annotated, Any, ClassVar, Self, get_args
from zoneinfo import available_timezones

import numpy as np
import pandas as pd
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    ValidationError,
    ValidationInfo,
    WrapSerializer,
    field_validator,
    model_validator,
)
from pydantic_core import ErrorDetails

from wfcv_assets.errors import WfcvError, suggestion

_UNITS = {
    "seconds": ("s", "sec", "secs", "second", "seconds"),
    "minutes": ("m", "min", "mins", "minute", "minutes"),
    "hours": ("h", "hr", "hrs", "hour", "hours"),
    "days": ("d", "day", "days"),
    "weeks": ("w", "week", "weeks"),
}


def parse_duration(text: str) -> pd.Timedelta:
    """Read "15min", "4h" or "3D". A bare number is refused, and so is "1M" (minute or month?)."""
    match = re.fullmatch(r"\s*(\d{1,6}(?:\.\d+)?)\s*([A-Za-z]+)\s*", str(text))
    for unit, spellings in _UNITS.items():
        if match and match[2] != "M" and match[2].lower() in spellings:
            return pd.Timedelta(**{unit: float(match[1])}).as_unit("us")
    raise WfcvError(f'{text!r} is not a length of time. Write it like "15min", "4h" or "3D".')


def describe_duration(length: pd.Timedelta | np.timedelta64) -> str:
    """Spell a duration as settings do: "90min", "1h"."""
    length = pd.Timedelta(length)
    for unit in ("D", "h", "min"):
        if not length % pd.Timedelta(1, unit):
            return f"{length // pd.Timedelta(1, unit)}{unit}"
    return f"{length.total_seconds():g}s"


def readable_by(parse: Callable[[str], object]) -> AfterValidator:
    """Refuse a setting that `parse` refuses, but keep it as it was written."""

    def check(text: str) -> str:
        parse(text)
        return text

    return AfterValidator(check)


def compared_as(meaning: Callable[[Any], object]) -> WrapSerializer:
    """In `Settings.canonical`, put a setting's `meaning` in place of its spelling."""
    return WrapSerializer(
        lambda value, dump, info: meaning(dump(value)) if info.context else dump(value)
    )


@dataclass(frozen=True)
class Decides:
    """Marks the first asset that a setting changes, where that is not its class's."""

    asset: str


# Marks a setting that is newer than some stored results. At its default it is in no key.
ADDED = object()


def one_or_many(names: Any) -> Any:
    """Take a single name where a list of them is expected."""
    return [names] if isinstance(names, str) else names


def check_time_zone(name: str) -> str:
    try:
        pd.Timestamp(0, tz=name)
    except (KeyError, ValueError, OSError):
        hint = suggestion(name, available_timezones())
        raise WfcvError(f"{name!r} is not a time zone. {hint}") from None
    return name


AS_A_SET = compared_as(lambda items: sorted(set(map(str, items))))
Duration = Annotated[str, readable_by(parse_duration), compared_as(parse_duration)]
TimeZone = Annotated[str, AfterValidator(check_time_zone)]


class Settings(BaseModel):
    """Base of every table in `wfcv.toml`: frozen, and strict about its keys.

    `decides` names the first asset that a class's own keys change. A key that names none is taken
    to change every asset, so a new setting can never be served a stale result.
    """

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)
    decides: ClassVar[str | None] = None

    @classmethod
    def parse(cls, values: Any, where: str = "") -> Self:
        """Validate `values`, raising one `WfcvError` with a line per fault."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            lines = (_explain(fault, where) for fault in error.errors())
            raise WfcvError("\n".join(lines)) from None

    @classmethod
    def among(cls, arguments: dict[str, Any]) -> Self:
        """`parse` those of a function's arguments that are keys here. None is the default."""
        keys = cls.model_fields.keys() & arguments.keys()
        return cls.parse({key: arguments[key] for key in keys if arguments[key] is not None})

    def canonical(self, asset: str | None = None) -> dict[str, Any]:
        """The keys that decide `asset`, or all of them, the same however they were spelt."""
        decided = _decided(type(self))
        keys = {key for key in decided if asset is None or decided[key] & {asset, None}}
        keys -= {
            key
            for key, field in type(self).model_fields.items()
            if ADDED in field.metadata and getattr(self, key) == field.default
        }
        return self.model_dump(include=keys, context={"canonical": True}, warnings=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                raise WfcvError(f"unknown key {key!r}. {suggestion(key, cls.model_fields)}")
        return values

    @field_validator("*", mode="before")
    @classmethod
    def _take_choices_in_any_case(cls, value: Any, info: ValidationInfo) -> Any:
        kind = cls.model_fields[str(info.field_name)].annotation
        choices = [*get_args(kind), *(one for part in get_args(kind) for one in get_args(part))]
        return value.lower() if isinstance(value, str) and value.lower() in choices else value


@cache
def _decided(kind: type[Settings]) -> dict[str, set[str | None]]:
    found = {}
    for key, field in kind.model_fields.items():
        marked: set[str | None] = {one.asset for one in field.metadata if isinstance(one, Decides)}
        declaring = [base for base in kind.__mro__ if key in get_annotations(base)]
        found[key] = marked or {vars(base).get("decides") for base in declaring}
    return found


def _explain(fault: ErrorDetails, where: str) -> str:
    keys = [part for part in fault["loc"] if isinstance(part, str)]
    place = ".".join(filter(None, [where, *keys]))
    if fault["type"] == "value_error":
        problem = str(fault["ctx"]["error"])
    elif fault["type"] == "missing":
        problem = "this key is required."
    elif fault["type"] == "literal_error":
        choices = re.findall(r"'([^']*)'", fault["ctx"]["expected"])
        problem = f"{fault['input']!r} is not allowed. {suggestion(fault['input'], choices)}"
    else:
        problem = f"{fault['msg'].replace('Input should', 'should')}, not {fault['input']!r}."
    return f"{place}: {problem}" if place else problem
