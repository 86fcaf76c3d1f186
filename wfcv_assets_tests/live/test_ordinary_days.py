"""What real feeds bring: holidays, vendors' columns, and trades that outlast `hours`."""

import numpy as np
import pandas as pd
import pytest

from wfcv_assets import Live, WfcvError
from wfcv_assets_tests.live.test_following import BOTH
from wfcv_assets_tests.live.test_live import NEXT, add, assert_same
from wfcv_assets_tests.sandbox import HISTORY, Sandbox, until

pytestmark = pytest.mark.thorough


def between(first, last):
    return until(last)[len(until(first)) :]


def one_by_one(live, bars):
    return pd.concat(live.update(bars.iloc[[row]]) for row in range(len(bars)))


def test_a_holiday_is_no_hole_but_the_hours_beside_it_are(finished, tmp_path):
    project = finished.copy(tmp_path / "project")
    # Good Friday brought a jobs report, so Globex was open until 08:15.
    before, after = between("2023-04-05", "2023-04-07 08:15"), between("2023-04-09", "2023-04-10")
    live = Live("long", project.root)
    reopened = between("2023-04-07 13:00", "2023-04-07 14:00")
    for parts in ([before[:-1], after], [before, after[1:]], [before, reopened]):
        with pytest.raises(WfcvError, match="hole"):
            live.update(pd.concat(parts))
    found = pd.concat([live.update(before), one_by_one(live, after)])
    assert_same(found, add(project, pd.concat([before, after])).tail(len(found)))


def test_a_missing_open_is_filled_as_in_a_file(tmp_path):
    project, bars = Sandbox(tmp_path), NEXT[:12].copy()
    project.set_dataset(returns="points")
    project.execute("ingest", "folds")
    bars.iloc[2, 0], bars.iloc[4, :3], bars.iloc[6, 1] = 0, 0, np.nan
    live = Live("long", project.root)
    found = one_by_one(live, bars)
    assert_same(found, add(project, bars).tail(len(bars)))
    assert_same(live.update(bars), found)


def test_a_vendors_columns_are_read_as_in_a_file(tmp_path):
    def exported(bars):
        renamed = bars.rename(columns={"close": "mid", "volume": "tickvol"})
        return renamed.assign(last=bars["high"], vol=0)

    project, bars = Sandbox(tmp_path, exported(until("2023-04-05"))), exported(NEXT[:12])
    project.set_dataset(columns={"close": "mid"})
    project.execute("ingest", "folds")
    found = one_by_one(Live("long", project.root), bars)
    assert_same(found, add(project, bars).tail(len(bars)))


def test_a_delayed_entry_after_hours_is_passed_over_for_an_open_trade(tmp_path):
    settings = BOTH | {"hours": "02:00-14:00", "horizon": "15 bars", "entry_delay": 2}
    project = Sandbox(tmp_path, until("2023-04-03"), signal_percentile=55, **settings)
    project.execute("ingest", "folds")
    bars = between("2023-04-03", "2023-04-15")
    add(project, bars[:4])
    found = one_by_one(Live("long", project.root), bars[4:])
    assert_same(found, add(project, bars).tail(len(found)))


def test_earlier_history_calls_for_new_models(finished, tmp_path):
    project = finished.copy(tmp_path / "project")
    live = Live("long", project.root)
    project.write_bars(HISTORY[:200].shift(freq="-1092D"), "earlier.parquet")
    project.execute("ingest", only=["bars"])
    with pytest.raises(WfcvError, match="revised since the models"):
        live.update(NEXT[:1])


def test_a_day_session_that_has_opened_on_a_holiday_has_bars_until_noon(tmp_path):
    # Memorial Day was the 29th.
    project = Sandbox(tmp_path, between("2023-03-19", "2023-05-29 09:00"))
    session = {"timezone": "America/Chicago", "open": "08:00", "close": "15:00"}
    project.set_dataset(session=session, roll_dates=[])
    assert not project.execute("ingest", "folds")
    morning = between("2023-05-29 09:00", "2023-05-29 12:00")
    next_day = between("2023-05-30 08:00", "2023-05-30 10:00")
    live = Live("long", project.root)
    with pytest.raises(WfcvError, match="hole"):
        live.update(next_day)
    found = one_by_one(live, bars := pd.concat([morning, next_day]))
    assert_same(found, add(project, bars).tail(len(bars)))


def test_a_scaled_regression_of_both_sides_equals_the_later_signals(tmp_path):
    project = Sandbox(tmp_path, outcome="scaled", signal_percentile=60, **BOTH)
    project.execute("ingest", "folds")
    bars = between("2023-04-05", "2023-04-07")
    found = one_by_one(Live("long", project.root), bars)
    assert {-1, 1} <= set(found["direction"]) & set(found["position"])
    assert_same(found, add(project, bars).tail(len(bars)))
