"""From the rows of one or more contracts to one series with no roll gaps."""

from collections.abc import Sequence

import numpy as np

from wfcv_assets.errors import WfcvError, listing
from wfcv_assets.market.bars.contracts import Contract
from wfcv_assets.market.bars.front import front_rows
from wfcv_assets.market.bars.jumps import (
    find_jumps,
    recurring_cycle,
    rows_of_roll_dates,
    suspected_rolls,
)
from wfcv_assets.market.bars.parse import ParsedFile
from wfcv_assets.market.bars.rolls import Roll, adjust_forward, contract_rolls, roll_at
from wfcv_assets.market.bars.rows import Rows, keep_rows, show_time
from wfcv_assets.market.bars.settings import BarSettings
from wfcv_assets.market.bars.summary import Summary

__all__ = ["make_continuous"]


def make_continuous(
    rows: Rows,
    contracts: Sequence[Contract],
    files: Sequence[ParsedFile],
    settings: BarSettings,
    summary: Summary,
) -> None:
    """Reduce `rows` to one per time, add `raw_close` and adjust the prices, all in place."""
    in_points = settings.returns == "points"
    _fill_prices(rows, in_points=in_points)
    ready_made = settings.adjustment in ("ratio", "difference") or "raw_close" in rows
    rolls: list[Roll] = []
    if ready_made:
        _refuse_parallel_contracts(rows, files, settings)
    elif len(contracts) > 1:
        _refuse_unclear_contracts(rows, contracts, files, settings)
        front = front_rows(rows, len(contracts))
        rolls = contract_rolls(rows, front, contracts)
        summary.set_aside["of back contracts"] += int((~front).sum())
        summary.lost_sessions = np.setdiff1d(rows["session"], rows["session"][front]).tolist()
        keep_rows(rows, front)
    if not in_points:
        _refuse_non_positive(rows, rolls, files)
    if not ready_made and len(contracts) == 1:  # its name may be just the newest of many
        rolls = [roll_at(rows, row) for row in _unmarked_rolls(rows, files, settings, summary)]
    rows.setdefault("raw_close", rows["close"])
    adjust_forward(rows, rolls, by_difference=in_points)
    summary.rolls = rolls


def _fill_prices(rows: Rows, *, in_points: bool) -> None:
    """A missing open, high or low becomes the close. Some vendors write it as 0."""
    for name in ("open", "high", "low"):
        missing = np.isnan(rows[name]) if in_points else ~(rows[name] > 0)
        if missing.any():
            rows[name] = np.where(missing, rows["close"], rows[name])


def _refuse_non_positive(rows: Rows, rolls: Sequence[Roll], files: Sequence[ParsedFile]) -> None:
    faults = [(row, rows["close"][row]) for row in np.flatnonzero(rows["close"] <= 0)[:1]]
    faults += [(roll.row, roll.new_price) for roll in rolls if roll.new_price <= 0]
    if faults:
        row, price = faults[0]
        raise WfcvError(
            f"{files[rows['file'][row]].source} closes at {price:g} on "
            f"{show_time(rows['ts'][row])}, and percent returns mean nothing at or below zero. "
            'Set returns = "points", or remove the bar if it is a bad print.'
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
    rows: Rows, contracts: Sequence[Contract], files: Sequence[ParsedFile], settings: BarSettings
) -> None:
    names = [contract.name for contract in contracts]
    if None in names:
        row = (rows["contract"] == names.index(None)).argmax()
        raise WfcvError(
            f"{files[rows['file'][row]].source} has bars of no named contract, beside others of "
            f"{listing(filter(None, names))}. Put the contract in its name (NQH24.csv) or in a "
            "column, or move the file out."
        )
    if settings.roll_dates:
        raise WfcvError(
            f"The bars name their contracts ({listing(names)}), so the rolls are known. "
            "Leave `roll_dates` out."
        )
    only_ids = all(str(name).startswith("#") for name in names)
    if only_ids and (shared := rows["ts"][1:] == rows["ts"][:-1]).any():
        raise WfcvError(
            f"{files[rows['file'][shared.argmax()]].source} has several instruments and only their "
            "ids, which do not tell contracts from spreads or other products. Export it with its "
            "symbols (map_symbols), or use the DBN file."
        )


def _unmarked_rolls(
    rows: Rows, files: Sequence[ParsedFile], settings: BarSettings, summary: Summary
) -> np.ndarray:
    """The rows at which a series that names no contracts is to be adjusted."""
    jumps = find_jumps(rows, summary.bar_size, in_points=settings.returns == "points")
    recur = recurring_cycle(jumps)
    suspects = suspected_rolls(jumps, settings.roll_cycle or recur or "index")
    days = np.unique(rows["session"][suspects])
    if isinstance(settings.roll_dates, tuple):
        found = rows_of_roll_dates(rows, jumps, settings.roll_dates)
        if recur:
            summary.unlisted_rolls = np.setdiff1d(days, rows["session"][found]).tolist()
        return found
    # Later jumps must not decide which earlier ones were rolls, so another cycle is asked for.
    unstated = (
        f'roll_cycle = "{recur}"'
        if recur not in (None, "index") and not settings.roll_cycle
        else ""
    )
    if settings.roll_dates == "suspected" or settings.adjustment == "none":
        if unstated:
            raise WfcvError(
                f"{files[rows['file'][suspects[-1]]].source} jumps near expiries that are not "
                f"those of stock indices, on {listing(days)}. Add {unstated}."
            )
        return suspects
    if recur:
        widest = np.abs(jumps.gap[np.isin(jumps.row, suspects)]).max()
        size = f"{widest:g} points" if settings.returns == "points" else f"{widest:.2%}"
        quoted = ", ".join(f'"{day}"' for day in days)
        raise WfcvError(
            f"{files[rows['file'][suspects[-1]]].source} jumps by up to {size} near one expiry "
            "after another, like a continuous series with its roll gaps left in. They would "
            'become labels. To remove these and future ones, set adjustment = "none" and '
            f'roll_dates = "suspected"{unstated and f" and {unstated}"}, or list them yourself:\n'
            f"roll_dates = [{quoted}]\n"
            'If the series is already adjusted, set adjustment = "ratio" or "difference".'
        )
    return suspects[:0]
