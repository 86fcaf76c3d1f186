"""A few bars or signals as arrays: frames cost more to cut and join than bars do to score."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa

from wfcv_assets.ingest.rows import PRICES, Rows
from wfcv_assets.market.sessions import instants_of

BAR_COLUMNS = ["ts", "known_at", *PRICES, "volume", "raw_close"]


def joined(*parts: Rows) -> Rows:
    """With the columns of the first."""
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def cut(rows: Rows, which: np.ndarray | slice) -> Rows:
    return {name: values[which] for name, values in rows.items()}


def after(rows: Rows, time: np.datetime64) -> Rows:
    return cut(rows, slice(rows["ts"].searchsorted(time, side="right"), None))


def in_utc(instants: np.ndarray) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(instants, tz="UTC", name="ts")


def rows_of_table(table: pa.Table) -> Rows:
    return {name: table[name].to_numpy() for name in table.column_names}


def rows_of_bars(bars: pd.DataFrame) -> Rows:
    times = {"ts": instants_of(bars.index), "known_at": instants_of(bars["known_at"])}
    return times | {name: bars[name].to_numpy() for name in BAR_COLUMNS[2:]}


def as_frame(rows: Mapping[str, np.ndarray], *, indexed: bool = True) -> pd.DataFrame:
    """With the types that stored tables have when they are read."""

    def column(values: np.ndarray) -> object:
        if values.dtype.kind == "M":
            return in_utc(values).array
        return pd.array(values, dtype="str") if values.dtype == object else values

    columns = {name: column(rows[name]) for name in rows if name != "ts" or not indexed}
    return pd.DataFrame(columns, in_utc(rows["ts"]) if indexed else None)
