"""After any bar, `Live.position` is what a backtest holds."""

import pandas as pd

from wfcv_assets import Live, synthetic_bars
from wfcv_assets_tests.live.test_following import BOTH
from wfcv_assets_tests.live.test_live import add
from wfcv_assets_tests.sandbox import Sandbox


def test_it_is_kept_within_a_coarse_bar_and_is_nothing_outside_hours(tmp_path):
    bars = synthetic_bars(13, "30min", edge=0.3)[:"2023-04-05 22:00Z"]
    stored, fed = bars[:"2023-04-04 15:00Z"], bars["2023-04-04 15:30Z":]
    settings = BOTH | {"hours": "02:00-14:00", "horizon": "15 bars", "signal_percentile": 55}
    project = Sandbox(tmp_path, stored, **settings)
    project.set_dataset(resample="1h")
    assert not project.execute("ingest", "folds")
    live, behind = (Live("long", project.root) for _ in "ab")
    found = [live.position]
    for row in range(len(fed)):
        live.update(fed.iloc[[row]])
        found.append(live.position)

    project.write_bars(fed[:3], "later.parquet")
    project.execute("ingest", only=["bars"])
    assert behind.position == found[3] != 0  # of bars that no run has scored

    signals, coarse = add(project, fed).set_index("ts"), project.table("bars").set_index("ts")
    held = signals["position"].reindex(coarse.index, fill_value=0).set_axis(coarse["known_at"])
    closes = bars.index[len(stored) - 1 :] + pd.Timedelta("30min")
    assert found == held.reindex(closes, method="ffill").tolist()
    assert signals["position"].iloc[-1] != 0 == found[-1]

    live.update(fed[:3])
    assert live.position == 0
