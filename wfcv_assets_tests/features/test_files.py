import numpy as np
import pandas as pd
import pytest

from wfcv_assets.errors import WfcvError
from wfcv_assets.features.builtin import builtin_features
from wfcv_assets.store.export import write_table
from wfcv_assets_tests.features.examples import everything, load, make_bars

BARS = make_bars(3, "1h", start="2024-03-03")  # Clocks change on 10 March.
NEW_YORK = {"timezone": "America/New_York"}
UTC_CLOSE = {"timezone": "UTC", "stamp": "close"}


def load_text(root, text, bars=BARS, **settings):
    (root / "f.csv").write_text(text, encoding="utf-8")
    return load({"file": "f.csv", **settings}, root, bars)


def load_frame(root, frame, bars=BARS, **settings):
    frame.to_parquet(root / "f.parquet")
    return load({"file": "f.parquet", **settings}, root, bars)


def first_known(features):
    """For each value, the `known_at` of the first bar that has it, as UTC day and hour."""
    values = everything(features).iloc[:, 0].dropna().drop_duplicates()
    return [f"{BARS['known_at'][ts]:%d %H}" for ts in values.index]


def weekdays(last):
    days = pd.bdate_range("2024-02-19", last)
    return "date,vix\n" + "".join(f"{day:%Y-%m-%d},{day.day}\n" for day in days)


@pytest.mark.parametrize("name", ["f.csv", "f.parquet"])
def test_built_in_features_come_back_bit_for_bit(tmp_path, name):
    built = builtin_features(BARS)
    built.columns = ["ret[5,m]", "Größe", 'a"b', "=1+1", "a.b", *built.columns[5:]]
    write_table(built.assign(known_at=BARS["known_at"]).reset_index(), tmp_path / name)
    features = load(name, tmp_path, BARS)
    pd.testing.assert_frame_equal(everything(features), built, check_exact=True)
    assert (features.covered, features.waiting_for) == (len(BARS), None)
    assert (features.verified, list(features.seals)) == (False, [str(tmp_path / name)])


def test_the_order_of_rows_and_columns_changes_nothing(tmp_path):
    frame = BARS[["known_at", "close", "volume"]]
    forward = everything(load_frame(tmp_path, frame))
    backward = everything(load_frame(tmp_path, frame.iloc[::-1, ::-1]))
    pd.testing.assert_frame_equal(backward[forward.columns], forward)


def test_a_removed_row_shifts_nothing_and_a_null_stays_null(tmp_path):
    frame = BARS[["known_at"]].assign(x=np.arange(len(BARS), dtype=float))
    frame["x"] = frame["x"].replace({4: np.nan, 5: np.inf})
    values = load_frame(tmp_path, frame.drop(BARS.index[2])).rows(0, 7)["x"]
    np.testing.assert_array_equal(values, [0, 1, 1, 3, np.nan, np.nan, 6])


@pytest.mark.parametrize(
    ("stamps", "settings", "expected"),
    [
        (["ts", "2024-03-05 09:00", "2024-03-05 10:00"], UTC_CLOSE, ["05 09", "05 10"]),
        (["ts", "2024-03-05 09:00Z", "2024-03-05 10:00Z"], {"stamp": "open"}, ["05 10", "05 11"]),
        (["ts", "2024-03-05 09:00Z"], {"stamp": "open", "period": "4h"}, ["05 13"]),
        (["ts", "2024-03-05 09:00"], NEW_YORK | {"stamp": "close", "delay": "2h"}, ["05 16"]),
        (["known_at", "2024-03-05 09:00:01Z"], {}, ["05 10"]),
        (["known_at", "2024-03-05 00:00Z", "2024-03-06 00:00Z"], {}, ["05 00", "06 00"]),
        (["known_at", "2024-03-05", "2024-03-12"], NEW_YORK, ["06 05", "13 04"]),
        (["date", "2024-03-05", "2024-03-06"], NEW_YORK, ["06 05", "07 05"]),
        (["date", "2024-03-05", "2024-03-06"], UTC_CLOSE, ["06 00", "07 00"]),
        (["date", "2024-03-10", "2024-03-11"], NEW_YORK | {"stamp": "open"}, ["11 04", "12 04"]),
        (["date", "2024-03-05 00:00-05:00"], NEW_YORK | {"stamp": "close"}, ["06 05"]),
        (["date", "2024-03-05 00:00Z"], NEW_YORK | {"stamp": "close"}, ["06 05"]),
        (["date", "2024-03-05 00:00Z"], {"timezone": "Asia/Tokyo"}, ["06 00"]),
        (["date", "2024-03-05"], NEW_YORK | {"known_time": "16:00"}, ["05 21"]),
        (["date", "2024-03-04", "2024-03-11"], NEW_YORK | {"stamp": "open"}, ["11 04", "18 04"]),
        (["when", "13/03/2024 09:00"], UTC_CLOSE | {"date_order": "dmy"}, ["13 09"]),
        (["date,time", "2024-03-05,09:00", "2024-03-05,10:00"], UTC_CLOSE, ["05 09", "05 10"]),
    ],
)
def test_when_rows_become_known(tmp_path, stamps, settings, expected):
    text = "".join(f"{stamp},{row or 'x'}\n" for row, stamp in enumerate(stamps))
    features = load_text(tmp_path, text, **settings)
    assert (features.columns, first_known(features)) == (["x"], expected)


def test_dates_in_a_parquet_index_are_known_at_the_end_of_their_day(tmp_path):
    frame = pd.DataFrame({"x": [1, 2]}, pd.date_range("2024-03-05", periods=2, tz="Asia/Tokyo"))
    assert first_known(load_frame(tmp_path, frame, stamp="close")) == ["05 15", "06 15"]


