"""An `outcome` that is the user's function."""

from functools import partial

import numpy as np
import pandas as pd

from wfcv_assets.errors import WfcvError, listing
from wfcv_assets.functions.calls import UserFunction
from wfcv_assets.functions.completing import Completer
from wfcv_assets.functions.findings import Findings
from wfcv_assets.functions.history import History
from wfcv_assets.functions.label_ends import UNKNOWN, Labels, find_overruns
from wfcv_assets.functions.loading import Opener
from wfcv_assets.functions.series import as_numbers, refuse_rows
from wfcv_assets.market.sessions import instants_of

_LABELS_MEASURED = 500


def checked_labels(history: History, opened: Opener) -> tuple[pd.DataFrame, Findings]:
    """Each bar's `outcome` and `label_end`, which are null together."""
    times = history.bars.index
    with opened() as function:
        full = _labels(function, history, 0, len(times))
    with opened(quiet=True) as function:
        label = partial(_labels, function)
        findings = find_overruns(function.name, partial(label, history), history, full)
        if findings.leaks and findings.leaks[0].cut_label == UNKNOWN:  # it may only be waiting
            complete = Completer.of(label, history, full)
            full = complete(0, len(times))
            findings = find_overruns(function.name, complete, history, full, findings.leaks[0])
    end, known = pd.DatetimeIndex(full.end, tz="UTC"), full.known
    if not findings.leaks and not (known & (end > times)).any():
        raise WfcvError(
            f"{function.name} labels no bar. A label needs an `outcome`, and a `label_end` "
            "that is later than its own bar."
        )
    table = {"outcome": np.where(known, full.outcome, np.nan), "label_end": end.where(known)}
    return pd.DataFrame(table, times), findings


def usual_horizon(labels: pd.DataFrame) -> str:
    """The middle length of the first labels, which more bars will not change."""
    rows = np.flatnonzero(labels["label_end"].notna())[:_LABELS_MEASURED]
    lengths = labels.index.searchsorted(labels["label_end"].iloc[rows], side="right") - 1 - rows
    return f"{max(int(np.median(lengths)), 1) if len(rows) else 1} bars"


def _labels(function: UserFunction, history: History, start: int, stop: int) -> Labels:
    frame, name = function.on(history, start, stop), function.name
    if any(list(frame.columns).count(column) != 1 for column in ("outcome", "label_end")):
        raise WfcvError(
            f"{name} must return a frame with the columns `outcome` and `label_end`, the `ts` of "
            f"the last bar that a label reads. It has {listing(map(repr, frame.columns))}."
        )
    outcome, ends = as_numbers(frame["outcome"], f"{name}: `outcome`"), frame["label_end"]
    refuse_rows(np.isinf(outcome), frame.index, f"{name}: `outcome` is infinite", "Make it NaN.")
    if ends.dtype == object:  # as a loop leaves them
        ends = pd.Series(ends.tolist())
    if ends.isna().all():
        ends = pd.Series(pd.NaT, ends.index, "datetime64[us, UTC]")
    if not isinstance(ends.dtype, pd.DatetimeTZDtype):
        raise WfcvError(
            f"{name}: `label_end` must hold timezone-aware times, not {ends.dtype}. Take them from "
            "bars.index, as in bars.index.to_series().shift(-4); `.values` drops the zone."
        )
    end = instants_of(ends)
    early = ~np.isnan(outcome) & (end < instants_of(frame.index))
    advice = "It is the `ts` of the last bar that the label reads."
    refuse_rows(early, frame.index, f"{name}: `label_end` is before the label's own bar", advice)
    return Labels(outcome, end)
