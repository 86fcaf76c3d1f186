"""Warnings about a source's values: too few of them, or too good to be true."""

import numpy as np
import pandas as pd

from wfcv_assets.errors import listing
from wfcv_assets.functions.columns import ColumnStore

_GOOD_COVERAGE = 0.8
_STEPS_AHEAD = (1, 4, 16, 64)
_STEPS_BACK = (1, 2, 4)
_SAMPLE = 10_000
_FEWEST_ROWS = 30
# Honest features reach a rank correlation of a few hundredths with the returns that follow.
_IMPLAUSIBLE = 0.2
_STANDARD_ERRORS = 5


def coverage_warnings(values: ColumnStore, covered: int, source: object) -> list[str]:
    """Name the columns that are empty on many of the first `covered` bars."""
    if not covered:
        return []
    shares = {
        name: np.count_nonzero(np.isfinite(values.read(name, 0, covered))) / covered
        for name in values.names
    }
    poor = sorted((share, name) for name, share in shares.items() if share < _GOOD_COVERAGE)
    if not poor:
        return []
    columns = listing(f"{name!r} ({share:.0%})" for share, name in poor)
    return [f"{source}: poor coverage. These columns have a value on few of the bars: {columns}."]


def link_warnings(
    values: ColumnStore, names: list[str], close: np.ndarray, updates: np.ndarray, source: object
) -> list[str]:
    """Name the columns whose value, or change, foretells the price moves that follow it.

    `updates` are the bars at which the source has new values, so that a daily file is compared
    with the days that follow, and a minute file with the minutes.
    """
    steps = [step for step in _STEPS_AHEAD if len(updates) >= _FEWEST_ROWS * (step + 1)]
    if not steps:
        return []
    usable = np.arange(max(_STEPS_BACK), len(updates) - max(steps))
    sample = np.sort(np.random.default_rng(0).choice(usable, min(len(usable), _SAMPLE), False))
    future = _future_moves(close[updates], sample, steps)
    # Moves that overlap are not independent evidence.
    independent = np.minimum(len(usable) / np.array(steps) / len(sample), 1)
    links = {}
    for name in names:
        column = values.read(name)
        level = column[updates[sample]].astype(float)
        change = level - column[updates[sample - 1]]
        if link := max(_link(level, future, independent), _link(change, future, independent)):
            links[name] = link
    if not links:
        return []
    strongest = sorted(links, key=links.__getitem__, reverse=True)
    return [
        f"{source}: these columns have an implausible link with future returns: "
        f"{listing(f'{name!r} (rank correlation {links[name]:.2f})' for name in strongest)}. "
        "Check that each row is stamped no earlier than its values were known, and that no "
        "column is a label."
    ]


def _future_moves(close: np.ndarray, rows: np.ndarray, steps: list[int]) -> np.ndarray:
    """Ranks of the moves ahead, less what the moves behind explain: that is bid-ask bounce."""
    ahead = _ranks(np.column_stack([close[rows + step] - close[rows] for step in steps]))
    behind = _ranks(np.column_stack([close[rows] - close[rows - step] for step in _STEPS_BACK]))
    ahead, behind = ahead - ahead.mean(axis=0), behind - behind.mean(axis=0)
    return ahead - behind @ np.linalg.lstsq(behind, ahead)[0]


def _link(feature: np.ndarray, future: np.ndarray, independent: np.ndarray) -> float:
    """The strongest rank correlation that is both implausible and beyond chance, or 0."""
    present = ~np.isnan(feature)
    if present.sum() < _FEWEST_ROWS:
        return 0.0
    ranks, moves = _ranks(feature[present]), future[present]
    ranks, moves = ranks - ranks.mean(), moves - moves.mean(axis=0)
    scale = np.linalg.norm(ranks) * np.linalg.norm(moves, axis=0)
    strength = np.abs(ranks @ moves) / np.where(scale > 0, scale, np.inf)
    chance = _STANDARD_ERRORS / np.sqrt(present.sum() * independent)
    return float(strength.max(where=strength > np.maximum(chance, _IMPLAUSIBLE), initial=0))


def _ranks(values: np.ndarray) -> np.ndarray:
    """Each column's ranks; SciPy's own function would add a second of imports to every ingest."""
    return pd.DataFrame(values).rank().to_numpy(copy=True).reshape(values.shape)
