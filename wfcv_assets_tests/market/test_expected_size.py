import numpy as np
import pandas as pd
import pytest

from wfcv_assets import CME_GLOBEX, Session, synthetic_bars
from wfcv_assets.market.expected_size import expected_size, warm_up_rows
from wfcv_assets.market.horizon import Horizon

ZONE = "America/Chicago"
DAY_HOURS = Session(open="08:00", close="15:00")


def sizes_of(close, bar_size, horizon, session=CME_GLOBEX, recent=30):
    size = pd.Timedelta(bar_size)
    found = expected_size(close, size, Horizon.resolve(horizon, size), recent, session, "points")
    return pd.Series(found, close.index)


def market(weeks, bar_size, session=CME_GLOBEX, traded=1.0):
    """Closes that move five times as much from 09:00 to 10:00, and each bar's true variance.

    The clocks change in the tenth week. Outside that hour, only a share of bars is `traded`.
    """
    times = synthetic_bars(weeks, bar_size, session=session).index
    busy, random = times.tz_convert(ZONE).hour == 9, np.random.default_rng(0)
    variance = pd.Series(np.where(busy, 25.0, 1.0), times)
    close = (variance**0.5 * random.standard_normal(len(times))).cumsum()
    return close[busy | (random.random(len(times)) < traded)], variance


def test_it_agrees_with_a_plain_calculation():
    close = synthetic_bars(12, "1h")["close"]
    clock = close.index.tz_convert(ZONE).tz_localize(None) + pd.Timedelta("7h")
    bars = pd.DataFrame({"size": close.diff().abs(), "day": clock.date, "hour": clock.hour})
    grid = bars.pivot(index="day", columns="hour", values="size")

    def usual(day):
        past = grid[grid.index < day].tail(40)
        return (past.sum() + np.nanmean(past)) / (past.count() + 1)

    by_day = {day: usual(day) for day in grid.index[-15:]}
    found = sizes_of(close, "1h", "3 bars")
    for row in range(len(bars) - 50, len(bars)):
        seen = bars.iloc[row - 119 : row + 1]
        normal = np.array([by_day[bar.day][bar.hour] for bar in seen.itertuples()])
        level = sum(seen["size"][-n:].sum() / normal[-n:].sum() for n in (10, 30, 120)) * 2 + 1
        day, hour = seen.iloc[-1][["day", "hour"]]
        variance = sum(by_day[day][(hour + n) % 23] ** 2 for n in (1, 2, 3))
        assert found.iloc[row] == pytest.approx((variance * np.pi / 2) ** 0.5 * level / 7)


@pytest.mark.parametrize(
    ("bar_size", "horizon", "session", "traded"),
    [
        ("1min", "15min", CME_GLOBEX, 1),
        ("30s", "10 bars", DAY_HOURS, 1),
        ("1h", "1h", CME_GLOBEX, 1),
        ("1h", "4h", CME_GLOBEX, 1),
        ("1h", "30 bars", CME_GLOBEX, 1),
        ("1h", "4D", CME_GLOBEX, 1),
        ("15min", "8 bars", DAY_HOURS, 1),
        ("5min", "2h", CME_GLOBEX, 0.5),
    ],
)
def test_it_is_right_at_every_hour_just_after_the_clocks_change(bar_size, horizon, session, traded):
    close, variance = market(12, bar_size, session, traded)
    total = variance.cumsum()
    if horizon.endswith("bars"):
        ahead = total.shift(-int(horizon.split()[0]))
    else:
        ahead = total.reindex(total.index + pd.Timedelta(horizon)).to_numpy()
    ratio = (sizes_of(close, bar_size, horizon, session) / (ahead - total) ** 0.5)["2023-03-12":]
    wall = ratio.index.tz_convert(ZONE)
    for means in (ratio.groupby(group).mean().dropna() for group in (wall.hour, wall.day_of_week)):
        assert len(means) >= 3
        assert means.between(0.7, 1.35).all(), means


def test_it_follows_recent_volatility_on_daily_bars():
    times = CME_GLOBEX.opens(pd.bdate_range("2020-01-06", periods=1200))
    deviation = np.repeat([1.0, 4.0, 1.0], 400)
    close = pd.Series((deviation * np.random.default_rng(0).normal(size=1200)).cumsum(), times)
    ratio = sizes_of(close, "1D", "4 bars") / (2 * deviation)
    for start in (50, 450, 850):
        assert ratio.iloc[start : start + 350].mean() == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("seed", range(12))
def test_a_row_reads_only_its_warm_up(seed):
    random = np.random.default_rng(seed)
    bar_size, weeks = [("10min", 24), ("1h", 24), ("7h", 60), ("1D", 90)][seed % 4]
    horizon, recent = "14h" if seed % 2 == 0 else "5 bars", int(random.integers(2, 40))
    times = pd.date_range(
        "2023-08-01",
        periods=pd.Timedelta(weeks=weeks) // pd.Timedelta(bar_size),
        freq=bar_size,
        tz="UTC",
    )
    close = pd.Series(random.normal(size=len(times)).cumsum(), times)
    close = close[random.random(len(close)) < (1 if seed < 4 else 0.8)]
    before = warm_up_rows(pd.Timedelta(bar_size), recent)
    start, stop = np.sort(random.choice(np.arange(before, len(close)), 2, replace=False))
    whole = sizes_of(close, bar_size, horizon, recent=recent).iloc[start:stop]
    part = sizes_of(close.iloc[start - before : stop], bar_size, horizon, recent=recent)
    assert (whole > 0).all()
    assert part.iloc[before:].tolist() == whole.tolist()


def test_a_market_that_stood_still_keeps_a_size():
    close, _ = market(12, "1h")
    close.iloc[-130:] = close.iloc[-131]
    found = sizes_of(close, "1h", "4 bars")
    assert 0.1 < found.iloc[-1] / found.iloc[-1 - 10 * 23] < 0.2
    assert sizes_of(close * 0, "1h", "4 bars").isna().all()


def test_the_move_across_a_hole_is_no_bars_size():
    close, _ = market(14, "1h")
    before, after = close[:"2023-03-01"], close["2023-03-20":]
    level, moved = (sizes_of(pd.concat([before, after + gap]), "1h", "4h") for gap in (0, 1000))
    np.testing.assert_allclose(level, moved)
