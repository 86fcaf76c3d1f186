"""A function that a notebook hands over gets the bars, and the check, that a project's does."""

import inspect
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from wfcv_assets.errors import WfcvError
from wfcv_assets.functions.findings import Findings
from wfcv_assets.functions.history import History
from wfcv_assets.functions.loading import Opener, name_of, open_given
from wfcv_assets.market.prices import as_bars
from wfcv_assets.market.sessions import Session

Bars: TypeAlias = pd.DataFrame | pd.Series
# Calls a function on all of a history, and checks it on less.
Check = Callable[[History, Opener], tuple[pd.DataFrame, Findings]]


def run_given(
    function: Callable[..., Any],
    check: Check,
    bars: Bars | None,
    inputs: Mapping[str, Bars] | None,
    session: Session,
) -> pd.DataFrame:
    """It is passed those of the `inputs` that it has a parameter for."""
    name = name_of(function)
    if bars is None:
        raise WfcvError(f"{name} is a function of the bars, so pass them too: bars=bars.")
    parameters = inspect.signature(function).parameters
    takes_any = any(one.kind is one.VAR_KEYWORD for one in parameters.values())
    others = {
        key: _as_table(other, session)
        for key, other in (inputs or {}).items()
        if takes_any or key in parameters
    }
    history = History(_as_table(bars, session), others)
    values, findings = check(history, partial(open_given, function))
    findings.refuse_leaks(name)
    for warning in findings.warnings(name):
        warnings.warn(warning, stacklevel=3)
    return values


def _as_table(given: Bars, session: Session) -> pd.DataFrame:
    """With every column of the `bars` table."""
    bars, _ = as_bars(given, "points")
    defaults = {
        "session": pd.arrays.ArrowExtensionArray(pa.array(session.locate(bars.index).day)),
        "contract": pd.Series(np.nan, bars.index, "str"),
        "raw_close": bars["close"],
    }
    return bars.assign(**{name: values for name, values in defaults.items() if name not in bars})
