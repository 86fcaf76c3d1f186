import numpy as np
import pandas as pd
import pytest

from wfcv_assets.errors import WfcvError
from wfcv_assets.ingest.contracts import contract_in_path, contract_of, is_spread
from wfcv_assets.store.export import write_table
from wfcv_assets_tests.ingest.examples import PRICES, bars, read, saved, sessions_of

BARS = bars(2, start="2024-03-03")
DAYS = sessions_of(BARS)
MARCH_2024 = (2024 - 1970) * 12 + 2


def contract(symbol, scale, volume, frame=BARS):
    return (frame[PRICES] * scale).assign(volume=volume, symbol=symbol)


def two_contracts():
    """June takes the lead on 7 March, and loses it again for one day."""
    june_leads = (DAYS >= "2024-03-07") & (DAYS != "2024-03-11")
    frames = [
        contract("NQH4", 1, np.where(june_leads, 10, 100)),
        contract("NQM4", 1.01, np.where(june_leads, 100, 10)),
        contract("NQH4-NQM4", -0.01, 1000),
    ]
    return pd.concat(frames).sort_index(kind="stable")


def test_the_roll_follows_the_volume_of_the_session_before(tmp_path):
    reading = read(saved(two_contracts(), tmp_path / "a.csv"))
    table = reading.bars
    assert table["contract"].tolist() == np.where(DAYS >= "2024-03-08", "NQM4", "NQH4").tolist()
    np.testing.assert_allclose(table[PRICES], BARS[PRICES], rtol=1e-12)
    assert table["raw_close"].iloc[-1] == pytest.approx(BARS["close"].iloc[-1] * 1.01)
    assert "2024-03-07 23:00 UTC NQH4 to NQM4" in reading.summary.facts()["Rolls"]


def test_later_data_changes_no_earlier_value(tmp_path):
    frame = two_contracts()
    frame = frame[np.random.default_rng(0).random(len(frame)) < 0.8]
    whole = read(saved(frame, tmp_path / "a.parquet")).bars
    for end in BARS.index[10::7]:
        part = read(saved(frame[:end], tmp_path / "a.parquet")).bars
        pd.testing.assert_frame_equal(part, whole[:end], check_exact=True)


@pytest.mark.parametrize("returns", ["percent", "points"])
@pytest.mark.parametrize(("old_end", "new_start"), [(115, 115), (100, 100), (115, 46), (230, 46)])
def test_flat_contracts_show_no_move(tmp_path, returns, old_end, new_start):
    flat = pd.DataFrame({"close": 0.0, "volume": 5}, BARS.index)
    saved(flat[:old_end].assign(close=4030), tmp_path / "ES 03-24.Last.txt")
    june = flat.assign(close=4063, volume=np.where(DAYS > "2024-03-11", 9, 2))
    saved(june[new_start:], tmp_path / "ES 06-24.Last.txt")
    table = read(tmp_path, returns=returns).bars
    assert table.index.equals(BARS.index)
    assert set(table["close"]) == {4030}
    assert table["raw_close"].iloc[[0, -1]].tolist() == [4030, 4063]


def test_points_are_adjusted_by_difference(tmp_path):
    saved(BARS[:115], tmp_path / "CLH24.csv")
    saved(BARS[115:] + 500, tmp_path / "CLJ24.csv")
    np.testing.assert_allclose(read(tmp_path, returns="points").bars["close"], BARS["close"])


def test_a_continuous_symbol_rolls_when_its_instrument_changes(tmp_path):
    old, new = contract("NQ.v.0", 1, 5)[:100], contract("NQ.v.0", 1.01, 5)[100:]
    frame = pd.concat([old.assign(instrument_id=9), new.assign(instrument_id=4)])
    np.testing.assert_allclose(read(saved(frame, tmp_path / "a.csv")).bars["close"], BARS["close"])


@pytest.mark.parametrize("name", ["out.parquet", "out.csv"])
def test_the_bars_table_reads_back_as_it_is(tmp_path, name):
    table = read(saved(two_contracts(), tmp_path / "a.csv")).bars
    write_table(table.reset_index(), tmp_path / name)
    again = read(tmp_path / name, adjustment="ratio", stamp="close").bars
    pd.testing.assert_frame_equal(again, table, check_exact=True)


