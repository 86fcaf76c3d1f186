"""Many files as one set of rows, with one bar for each time and contract."""

import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wfcv_assets.errors import WfcvError
from wfcv_assets.market.bars.columns import PRICES
from wfcv_assets.market.bars.contracts import Contract
from wfcv_assets.market.bars.parse import ParsedFile
from wfcv_assets.market.bars.rows import Rows, keep_rows, show_time

__all__ = ["Overlaps", "drop_forming", "find_overlaps", "stack"]

_SAME_PRICE = 1e-6  # a copy that passed through float32 is still the same bar


class Overlaps(NamedTuple):
    superseded: np.ndarray  # positions of the rows to drop
    duplicates: int
    revised: int


def drop_forming(file: ParsedFile) -> int:
    """Remove the bars that had not closed when the file was written, and count them."""
    written = np.datetime64(file.written, "us")
    if written < file.rows["ts"].min():  # an archive or a build tool reset the file's time
        written = np.datetime64(time.time_ns() // 1000, "us")
    closed = file.rows["known_at"] <= written
    keep_rows(file.rows, closed)
    return int((~closed).sum())


def stack(files: list[ParsedFile]) -> tuple[Rows, list[Contract]]:
    """Move the files' rows into one set, sorted by time, contract and authority.

    `files` is sorted too, so that the one whose data ends later comes later. `file` and
    `contract` become positions in it and in the returned list, which is in order of expiry.
    """
    files.sort(key=lambda file: (file.rows["ts"].max(), file.written, file.source))
    contracts = _in_order(files)
    numbers = {contract.identity: number for number, contract in enumerate(contracts)}
    for position, file in enumerate(files):
        renumbered = [numbers.get(contract.identity, -1) for contract in file.contracts]
        file.rows["contract"] = np.array(renumbered, np.int32)[file.rows["contract"]]
        file.rows["file"] = np.full(len(file.rows["ts"]), position, np.int32)
    names = ["ts", "known_at", *PRICES, "volume", "contract", "file"]
    names += ["raw_close"] * all(file.is_own_table for file in files)
    rows = {}
    for name in names:
        pieces = [file.rows.pop(name) for file in files]
        rows[name] = np.concatenate(pieces) if len(pieces) > 1 else pieces[0]
    for file in files:
        file.rows.clear()
    key = rows["ts"].view(np.int64)
    if len(contracts) > 1:
        key = key // 1000 * len(contracts) + rows["contract"]
    if (key[1:] < key[:-1]).any():
        keep_rows(rows, np.argsort(key, kind="stable"))
    return rows, contracts


def find_overlaps(rows: Rows, files: Sequence[ParsedFile]) -> Overlaps:
    """Of the rows for one bar, the last stands: it is from the file whose data ends later."""
    ts, contract = rows["ts"], rows["contract"]
    older = np.flatnonzero((ts[1:] == ts[:-1]) & (contract[1:] == contract[:-1]))
    differs = {
        name: ~np.isclose(rows[name][older], rows[name][older + 1], _SAME_PRICE, 0, equal_nan=True)
        for name in (*PRICES, "volume")
    }
    revised = np.any(list(differs.values()), axis=0)
    loser, winner = rows["file"][older].astype(np.int64), rows["file"][older + 1]
    if (clash := revised & (loser == winner)).any():
        row = older[clash.argmax()]
        raise WfcvError(
            f"{files[rows['file'][row]].source} has two different bars for "
            f"{show_time(rows['ts'][row])} ({clash.sum():,} such in all). Remove the wrong one. "
            "If they are different contracts, name their column with columns = { contract = "
            '"NAME" }. Tick bars and volume bars, which share stamps, are not supported.'
        )
    pairs, pair, shared = np.unique(
        loser * len(files) + winner, return_inverse=True, return_counts=True
    )
    disputed = np.bincount(pair, differs["close"], len(pairs)).astype(int)
    if (throughout := (disputed >= 5) & (disputed > shared / 2)).any():
        worst = throughout.argmax()
        first, second = (files[at].source for at in divmod(pairs[worst], len(files)))
        raise WfcvError(
            f"{first} and {second} disagree on {disputed[worst]:,} of the {shared[worst]:,} bars "
            "that they share, so they are not one series: the product, contract, clock or "
            "adjustment differs. Keep one of them, or tell them apart with a `symbol` column or a "
            "contract in each name (NQH24.csv)."
        )
    return Overlaps(older, int((~revised).sum()), int(revised.sum()))


def _in_order(files: Sequence[ParsedFile]) -> list[Contract]:
    """Each contract once, as first spelt: by expiry or, if any is unknown, by first appearance."""
    sightings = []
    for file in files:
        for code, contract in enumerate(file.contracts):
            ts = file.rows["ts"]
            if len(file.contracts) > 1:
                ts = ts[file.rows["contract"] == code]
            if len(ts):
                sightings.append((ts.min(), contract))
    first: dict[object, Contract] = {}
    for _, contract in sorted(sightings, key=lambda sighting: sighting[0]):
        first.setdefault(contract.identity, contract)
    contracts = list(first.values())
    if all(contract.expiry is not None for contract in contracts):
        contracts.sort(key=lambda contract: contract.expiry or 0)
    return contracts
