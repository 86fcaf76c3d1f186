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
    values = ticks(values) if values.dtype.kind == "M" else values
    return np.append(0, np.flatnonzero(values[1:] != values[:-1]) + 1)


def ticks(times: np.ndarray) -> np.ndarray:
    """Times as integers, which NumPy compares several times faster. None may be NaT."""
    return times.view(np.int64)


def span_of(times: np.ndarray) -> np.ndarray:
    """The earliest and the latest."""
    return np.array([ticks(times).min(), ticks(times).max()]).view(times.dtype)


def ascends(times: np.ndarray) -> bool:
    return bool((ticks(times)[1:] > ticks(times)[:-1]).all())


def distinct(times: np.ndarray) -> np.ndarray:
    """`np.unique`, which is slow on times that are nearly in order."""
    times = np.sort(ticks(times), kind="stable").view(times.dtype)
    return times[run_starts(times)] if len(times) else times


def remainders(times: np.ndarray, step: np.timedelta64) -> np.ndarray:
    """In microseconds. NumPy divides by one number many times faster than it takes `%`."""
    length = step // np.timedelta64(1, "us")
    return ticks(times) - ticks(times) // length * length


def joined(pieces: list[np.ndarray]) -> np.ndarray:
    return np.concatenate(pieces) if len(pieces) > 1 else pieces[0]


def moves_of(close: np.ndarray, before: float) -> np.ndarray:
    """How far each close lies from the last, or the first from `before`."""
    move = np.empty(len(close))
    move[0] = close[0] - before
    np.subtract(close[1:], close[:-1], out=move[1:])
    return np.abs(move, out=move)


def run_of(rows: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """In which of the runs that begin at `starts` each of these rows lies."""
    return np.searchsorted(starts, rows, side="right") - 1


def rows_of(runs: np.ndarray, starts: np.ndarray, length: int) -> np.ndarray:
    """All the rows of the runs that this mask picks."""
    return np.flatnonzero(runs.repeat(np.diff(starts, append=length)))


def rows_above(values: np.ndarray, limits: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The rows whose value exceeds the limit of their run."""
    return np.flatnonzero(values > limits.repeat(np.diff(starts, append=len(values))))


def usual(per_session: np.ndarray, least: int = 1) -> np.ndarray:
    """The median over the sessions before each. NaN until there are `least` of them."""
    recent = pd.Series(per_session).rolling(_SESSIONS_REMEMBERED, min_periods=least).median()
    return recent.shift(1).to_numpy()


def show_time(instant: np.datetime64) -> str:
    return f"{str(instant.astype('M8[s]')).replace('T', ' ').removesuffix(':00')} UTC"
