"""A column of stamps as UTC times."""

import pandas as pd

from wfcv_assets.errors import WfcvError

__all__ = ["parse_stamps"]


def parse_stamps(
    values: pd.Series, source: str, *, timezone: str | None = None, date_order: str | None = None
) -> pd.DatetimeIndex:
    """Timezone-aware UTC times, one for each value. `source` names the file in errors."""
    times = pd.DatetimeIndex(pd.to_datetime(values, dayfirst=date_order == "dmy"))
    if times.tz is None:
        if timezone is None:
            raise WfcvError(f"{source}: the stamps carry no offset. Set `timezone`.")
        times = times.tz_localize(timezone)
    return times.tz_convert("UTC").as_unit("us")
