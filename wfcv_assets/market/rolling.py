"""Trailing windows whose value depends on the window's own rows and on nothing else.

A running sum, as pandas uses, carries rounding noise from every earlier row. Then one revised
close would change, and refit, everything after it.
"""

import numpy as np


def lagged(values: np.ndarray, rows: int) -> np.ndarray:
    """The value `rows` rows earlier, or NaN."""
    result = np.full(len(values), np.nan)
    result[rows:] = values[: max(len(values) - rows, 0)]
    return result


def trailing(combine: np.ufunc, values: np.ndarray, window: int) -> np.ndarray:
    """Reduce each row's last `window` values, by halves; NaN until the window is full."""
    if window == 1:
        return values
    half = trailing(combine, values, window // 2)
    both = combine(half, lagged(half, window // 2))
    return combine(both, lagged(values, window - 1)) if window % 2 else both


def trailing_mean(values: np.ndarray, window: int) -> np.ndarray:
    return trailing(np.add, values, window) / window


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """`top / bottom`, with NaN in place of a division by zero."""
    return top / np.where(bottom == 0, np.nan, bottom)
