"""How a dataset's files are to be read."""

from typing import Literal

from wfcv_assets.market.sessions import CME_GLOBEX, Session
from wfcv_assets.validation import Settings, TimeZone

__all__ = ["BarSettings"]


class BarSettings(Settings):
    """The keys of a `[datasets.NAME]` table that decide its `bars`."""

    timezone: TimeZone | None = None
    stamp: Literal["open", "close"] = "open"
    returns: Literal["percent", "points"] = "percent"
    session: Session = CME_GLOBEX
