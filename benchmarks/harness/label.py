"""A label of one's own, as a user would write it. Benchmarks copy this file into projects."""

import pandas as pd


def build(bars: pd.DataFrame) -> pd.DataFrame:
    """The best close of the next 15 bars plus the worst, in usual moves."""
    close = bars["close"]
    ahead = close.shift(-15).rolling(15)
    usual = close.diff().abs().rolling(100).mean()
    outcome = (ahead.max() + ahead.min() - 2 * close) / usual.where(usual > 0)
    return pd.DataFrame({"outcome": outcome, "label_end": bars.index.to_series().shift(-15)})
