"""The first close that touches a barrier, for triple-barrier labels."""

import numpy as np


def first_touch(
    close: np.ndarray, lower: np.ndarray, upper: np.ndarray, last: np.ndarray
) -> np.ndarray:
    """For each row, the first later one up to `last` whose close touches a barrier, or -1.

    Each row skips ahead by the longest power-of-two stretches that stay between its barriers,
    so the cost grows with the logarithm of the horizon.
    """
    rows = np.arange(len(close))
    levels = max(int((last - rows).max(initial=0)).bit_length(), 1)
    # One padded row lets a search stop just past the end.
    highs, lows = [np.append(close, np.inf)], [np.append(close, -np.inf)]
    for level in range(levels - 1):
        ahead = np.minimum(np.arange(len(close) + 1) + 2**level, len(close))
        highs.append(np.maximum(highs[-1], highs[-1][ahead]))
        lows.append(np.minimum(lows[-1], lows[-1][ahead]))
    position = rows + 1
    for level in reversed(range(levels)):
        inside = (highs[level][position] < upper) & (lows[level][position] > lower)
        position = position + inside * 2**level
    return np.where((position <= last) & (lower < upper), position, -1)
