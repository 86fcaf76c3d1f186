"""Columns of equal length. Changing them one at a time needs half the memory of a frame."""

import numpy as np
import pandas as pd

PRICES = ("open", "high", "low", "close")

MOST_TIMES = 4  # between one real price and the next: crude's worst day above zero spanned 3.5
_SESSIONS_REMEMBERED = 20

Rows = dict[str, np.ndarray]


def keep_rows(rows: Rows, which: np.ndarray) -> None:
    """Cut `rows` down, in place, to a mask or to positions."""
    if which.dtype != bool or not which.all():
        for name in rows:
            rows[name] = rows[name][which]


def differ(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """A copy that passed through float32 still holds the same values."""
    return ~np.isclose(one, other, rtol=1e-6, atol=0, equal_nan=True)


def run_starts(values: np.ndarray) -> np.ndarray:
    """The positions at which a run of equal values begins."""
    return np.flatnonzero(np.concatenate([[True], values[1:] != values[:-1]]))


def usual(per_session: np.ndarray, least: int = 1) -> np.ndarray:
    """The median over the sessions before each. NaN until there are `least` of them."""
    recent = pd.Series(per_session).rolling(_SESSIONS_REMEMBERED, min_periods=least).median()
    return recent.shift(1).to_numpy()


def show_time(instant: np.datetime64) -> str:
    return f"{str(instant.astype('M8[s]')).replace('T', ' ').removesuffix(':00')} UTC"