def test_two_products_need_a_symbol(tmp_path):
    path = saved(pd.concat([contract("NQH4", 1, 5), contract("MNQH4", 2, 5)]), tmp_path / "a.csv")
    with pytest.raises(WfcvError, match=r"MNQ, NQ.*symbol = "):
        read(path)
    with pytest.raises(WfcvError, match="Choose from: MNQ, NQ"):
        read(path, symbol="ES")
    assert set(read(path, symbol="nq").bars["contract"]) == {"NQH4"}


def test_a_file_of_no_contract_among_contracts_is_named(tmp_path):
    saved(BARS[:115], tmp_path / "NQH24.csv")
    saved(BARS[115:], tmp_path / "latest.csv")
    with pytest.raises(WfcvError, match=r"latest\.csv has bars of no named contract"):
        read(tmp_path)


@pytest.mark.parametrize(
    "name",
    ["ES 06-24.Last.txt", "ESM4.csv", "esm24_intraday.csv", "CME_MINI_ESM2024, 60.csv"]
    + [f"ES{tail}" for tail in ("_M24_1min.txt", "M24-CME.scid.txt", " JUN24.csv", "M4/1.csv")],
)
def test_contracts_in_names(name):
    assert contract_in_path(name, MARCH_2024)[1:] == ("ES", MARCH_2024 + 3)


@pytest.mark.parametrize(
    "stem", ["NQ2024", "MNQ24", "NQ_M5", "NQ_M30", "NQ1!, 60", "nq_jun24", "week24", "NQ 2024-03"]
)
def test_names_that_only_look_like_contracts(stem):
    assert contract_in_path(f"{stem}.csv", MARCH_2024).name is None


def test_one_digit_years_are_read_from_the_date():
    expiries = [contract_of("NQZ0", 12 * year, names_contract=False).expiry for year in (40, 50)]
    assert expiries == [12 * 40 + 11, 12 * 50 + 11]


def test_spreads():
    assert all(map(is_spread, ["NQH4-NQM4", "CL:BF F4-G4-H4", "UD:1V: GN 25", "ESH4 C5000"]))
    assert not any(map(is_spread, ["ESH24-CME", "BTC-USD", "ES 03-24", "CME_MINI:NQH2024"]))


def test_prices_at_or_below_zero_need_point_returns(tmp_path):
    path = saved(pd.DataFrame({"close": [10, 0, -37, -10]}, BARS.index[:4]), tmp_path / "a.csv")
    with pytest.raises(WfcvError, match='returns = "points"'):
        read(path)
    with pytest.raises(WfcvError, match='returns = "points"'):
        read(saved(BARS, tmp_path / "b.csv"), adjustment="difference")
    assert read(path, returns="points").bars["close"].tolist() == [10, 0, -37, -10]


YEAR = bars(60, start="2023-01-08")
ROLL_DAYS = ["2023-03-13", "2023-06-13", "2023-09-12", "2023-12-12"]


def unadjusted(days=ROLL_DAYS, hour=0):
    starts = sessions_of(YEAR).searchsorted(pd.DatetimeIndex(days)) + hour
    return YEAR[PRICES].mul(1.012 ** starts.searchsorted(np.arange(len(YEAR)), "right"), axis=0)


@pytest.mark.parametrize("hour", [0, 5], ids=["at the open", "within the session"])
def test_roll_gaps_stop_the_read_until_they_are_accepted(tmp_path, hour):
    path = saved(unadjusted(hour=hour), tmp_path / "a.parquet")
    with pytest.raises(WfcvError, match=r'(?s)adjustment = "none".*"2023-03-13", "2023-06-13"'):
        read(path)
    for dates in (ROLL_DAYS, "suspected", None):
        table = read(path, adjustment="none", roll_dates=dates).bars
        np.testing.assert_allclose(table["close"], YEAR["close"], rtol=1e-12)
    assert read(path, adjustment="ratio").summary.rolls == []
    assert "2023-12-12" in read(path, roll_dates=ROLL_DAYS[:3]).summary.warnings()[0]


