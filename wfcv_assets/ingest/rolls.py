"""Roll gaps, removed forward: each roll rescales what follows, so no earlier value changes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wfcv_assets.ingest.contracts import Contract
from wfcv_assets.ingest.rows import MOST_TIMES, PRICES, Rows, run_starts

_STALEST_QUOTE = np.timedelta64(24, "h")


@dataclass(frozen=True)
class Roll:
    """From `row` of the series on, `new_price` is worth what the close of `old_row` was."""

    row: int
    ts: np.datetime64
    old_row: int
    old_price: float
    new_price: float
    contracts: tuple[str | None, str | None] = (None, None)


def roll_at(rows: Rows, row: int) -> Roll:
    """A roll whose gap is all that lies between the last close and this bar's open."""
    return Roll(row, rows["ts"][row], row - 1, rows["close"][row - 1], rows["open"][row])


def contract_rolls(rows: Rows, front: np.ndarray, contracts: Sequence[Contract]) -> list[Roll]:
    """The rolls of the `front` rows, priced at the last time before each when both had a bar."""
    ts, contract, close = rows["ts"], rows["contract"], rows["close"]
    series = np.flatnonzero(front)
    rolls = []
    for row in run_starts(contract[series])[1:].tolist():
        last, first = int(series[row - 1]), int(series[row])
        recent = np.arange(
            np.searchsorted(ts, ts[last] - _STALEST_QUOTE), np.searchsorted(ts, ts[last], "right")
        )
        old = recent[front[recent] & (contract[recent] == contract[last])]
        new = recent[contract[recent] == contract[first]]
        if close[first] > 0:  # no one has looked for bad prints in a back contract
            new = new[
                (close[new] < close[first] * MOST_TIMES) & (close[new] > close[first] / MOST_TIMES)
            ]
        _, in_old, in_new = np.intersect1d(ts[old], ts[new], return_indices=True)
        anchor, price = last, rows["open"][first]
        if len(in_old):
            anchor, price = old[in_old[-1]], close[new[in_new[-1]]]
        names = (contracts[contract[last]].name, contracts[contract[first]].name)
        old_row = int(np.searchsorted(series, anchor))
        rolls.append(Roll(row, ts[first], old_row, close[anchor], price, names))
    return rolls


def adjust_forward(rows: Rows, rolls: Sequence[Roll], *, by_difference: bool) -> None:
    """Replace the prices in `rows`, leaving the arrays that they were in untouched."""
    if not rolls:
        return
    for name in PRICES:
        rows[name] = rows[name].copy()
    for roll, end in zip(rolls, [*(roll.row for roll in rolls[1:]), None], strict=True):
        level = rows["close"][roll.old_row]
        for name in PRICES:
            raw = rows[name][roll.row : end]
            raw[:] = adjusted(raw, roll.new_price, level, by_difference=by_difference)


def adjusted(raw: np.ndarray, price: float, level: float, *, by_difference: bool) -> np.ndarray:
    """In this order, a raw price equal to `price` comes out as exactly `level`."""
    return raw - price + level if by_difference else raw / price * level
