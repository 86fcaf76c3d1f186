"""The range of a chart's axis, and round values to mark on it."""

from math import ceil, floor, log10
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from wfcv_assets.evaluation.wording import number

_DATE_STEPS = {"D": (1, 2, 7, 14), "M": (1, 2, 3, 6), "Y": (1, 2, 5, 10, 20, 50)}


class Axis(NamedTuple):
    low: float
    high: float
    ticks: list[tuple[float, str]]


def as_days(times: Any) -> np.ndarray:
    """Days since 1970, which a chart with dates takes as x."""
    instants = pd.DatetimeIndex(times).to_numpy("M8[us]")
    return (instants - np.datetime64(0, "D")) / np.timedelta64(1, "D")


def number_axis(values: np.ndarray, most: int, suffix: str = "", *, whole: bool = False) -> Axis:
    """About `most` marks, at multiples of 1, 2 or 5 times a power of ten."""
    low, high = _range(values, 0 if whole else 0.04)
    rough = max((high - low) / (most + 1), float(whole))
    power = 10.0 ** floor(log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    decimals = max(-floor(log10(step) + 1e-9), 0)
    marks = [step * count for count in range(ceil(low / step), floor(high / step) + 1)]
    return Axis(low, high, [(mark, number(mark, decimals) + suffix) for mark in marks])


def date_axis(days: np.ndarray, most: int) -> Axis:
    """At most `most` marks, on whole days, months or years."""
    low, high = _range(np.append(days, [np.nanmin(days) - 1, np.nanmax(days) + 1]), 0.01)
    every_day = np.arange(ceil(low), floor(high) + 1).astype("M8[D]")
    for unit, steps in _DATE_STEPS.items():
        periods = every_day.astype(f"M8[{unit}]")
        starts = periods[periods == every_day]
        for step in steps:
            if len(marks := starts[starts.astype(int) % step == 0]) <= most:
                return Axis(low, high, [(m.astype("M8[D]").astype(float), str(m)) for m in marks])
    return Axis(low, high, [])


def _range(values: np.ndarray, margin: float) -> tuple[float, float]:
    finite = values[np.isfinite(values)]
    low, high = float(finite.min()), float(finite.max())
    flat = high - low <= 1e-9 * abs(high)
    room = (abs(high) * margin or 1) if flat else (high - low) * margin
    # Bars that stand on zero should touch the axis.
    return low if low == 0 < high else low - room, high + room
