"""Where the files hold several contracts, a session's first bar waits if it may be a roll's."""

import json

import numpy as np
import pandas as pd
import pytest

from wfcv_assets import CME_GLOBEX, Live, WfcvError
from wfcv_assets.ingest.read import read_bars
from wfcv_assets.ingest.settings import BarSettings
from wfcv_assets_tests.live.test_live import assert_same
from wfcv_assets_tests.sandbox import HISTORY, Sandbox

DAYS = CME_GLOBEX.locate(HISTORY.index).day
# The next contract's volume in each session, beside the front one's. It leads from the 13th.
SHARES = {"2023-02-23": 0.2, "2023-02-28": 0.7, "2023-03-13": 2}


def contracts(shares=SHARES, names=("NQH3", "NQM3")):
    share = np.where(np.datetime64("2023-03-13") < DAYS, 5, 0.01)
    for day, value in shares.items():
        share[np.datetime64(day) == DAYS] = value
    later = (HISTORY * 1.013).assign(volume=1000 * share, contract=names[1])
    return pd.concat([HISTORY.assign(volume=1000.0, contract=names[0]), later]).sort_index()


def opening(day, hours=0):
    return CME_GLOBEX.opens(pd.DatetimeIndex([day]))[0] + pd.Timedelta(hours=hours)


def before(time, bars=None):
    bars = contracts() if bars is None else bars
    return bars[bars.index < time]


def of(name, first, end):
    return before(end).query("contract == @name and index >= @first")


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    """Its one fold lasts beyond the roll."""
    project = Sandbox(
        tmp_path_factory.mktemp("fitted"), before(opening("2023-02-21")), train_weeks=3, val_weeks=6
    )
    assert not project.execute("ingest", "folds")
    return project


@pytest.fixture
def project(fitted, tmp_path):
    return fitted.copy(tmp_path / "project")


def store(project, bars):
    project.write_bars(bars)
    assert not project.execute("ingest", only=["bars"])
    return Live("long", project.root)


def test_the_old_contract_is_refused_until_a_run_has_priced_the_roll(project):
    roll, second, end = (opening("2023-03-14", hours) for hours in (0, 1, 6))
    old, new = of("NQH3", roll, end), of("NQM3", roll, end)
    for stored in (before(roll), pd.concat([before(roll), old[:1]])):
        live = store(project, stored)
        for bars in (old, old.drop(columns="contract")):
            with pytest.raises(WfcvError, match="session that rolls to NQM3"):
                live.update(bars)
    store(project, before(second))
    found = live.update(new)
    project.write_bars(before(end))
    assert not project.execute("ingest", "folds")
    assert_same(found, project.table("signals").tail(len(new)))


@pytest.mark.parametrize(
    ("stored", "day", "is_refused"),
    [
        (opening("2023-02-21", 5), "2023-02-27", False),  # far from a roll, though days behind
        (opening("2023-03-01"), "2023-03-01", False),  # close, but known
        (opening("2023-02-28", 20), "2023-03-01", True),
        (opening("2023-03-13"), "2023-03-13", False),  # near the expiry, but known
        (opening("2023-03-13"), "2023-03-14", True),
        (opening("2023-02-21", 5), "2023-03-14", True),
    ],
)
def test_a_session_that_is_not_stored_matters_only_near_a_roll(project, stored, day, is_refused):
    live, bars = store(project, before(stored)), of("NQH3", stored, opening(day, 2))
    if is_refused:
        with pytest.raises(WfcvError, match="may roll"):
            live.update(bars)
    else:
        assert len(live.update(bars)) == len(bars)


def test_a_session_is_not_whole_without_the_next_contract(project):
    roll, behind = opening("2023-03-14"), opening("2023-03-13")
    live = store(project, pd.concat([before(behind), of("NQH3", behind, roll)]))
    with pytest.raises(WfcvError, match="may roll"):
        live.update(of("NQH3", roll, opening("2023-03-14", 1)))


def test_a_busy_successor_may_take_over_from_a_front_that_opens_late(project):
    live = store(project, before(start := opening("2023-02-24")))
    bars = of("NQH3", start, opening("2023-02-24", 3))
    with pytest.raises(WfcvError, match="may roll"):
        live.update(bars[1:], allow_holes=True)
    assert len(live.update(bars)) == len(bars)


def test_a_roll_that_a_run_shows_afterwards_stops_the_session(project):
    start, day = opening("2023-02-21", 5), opening("2023-02-22")
    live, bars = store(project, before(start)), of("NQH3", start, opening("2023-02-22", 3))
    live.update(bars[:-1])
    surge = before(day, contracts({"2023-02-21": 9}))
    store(project, pd.concat([before(start), surge[surge.index >= start]]))
    with pytest.raises(WfcvError, match="rolls to NQM3"):
        live.update(bars[-1:])


def test_bars_from_an_earlier_wfcv_are_followed_to_the_end_of_their_session(project):
    store(project, before(start := opening("2023-02-21", 5)))
    path = project.plan().dataset.bars.target / "manifest.json"
    manifest = json.loads(path.read_text())
    del manifest["continuation"]["outlook"]
    path.write_text(json.dumps(manifest))
    live, bars = Live("long", project.root), of("NQH3", start, opening("2023-02-22", 1))
    assert len(live.update(bars[:-1]))
    with pytest.raises(WfcvError, match="earlier wfcv"):
        live.update(bars[-1:])


def test_earlier_rolls_tell_when_the_next_is_near(tmp_path):
    # As with crude oil, a contract rolls in the month before its own.
    before(opening("2023-03-20"), contracts(names=("CLJ3", "CLK3"))).to_parquet(
        path := tmp_path / "bars.parquet"
    )
    outlook = read_bars([path], BarSettings()).continuation.outlook
    assert (outlook.contract, str(outlook.near_from)) == ("CLK3", "2023-04-06")


def test_a_coarse_bar_that_only_the_next_session_ends_leaves_its_own_whole(project):
    start, bars = opening("2023-03-10"), before(opening("2023-03-09", 21))
    project.write_bars(bars)
    project.set_dataset(resample="2h")
    assert not project.execute("ingest", "folds")
    live, fed = Live("long", project.root), of("NQH3", start, opening("2023-03-10", 4))
    assert [len(live.update(fed.iloc[[row]], allow_holes=True)) for row in range(4)] == [1, 1, 0, 1]
