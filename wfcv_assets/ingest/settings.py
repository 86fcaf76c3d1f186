"""How a dataset's files are to be read."""

import codecs
from datetime import date, timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, AwareDatetime, BeforeValidator, Field, model_validator

from wfcv_assets.errors import WfcvError
from wfcv_assets.ingest.expiries import RollCycle
from wfcv_assets.ingest.tables.stamps import split_clock
from wfcv_assets.market.prices import ReturnUnit
from wfcv_assets.market.sessions import CME_GLOBEX, Session
from wfcv_assets.validation import (
    ADDED,
    AS_A_SET,
    Duration,
    Settings,
    check_time_zone,
    compared_as,
    one_or_many,
    parse_duration,
    readable_by,
)

# A date names a session, and a time the very bar. Read as a date, midnight would lose its meaning.
RollDate = Annotated[AwareDatetime | date, Field(union_mode="left_to_right")]


class Columns(Settings):
    """Which of a file's columns plays each part: a name, or a position counted from 1."""

    time: str | int | None = None
    date: str | int | None = None  # only where the date and the time of day stand apart
    open: str | int | None = None
    high: str | int | None = None
    low: str | int | None = None
    close: str | int | None = None
    volume: str | int | None = None
    contract: str | int | None = None


def _ts_as_time(columns: Any) -> Any:
    """Accept `ts`, which is what wfcv's own tables call the time."""
    if not isinstance(columns, dict):
        return columns
    return {"time" if part == "ts" else part: column for part, column in columns.items()}


def _clock(name: str) -> None:
    check_time_zone(split_clock(name)[0])


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise WfcvError(f'{name!r} is not a text encoding, as "utf-16" and "cp1252" are.') from None
    return name


def _coarse_size(text: str) -> None:
    if not timedelta(0) < parse_duration(text) <= timedelta(days=1):
        raise WfcvError(f'{text!r} is not a bar size: that is above zero, and at most "1D".')


class BarSettings(Settings):
    """The keys of a `[datasets.NAME]` table that decide its `bars`."""

    decides = "bars"

    timezone: Annotated[str, readable_by(_clock)] | None = None
    stamp: Literal["open", "close"] = "open"
    trade_dates: bool = False
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    decimal: Literal[".", ","] | None = None
    encoding: Annotated[
        str, AfterValidator(_encoding), compared_as(lambda name: codecs.lookup(name).name)
    ] = "utf-8"
    columns: Annotated[Columns, BeforeValidator(_ts_as_time)] = Columns()
    bar_size: Duration | None = None
    resample: Annotated[Annotated[Duration, readable_by(_coarse_size)] | None, ADDED] = None
    symbol: Annotated[str, compared_as(str.upper)] | None = None
    prefer: Annotated[tuple[str, ...], BeforeValidator(one_or_many)] = ()
    bad_prints: Literal["drop", "keep"] | None = None
    adjustment: Literal["ratio", "difference", "none"] | None = None
    roll_dates: Annotated[tuple[RollDate, ...], AS_A_SET] | Literal["suspected"] | None = None
    roll_cycle: Annotated[RollCycle | None, compared_as(lambda cycle: cycle or "index")] = None
    returns: ReturnUnit = "percent"
    session: Session = CME_GLOBEX

    @property
    def unit(self) -> ReturnUnit:
        """Whether returns are in percent or in points."""
        return self.returns

    @model_validator(mode="after")
    def _refuse_contradictions(self) -> Self:
        if self.adjustment == "difference" and self.returns == "percent":
            raise WfcvError(
                'adjustment = "difference" shifts the prices, so their percent returns are wrong. '
                'Add returns = "points".'
            )
        if self.roll_dates and self.adjustment in ("ratio", "difference"):
            raise WfcvError(
                f'roll_dates removes gaps, and adjustment = "{self.adjustment}" says there are '
                'none. Set adjustment = "none", or leave roll_dates out.'
            )
        return self
