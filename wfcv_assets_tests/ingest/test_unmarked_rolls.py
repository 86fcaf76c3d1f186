import numpy as np
import pandas as pd
import pytest

from benchmarks.rolls import PRODUCTS, unadjusted
from wfcv_assets.errors import WfcvError
from wfcv_assets_tests.ingest.examples import (
    NEW_YORK,
    OHLCV,
    PRICES,
    bars,
    daily_bars,
    read,
    read_as_advised,
    saved,
    sessions_of,
)

YEAR = bars(52, start="2023-01-08")
ROLLS = ["2023-03-14 03:00Z", "2023-06-13 03:00Z", "2023-09-12 03:00Z", "2023-12-12 03:00Z"]


def gapped(frame, gaps):
    """`frame` with each gap put in before the bar at its time."""
    level = np.ones(len(frame))
    for time, gap in gaps.items():
        level[frame.index >= time] *= 1 + gap
    return frame.assign(**frame[PRICES].mul(level, axis=0))


def roll_times(reading):
    return [pd.Timestamp(roll.ts, tz="UTC") for roll in reading.summary.rolls]


INDEX = gapped(YEAR, dict.fromkeys(ROLLS, 0.015))


def test_opens_left_on_the_old_contract_are_no_more_rolls(tmp_path):
    frame = gapped(YEAR["2023-06-05":"2023-08-10"], {"2023-07-27 07:00Z": 0.02})
    stale = pd.DatetimeIndex(["2023-07-27 08:00Z", "2023-07-27 13:00Z", "2023-07-27 14:00Z"])
    frame.loc[stale, ["open", "low"]] /= 1.02
    reading = read_as_advised(saved(frame, tmp_path / "a.csv"), adjustment="none")
    assert roll_times(reading) == [pd.Timestamp("2023-07-27 07:00Z")]
    np.testing.assert_allclose(reading.bars["close"], YEAR["close"][frame.index])


@pytest.mark.parametrize("missing", [0, np.nan])
def test_a_missing_open_is_no_roll(tmp_path, missing):
    frame = gapped(YEAR[:"2023-04-05"], {"2023-03-13 22:00Z": -0.01})
    frame.loc["2023-03-13 22:00Z", "open"] = missing
    table = read(saved(frame, tmp_path / "a.csv"), adjustment="none").bars
    assert table["close"].tolist() == frame["close"].tolist()


@pytest.mark.parametrize("settings", [{}, {"adjustment": "none"}, {"roll_dates": "suspected"}])
def test_a_crash_over_the_sundays_of_an_expiry_is_never_removed(tmp_path, settings):
    crash = gapped(YEAR, {"2023-03-05 23:00Z": -0.05, "2023-03-12 22:00Z": -0.05})
    days = crash.resample("1D").agg(OHLCV).dropna()
    for frame in (days, days.rename_axis("ts_event")):
        with pytest.raises(WfcvError, match=r"daily bars.*`roll_dates`"):
            read(saved(frame, tmp_path / "a.csv"), **settings)


def test_a_crash_is_told_from_the_rolls_around_it(tmp_path):
    crash = {"2023-09-10 22:00Z": -0.06, "2023-09-17 22:00Z": -0.012}
    reading = read(saved(gapped(INDEX, crash), tmp_path / "a.parquet"), adjustment="none")
    np.testing.assert_allclose(reading.bars["close"], gapped(YEAR, crash)["close"])


def test_a_lone_gap_over_a_weekend_is_asked_about(tmp_path):
    path = saved(gapped(YEAR, {"2023-03-12 22:00Z": -0.02}), tmp_path / "a.parquet")
    with pytest.raises(WfcvError, match="unclear which of the jumps at 2023-03-12 22:00"):
        read(path, adjustment="none")


def test_two_like_jumps_at_one_expiry_are_asked_about(tmp_path):
    news = {"2023-03-14 01:00Z": 0.02}
    path = saved(gapped(INDEX, news), tmp_path / "a.parquet")
    with pytest.raises(WfcvError, match="2023-03-14 01:00 UTC, 2023-03-14 03:00 UTC are rolls"):
        read(path, adjustment="none")
    table = read(path, roll_dates=[ROLLS[0], "2023-06-13", "2023-09-12", "2023-12-12"]).bars
    np.testing.assert_allclose(table["close"], gapped(YEAR, news)["close"])
    with pytest.raises(WfcvError, match="no bar opens at"):
        read(path, roll_dates=["2023-03-14 03:30Z"])


def day_hours(frame):
    return frame.tz_convert(NEW_YORK).between_time("09:00", "15:00")


@pytest.mark.parametrize(
    ("frame", "why"),
    [(daily_bars(), "daily bars"), (INDEX[["close"]], "no opens"), (day_hours(INDEX), "overnight")],
)
def test_where_gaps_cannot_be_told_from_moves_the_adjustment_is_asked_for(tmp_path, frame, why):
    path = saved(frame, tmp_path / "a.csv")
    with pytest.raises(WfcvError, match=why):
        read(path)
    for settings in ({"adjustment": "ratio"}, {"roll_dates": []}):
        np.testing.assert_allclose(read(path, **settings).bars["close"], frame["close"])


def test_a_listed_daily_roll_is_removed(tmp_path):
    frame = daily_bars()
    path = saved(gapped(frame, {"2024-02-23": -0.11}), tmp_path / "a.csv")
    np.testing.assert_allclose(read(path, roll_dates=["2024-02-23"]).bars["close"], frame["close"])


def test_one_daily_contract_needs_no_setting(tmp_path):
    assert set(read(saved(daily_bars(), tmp_path / "ESM24.csv")).bars["contract"]) == {"ESM24"}


