"""Where to cut history so that a look-ahead shows. A cut is the last row that is kept.

A leak in every row shows at any cut. One in a rare row shows only if that row is the last, so
the cuts go where the values, or the bars behind them, do something unusual.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import zip_longest

import numpy as np
import pandas as pd

from wfcv_assets.functions.columns import ColumnStore
from wfcv_assets.functions.history import History
from wfcv_assets.market.sessions import instants_of

_PER_KIND = 4
_PLATEAUS = 100
_FEW_LEVELS = 16
_SPREAD = 48
_RECENT_ROWS = 512
_MOST_NEW_ROWS = 64
_GOLDEN_RATIO = (5**0.5 - 1) / 2  # its multiples fall in step with no session or resampling


def early_cuts(length: int) -> list[int]:
    """Histories that double in length, which together cost half of one full call."""
    cuts = [2**power - 1 for power in range(max(length // 4, 1).bit_length())]
    # An even cut leaves an odd number of bars, and so a resampled bar unfinished.
    return sorted({cut - cut % 2 for cut in cuts if cut < length - 1})


def late_cuts(history: History, values: ColumnStore) -> list[int]:
    """Two cuts near the end: in the last session's first bar, and where most columns change."""
    length = values.length
    if length < 2:
        return []
    start = max(length - _RECENT_ROWS, 0)
    votes = np.zeros(length - start)
    for name in values.names:
        changes = _changes(values.read(name, start))
        votes[changes] += 1 / max(len(changes), 1)
    busiest = length - 2 - int(votes[-2::-1].argmax())
    openings = _session_openings(history)
    return sorted({busiest, *openings[openings < length - 1][-1:].tolist()})


def telling_cuts(
    history: History, values: ColumnStore, first: int, further: int = 0
) -> dict[int, set[str]]:
    """Cuts, most telling first, each with the columns that it is meant to test.

    `first` is the earliest cut that the function is known to accept. So many `further`
    cuts fall on ordinary rows.
    """
    last = values.length - 2
    ranked: list[tuple[int, int, str | None]] = []
    for name in (None, *values.names):
        column = None if name is None else values.read(name)
        kinds = (
            _occasions(history, first, _SPREAD + further)
            if column is None
            else _oddities(column, first)
        )
        # One occasion tests every column at once, so the first two of each kind lead.
        for rank, rows in enumerate(zip_longest(*kinds), start=-2 if name is None else 0):
            ranked += [(rank, int(row), name) for row in rows if row is not None]
    cuts: dict[int, set[str]] = defaultdict(set)
    for _, row, name in sorted(ranked, key=lambda cut: cut[:2]):
        if 0 <= row <= last:
            cuts[row].update(values.names if name is None else [name])
    return dict(cuts)


def week_ends(history: History) -> np.ndarray:
    """The last row of each week but the latest. That is where folds are purged."""
    return np.flatnonzero(np.diff(_weeks(history.bars.index)))


def rows_since_cleared(history: History) -> range:
    """The last row that was cleared, and each one since.

    No row if they are many, or if a week has begun: no model is fitted without a whole search.
    """
    rows, length = history.cleared.rows if history.cleared else 0, len(history.bars)
    if not 0 < rows <= length <= rows + _MOST_NEW_ROWS:
        return range(0)
    then, now = _weeks(history.bars.index[[rows - 1, -1]])
    return range(rows - 1, length) if then == now else range(0)


def _weeks(times: pd.DatetimeIndex) -> np.ndarray:
    return (instants_of(times) - np.datetime64("1970-01-04")) // np.timedelta64(7, "D")


def _oddities(column: np.ndarray, first: int) -> Iterator[np.ndarray]:
    """For each kind of rare leak, the rows of this column that would give it away."""
    changes = _changes(column)
    if not changes.size:
        return
    yield changes[:1] - 2  # a warm-up filled backwards: cut just before its value is computed
    starts = changes[changes >= first]
    lengths = np.diff(starts, append=len(column))
    plateaus = lengths > 1
    levels = column[starts]
    present = ~np.isnan(levels)
    yield _both_ends(starts[present])  # a column that stays put for long, then moves
    # A gap filled backwards, or a session's high. Chance repeats look the same, so take many.
    yield _both_ends(starts[plateaus & present], _PLATEAUS)
    yield _largest(starts[plateaus], lengths[plateaus])  # longer than chance makes them
    yield _both_ends(starts[~present])  # rows blanked for what follows them
    if len(np.unique(levels[-_RECENT_ROWS:])) <= _FEW_LEVELS:
        # Flags and signs: a shifted one shows only where it differs from the value filled in.
        level_of = np.unique(levels, return_inverse=True)[1]
        for rare in np.argsort(np.bincount(level_of, lengths), kind="stable")[:2]:
            yield _both_ends(starts[level_of == rare])
    if present.any():
        yield starts[[np.nanargmax(np.abs(levels))]]  # a rare spike


def _occasions(history: History, first: int, ordinary: int) -> Iterator[np.ndarray]:
    """Rows at which the data itself invites filling, with a spread of ordinary ones."""
    bars = history.bars
    known = instants_of(bars["known_at"])
    gaps = np.diff(known)
    events = [
        _session_openings(history),
        np.flatnonzero(gaps > gaps.min()) if gaps.size else np.empty(0, int),
        np.flatnonzero(bars["volume"].to_numpy() == 0),
        np.flatnonzero(bars["high"].to_numpy() == bars["low"].to_numpy()),
        _changes(bars["contract"].factorize()[0]) - 1,
        _changes(bars["volume"].isna().to_numpy()),
    ]
    for other in history.inputs.values():
        has_bar = np.isin(known, instants_of(other["known_at"]))
        events.append(np.flatnonzero(has_bar[:-1] & ~has_bar[1:]) + 1)
    for rows in events:
        yield _both_ends(rows[rows >= first])
    spread = np.arange(1, ordinary + 1) * _GOLDEN_RATIO % 1
    yield from (first + spread * (len(bars) - first)).astype(int).reshape(_PER_KIND, -1)


def _changes(column: np.ndarray) -> np.ndarray:
    """The rows whose value is not that of the row before."""
    now, before = column[1:], column[:-1]
    return np.flatnonzero((now != before) & ~(np.isnan(now) & np.isnan(before))) + 1


def _session_openings(history: History) -> np.ndarray:
    return _changes(history.bars["session"].factorize()[0])


def _both_ends(rows: np.ndarray, most: int = _PER_KIND) -> np.ndarray:
    """The first, which is cheapest to test, then the last, the second, and so on inwards."""
    order = np.column_stack([rows[:most], rows[::-1][:most]]).ravel()
    return order[: min(len(rows), most)]


def _largest(rows: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    best = np.argpartition(-sizes, _PER_KIND)[:_PER_KIND] if len(rows) > _PER_KIND else slice(None)
    return rows[best][np.argsort(-sizes[best], kind="stable")]
