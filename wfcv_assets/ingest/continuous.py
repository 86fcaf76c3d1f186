"""From the rows of one or more contracts to one series with no roll gaps."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wfcv_assets.errors import WfcvError, listing
from wfcv_assets.ingest.contracts import Contract
from wfcv_assets.ingest.front import front_rows
from wfcv_assets.ingest.gaps import Gaps
from wfcv_assets.ingest.outlook import Outlook
from wfcv_assets.ingest.parse import ParsedFile
from wfcv_assets.ingest.prints import find_bad_prints
from wfcv_assets.ingest.recurrence import recurring_cycle
from wfcv_assets.ingest.rolls import Roll, adjust_forward, contract_rolls, roll_at
from wfcv_assets.ingest.rows import Rows, keep_rows, run_starts, show_time
from wfcv_assets.ingest.settings import BarSettings
from wfcv_assets.ingest.summary import BAD_PRINTS, Summary
from wfcv_assets.ingest.unmarked import unmarked_rolls

_MOST_SESSIONS_IN_FRONT = 70
_SESSIONS_IN_A_YEAR = 260


def make_continuous(
    rows: Rows,
    contracts: Sequence[Contract],
    files: Sequence[ParsedFile],
    settings: BarSettings,
    summary: Summary,
) -> Outlook | None:
    """Reduce `rows` to one per time, add `raw_close` and adjust the prices, all in place.

    There is an outlook only if volume chose among the contracts.
    """
    in_points = settings.unit == "points"
    fill_prices(rows, in_points=in_points)
    ready_made = settings.adjustment in ("ratio", "difference") or "raw_close" in rows
    front = np.ones(len(rows["ts"]), dtype=bool)
    following: list[int] = []
    if ready_made:
        _refuse_parallel_contracts(rows, files, settings)
    elif len(contracts) > 1:
        _refuse_unclear_contracts(rows, contracts, files)
        front, following = front_rows(rows, len(contracts))
        summary.set_aside["of back contracts"] += int((~front).sum())
        if lost := np.setdiff1d(rows["session"], rows["session"][front]).tolist():
            summary.doubts.append(
                f"Only back contracts have bars on {listing(lost)}, so those sessions are left "
                "out. A file of the front contract may be missing or short."
            )
    series = slice(None) if front.all() else front.copy()
    bad = find_bad_prints(rows, series, files, settings)
    summary.set_aside[BAD_PRINTS] = int(bad.sum())
    front[series] = ~bad
    rolls = [] if ready_made or len(contracts) == 1 else contract_rolls(rows, front, contracts)
    outlook = Outlook.of(rows, front, following, contracts) if following else None
    keep_rows(rows, front)
    if not in_points:
        _refuse_non_positive(rows, rolls, files)
    if not ready_made:
        rolls += _rolls_within_contracts(rows, rolls, contracts, files, settings, summary)
    rows.setdefault("raw_close", rows["close"])
    summary.rolls = sorted(rolls, key=lambda roll: roll.row)
    adjust_forward(rows, summary.rolls, by_difference=in_points)
    return outlook


def _rolls_within_contracts(
    rows: Rows,
    known: Sequence[Roll],
    contracts: Sequence[Contract],
    files: Sequence[ParsedFile],
    settings: BarSettings,
    summary: Summary,
) -> list[Roll]:
    """The rolls that no name marks. A file may be named after only the newest of its contracts."""
    if len(contracts) > 1 and any(file.names_each_row for file in files):
        if settings.roll_dates not in (None, (), "suspected"):
            raise WfcvError(
                "The bars name their contracts, so the rolls are known. Leave `roll_dates` out."
            )
        return []
    gaps = Gaps.of(rows, summary.bar_size, in_points=settings.unit == "points")
    gaps.jumps[[roll.row for roll in known]] = False
    gaps.large[[roll.row for roll in known]] = False
    if all(contract.name for contract in contracts) and _may_be_contracts(rows):
        gaps = replace(gaps, why_hidden=None)
        if not settings.roll_dates and not recurring_cycle(rows, gaps, settings.roll_cycle):
            return []
    found = set(unmarked_rolls(rows, gaps, files, settings, summary))
    return [roll_at(rows, row) for row in found - {roll.row for roll in known}]


def _may_be_contracts(rows: Rows) -> bool:
    """A contract is thinly traded until it comes to the front, and does not stay there long."""
    starts = run_starts(rows["session"])
    volumes = np.add.reduceat(np.nan_to_num(rows["volume"]), starts)
    lives = np.split(volumes, run_starts(rows["contract"][starts])[1:])
    longest = _MOST_SESSIONS_IN_FRONT if len(lives) == 1 else _SESSIONS_IN_A_YEAR
    return all(
        len(life) <= longest or np.median(life[:20]) < 0.1 * np.median(np.sort(life)[-20:])
        for life in lives
    )


def fill_prices(rows: Rows, *, in_points: bool) -> None:
    """A missing open, high or low becomes the close. Some vendors write it as 0."""
    untraded = (rows["open"] == 0) & (rows["high"] == 0) & (rows["low"] == 0)
    for name in ("high", "low", "open"):
        missing = np.isnan(rows[name]) | untraded if in_points else ~(rows[name] > 0)
        if name == "open":
            missing |= (rows["open"] == 0) & (rows["low"] > 0)
            rows["has_open"] = ~missing
        if missing.any():
            rows[name] = np.where(missing, rows["close"], rows[name])


def _refuse_non_positive(rows: Rows, rolls: Sequence[Roll], files: Sequence[ParsedFile]) -> None:
    faults = [(row, rows["close"][row]) for row in np.flatnonzero(rows["close"] <= 0)[:1]]
    faults += [(roll.row, roll.new_price) for roll in rolls if roll.new_price <= 0]
    if faults:
        row, price = faults[0]
        fixes = ['returns = "points" if it is real', 'bad_prints = "drop" if it is not']
        only_zeros = price == 0 and rows["close"].min() == 0
        raise WfcvError(
            f"{files[rows['file'][row]].source} closes at {price:g} on "
            f"{show_time(rows['ts'][row])}, and percent returns mean nothing at or below zero. "
            f"Set {', or '.join(reversed(fixes) if only_zeros else fixes)}."
        )


def _refuse_parallel_contracts(
    rows: Rows, files: Sequence[ParsedFile], settings: BarSettings
) -> None:
    if (shared := rows["ts"][1:] == rows["ts"][:-1]).any():
        row = shared.argmax()
        raise WfcvError(
            f"{files[rows['file'][row]].source} is taken for one ready-made series (adjustment = "
            f'"{settings.adjustment or "ratio"}"), but several contracts have a bar at '
            f"{show_time(rows['ts'][row])}. Leave `adjustment` out, and wfcv will join them."
        )


def _refuse_unclear_contracts(
    rows: Rows, contracts: Sequence[Contract], files: Sequence[ParsedFile]
) -> None:
    names = [contract.name for contract in contracts]
    if None in names:
        row = (rows["contract"] == names.index(None)).argmax()
        raise WfcvError(
            f"{files[rows['file'][row]].source} has bars of no named contract, beside others of "
            f"{listing(filter(None, names))}. Put the contract in its name (NQH24.csv) or in a "
            "column, or move the file out."
        )
    only_ids = all(str(name).startswith("#") for name in names)
    if only_ids and (shared := rows["ts"][1:] == rows["ts"][:-1]).any():
        raise WfcvError(
            f"{files[rows['file'][shared.argmax()]].source} has several instruments and only their "
            "ids, which do not tell contracts from spreads or other products. Export it with its "
            "symbols (map_symbols), or use the DBN file."
        )
