"""Bars, and one-line feature functions on them."""

import numpy as np
import pandas as pd

from wfcv_assets.features.sources import parse_source
from wfcv_assets.features.user import load_features
from wfcv_assets.functions.watching import Site
from wfcv_assets.market.sessions import CME_GLOBEX
from wfcv_assets.market.synthetic import synthetic_bars

PREAMBLE = """
import numpy as np
import pandas as pd
from scipy.signal import fftconvolve

def build(bars, es=None, hourly=None):
    close, high, volume = bars["close"], bars["high"], bars["volume"]
    change, session = close.diff(), bars.groupby("session")
    row = pd.Series(np.arange(len(bars)), bars.index)
    rare = (volume * 7919 + close * 4).astype(int) % 397 == 0
    late = bars.index >= "2023-02-15"
"""


def make_bars(weeks=2, size="15min", seed=0, **options):
    """A `bars` table whose prices move in ticks, so that neighbours are often equal."""
    bars = synthetic_bars(weeks, size, seed=seed, **options)
    prices = ["open", "high", "low", "close"]
    bars[prices] = (bars[prices] / 2.25).round() * 2.25
    return bars.assign(
        known_at=bars.index + pd.Timedelta(size),
        session=CME_GLOBEX.locate(bars.index).day,
        volume=bars["volume"].astype(float),
        contract=pd.Series(np.nan, bars.index, "str"),
        raw_close=bars["close"],
    )


def load(entry, root, bars, **inputs):
    return load_features(parse_source(entry), Site(root), bars, inputs, CME_GLOBEX)


def load_expressions(expressions, root, bars, before="", **inputs):
    """Load a function that returns a column for each expression, after running `before`."""
    columns = "".join(f"        {name!r}: {code},\n" for name, code in expressions.items())
    body = f"    {before}\n    return pd.DataFrame({{\n{columns}    }}, index=bars.index)\n"
    (root / "mine.py").write_text(PREAMBLE + body, encoding="utf-8")
    return load({"function": "mine.py:build", "inputs": list(inputs)}, root, bars, **inputs)


def everything(features):
    return features.rows(0, len(features.index))
