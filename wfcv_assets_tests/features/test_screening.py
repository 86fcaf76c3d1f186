import re

import numpy as np
import pandas as pd
import pytest

from wfcv_assets.features.builtin import builtin_features
from wfcv_assets_tests.features.examples import load, make_bars


def warnings_of(root, frame, bars, **settings):
    frame.to_parquet(root / "f.parquet")
    return load({"file": "f.parquet", **settings}, root, bars).warnings


def test_poor_coverage_is_named_by_column(tmp_path):
    bars = make_bars()
    frame = bars[["known_at"]].assign(full=1, half=[1, np.nan] * (len(bars) // 2), none=np.nan)
    [warning] = warnings_of(tmp_path, frame, bars)
    assert warning.endswith("'none' (0%), 'half' (50%).")


@pytest.mark.parametrize("seed", range(3))
def test_honest_features_raise_no_alarm_even_with_bounce_and_an_edge(tmp_path, seed):
    bars = make_bars(4, seed=seed, bounce=1.5, edge=0.1, drift=0.02)
    frame = builtin_features(bars).assign(known_at=bars["known_at"], level=bars["close"])
    assert warnings_of(tmp_path, frame, bars) == []


def test_columns_that_foretell_returns_are_named(tmp_path):
    bars = make_bars(8)
    close = bars["close"]
    ahead = close.shift(-15) / close - 1
    frame = bars[["known_at"]].assign(
        honest=close.diff(),
        early_price=close.shift(-1),
        ahead=ahead,
        label=close.diff().shift(-4).rolling(4).sum() > close.diff(4).quantile(0.95),
    )
    [warning] = warnings_of(tmp_path, frame, bars)
    assert set(re.findall(r"'(\w+)' \(rank", warning)) == {"early_price", "ahead", "label"}


def test_a_daily_close_known_that_morning_is_named(tmp_path):
    bars = make_bars(30, "1h")
    frame = pd.DataFrame({"settle": bars.groupby("session")["close"].last()}).rename_axis("date")
    assert warnings_of(tmp_path, frame, bars, timezone="America/Chicago") == []
    [warning] = warnings_of(tmp_path, frame, bars, timezone="America/Chicago", known_time="00:00")
    assert "implausible link with future returns: 'settle'" in warning
