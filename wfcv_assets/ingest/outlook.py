"""What the volumes of several contracts tell about the next roll."""

from collections.abc import Sequence
from datetime import date
from typing import Self

import numpy as np

from wfcv_assets.ingest.contracts import Contract
from wfcv_assets.ingest.front import weights
from wfcv_assets.ingest.rows import Rows, run_starts
from wfcv_assets.records import Record

_ROLLS_REMEMBERED = 4
_DAYS_EARLY = 7  # by which a roll may come sooner than those did
_LONGEST_LULL = np.timedelta64(1, "h")  # of a contract that is about to take over


class Outlook(Record):
    """As of the series' last bar, before any resampling."""

    session: date
    known_at: int  # in microseconds
    contract: str | None  # of the next session, if nothing more trades in this one
    has_successor: bool  # a later contract's bars reach about as far, so its volume is known
    # The volume of the nearest rival over the front contract's, in this session or the one before.
    share: float
    near_from: date | None  # the first session in which earlier rolls make the next one likely

    @classmethod
    def of(
        cls, rows: Rows, front: np.ndarray, following: Sequence[int], contracts: Sequence[Contract]
    ) -> Self:
        """`front` and `following` are as from `front_rows`."""
        ts, contract, series = rows["ts"], rows["contract"], np.flatnonzero(front)
        last, edges = series[-1], np.append(run_starts(rows["session"]), len(ts))
        held, at = contract[last], int(edges.searchsorted(last, side="right")) - 1
        share = 0.0
        for number in range(max(at - 1, 0), at + 1):
            span = slice(edges[number], edges[number + 1])
            traded = np.bincount(contract[span], weights(rows["volume"][span]), len(contracts))
            # An earlier contract is still busy after a roll, but is no rival unless it leads.
            first = 0 if number == at and traded.argmax() < held else held + 1
            if traded[held]:
                share = max(share, traded[first:].max(initial=0) / traded[held])
        lately = contract[ts.searchsorted(ts[last] - _LONGEST_LULL) :]
        changes = series[run_starts(contract[series])]
        return cls(
            session=rows["session"][last].astype("M8[D]").item(),
            known_at=int(rows["known_at"][last].astype("M8[us]").astype(np.int64)),
            contract=contracts[following[at]].name,
            has_successor=bool((lately > held).any()),
            share=share,
            near_from=_near_from(
                [contracts[one].expiry for one in contract[changes]], rows["session"][changes]
            ),
        )


def _near_from(expiries: Sequence[int | None], since: np.ndarray) -> date | None:
    """Contracts of these months were in front `since` these sessions. Each leaves as early."""
    months = np.array(expiries, "M8[M]").astype("M8[D]")
    leads = (since[1:].astype("M8[D]") - months[:-1])[months[1:] > months[:-1]]
    if not len(leads):
        return None
    day: date | None = (months[-1] + leads[-_ROLLS_REMEMBERED:].min() - _DAYS_EARLY).item()
    return day
