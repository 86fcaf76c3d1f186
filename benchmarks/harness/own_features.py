"""Fifteen features as a researcher would write them, each over the whole history."""

import numpy as np
import pandas as pd


def build(bars: pd.DataFrame) -> pd.DataFrame:
    close, moves = bars["close"], np.log(bars["close"]).diff()
    columns = {}
    for window in (10, 60, 300):
        columns[f"own_trend_{window}"] = close / close.ewm(span=window).mean() - 1
        columns[f"own_volatility_{window}"] = moves.rolling(window).std()
        columns[f"own_below_high_{window}"] = close / bars["high"].rolling(window).max() - 1
        columns[f"own_volume_{window}"] = bars["volume"] / bars["volume"].rolling(window).mean()
        columns[f"own_momentum_{window}"] = close.pct_change(window)
    return pd.DataFrame(columns)
