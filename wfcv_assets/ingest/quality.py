"""What a user should look at in a finished series. Nothing here changes a bar."""

from typing import NamedTuple

import numpy as np

from wfcv_assets.ingest.rows import Rows, moves_of, rows_above, run_of, run_starts, usual
from wfcv_assets.market.sessions import Session

_TIMES_THE_USUAL_MOVE = 20
_IMPLAUSIBLE_SHARE = 0.25


class Hole(NamedTuple):
    """The bars on either side of whole sessions that have none."""

    after: np.datetime64
    before: np.datetime64
    sessions: int


def find_holes(rows: Rows, session: Session) -> list[Hole]:
    starts = run_starts(rows["session"])
    days = rows["session"][starts]
    missing = np.busday_count(days[:-1], days[1:], weekmask=session.weekmask) - 1
    return [
        Hole(rows["ts"][row - 1], rows["ts"][row], int(count))
        for row, count in zip(starts[1:][missing > 0], missing[missing > 0], strict=True)
    ]


def find_spikes(rows: Rows) -> np.ndarray:
    """The times of closes that leap and come straight back, and of prices far off the last."""
    close = rows["close"]
    starts = run_starts(rows["session"])
    counts = np.diff(starts, append=len(close))
    move = moves_of(close, close[0])
    mean_move = np.add.reduceat(move, starts) / counts
    typical = np.nan_to_num(usual(mean_move), nan=np.median(move[: counts[0] + 100]))
    limit = np.where(typical > 0, _TIMES_THE_USUAL_MOVE * typical, np.inf)
    reach = rows["high"] - rows["low"]
    wide = rows_above(np.maximum(move, reach, out=reach), limit, starts)
    before, after = close[np.maximum(wide - 1, 0)], close[np.minimum(wide + 1, len(close) - 1)]
    returns = (move[wide] > limit[run_of(wide, starts)]) & (np.abs(after - before) < move[wide] / 4)
    implausible = reach[wide] > _IMPLAUSIBLE_SHARE * np.abs(before)
    way_back = np.isin(wide - 1, wide[returns])
    return rows["ts"][wide[(returns | implausible) & ~way_back]]
