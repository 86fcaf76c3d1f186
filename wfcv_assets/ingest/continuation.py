"""What the `bars` table leaves out, and whoever adds bars of their own to it must know."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Self

import pandas as pd

from wfcv_assets.ingest.outlook import Outlook
from wfcv_assets.ingest.rolls import Roll
from wfcv_assets.ingest.rows import PRICES
from wfcv_assets.market.sessions import instants_of
from wfcv_assets.records import Record


class Continuation(Record):
    """How the files' bars, before any resampling, become the table's next rows."""

    bar_size: timedelta
    # Of the last roll: a raw price, and what it is adjusted to.
    last_roll: tuple[float, float] | None
    contract: str | None
    outlook: Outlook | None = None  # an earlier wfcv left it unset
    # The columns of those whose coarse bar is not over. Times are in microseconds.
    waiting_times: dict[str, list[int]]
    waiting_numbers: dict[str, list[float]]

    @classmethod
    def of(
        cls,
        fine: pd.DataFrame,
        bar_size: pd.Timedelta,
        rolls: Sequence[Roll],
        outlook: Outlook | None,
        waiting: int = 0,
    ) -> Self:
        rows, roll = fine.iloc[len(fine) - waiting :], rolls[-1] if rolls else None
        times = {"ts": rows.index, "known_at": rows["known_at"]}
        return cls(
            bar_size=bar_size,
            last_roll=(roll.new_price, fine["close"].iloc[roll.old_row]) if roll else None,
            contract=None if pd.isna(name := fine["contract"].iloc[-1]) else name,
            outlook=outlook,
            waiting_times={n: instants_of(t).astype("int64").tolist() for n, t in times.items()},
            waiting_numbers={n: rows[n].tolist() for n in (*PRICES, "volume", "raw_close")},
        )
