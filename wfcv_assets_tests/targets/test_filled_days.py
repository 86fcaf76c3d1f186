"""No daily return starts in a bar that was filled in."""

import pandas as pd
import pytest

from benchmarks.harness.markets import settled
from wfcv_assets import forward_returns

BARS = settled(0, days=30, copied=0)
EVERY_DAY = BARS.asfreq("D")


@pytest.mark.parametrize(
    "filled",
    [EVERY_DAY.ffill(), EVERY_DAY.apply(lambda price: price.fillna(EVERY_DAY["close"].ffill()))],
    ids=["copied", "flat"],
)
def test_filled_weekends_add_no_return_of_their_own(filled):
    found, true = (forward_returns(one, "1 bars")["forward_return"] for one in (filled, BARS))
    assert found.dropna().tolist() == true.dropna().tolist()
    longer = forward_returns(filled, "3 bars")["forward_return"].dropna()
    assert (longer.index + pd.Timedelta(days=1)).isin(BARS.index).all()


def test_a_day_that_traded_at_the_same_prices_counts():
    alike = EVERY_DAY.ffill().assign(volume=range(1, len(EVERY_DAY) + 1))
    assert forward_returns(alike, "1 bars")["forward_return"].count() == len(alike) - 1
