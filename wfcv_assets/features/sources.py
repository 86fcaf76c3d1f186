"""The entries of a dataset's `features = [...]`."""

import re
from typing import Any, Literal

from pydantic import Field, field_validator

from wfcv_assets.errors import WfcvError, suggestion
from wfcv_assets.functions.named import Function, names_code
from wfcv_assets.market.sessions import Clock
from wfcv_assets.validation import Duration, Settings, TimeZone, parse_duration

_FORMS = '"builtin", a file like "my/features.parquet" or a function like "my/features.py:build"'


class Builtin(Settings):
    """The features that wfcv computes itself."""

    def __str__(self) -> str:
        return "builtin"


class FeatureFile(Settings):
    """A table of features, and what tells when each of its rows became known."""

    file: str = Field(min_length=1)
    time: str | None = None  # the column of stamps, where its name does not give it away
    timezone: TimeZone | None = None
    stamp: Literal["open", "close"] | None = None
    period: Duration | None = None
    known_time: Clock | None = None  # for rows stamped with a date: the time of day
    delay: Duration | None = None
    max_age: Duration | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str = "utf-8"

    @field_validator("file")
    @classmethod
    def _refuse_code(cls, file: str) -> str:
        if names_code(file):
            raise WfcvError(f'{file!r} is code. Write function = "my/features.py:build".')
        return file

    @field_validator("period")
    @classmethod
    def _refuse_no_period(cls, period: str | None) -> str | None:
        if period is not None and not parse_duration(period):
            raise WfcvError('must be the time from one row to the next, like "5min" or "1D".')
        return period

    def __str__(self) -> str:
        return self.file


Source = Builtin | FeatureFile | Function


def parse_source(entry: Any) -> Source:
    """Read one entry of `features`.

    >>> parse_source({"function": "my/features.py:build", "inputs": ["es"]}).file
    'my/features.py'
    """
    if isinstance(entry, Source):
        return entry
    if isinstance(entry, dict):
        return _parse_table(entry)
    if entry == "builtin":
        return Builtin()
    if isinstance(entry, str) and names_code(entry):
        return Function.parse({"function": entry})
    if isinstance(entry, str) and "." in entry and not re.fullmatch(r"[\w./]{2,}:\w+", entry):
        return FeatureFile.parse({"file": entry})
    raise WfcvError(f"{entry!r} is not a source of features. Write {_FORMS}.")


def _parse_table(entry: dict[str, Any]) -> Source:
    if "file" in entry and "function" in entry:
        raise WfcvError("an entry has both `file` and `function`. Make it two entries.")
    if "function" in entry:
        return Function.parse(entry)
    if "file" in entry:
        return FeatureFile.parse(entry)
    known = FeatureFile.model_fields | Function.model_fields
    if unknown := [key for key in entry if key not in known]:
        raise WfcvError(f"unknown key {unknown[0]!r}. {suggestion(unknown[0], known)}")
    raise WfcvError('an entry needs file = "my/features.csv" or function = "my/features.py:build".')
