import numpy as np
import pandas as pd
import pytest

from wfcv_assets.evaluation.positions import Holding
from wfcv_assets.market.horizon import Horizon
from wfcv_assets.market.sessions import instants_of
from wfcv_assets_tests.live import trader

HOUR = pd.Timedelta(hours=1)


@pytest.mark.parametrize("by_clock", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_positions_are_a_traders_and_later_bars_change_none(seed, by_clock):
    rng = np.random.default_rng(seed)
    steps = rng.choice([1, 2, 50, 200], 150, p=[0.85, 0.1, 0.03, 0.02])
    times = pd.Timestamp("2024-01-08", tz="UTC") + pd.to_timedelta(steps.cumsum(), "h")
    sides, bars, delay = rng.choice([-1, 0, 1], 150, p=[0.2, 0.6, 0.2]), 1 + 2 * seed, seed % 3
    touching = [row for row in range(140) if seed > 2 and rng.random() < 0.5]
    touches = {times[row]: times[row + delay + rng.integers(1, 6)] for row in touching}
    touched = instants_of(pd.to_datetime([touches.get(time) for time in times], utc=True))
    holding = Holding(Horizon(bars, bars * HOUR if by_clock else None), delay)

    found = holding.follow(times, sides, touched)[0].tolist()
    length = bars * HOUR if by_clock else bars
    assert found == trader.positions(times, sides, length, delay, touches)
    for end in range(1, 150, 4):
        seen = np.where(touched <= instants_of(times)[end - 1], touched, np.datetime64("NaT"))
        assert holding.follow(times[:end], sides[:end], seen[:end])[0].tolist() == found[:end]
