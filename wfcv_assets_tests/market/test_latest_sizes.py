import numpy as np
import pandas as pd
import pytest

from wfcv_assets import CME_GLOBEX, synthetic_bars
from wfcv_assets.market.expected_size import expected_size
from wfcv_assets.market.horizon import Horizon
from wfcv_assets.market.prices import as_bars
from wfcv_assets.targets.returns import ReturnSettings, compute_returns

HOUR = pd.Timedelta(hours=1)


@pytest.mark.parametrize("horizon", [Horizon(6), Horizon(30, 30 * HOUR)])
def test_the_last_sizes_alone_are_the_same_to_the_bit(horizon):
    given = synthetic_bars(12, "1h")["close"], HOUR, horizon, 30, CME_GLOBEX, "percent"
    every = expected_size(*given)
    for last in (1, 40, len(every) - 121, len(every) - 60, len(every) + 5):
        np.testing.assert_array_equal(expected_size(*given, last=last), every[-last:])


@pytest.mark.parametrize("size", ["1h", "1D"])
@pytest.mark.parametrize("outcome", ["return", "scaled", "barrier"])
@pytest.mark.parametrize("keys", [{}, {"volatility_bars": 2, "entry_delay": 3}])
def test_so_are_the_last_returns(size, outcome, keys):
    settings = ReturnSettings(horizon="6 bars", outcome=outcome, **keys)
    given = *as_bars(synthetic_bars(40, size), "percent"), settings, CME_GLOBEX, "percent"
    every = compute_returns(*given)
    for last in (1, 40, len(every) - 20, len(every) + 5):
        found = compute_returns(*given, last=last)
        pd.testing.assert_frame_equal(found, every.iloc[-last:], check_exact=True)
