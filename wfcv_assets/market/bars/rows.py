"""Columns of equal length. Changing them one at a time needs half the memory of a frame."""

import numpy as np

__all__ = ["Rows", "keep_rows", "run_starts", "show_time"]

Rows = dict[str, np.ndarray]


def keep_rows(rows: Rows, which: np.ndarray) -> None:
    """Cut `rows` down, in place, to a mask or to positions."""
    if which.dtype != bool or not which.all():
        for name in rows:
            rows[name] = rows[name][which]


def run_starts(values: np.ndarray) -> np.ndarray:
    """The positions at which a run of equal values begins."""
    return np.flatnonzero(np.concatenate([[True], values[1:] != values[:-1]]))


def show_time(instant: np.datetime64) -> str:
    return f"{str(instant.astype('M8[s]')).replace('T', ' ').removesuffix(':00')} UTC"
