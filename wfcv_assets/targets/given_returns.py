"""Returns that a caller hands over, which must say when their labels end."""

from math import ceil

import numpy as np
import pandas as pd

from wfcv_assets.errors import WfcvError
from wfcv_assets.market.horizon import Horizon, default_max_gap
from wfcv_assets.market.prices import indexed_by_time
from wfcv_assets.market.sessions import Session
from wfcv_assets.targets.returns import BuiltinOutcome


def as_outcomes(
    returns: pd.DataFrame | pd.Series, horizon: str | None, session: Session
) -> pd.DataFrame:
    """A caller's returns, with the `outcome` and `label_end` that the method needs."""
    frame = returns.to_frame("forward_return") if isinstance(returns, pd.Series) else returns
    table = indexed_by_time(frame, "returns")
    if "forward_return" not in table and not {"outcome", "label_end"} <= set(table):
        raise WfcvError(
            "The returns need a `forward_return` column, as forward_returns gives, or else "
            "`outcome` and `label_end`."
        )
    if "label_end" not in table:
        table = table.assign(label_end=_label_ends(table["forward_return"], horizon, session))
    elif horizon is not None:
        raise WfcvError("These returns already say when their labels end: leave out `horizon`.")
    if not isinstance(table["label_end"].dtype, pd.DatetimeTZDtype):
        raise WfcvError("`label_end` must hold timezone-aware times.")
    # A label of the user's that runs to the session's close ends on its own bar there.
    own_bar = (table["label_end"] == table.index) & are_own_labels(table)
    if (table["label_end"] <= table.index)[~own_bar].any() or own_bar.all():
        raise WfcvError("`label_end` must be later than `ts`: it is when the return ends.")
    outcome = table["outcome" if "outcome" in table else "forward_return"].astype(float)
    if np.isinf(outcome).any():
        raise WfcvError(f"The return at {np.isinf(outcome).idxmax()} is infinite.")
    # Events and weights are asked for by name, never by a column that happens to have one.
    return table.assign(outcome=outcome).drop(columns=["event", "weight"], errors="ignore")


def kind_of_outcome(returns: pd.DataFrame | pd.Series) -> BuiltinOutcome:
    """A caller's returns say by their columns what they hold. Own labels count as returns."""
    if isinstance(returns, pd.Series) or are_own_labels(returns):
        return "return"
    columns = returns.columns
    return "barrier" if "barrier" in columns else "scaled" if "outcome" in columns else "return"


def are_own_labels(returns: pd.DataFrame) -> bool:
    return "horizon_end" in returns or "forward_return" not in returns


def _label_ends(returns: pd.Series, horizon: str | None, session: Session) -> pd.Series:
    if horizon is None:
        raise WfcvError(
            "These returns do not say when their labels end, so they cannot be purged. "
            'Pass horizon="15min" or horizon="15 bars", or make them with forward_returns.'
        )
    length, times = Horizon.read(horizon), returns.index.to_series()
    if isinstance(length, int):
        # If rows were dropped, counting those that are left ends a label late, which is safe.
        return times.shift(-length)
    ends = times + length
    if len(times) < 2:
        return ends
    step = times.diff().mode()[0]
    in_rows = Horizon(ceil(length / step), length)
    if _follow_the_clock(returns, in_rows, step, session):
        return ends
    counted = times.shift(-in_rows.bars)
    return counted.mask(counted < ends, ends)


def _follow_the_clock(
    returns: pd.Series, horizon: Horizon, step: pd.Timedelta, session: Session
) -> bool:
    """Whether the returns are null where a clock horizon has no bar to end on.

    If not, they may count rows, as `pct_change(n).shift(-n)` does, and so reach across nights,
    weekends and holidays.
    """
    times, known = returns.index, returns.notna().to_numpy()
    if horizon.clock < step:  # the rows are a sample of the bars, so they cannot show an end
        return bool(horizon.ends_in_session(times[known], session).all())
    ends = horizon.reach(times, session, default_max_gap(step)).ends
    # A horizon of whole weeks always finds a bar, and only the last nulls give a count away.
    return not (known & ~ends).any() and not (ends & ~known)[-horizon.bars :].any()
