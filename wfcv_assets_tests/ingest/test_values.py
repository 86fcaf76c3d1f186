import numpy as np
import pandas as pd
import pytest

from wfcv_assets.errors import WfcvError
from wfcv_assets_tests.ingest.examples import (
    PRICES,
    assert_same_bars,
    bars,
    read,
    read_as_advised,
    saved,
)

BARS = bars(3)


def read_lines(tmp_path, *lines, **settings):
    (tmp_path / "a.csv").write_text("\n".join(lines) + "\n")
    return read(tmp_path, **settings).bars


@pytest.mark.parametrize("returns", ["percent", "points"])
@pytest.mark.parametrize("cells", ["0,0,0,0", ",,,", "14,15,13,", "14,15,13,0", "0,0,0,"])
def test_the_settlement_stands_in_for_a_missing_last_trade(tmp_path, cells, returns):
    rows = [
        "2024-01-16,14,15,13,14.5,14.6",
        f"2024-01-17,{cells},14.2",
        "2024-01-18,14,15,13,14,14",
    ]
    table = read_lines(tmp_path, "Date,Open,High,Low,Last,Settle", *rows, returns=returns)
    assert table["close"].tolist() == [14.5, 14.2, 14]
    assert (table[PRICES] >= 13).all().all()


def test_a_day_of_zeros_with_no_settlement_is_set_aside(tmp_path):
    rows = ["2024-01-16,14,15,13,14.5", "2024-01-17,0,0,0,0", "2024-01-18,14,15,13,14"]
    assert read_lines(tmp_path, "Date,Open,High,Low,Close", *rows)["close"].tolist() == [14.5, 14]


def test_a_study_named_close_is_not_the_close(tmp_path):
    frame = BARS.rename(columns={"close": "Last"})
    assert_same_bars(read(saved(frame.assign(Close=22), tmp_path / "a.csv")), BARS)
    smoothed = saved(frame.assign(Close=BARS[PRICES].mean(axis=1)), tmp_path / "a.csv")
    assert_same_bars(read_as_advised(smoothed), BARS)
    with pytest.raises(WfcvError, match="'close' mostly lies outside"):
        read(saved(BARS.assign(close=22), tmp_path / "a.csv"))


def test_volumes_with_suffixes(tmp_path):
    rows = ['2024-01-16,"2,010.5",150.25K', "2024-01-17,2020,1.2M", "2024-01-18,2020,17"]
    table = read_lines(tmp_path, "Date,Price,Vol.", *rows)
    assert table["volume"].tolist() == [150_250, 1_200_000, 17]


@pytest.mark.parametrize(
    ("quote", "price"),
    [
        ("110'165", 110.515625),
        ("110'162", 110 + 16.25 / 32),
        ("102-038", 102 + 3.875 / 32),
        ("110-16+", 110.515625),
        ("110'16.5", 110.515625),
        ("121'05", 121 + 5 / 32),
        ("450'2", 450.25),
        ("1250-6", 1250.75),
        ("449-6s", 449.75),
        ("110 16.5/32", 110.515625),
        ("450 1/4", 450.25),
    ],
)
def test_prices_in_32nds_and_eighths(tmp_path, quote, price):
    rows = [f"2024-01-{day},{quote},{quote}" for day in (16, 17)]
    assert read_lines(tmp_path, "Date,Open,Last", *rows)["open"].tolist() == [price, price]


@pytest.mark.parametrize(
    "quotes",
    [("38'125", "38'130"), ("450'02", "450'04"), ("110'16", "110'5"), ("110'16", "110'40")],
)
def test_what_may_not_be_a_fraction_is_named(tmp_path, quotes):
    with pytest.raises(WfcvError, match="is not a number"):
        read_lines(tmp_path, "Date,Last", f"2024-01-16,{quotes[0]}", f"2024-01-17,{quotes[1]}")


@pytest.mark.parametrize("returns", ["percent", "points"])
@pytest.mark.parametrize("factor", [100, 0.01, 10])
@pytest.mark.parametrize(
    ("rows", "columns"),
    [
        ([200], PRICES),
        ([0], PRICES),
        ([-1], ["close"]),
        ([200], ["open"]),
        (range(250, 345), PRICES),
    ],
)
def test_prices_in_another_unit_stop_the_read(tmp_path, rows, columns, factor, returns):
    frame = BARS.copy()
    frame.loc[BARS.index[rows], columns] *= factor
    path = saved(frame, tmp_path / "a.parquet")
    assert_same_bars(read_as_advised(path, returns=returns), BARS.drop(BARS.index[rows]))
    assert len(read(path, returns=returns, bad_prints="keep", adjustment="ratio").bars) == len(BARS)


def test_a_close_that_leaps_and_comes_back_is_a_bad_print(tmp_path):
    frame = bars(1, "5min")
    spiked = frame.copy()
    spiked.loc[frame.index[900], ["high", "close"]] *= 1.2
    assert_same_bars(
        read_as_advised(saved(spiked, tmp_path / "a.csv")), frame.drop(frame.index[900])
    )


def test_a_bad_print_in_a_back_contract_prices_no_roll(tmp_path):
    old = BARS[:115].assign(symbol="NQH4", volume=9)
    new = (BARS * 1.01).assign(symbol="NQM4", volume=1)
    new.loc[old.index[-1], PRICES] *= 100
    table = read(saved(pd.concat([old, new]), tmp_path / "a.csv")).bars
    np.testing.assert_allclose(table["close"], BARS["close"])


def test_integer_prices_have_one_scale_however_many_spreads(tmp_path):
    for day, spreads in ((16, 0), (17, 5)):
        start = pd.Timestamp(f"2024-01-{day} 12:00Z").value
        rows = [f"{start + at * 60 * 10**9},6850500,9,6JH4" for at in range(3)]
        rows += [f"{start + at * 60 * 10**9},95000,9,6JM4-6JH4" for at in range(spreads)]
        (tmp_path / f"{day}.csv").write_text("\n".join(["ts_event,close,volume,symbol", *rows, ""]))
    assert read(tmp_path).bars["close"].tolist() == [0.0068505] * 6
