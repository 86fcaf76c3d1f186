"""Files to one series of bars."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa

from wfcv_assets.market.bars.settings import BarSettings
from wfcv_assets.market.stamps import parse_stamps
from wfcv_assets.market.tables import read_table

__all__ = ["Reading", "read_bars"]


@dataclass
class Summary:
    count: int

    def facts(self) -> dict[str, str]:
        return {"Bars": str(self.count)}

    def warnings(self) -> list[str]:
        return []


@dataclass(frozen=True)
class Reading:
    bars: pd.DataFrame
    bar_size: pd.Timedelta
    summary: Summary


def read_bars(paths: Sequence[Path], settings: BarSettings) -> Reading:
    rows = pd.concat([read_table(path) for path in paths])
    ts = parse_stamps(rows.get("ts", rows.iloc[:, 0]), str(paths[0]), timezone=settings.timezone)
    rows = rows.set_axis(ts.rename("ts"))[~ts.duplicated(keep="last")].sort_index()
    size = rows.index.to_series().diff().mode()[0]
    if settings.stamp == "close":
        rows.index -= size
    rows = rows[settings.session.locate(rows.index).is_open]
    days = pd.arrays.ArrowExtensionArray(pa.array(settings.session.locate(rows.index).day))
    bars = pd.DataFrame({"known_at": rows.index + size, "session": days}, index=rows.index)
    for name in ("open", "high", "low", "close"):
        bars[name] = rows.get(name, rows["close"]).astype(float)
    bars["volume"] = pd.Series(rows.get("volume"), index=rows.index, dtype=float)
    bars["contract"] = pd.Series(rows.get("contract"), index=rows.index, dtype="str")
    bars["raw_close"] = rows.get("raw_close", bars["close"])
    return Reading(bars, size, Summary(len(bars)))
