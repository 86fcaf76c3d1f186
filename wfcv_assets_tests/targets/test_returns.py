import numpy as np
import pandas as pd
import pytest

from wfcv_assets import CME_GLOBEX, WfcvError, builtin_features, forward_returns, synthetic_bars
from wfcv_assets.market.expected_size import expected_size
from wfcv_assets.market.horizon import Horizon
from wfcv_assets_tests.sandbox import daily_bars

ZONE = "America/Chicago"


def at(text):
    return pd.Timestamp(text, tz=ZONE)


def minutes(*spans):
    parts = [pd.date_range(at(a), at(b), freq="1min", inclusive="left") for a, b in spans]
    times = parts[0].append(parts[1:])
    return pd.Series(100.0 + np.arange(len(times)), times)


def test_bar_horizon_is_a_shifted_percent_change():
    close = synthetic_bars(2, "1h")["close"]
    found = forward_returns(close, "7 bars")
    assert np.array_equal(found["forward_return"], close.pct_change(7).shift(-7), equal_nan=True)
    assert found["label_end"].iloc[0] == close.index[7]
    assert found["label_end"].isna().sum() == 7


def test_a_weeks_long_hole_gives_null_returns():
    close = minutes(
        ("2024-01-08 09:00", "2024-01-08 09:10"), ("2024-02-05 09:00", "2024-02-05 09:10")
    )
    nulls = forward_returns(close, "3 bars")["forward_return"].isna().to_numpy().nonzero()[0]
    assert nulls.tolist() == [7, 8, 9, 17, 18, 19]


def test_a_holiday_halt_gives_a_null_return():
    close = minutes(
        ("2024-06-19 11:00", "2024-06-19 12:00"), ("2024-06-19 17:00", "2024-06-19 18:00")
    )
    found = forward_returns(close, "30min")
    assert np.isnan(found.loc[at("2024-06-19 11:50"), "forward_return"])
    assert found.loc[at("2024-06-19 11:50"), "tradable"]  # the weekly hours do not show a holiday
    assert found.loc[at("2024-06-19 11:29"), "label_end"] == at("2024-06-19 11:59")


def test_the_daily_break():
    close = minutes(
        ("2024-01-09 15:00", "2024-01-09 16:00"), ("2024-01-09 17:00", "2024-01-09 19:00")
    )
    short, long = (forward_returns(close, h).loc[at("2024-01-09 15:50")] for h in ("15min", "2h"))
    assert np.isnan(short["forward_return"])
    assert not short["tradable"]
    assert long["label_end"] == at("2024-01-09 17:50")
    assert long["tradable"]
    assert not forward_returns(close, "2h").loc[at("2024-01-09 15:59"), "tradable"]


@pytest.mark.parametrize(("resumes", "end"), [("09:39", "09:09"), ("09:40", None)])
def test_the_last_close_serves_across_a_brief_pause(resumes, end):
    close = minutes(
        ("2024-01-09 09:00", "2024-01-09 09:10"), (f"2024-01-09 {resumes}", "2024-01-09 10:00")
    )
    ends = forward_returns(close, "15min")["label_end"]
    assert ends.iloc[0] == at(f"2024-01-09 {end}") if end else pd.isna(ends.iloc[0])
    assert pd.isna(ends[at("2024-01-09 09:09")])  # its own close cannot be its end


@pytest.mark.parametrize("horizon", ["15min", "90min"])
def test_a_horizon_must_be_whole_bars(horizon):
    with pytest.raises(WfcvError, match="the bar size is 1h"):
        forward_returns(synthetic_bars(1, "1h"), horizon)


def test_prices_through_zero_need_points():
    close = pd.Series([10.0, 0, -37, -10], minutes(("2020-04-20 09:00", "2020-04-20 09:04")).index)
    assert forward_returns(close, "1 bar", returns="points")["forward_return"].tolist()[:3] == [
        -10,
        -37,
        27,
    ]
    with pytest.raises(WfcvError, match='returns="points"'):
        forward_returns(close, "1 bar")


def test_an_entry_delay_moves_both_ends():
    close = synthetic_bars(1, "1h")["close"]
    found = forward_returns(close, "3 bars", entry_delay=2)
    assert found["forward_return"].iloc[0] == close.iloc[5] / close.iloc[2] - 1
    assert found["label_end"].iloc[0] == close.index[5]