def test_a_spreadsheets_csv(tmp_path):
    text = "Date;VIX;Stressed;\r\n13.03.2024;13,75;FALSE;\r\n14.03.2024;24,5;TRUE;\r\n"
    values = everything(load_text(tmp_path, text, **NEW_YORK)).dropna().drop_duplicates()
    assert values.to_dict("list") == {"VIX": [13.75, 24.5], "Stressed": [0, 1]}


def test_row_numbers_and_stamps_are_not_features(tmp_path):
    frame = BARS[["known_at", "close"]].reset_index().drop(3).assign(time=1.5)
    assert load_frame(tmp_path, frame).columns == ["close", "time"]
    assert load_text(tmp_path, frame.to_csv()).columns == ["close", "time"]


@pytest.mark.parametrize(("settings", "hours"), [({}, 97), ({"max_age": "2h"}, 2)])
def test_a_row_serves_up_to_max_age(tmp_path, settings, hours):
    text = "known_at,x\n2024-03-04 01:00Z,1\n2024-03-04 02:00Z,2\n"
    last = everything(load_text(tmp_path, text, **settings))["x"].last_valid_index()
    assert BARS["known_at"][last] == pd.Timestamp("2024-03-04 02:00Z") + pd.Timedelta(hours=hours)


def test_later_rows_do_not_change_the_past(tmp_path):
    early = pd.date_range("2024-03-04", periods=21, freq="2h", tz="UTC")
    later = pd.date_range("2024-03-20", periods=500, freq="1min", tz="UTC")
    frames = [pd.DataFrame({"x": range(len(ts))}, ts) for ts in (early, early.append(later))]
    before, after = (load_frame(tmp_path, frame, stamp="open").rows(0, 250) for frame in frames)
    pd.testing.assert_frame_equal(before, after)


@pytest.mark.parametrize(
    ("last_row", "first_to_wait"),
    [("2024-03-13", "2024-03-15 04:00Z"), ("2024-03-08", "2024-03-12 04:00Z")],
)
def test_bars_wait_once_the_next_trading_day_is_overdue(tmp_path, last_row, first_to_wait):
    features = load_text(tmp_path, weekdays(last_row), **NEW_YORK)
    assert BARS["known_at"].iloc[features.covered] == pd.Timestamp(first_to_wait)
    assert features.waiting_for.startswith("f.csv ends with the row known at 2024-03-")
    complete = load_text(tmp_path, weekdays("2024-03-22"), **NEW_YORK)
    assert features.rows(0, features.covered).equals(complete.rows(0, features.covered))
    assert complete.waiting_for is None


def test_a_file_one_bar_short_holds_back_one_bar(tmp_path):
    features = load_frame(tmp_path, BARS[["known_at", "volume"]][:-1])
    assert features.covered == len(BARS) - 1
    assert features.waiting_for.endswith("1 bar waits.")


def test_repeated_rows_merge_and_of_a_batch_the_latest_counts(tmp_path):
    rows = ["2024-03-04,2024-03-05 09:00Z,2"] * 2 + ["2024-03-01,2024-03-05 09:00Z,1"]
    features = load_text(tmp_path, "\n".join(["ts,known_at,x", *rows]))
    assert set(everything(features)["x"].dropna()) == {2}


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        ("ts,x\n2024-03-05 09:00Z,1", {}, "does not say when its rows became known"),
        ("ts,x\n2024-03-05 09:00,1", {"stamp": "close"}, "f.csv.*timezone"),
        ("date,x\n2024-03-05,1", {}, "f.csv.*timezone"),
        ("ts,x\n2024-03-05 00:00-05:00,1", {"stamp": "close"}, "Set the `timezone`"),
        ("ts,x\n2024-03-05 05:00Z,1", {"stamp": "close"}, "set `timezone`"),
        ('known_at,x\n2024-03-05 09:00Z,"1,234"', {}, "'1,234' needs the `decimal` setting"),
        ("date,x\n2024-03-04,1\n2024-03-11,2", NEW_YORK, "more than a day apart"),
        ("ts,x\n2024-03-05 09:00Z,1", {"stamp": "open"}, "Set `period`"),
        ("known_at,x\n2024-03-05 09:00Z,1", {"known_time": "16:00"}, "stamped with a date"),
        ("a,x\n1,2", {}, "no column of times among 'a', 'x'"),
        ("day,x\n2024-03-05,1", {"time": "Day"}, "Did you mean 'day'"),
        ("ts,known_at\n2024-03-05,2024-03-05 09:00Z", {}, "no feature columns"),
        ("known_at,x\n", {}, "f.csv"),
        ("known_at,x\n2024-03-05 09:00Z,1\n,2", {}, "f.csv.*(row|line)"),
        ("known_at,x,x\n2024-03-05 09:00Z,1,2", {}, "'x'"),
        ("known_at,x,y\n2024-03-05 09:00Z,about 9,1", {}, "not numeric: 'x'"),
        ("known_at,x,y\n2024-03-05 09:00Z,ES,1", {}, r"not numeric: 'x' \(it holds 'ES'\)\."),
        ("known_at,x\n2024-03-05 09:00Z,1\n2024-03-05 09:00Z,2", {}, "two rows known at .* 'x'"),
    ],
)
def test_faults_are_named(tmp_path, text, settings, message):
    with pytest.raises(WfcvError, match=message):
        load_text(tmp_path, text, **settings)


def test_a_broken_parquet_file_is_named(tmp_path):
    (tmp_path / "f.parquet").write_bytes(b"PAR1 cut short")
    with pytest.raises(WfcvError, match=r"f\.parquet is damaged"):
        load("f.parquet", tmp_path, BARS)
