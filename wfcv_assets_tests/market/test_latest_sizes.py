import numpy as np
import pandas as pd
import pytest

from wfcv_assets import CME_GLOBEX, synthetic_bars
from wfcv_assets.market.expected_size import expected_size
from wfcv_assets.market.horizon import Horizon

HOUR = pd.Timedelta(hours=1)


@pytest.mark.parametrize("horizon", [Horizon(6), Horizon(30, 30 * HOUR)])
def test_the_last_sizes_alone_are_the_same_to_the_bit(horizon):
    given = synthetic_bars(12, "1h")["close"], HOUR, horizon, 30, CME_GLOBEX, "percent"
    every = expected_size(*given)
    for last in (1, 40, len(every) - 121, len(every) - 60, len(every) + 5):
        np.testing.assert_array_equal(expected_size(*given, last=last), every[-last:])
