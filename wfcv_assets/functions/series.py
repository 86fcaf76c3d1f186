"""A function that gives one value for each bar, from that bar and earlier ones."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from wfcv_assets.errors import WfcvError
from wfcv_assets.functions.calls import UserFunction
from wfcv_assets.functions.columns import ColumnStore
from wfcv_assets.functions.findings import Findings
from wfcv_assets.functions.history import History
from wfcv_assets.functions.loading import Opener
from wfcv_assets.functions.lookahead import find_leaks

# One column is cheap to compare, and an event that a peek took away looks like any other bar.
_FURTHER_CUTS = 400

# Checks what the function of this name gave, and puts it in the form in which it is stored.
Reader = Callable[[pd.Series, str], pd.Series]


def checked_series(
    column: str, read: Reader, history: History, opened: Opener
) -> tuple[pd.DataFrame, Findings]:
    """The function's values as that `column`, and what the look-ahead check finds."""

    def values(function: UserFunction, start: int, stop: int) -> pd.Series:
        frame = function.on(history, start, stop)
        if (width := frame.shape[1]) != 1:
            raise WfcvError(f"{function.name} must return one series, not {width} columns.")
        return read(frame.iloc[:, 0], function.name)

    def columns(start: int, stop: int) -> Iterator[tuple[str, np.ndarray]]:
        yield column, values(again, start, stop).to_numpy(np.float32)

    with opened() as function:
        full = values(function, 0, len(history.bars)).set_axis(history.bars.index)
    with opened(quiet=True) as again:
        stored = ColumnStore([(column, full.to_numpy())])
        return full.to_frame(column), find_leaks(
            again.name, columns, history, stored, _FURTHER_CUTS
        )


def as_numbers(values: pd.Series, what: str) -> np.ndarray:
    """Float64, with NaN for any null."""
    try:
        if values.dtype.kind in "biuf":
            return values.to_numpy(float, na_value=np.nan)
        if values.dtype.kind not in "mMc":
            return pd.to_numeric(values.astype(object)).to_numpy(float, na_value=np.nan)
        problem = f"it holds {values.dtype}"
    except (TypeError, ValueError) as error:
        problem = str(error)
    raise WfcvError(f"{what} must be numbers: {problem}.")


def refuse_rows(wrong: np.ndarray, times: pd.Index, problem: str, advice: str) -> None:
    if wrong.any():
        count = f"{wrong.sum():,} of the bars"
        raise WfcvError(f"{problem} on {count}, first at {times[wrong.argmax()]}. {advice}")
