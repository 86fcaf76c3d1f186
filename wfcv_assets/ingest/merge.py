"""Many files as one set of rows, with one bar for each time and contract."""

import json
import os
import re
from collections.abc import Sequence
from fnmatch import fnmatch

import numpy as np

from wfcv_assets.errors import WfcvError
from wfcv_assets.ingest.contracts import Contract
from wfcv_assets.ingest.files import folder_and_name
from wfcv_assets.ingest.parse import ParsedFile
from wfcv_assets.ingest.rows import (
    PRICES,
    Rows,
    differ,
    joined,
    keep_rows,
    show_time,
    span_of,
    ticks,
)
from wfcv_assets.ingest.summary import Summary

_CORRECTION = re.compile(r"(?<![a-z])(correct|fix(es)?(?![a-z])|patch|revis|amend)", re.IGNORECASE)


def drop_forming(file: ParsedFile) -> int:
    """Remove the bars that had not closed when the file was written, and count them."""
    ts, written = file.rows["ts"], np.datetime64(file.seen, "us")
    if span_of(file.rows["known_at"])[1] <= min(written, np.datetime64(file.modified, "us")):
        return 0
    # Copies and archives reset a modification time. It is believed only if it fits the last bar.
    if ts.max(where=ts <= written, initial=ts.min()) <= np.datetime64(file.modified, "us"):
        written = min(written, np.datetime64(file.modified, "us"))
    closed = file.rows["known_at"] <= written
    keep_rows(file.rows, closed)
    file.unterminated &= bool(closed.all())
    return int((~closed).sum())


def stack(files: list[ParsedFile], prefer: Sequence[str]) -> tuple[Rows, list[Contract]]:
    """Move the files' rows into one set, sorted by time, contract and authority.

    `files` is sorted too, so that the one whose bars stand comes later. `file` and
    `contract` become positions in it and in the returned list, which is in order of expiry.
    """
    files.sort(key=lambda file: _authority(file, prefer))
    contracts = _in_order(files)
    numbers = {contract.identity: number for number, contract in enumerate(contracts)}
    for position, file in enumerate(files):
        renumbered = [numbers.get(contract.identity, -1) for contract in file.contracts]
        if renumbered != list(range(len(renumbered))):
            file.rows["contract"] = np.array(renumbered, np.int32)[file.rows["contract"]]
        file.rows["file"] = np.full(len(file.rows["ts"]), position, np.int32)
    names = ["ts", "known_at", *PRICES, "volume", "contract", "file"]
    names += ["raw_close"] * all(file.is_own_table for file in files)
    rows = {}
    for name in names:
        rows[name] = joined([file.rows.pop(name) for file in files])
    for file in files:
        file.rows.clear()
    key = rows["ts"].view(np.int64)
    if len(contracts) > 1:
        key = key // 1000 * len(contracts) + rows["contract"]
    if (key[1:] < key[:-1]).any():
        keep_rows(rows, np.argsort(key, kind="stable"))
    return rows, contracts


def find_overlaps(
    rows: Rows, files: Sequence[ParsedFile], prefer: Sequence[str], summary: Summary
) -> np.ndarray:
    """The rows to drop. Of those for one bar the last stands, as its file has most authority."""
    ts, contract = ticks(rows["ts"]), rows["contract"]
    older = np.flatnonzero((ts[1:] == ts[:-1]) & (contract[1:] == contract[:-1]))
    differs = {
        name: differ(rows[name][older], rows[name][older + 1]) for name in (*PRICES, "volume")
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
    changed = np.bincount(pair, revised, len(pairs)).astype(int)
    for at in np.flatnonzero(changed):
        positions = list(divmod(pairs[at], len(files)))
        first, second = (files[position].source for position in positions)
        decided = _rank(first, prefer) != _rank(second, prefer)
        if disputed[at] >= 5 and disputed[at] > shared[at] / 2 and not decided:
            sizes = np.bincount(rows["file"])[positions]
            shorter, longer = (first, second) if sizes[0] < sizes[1] else (second, first)
            or_prefer = f" If the shorter corrects the other, set {_preferring(shorter, longer)}."
            raise WfcvError(
                f"{first} and {second} disagree on {disputed[at]:,} of the {shared[at]:,} bars "
                "that they share, so they are not one series: the product, contract, clock or "
                "adjustment differs. Keep one of them, or tell them apart with a `symbol` column "
                "or a contract in each name (NQH24.csv)."
                + or_prefer
                * bool(sizes.min() == shared[at] <= sizes.max() / 2)
            )
        summary.revisions.append(
            f"{second} revises {changed[at]:,} of the bars in {first}. To keep those instead, set "
            f"{_preferring(first, second)}."
        )
    summary.duplicates, summary.revised = int((~revised).sum()), int(revised.sum())
    return older


def _preferring(source: str, other: str) -> str:
    return f"prefer = {json.dumps(os.path.relpath(source, os.path.commonpath([source, other])))}"


def _rank(source: str, prefer: Sequence[str]) -> tuple[int, bool]:
    """How high `prefer` puts a file, and whether it is named like a correction."""
    matches = [source.endswith(f"/{name}") or fnmatch(source, f"*/{name}") for name in prefer]
    stated = len(prefer) - matches.index(True) if any(matches) else 0
    return stated, _CORRECTION.search("/".join(folder_and_name(source))) is not None


def _authority(file: ParsedFile, prefer: Sequence[str]) -> tuple[object, ...]:
    """After its rank: the file that ends later, then that which starts later, then by name."""
    first, last = span_of(file.rows["ts"])
    return _rank(file.source, prefer), last, first, file.source


def _in_order(files: Sequence[ParsedFile]) -> list[Contract]:
    """Each contract once, as first spelt: by expiry or, if any is unknown, by first appearance."""
    sightings = []
    for file in files:
        for code, contract in enumerate(file.contracts):
            ts = file.rows["ts"]
            if len(file.contracts) > 1:
                ts = ts[file.rows["contract"] == code]
            if len(ts):
                sightings.append((span_of(ts)[0], contract))
    first: dict[object, Contract] = {}
    for _, contract in sorted(sightings, key=lambda sighting: sighting[0]):
        first.setdefault(contract.identity, contract)
    contracts = list(first.values())
    if all(contract.expiry is not None for contract in contracts):
        contracts.sort(key=lambda contract: contract.expiry or 0)
    return contracts
