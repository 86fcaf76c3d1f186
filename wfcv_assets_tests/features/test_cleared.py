"""After a few more bars, only those are searched for look-ahead, and no leak gets through."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

from wfcv_assets import synthetic_bars
from wfcv_assets.features.user import _checked_columns
from wfcv_assets.functions.given import _as_table
from wfcv_assets.functions.history import History
from wfcv_assets.functions.loading import open_given
from wfcv_assets.market.sessions import CME_GLOBEX
from wfcv_assets.targets.own_labels import checked_labels
from wfcv_assets.targets.weights import checked_weights

BARS = _as_table(synthetic_bars(2, "1h"), CME_GLOBEX)
OLD = 150  # early in the second week


def feature(bars, peeks):
    close = bars["close"]
    return close.rolling(5).mean().mask(peeks, close.shift(-1).fillna(close))


def label(bars, peeks):
    close = bars["close"]
    later = close.shift(-3).mask(peeks, close.shift(-4).fillna(close.shift(-3)))
    return pd.DataFrame({"outcome": later - close, "label_end": bars.index.to_series().shift(-3)})


KINDS = {
    "feature": (feature, lambda history, opened: _checked_columns(history, None, opened), 0),
    "weights": (feature, checked_weights, 0),
    "label": (label, checked_labels, 3),
}


@pytest.fixture(scope="module", params=KINDS)
def check(request):
    """Checks a function that peeks at one row, after it has passed on the first `OLD`."""
    function, checked, horizon = KINDS[request.param]

    def run(rows, peeks_at=None, bars=BARS):
        calls, times = [], BARS.index[[peeks_at - horizon] if peeks_at else []]

        def counted(bars):
            calls.append(len(bars))
            return function(bars, bars.index.isin(times))

        history = History(bars[:rows], {}, cleared=cleared)
        return checked(history, partial(open_given, counted))[1], len(calls)

    cleared = None
    cleared = run(OLD)[0].cleared
    return run


def test_one_more_bar_takes_a_call_or_two(check):
    findings, calls = check(OLD + 1)
    assert calls <= 2
    assert not findings.leaks
    assert findings.cleared.rows == OLD + 1


@pytest.mark.parametrize(("more", "peeks_at"), [(1, -1), (9, -1), (9, 0), (9, 4), (9, 7)])
def test_a_peek_in_any_one_new_row_is_caught(check, more, peeks_at):
    findings, _ = check(OLD + more, OLD + peeks_at)
    assert findings.leaks
    assert findings.cleared is None


@pytest.mark.thorough
def test_a_revised_bar_or_many_bars_get_the_whole_search(check):
    revised = BARS.assign(close=BARS["close"] + (np.arange(len(BARS)) == 50))
    for findings, calls in (check(OLD + 1, bars=revised), check(OLD + 70)):
        assert calls > 30
        assert not findings.leaks
