"""Whether an open is a price of its own."""

import numpy as np
import pandas as pd

_ROUNDING = 2e-7  # of a price that was once a 32-bit float


def repeats_the_close(bars: pd.DataFrame) -> np.ndarray:
    """Which opens are the close before, but for rounding."""
    opens, before = bars["open"].to_numpy(float), bars["close"].shift().to_numpy(float)
    return np.isclose(opens, before, rtol=_ROUNDING, atol=0)