def test_scaled_outcomes_are_alike_in_size_at_every_hour():
    found = forward_returns(synthetic_bars(60, "1h"), "2 bars", outcome="scaled")
    by_hour = found[["forward_return", "outcome"]].groupby(found.index.tz_convert(ZONE).hour).std()
    assert by_hour["forward_return"].max() > 1.7 * by_hour["forward_return"].min()
    assert by_hour["outcome"].between(0.9, 1.25).all()


@pytest.mark.parametrize("delay", [0, 2])
def test_daily_returns_start_at_the_next_open(delay):
    bars = daily_bars(50)
    found = forward_returns(bars, "3 bars", entry_delay=delay)
    expected = (bars["close"].shift(-3) / bars["open"].shift(-1) - 1).shift(-delay)
    assert np.array_equal(found["forward_return"], expected, equal_nan=True)
    assert found["label_end"].iloc[0] == bars.index[3 + delay]
    assert found["tradable"].all()


@pytest.mark.parametrize("outcome", ["return", "scaled", "barrier"])
def test_a_daily_bars_range_says_nothing_of_its_label(outcome):
    bars = daily_bars()
    position = builtin_features(bars)["bar_close_position"]

    def correlation(prices):
        found = forward_returns(prices, "1 bars", outcome=outcome)
        return position.corr(found.get("outcome", found["forward_return"]))

    assert correlation(bars["close"]) < -0.08
    assert abs(correlation(bars)) < 0.04


@pytest.mark.parametrize("missing", [np.nan, 0.0, "close"])
def test_daily_bars_with_no_opens_enter_at_the_close(missing):
    bars = daily_bars(60)
    bars.loc[bars.index[:30], "open"] = bars["close"] if missing == "close" else missing
    found = forward_returns(bars, "1 bars")
    entry = np.append(bars["close"].iloc[:29], bars["open"].iloc[30:])
    assert found["forward_return"].tolist()[:-1] == (bars["close"].iloc[1:] / entry - 1).tolist()
    assert found["tradable"].tolist() == [False] * 30 + [True] * 30


@pytest.mark.parametrize("bars", [1, 5, 16, 37])
def test_barriers_agree_with_a_plain_search(bars):
    close = synthetic_bars(3, "1h", seed=bars)["close"]
    found = forward_returns(close, f"{bars} bars", outcome="barrier", barrier=0.8)
    hour = pd.Timedelta("1h")
    widths = 0.8 * expected_size(close, hour, Horizon(bars), 30, CME_GLOBEX, "percent")
    for row in range(5 * 23, len(close)):
        path = close.iloc[row + 1 : row + bars + 1] / close.iloc[row] - 1
        touched = path[path.abs() >= widths[row]]
        actual = found.iloc[row]
        if len(touched):
            assert (actual["label_end"], actual["outcome"]) == (
                touched.index[0],
                np.sign(touched.iloc[0]),
            )
        elif len(path) == bars:
            assert actual["label_end"] == path.index[-1]
            assert abs(actual["outcome"]) < 1
        else:
            assert np.isnan(actual["outcome"])
    assert set(found["barrier"].dropna()) == {-1, 0, 1}


def test_barriers_label_no_row_whose_horizon_ends_in_a_closure():
    found = forward_returns(synthetic_bars(4, "5min"), "30min", outcome="barrier", barrier=0.2)
    wall = found.index.tz_convert(ZONE)
    assert found["outcome"][(wall.hour == 15) & (wall.minute >= 30)].isna().all()


@pytest.mark.parametrize(("hours", "kept"), [("08:30-11:00", {9, 10}), ("23:00-01:00", {23, 0})])
def test_hours_keep_part_of_the_session(hours, kept):
    found = forward_returns(synthetic_bars(12, "1h"), "4h", hours=hours)
    assert set(found.index.tz_convert(ZONE).hour) == kept
    assert found["forward_return"].notna().all()  # a label may end outside the hours


def test_a_daily_return_that_starts_and_ends_at_one_close_is_unknown():
    bars = daily_bars(60)
    bars.iloc[40, bars.columns.get_loc("open")] = np.nan
    one, two = (forward_returns(bars, f"{n} bars")["forward_return"] for n in (1, 2))
    assert np.flatnonzero(one.isna()).tolist() == [39, 59]
    assert two.iloc[39] == bars["close"].iloc[41] / bars["close"].iloc[40] - 1
