"""How much each training row counts."""

from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import field_validator

from wfcv_assets.errors import WfcvError
from wfcv_assets.functions.named import Function, read_choice
from wfcv_assets.functions.series import as_numbers, checked_series, refuse_rows
from wfcv_assets.market.sessions import instants_of
from wfcv_assets.validation import ADDED, Duration, Settings, parse_duration


class Weighting(Settings):
    """The keys of an experiment that weight its training rows. Their effects multiply."""

    decides = "boosters"

    weights: Annotated[tuple[Literal["uniqueness"] | Function, ...], ADDED] = ()
    half_life: Annotated[Duration | None, ADDED] = None

    @field_validator("weights", mode="before")
    @classmethod
    def _read_weights(cls, entries: Any) -> list[Any]:
        listed = entries if isinstance(entries, list | tuple) else [entries]
        read = {read_choice(entry, "uniqueness") for entry in listed}
        if sum(isinstance(one, Function) for one in read) > 1:
            raise WfcvError("names two functions. Write one that multiplies their weights.")
        return sorted(read, key=str)

    @field_validator("half_life")
    @classmethod
    def _refuse_no_time(cls, half_life: str | None) -> str | None:
        if half_life is not None and not parse_duration(half_life):
            raise WfcvError('must be longer than nothing, like "26 weeks".')
        return half_life

    def weights_of(self, rows: pd.DataFrame, bars: pd.DatetimeIndex) -> np.ndarray | None:
        """For purged training `rows`, among the `bars` of their window. None if all count alike.

        They average 1, so that a limit like `min_child_weight` means what it does without them.
        A null `weight`, as in a function's warm-up, counts as 0.
        """
        factors = [np.nan_to_num(rows["weight"].to_numpy())] if "weight" in rows else []
        if "uniqueness" in self.weights:
            factors.append(uniqueness(rows["label_end"], bars))
        if self.half_life:
            ages = (rows.index[-1] - rows.index) / parse_duration(self.half_life)
            factors.append(0.5 ** ages.to_numpy())
        if not factors:
            return None
        if not (weights := np.prod(factors, axis=0)).any():
            span = f"{rows.index[0]:%Y-%m-%d} to {rows.index[-1]:%Y-%m-%d}"
            raise WfcvError(f"`weights` is zero or null on every training row from {span}.")
        return weights / weights.mean()


def uniqueness(label_end: pd.Series, bars: pd.DatetimeIndex) -> np.ndarray:
    """Each label's mean share of the bars after its own, up to its end, among these labels.

    >>> bars = pd.date_range("2024-01-08 15:00Z", periods=6, freq="1h")
    >>> uniqueness(pd.Series(bars[[2, 3, 5]], bars[[0, 1, 4]]), bars).tolist()
    [0.75, 0.75, 1.0]
    """
    ends = instants_of(label_end)
    grid = np.union1d(instants_of(bars), ends)  # `hours` may have left out the bar of an end
    first = grid.searchsorted(instants_of(label_end.index), side="right")
    stop, size = grid.searchsorted(ends, side="right"), len(grid) + 1
    overlapping = np.cumsum(np.bincount(first, minlength=size) - np.bincount(stop, minlength=size))
    shares = np.append(0, np.cumsum(1 / np.maximum(overlapping, 1)))
    lengths = stop - first
    return np.where(lengths, (shares[stop] - shares[first]) / np.maximum(lengths, 1), 1)


def read_weights(values: pd.Series, name: str) -> pd.Series:
    numbers = as_numbers(values, f"{name}: weights")
    wrong, problem = (numbers < 0) | np.isinf(numbers), f"{name}: a weight is negative or infinite"
    refuse_rows(wrong, values.index, problem, "Return zero or more.")
    return pd.Series(numbers, values.index)


checked_weights = partial(checked_series, "weight", read_weights)
