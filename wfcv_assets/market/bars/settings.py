"""How a dataset's files are to be read."""

from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, model_validator

from wfcv_assets.errors import WfcvError
from wfcv_assets.market.sessions import CME_GLOBEX, Session
from wfcv_assets.validation import Duration, Settings, TimeZone

__all__ = ["BarSettings", "Columns", "RollCycle"]

RollCycle = Literal["index", "bonds", "gold", "crude", "gas"]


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


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise WfcvError(f'{name!r} is not a text encoding, as "utf-16" and "cp1252" are.') from None
    return name


class BarSettings(Settings):
    """The keys of a `[datasets.NAME]` table that decide its `bars`."""

    timezone: TimeZone | None = None
    stamp: Literal["open", "close"] = "open"
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    decimal: Literal[".", ","] | None = None
    encoding: Annotated[str, AfterValidator(_encoding)] = "utf-8"
    columns: Annotated[Columns, BeforeValidator(_ts_as_time)] = Columns()
    bar_size: Duration | None = None
    symbol: str | None = None
    adjustment: Literal["ratio", "difference", "none"] | None = None
    roll_dates: tuple[date, ...] | Literal["suspected"] | None = None
    roll_cycle: RollCycle | None = None
    returns: Literal["percent", "points"] = "percent"
    session: Session = CME_GLOBEX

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