@pytest.mark.parametrize("cycle", PRODUCTS)
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.thorough
def test_each_cycles_rolls_are_removed_and_no_other_cycle_leaves_them_in(tmp_path, cycle, seed):
    frame, rolls = unadjusted(cycle, seed, at_open=seed == 0, turmoil=False, quiet=True)
    path = saved(frame, tmp_path / "a.parquet")
    for settings in ({"roll_cycle": cycle}, {}, {"roll_cycle": "gold"}):
        try:
            reading = read(path, adjustment="none", **settings)
        except WfcvError:
            assert settings.get("roll_cycle") != cycle
        else:
            assert [roll.row for roll in reading.summary.rolls] == rolls.tolist()


def test_a_currency_that_rolls_the_session_after_its_expiry(tmp_path):
    days = pd.DatetimeIndex(["2023-03-14", "2023-06-20", "2023-09-19", "2023-12-19"])
    opens = YEAR.index[sessions_of(YEAR).searchsorted(days)]
    path = saved(gapped(YEAR, dict.fromkeys(opens, 0.012)), tmp_path / "a.parquet")
    assert roll_times(read(path, adjustment="none", roll_cycle="currency")) == opens.tolist()


@pytest.mark.parametrize("kind", ["_intraday-nearby-60min", ""])
@pytest.mark.parametrize("overlap", [0, 500])
def test_two_downloads_of_one_continuous_series(tmp_path, kind, overlap):
    saved(INDEX[: 5000 + overlap], tmp_path / f"esz23{kind}.csv")
    saved(INDEX[5000:], tmp_path / f"esh24{kind}.csv")
    np.testing.assert_allclose(read_as_advised(tmp_path).bars["close"], YEAR["close"])


@pytest.mark.parametrize("known_at", [None, "first", "last"])
def test_resampled_bars_of_wfcvs_own_are_not_rolled_again(tmp_path, known_at):
    frame = INDEX[:"2023-07"]
    named = frame.assign(contract=np.where(frame.index < ROLLS[0], "NQH3", "NQM3"))[:"2023-05"]
    own = read(saved(named, tmp_path / "a.csv")).bars
    kept = OHLCV | {"contract": "last", "raw_close": "last"}
    coarse = own.resample("4h").agg(kept | ({"known_at": known_at} if known_at else {})).dropna()
    table = read(saved(coarse, tmp_path / "b.parquet")).bars
    assert table[list(kept)].to_numpy().tolist() == coarse[list(kept)].to_numpy().tolist()
    ends = own["known_at"].resample("4h").last().dropna()
    assert (table["known_at"].to_numpy() >= ends.to_numpy()).all()


@pytest.mark.parametrize("name", ["es.txt", "@ES.csv", "ES_absolute_adjusted.csv"])
def test_a_series_that_its_vendor_adjusts_by_difference_is_asked_about(tmp_path, name):
    frame = YEAR.rename(columns={"volume": "Up"}).assign(Down=1) if name == "es.txt" else YEAR
    with pytest.raises(WfcvError, match='adjustment = "difference" and returns = "points"'):
        read(path := saved(frame, tmp_path / name), stamp="open")
    assert len(read_as_advised(path, stamp="open").bars) == len(YEAR)


def test_rolls_that_weekends_half_hide_still_stop_the_read(tmp_path):
    frame = bars(104, start="2022-01-09")
    sundays = frame.index[np.diff(frame.index, prepend=frame.index[:1]) > pd.Timedelta(days=1)]
    gaps = pd.Series(np.random.default_rng(0).normal(0, 0.003, len(sundays)), sundays)
    expiries = pd.date_range("2022-03", "2024-01", freq="WOM-3FRI", tz="UTC")[::3]
    gaps.iloc[sundays.searchsorted(expiries)] = 0.012
    with pytest.raises(WfcvError, match=r'(?s)roll gaps left in.*"2022-03-21", "2022-06-20"'):
        read(saved(gapped(frame, gaps), tmp_path / "a.parquet"))


@pytest.mark.parametrize("name", ["NQH24.csv", "a.csv"])
def test_one_contracts_name_on_a_year_of_front_months_is_not_believed(tmp_path, name):
    frame = daily_bars(52, "2023-01-08")
    with pytest.raises(WfcvError, match="daily bars"):
        read(saved(frame.assign(symbol="NQH24"), tmp_path / name))
    thin_at_first = frame.assign(symbol="NQH24", volume=np.where(frame.index < "2023-11", 9, 900))
    assert len(read(saved(thin_at_first, tmp_path / name)).bars) == len(frame)


def test_a_listed_roll_is_removed_as_its_session_opens(tmp_path):
    frame = gapped(YEAR[:"2023-04"], {"2023-03-12 22:00Z": 0.005})
    whole = read(saved(frame, tmp_path / "a.parquet"), roll_dates=["2023-03-13"]).bars
    live = read(saved(frame[:"2023-03-12"], tmp_path / "a.parquet"), roll_dates=["2023-03-13"]).bars
    pd.testing.assert_frame_equal(live, whole[:"2023-03-12"], check_exact=True)
    np.testing.assert_allclose(whole["close"], YEAR["close"][:"2023-04"])


def test_own_bars_resampled_to_days_are_known_when_the_day_ends(tmp_path):
    own = read(saved(YEAR[:500], tmp_path / "a.csv")).bars
    days = own.resample("1D").agg(OHLCV | {"raw_close": "last", "known_at": "first"}).dropna()
    table = read(saved(days, tmp_path / "b.parquet")).bars
    assert (table["known_at"] == table.index.floor("1D") + pd.Timedelta(days=1)).all()