@pytest.mark.parametrize("dates", [ROLL_DAYS, "suspected"])
def test_a_new_gap_changes_no_earlier_value(tmp_path, dates):
    frame = unadjusted(hour=5)
    whole = read(saved(frame, tmp_path / "a.parquet"), roll_dates=dates).bars
    for end in ("2023-03-13 01:00Z", "2023-03-14 00:00Z", "2023-09-12 00:00Z"):
        part = read(saved(frame[:end], tmp_path / "a.parquet"), roll_dates=dates).bars
        pd.testing.assert_frame_equal(part, whole[:end], check_exact=True)


def test_monthly_rolls_are_suspected_too(tmp_path):
    frame = unadjusted([f"2023-{month:02}-17" for month in range(2, 13)])
    with pytest.raises(WfcvError, match="roll gaps left in"):
        read(path := saved(frame, tmp_path / "a.parquet"))
    with pytest.raises(WfcvError, match='Add roll_cycle = "crude"'):
        read(path, adjustment="none")
    whole = read(path, adjustment="none", roll_cycle="crude").bars
    early = read(
        saved(frame[:"2023-04-30"], tmp_path / "b.parquet"), adjustment="none", roll_cycle="crude"
    ).bars
    assert early.equals(whole[:"2023-04-30"])
    assert not early["close"].equals(early["raw_close"])


def test_a_feed_that_goes_back_to_a_contract_loses_no_bar(tmp_path):
    frame = unadjusted([])[:"2023-03-31"]
    later = (frame.index >= "2023-03-10") | (frame.index.normalize() == "2023-03-08")
    frame = frame.assign(contract=np.where(later, "NQM3", "NQH3"))
    assert read(saved(frame, tmp_path / "a.parquet")).bars.index.equals(frame.index)


def test_jumps_away_from_expiry_are_left_alone(tmp_path):
    frame = unadjusted(["2023-01-25", "2023-04-26", "2023-07-26", "2023-10-25"])
    assert read(saved(frame, tmp_path / "a.parquet")).bars["close"].equals(frame["close"])


@pytest.mark.parametrize(
    "name",
    [
        "es_trade_2024{:02}.csv",
        "ES_2024-{:02}.csv",
        "ES_2024{:02}15.csv",
        "ES24{:02}.csv",
        "2024{:02}/ES.csv",
        "ES_{:02}-24.csv",
    ],
)
def test_months_in_the_names_of_overlapping_files_are_contracts(tmp_path, name):
    by_symbol = two_contracts().groupby("symbol")
    for month, symbol in ((3, "NQH4"), (6, "NQM4")):
        saved(by_symbol.get_group(symbol).drop(columns="symbol"), tmp_path / name.format(month))
    reading = read(tmp_path)
    np.testing.assert_allclose(reading.bars["close"], BARS["close"])
    assert len(reading.summary.rolls) == 1


def test_months_in_the_names_of_successive_files_are_not_contracts(tmp_path):
    saved(BARS[:120], tmp_path / "es_202403.csv")
    saved(BARS[110:], tmp_path / "es_202404.csv")
    assert read(tmp_path).bars["contract"].isna().all()


def test_products_that_begin_with_two_digits(tmp_path):
    frame = two_contracts().replace({"NQH4": "10YH4", "NQM4": "10YJ4", "NQH4-NQM4": "10YH4-10YJ4"})
    assert set(read(saved(frame, tmp_path / "a.csv")).bars["contract"]) == {"10YH4", "10YJ4"}


def test_a_spread_in_a_files_name_is_dropped(tmp_path):
    for symbol, rows in two_contracts().groupby("symbol"):
        saved(rows.drop(columns="symbol"), tmp_path / f"glbx-mdp3.ohlcv-1h.{symbol}.csv")
    reading = read(tmp_path)
    np.testing.assert_allclose(reading.bars["close"], BARS["close"])
    assert reading.summary.set_aside["of spreads"] == len(BARS)
