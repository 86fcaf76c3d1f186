"""A function that excerpts cannot reproduce gets no easier check in an update than afresh."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

from wfcv_assets import synthetic_bars
from wfcv_assets.functions.given import _as_table
from wfcv_assets.functions.history import History
from wfcv_assets.functions.loading import open_given
from wfcv_assets.market.sessions import CME_GLOBEX
from wfcv_assets.targets.own_labels import checked_labels
from wfcv_assets.targets.weights import checked_weights

pytestmark = pytest.mark.thorough

OLD, NEW = 7_500, 60


def taken_away(bars, odd):
    """Off in too short an excerpt, and off again because the next bar is not odd."""
    return (odd & odd.shift(-1, fill_value=True) & bars["close"].rolling(600).mean().notna()) * 1.0


def spike(bars, odd):
    level = bars["close"].rolling(600).mean()
    return level.mask(odd, level.shift(-1) * 100)


def overrun(bars, odd):
    close = bars["close"]
    later = close.shift(-3).mask(odd, close.shift(-4) * 1e6)
    outcome = later / close.expanding().sum()
    return pd.DataFrame({"outcome": outcome, "label_end": bars.index.to_series().shift(-3)})


@pytest.mark.parametrize(
    ("function", "checked"),
    [(taken_away, checked_weights), (spike, checked_weights), (overrun, checked_labels)],
)
def test_an_update_stops_what_a_fresh_run_stops(function, checked):
    bars = _as_table(synthetic_bars(2, "1min"), CME_GLOBEX)
    odd = bars.index[OLD + np.array([40, 41])]

    def given(bars):
        return function(bars, pd.Series(bars.index.isin(odd), bars.index))

    def findings(rows, cleared=None):
        return checked(History(bars[:rows], {}, cleared=cleared), partial(open_given, given))[1]

    cleared = findings(OLD).cleared
    assert cleared
    assert findings(OLD + NEW).leaks
    assert findings(OLD + NEW, cleared).leaks
