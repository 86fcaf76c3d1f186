"""Which contract is the front one at each time, from what had traded until then."""

import numpy as np

from wfcv_assets.ingest.rows import Rows, run_starts

# Volume swings to and fro around a roll, so going back takes a lasting lead.
_SESSIONS_TO_GO_BACK = 5
SHARE_OF_A_SUCCESSOR = 0.1


def front_rows(rows: Rows, contracts: int) -> tuple[np.ndarray, list[int]]:
    """Mark the front contract's rows, and list the contract that each session leaves to the next.

    `rows` is sorted by time, and contracts by expiry.

    A session trades the contract with the most volume in the session before. Only where one
    contract's bars end before the next one's begin does the change come within a session.
    A feed with one row for each time has already chosen, and is taken as it is.
    """
    ts, contract = rows["ts"], rows["contract"]
    if (ts[1:] != ts[:-1]).all():
        return np.ones(len(ts), dtype=bool), []
    weight = weights(rows["volume"])
    position = np.arange(len(ts))
    first_row, last_row = np.full(contracts, len(ts)), np.zeros(contracts, np.int64)
    np.minimum.at(first_row, contract, position)
    np.maximum.at(last_row, contract, position)

    def busiest_at(row: int) -> int:
        together = slice(row, np.searchsorted(ts, ts[row], side="right"))
        return int(contract[together][weight[together].argmax()])

    chosen = np.zeros(len(ts), dtype=bool)
    starts = run_starts(rows["session"])
    front, following = busiest_at(0), []
    traded: np.ndarray = np.zeros(contracts)
    behind = _SESSIONS_TO_GO_BACK  # a choice made on one bar may be put right at once
    for start, end in zip(starts, [*starts[1:], len(ts)], strict=True):
        if start:
            opening = contract[start : np.searchsorted(ts, ts[start], side="right")]
            successor = busiest_at(start)
            ready = traded[successor] >= SHARE_OF_A_SUCCESSOR * traded[front]
            if front not in opening and successor > front and ready:
                front = successor
        row = start
        while True:
            chosen[row:end] |= contract[row:end] == front
            row = max(row, int(np.searchsorted(ts, ts[last_row[front]], side="right")))
            if row >= end or first_row[busiest_at(row)] < row:
                break
            front, behind = busiest_at(row), _SESSIONS_TO_GO_BACK
        traded = np.bincount(contract[start:end], weight[start:end], contracts)
        if behind == _SESSIONS_TO_GO_BACK:  # a contract that has ended cannot be gone back to
            traded[last_row < first_row[front]] = 0
        leader = int(traded.argmax()) if traded.max() > traded[front] else front
        behind = behind + 1 if leader < front else 0
        if leader > front or behind >= _SESSIONS_TO_GO_BACK:
            front, behind = leader, 0
        following.append(front)
    return chosen, following


def weights(volume: np.ndarray) -> np.ndarray:
    """With no volume, the number of bars decides."""
    return np.nan_to_num(volume) + 1e-6
