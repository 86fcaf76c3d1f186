"""Each hour that the clocks repeat is read by itself, so later bars never move earlier ones."""

import numpy as np
import pandas as pd
import pytest

from wfcv_assets.ingest.tables.stamps import localize

ZONE = "America/Chicago"
FALL_BACK = "2023-11-05", "2024-11-03"


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("whole_first", [True, False])
def test_an_hour_that_is_there_once_leaves_that_of_another_year_alone(order, whole_first):
    years = [pd.date_range(f"{day} 05:00Z", periods=8, freq="30min") for day in FALL_BACK]
    short = int(whole_first)
    years[short] = years[short].delete([2, 3])  # only the second pass of the hour
    true = years[0].append(years[1]).as_unit("us")[::order]

    read = localize(true.tz_convert(ZONE).tz_localize(None).to_numpy(), ZONE, "bars.csv")

    np.testing.assert_array_equal(read, true.tz_localize(None))
