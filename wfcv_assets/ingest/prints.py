"""Prices that no market made: a misplaced decimal point, or a change of unit."""

from collections.abc import Sequence

import numpy as np

from wfcv_assets.errors import WfcvError
from wfcv_assets.ingest.parse import ParsedFile
from wfcv_assets.ingest.rows import (
    MOST_TIMES,
    PRICES,
    Rows,
    moves_of,
    rows_of,
    run_of,
    run_starts,
    show_time,
    usual,
)
from wfcv_assets.ingest.settings import BarSettings

_DAYS_MOVES = 10
_SPIKE_SHARE = 0.1
_FIRST_BARS = 9


def find_bad_prints(
    rows: Rows, series: np.ndarray | slice, files: Sequence[ParsedFile], settings: BarSettings
) -> np.ndarray:
    """The bars of `series` to drop. Unless `bad_prints` says what to do, any is an error."""
    prices = {name: rows[name][series] for name in PRICES}
    close = prices["close"]
    bad = np.zeros(len(close), dtype=bool)
    if settings.bad_prints == "keep":
        return bad
    starts = run_starts(rows["session"][series])
    counts = np.diff(starts, append=len(close))
    first = np.sort(close[:_FIRST_BARS])[(min(len(close), _FIRST_BARS) - 1) // 2]
    move = moves_of(close, first)
    daily = np.nan_to_num(usual(np.add.reduceat(move, starts) / np.sqrt(counts)))

    def before(at: np.ndarray) -> np.ndarray:
        return np.where(at > 0, close[at - 1], first)

    # Only a session whose prices span a wide range can hold one.
    top, bottom = (
        extreme.reduce([before(starts), *(extreme.reduceat(p, starts) for p in prices.values())])
        for extreme in (np.maximum, np.minimum)
    )
    at = rows_of(top - bottom >= _SPIKE_SHARE * bottom, starts, len(close))
    last = before(at)
    # Near zero, as with prices adjusted by difference, a large factor may be a small move.
    far = _DAYS_MOVES * daily[run_of(at, starts)]

    def leaps(price: np.ndarray, level: np.ndarray, far: np.ndarray) -> np.ndarray:
        low, high = np.minimum(price, level), np.maximum(price, level)
        return (low > 0) & (high >= MOST_TIMES * low) & (high - low > far)

    if settings.unit == "percent":
        far = np.minimum(far, 0.8 * np.abs(last))
    sound = 0
    leaping = np.any([leaps(price[at], last, far) for price in prices.values()], axis=0)
    for row, level, limit in zip(at[leaping], last[leaping], far[leaping], strict=True):
        if row > sound or not row:
            # Up to the first bar that is back at the last sound level.
            off = np.any([leaps(p[row:], level, limit) for p in prices.values()], axis=0)
            sound = row + (int(off.argmin()) if not off.all() else len(off))
            bad[row:sound] = True
    spikes = at[(move[at] > far / 2) & (far > 0) & (move[at] > _SPIKE_SHARE * np.abs(last))]
    spikes = spikes[spikes < len(close) - 1]
    bad[spikes[np.abs(close[spikes + 1] - before(spikes)) < move[spikes] / 10]] = True
    if settings.unit == "percent" and settings.bad_prints == "drop":
        bad |= close <= 0
    if bad.any() and settings.bad_prints is None:
        row = int(bad.argmax())
        level = close[row - 1] if row else first
        worst = max((price[row] for price in prices.values()), key=lambda p: abs(p - level))
        which = "that bar" if bad.sum() == 1 else f"the {bad.sum():,} bars that are so far off"
        raise WfcvError(
            f"{files[rows['file'][series][row]].source} goes from {level:g} to {worst:g} at "
            f"{show_time(rows['ts'][series][row])}, like a bad print or a change of unit. Correct "
            f'the file, or set bad_prints = "drop" to leave out {which}, or bad_prints = "keep" '
            "if the prices are real."
        )
    return bad
