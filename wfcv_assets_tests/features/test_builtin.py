import numpy as np
import pandas as pd
import pytest

from wfcv_assets import builtin_features, synthetic_bars
from wfcv_assets.features.builtin import warm_up_rows
from wfcv_assets.market.rolling import trailing

PRICES = ["open", "high", "low", "close"]


@pytest.mark.parametrize("window", [1, 2, 3, 7, 16, 21, 240, 500])
def test_trailing_windows_agree_with_pandas(window):
    values = pd.Series(np.random.default_rng(window).normal(size=300))
    for combine, name in ((np.add, "sum"), (np.maximum, "max")):
        expected = values.rolling(window).agg(name)
        np.testing.assert_allclose(
            trailing(combine, values.to_numpy(), window), expected, atol=1e-12
        )


@pytest.mark.parametrize(("size", "weeks"), [("1min", 1), ("5min", 3), ("15min", 3), ("1h", 9)])
def test_a_row_depends_only_on_its_own_warm_up(size, weeks):
    bars, warm_up = synthetic_bars(weeks, size), warm_up_rows(pd.Timedelta(size))
    whole = builtin_features(bars)
    part = builtin_features(bars.iloc[101:-57]).iloc[warm_up:]
    pd.testing.assert_frame_equal(part, whole.loc[part.index], check_exact=True)
    assert whole.shape[1] >= 40
    assert part.notna().all().all()
    assert (part.nunique() > 1).all()


def test_the_price_level_does_not_matter():
    bars = synthetic_bars(4, "1h")
    scaled = bars.assign(**{name: bars[name] * 64 for name in PRICES})
    pd.testing.assert_frame_equal(
        builtin_features(scaled), builtin_features(bars), check_exact=True
    )
    shifted = bars.assign(**{name: bars[name] - 10_000 for name in PRICES})
    points = [builtin_features(table, returns="points") for table in (bars, shifted)]
    pd.testing.assert_frame_equal(*points, rtol=1e-4, atol=1e-6)


def test_closes_alone_are_enough():
    features = builtin_features(synthetic_bars(4, "1h")["close"])
    assert not features.columns.str.contains("volume").any()
    assert not np.isinf(features).any().any()
