"""Whatever setting a message advises is then accepted, and gives the true bars."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.rolls import PRODUCTS, unadjusted
from wfcv_assets.errors import WfcvError
from wfcv_assets_tests.ingest.examples import (
    CHICAGO,
    NEW_YORK,
    advice_in,
    assert_same_bars,
    bars,
    read,
    saved,
    sessions_of,
)

ZONES = ["UTC", CHICAGO, NEW_YORK, "Europe/Berlin", "Asia/Tokyo", f"{NEW_YORK}+7"]


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.thorough
def test_advice_on_clocks(tmp_path, seed):
    rng = np.random.default_rng(seed)
    size = str(rng.choice(["5min", "15min", "30min", "1h"]))
    truth = bars(7, size, str(rng.choice(["2024-02-25", "2023-10-08"])), seed=seed)
    zone, stamp = str(rng.choice(ZONES)), str(rng.choice(["open", "close"]))
    stamps = truth.index + pd.Timedelta(size) * int(stamp == "close")
    wall = stamps.tz_convert(zone.removesuffix("+7")).tz_localize(None)
    wall += pd.Timedelta(hours=7) * int(zone.endswith("+7"))
    if zone in (CHICAGO, NEW_YORK) and rng.random() < 0.5:
        wall = (sessions_of(truth) + (wall - wall.normalize())).rename("ts")
    path = saved(truth.set_axis(wall), tmp_path / "a.parquet")
    stated = {"timezone": str(rng.choice(ZONES)), "stamp": str(rng.choice(["open", "close"]))}
    try:
        readings = [read(path, **stated)]
    except WfcvError as stop:
        readings = [read(path, **stated | advice) for advice in advice_in(stop)]
    assert readings
    for reading in readings:
        assert_same_bars(reading, truth)


@pytest.mark.parametrize("cycle", PRODUCTS)
@pytest.mark.parametrize("at_open", [False, True])
def test_advice_on_rolls(tmp_path, cycle, at_open):
    frame, rolls = unadjusted(cycle, 1, at_open=at_open, turmoil=False, quiet=True)
    path = saved(frame, tmp_path / "a.parquet")
    with pytest.raises(WfcvError, match="roll gaps left in") as stop:
        read(path)
    offers = [one for one in advice_in(stop.value) if one.get("adjustment", "none") == "none"]
    assert offers
    for advice in offers:
        assert [roll.row for roll in read(path, **advice).summary.rolls] == rolls.tolist()


@pytest.mark.parametrize("seed", range(12))
def test_in_turmoil_advice_is_accepted_and_later_bars_change_no_earlier_price(tmp_path, seed):
    cycle = list(PRODUCTS)[seed % len(PRODUCTS)]
    frame, rolls = unadjusted(cycle, seed, at_open=seed % 3 == 0, turmoil=True)
    settings, tables = {"adjustment": "none", "roll_cycle": cycle}, []
    for end in (rolls[1] + 1, rolls[2] - 1, rolls[4] + 30, len(frame)):
        path = saved(frame[:end], tmp_path / "a.parquet")
        try:
            tables.append(read(path, **settings).bars)
        except WfcvError as stop:
            assert len(read(path, **settings | advice_in(stop)[0]).bars) == end  # noqa: PT017
    for table in tables[:-1]:
        pd.testing.assert_frame_equal(table, tables[-1][: len(table)], check_exact=True)
