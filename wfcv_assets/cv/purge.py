"""The purge: the one rule that keeps a label from reaching into the rows that judge it."""

from typing import Any

import numpy as np


def survives_purge(label_end: Any, boundary: Any) -> np.ndarray:
    """Which rows have a label that ends before `boundary`, in times or in row numbers.

    A label that ends exactly on the boundary is purged, and so is one with no end.

    >>> survives_purge(np.arange(7) + 3, 7).nonzero()[0].tolist()
    [0, 1, 2, 3]
    """
    return np.asarray(label_end < boundary)
