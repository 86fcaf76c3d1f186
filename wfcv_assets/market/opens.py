"""Whether an open is a price of its own."""

import numpy as np
import pandas as pd

_ROUNDING = 2e-7  # of a price that was once a 32-bit float


def repeats_the_close(bars: pd.DataFrame) -> np.ndarray:
    """Which opens are the close before, but for rounding."""
    opens, before = bars["open"].to_numpy(float), bars["close"].shift().to_numpy(float)
    return np.isclose(opens, before, rtol=_ROUNDING, atol=0)


def filled_in(bars: pd.DataFrame) -> np.ndarray:
    """Which bars copy the one before, or lie flat at its close, with no volume of their own."""
    prices = bars[["open", "high", "low", "close"]].astype(float)
    volume = bars["volume"].astype(float)
    before, missing = prices.shift(), prices.isna()
    copied = (prices.eq(before) | missing).all(axis=1)
    flat = (prices.eq(before["close"], axis=0) | missing).all(axis=1)
    traded = (volume > 0) & (volume.diff() != 0)
    return ((copied | flat) & ~traded).to_numpy()
