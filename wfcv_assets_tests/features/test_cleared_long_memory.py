"""A function that excerpts cannot reproduce gets no easier check in an update than afresh."""

from functools import partial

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


@pytest.fixture(scope="module")
def bars():
    return _as_table(synthetic_bars(2, "1min"), CME_GLOBEX)[: OLD + NEW]


def taken_away(bars, odd):
    """Off in too short an excerpt, and off again because the next bar is not odd."""
    return (odd & odd.shift(-1, fill_value=True) & bars["close"].rolling(600).mean().notna()) * 1.0


def spike(bars, odd):
    level = bars["close"].rolling(600).mean()
    return level.mask(odd, level.shift(-1) * 100)


def findings(checked, function, bars, cleared=None):
    return checked(History(bars, {}, cleared=cleared), partial(open_given, function))[1]


@pytest.mark.parametrize("function", [taken_away, spike])
def test_an_update_stops_what_a_fresh_run_stops(bars, function):
    odd = bars.index[[OLD + 40, OLD + 41]]

    def given(bars):
        return function(bars, pd.Series(bars.index.isin(odd), bars.index))

    check = partial(findings, checked_weights, given)
    cleared = check(bars[:OLD]).cleared
    assert cleared
    assert check(bars).leaks
    assert check(bars, cleared).leaks


def test_labels_that_are_left_unproved_get_the_whole_search(bars):
    lengths = []

    def label(bars):
        lengths.append(len(bars))
        close, ends = bars["close"], bars.index.to_series().shift(-3)
        return pd.DataFrame({"outcome": close.shift(-3) / close.cumsum(), "label_end": ends})

    cleared = findings(checked_labels, label, bars[:OLD]).cleared
    assert cleared
    lengths.clear()
    assert not findings(checked_labels, label, bars, cleared).leaks
    assert min(lengths) == 1  # only the whole search goes back to the first bar
