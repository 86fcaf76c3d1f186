import numpy as np
import pandas as pd
import pytest

from wfcv_assets.errors import WfcvError
from wfcv_assets_tests.ingest.examples import NEW_YORK, read, saved


@pytest.mark.parametrize(
    ("pattern", "settings", "size"),
    [
        ("barchart", {"timezone": NEW_YORK}, "1h"),
        ("databento/*.dbn.zst", {"symbol": "NQ"}, "1min"),
        ("databento/glbx*", {}, "1min"),
        ("databento/MYM*", {}, "1min"),
        ("firstrate", {"timezone": NEW_YORK}, "1min"),
        ("ibkr/ES_*", {}, "5min"),
        ("ibkr/es_5*", {"timezone": NEW_YORK}, "5min"),
        ("mt5", {"timezone": "Europe/Athens"}, "1h"),
        ("ninjatrader", {"timezone": "UTC", "stamp": "close", "symbol": "ES"}, "1min"),
        ("parquet", {}, "1h"),
        ("tradestation", {"timezone": NEW_YORK, "stamp": "close"}, "5min"),
        ("tradingview", {}, "1h"),
        ("yfinance", {"roll_dates": []}, "1D"),
    ],
)
def test_vendor_exports(shared_data, pattern, settings, size):
    path = shared_data / "formats" / pattern
    assert read(path, **settings).bar_size == pd.Timedelta(size)
    if settings:
        with pytest.raises(WfcvError, match=r"(timezone|symbol|roll_dates) = "):
            read(path)


def test_raw_contracts_give_the_returns_of_the_adjusted_series(shared_data):
    ours = read(shared_data / "databento_nq").bars["close"]
    theirs = read(shared_data / "nq_1m.parquet").bars["close"][ours.index[0] : ours.index[-1]]
    np.testing.assert_allclose(ours.pct_change(), theirs.pct_change(), atol=2e-6)


@pytest.mark.parametrize("years", [slice(None), slice("2023", "2023"), slice("2018", "2020")])
def test_only_the_unadjusted_series_is_stopped(shared_data, tmp_path, years):
    def cut(name):
        frame = pd.read_parquet(shared_data / name).set_index("ts")
        return saved(frame[years], tmp_path / name)

    assert read(cut("nq_1h.parquet")).summary.rolls == []
    with pytest.raises(WfcvError, match="roll gaps left in"):
        read(cut("nq_1h_unadjusted.parquet"))
