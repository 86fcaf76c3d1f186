import os

import numpy as np
import pandas as pd
import pytest

from wfcv_assets.errors import WfcvError
from wfcv_assets.ingest import read as read_module
from wfcv_assets.ingest.files import find_files
from wfcv_assets.ingest.tables import read as tables_module
from wfcv_assets_tests.ingest.examples import (
    advice_in,
    assert_same_bars,
    bars,
    read,
    read_as_advised,
    saved,
    sessions_of,
)

BARS = bars()


def test_files_are_found_without_the_strays(tmp_path):
    wanted = ["raw/2023/a.csv", "raw/b [1].txt"]
    strays = ["README.txt", "metadata.json", ".a.csv", "a.csv.part", ".git/a.csv", "out/a.csv"]
    for name in wanted + [f"raw/{name}" for name in strays]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    for pattern in ("raw", "raw/**/*", str(tmp_path / "r*")):
        found = find_files(pattern, tmp_path, exclude=tmp_path / "raw/out")
        assert found == [tmp_path / name for name in wanted]
    assert find_files(wanted[1], tmp_path) == [tmp_path / wanted[1]]
    with pytest.raises(WfcvError, match="matches no file"):
        find_files("raw/*.parquet", tmp_path)


def test_files_with_no_bars_are_named_and_skipped(tmp_path):
    saved(BARS, tmp_path / "a.csv")
    (tmp_path / "notes.txt").write_text("Bought on 2024-01-05, for 20 dollars.\n")
    (tmp_path / "empty.csv").touch()
    (tmp_path / "rolls.csv").write_text("date,gap\n2024-03-11,250\n")
    reading = read(tmp_path)
    assert_same_bars(reading, BARS)
    assert reading.summary.facts()["Stray files"] == "3"
    assert "rolls.csv" in reading.summary.warnings()[-1]


def test_the_same_bar_twice_is_one_bar(tmp_path):
    reading = read(saved(pd.concat([BARS, BARS[5:6]]), tmp_path / "a.csv"))
    assert_same_bars(reading, BARS)
    assert reading.summary.duplicates == 1


def test_two_different_bars_in_one_file_are_an_error(tmp_path):
    path = saved(pd.concat([BARS, BARS[5:6] + 1]), tmp_path / "a.csv")
    with pytest.raises(WfcvError, match=r"a\.csv has two different bars for 2024-01-15 04:00"):
        read(path)


def test_the_file_that_ends_later_wins(tmp_path):
    saved(BARS[50:], tmp_path / "a.csv")
    saved(pd.concat([BARS[:69], BARS[69:70] + 1]), tmp_path / "b.csv")
    reading = read(tmp_path)
    assert_same_bars(reading, BARS)
    assert (reading.summary.duplicates, reading.summary.revised) == (19, 1)


def test_files_that_disagree_throughout_are_an_error(tmp_path):
    saved(BARS[:70], tmp_path / "a.csv")
    saved(BARS[50:] * 2, tmp_path / "b.csv")
    with pytest.raises(WfcvError, match=r"a\.csv and .*b\.csv disagree on 20 of the 20"):
        read(tmp_path)


def test_a_bar_that_was_still_forming_is_set_aside(tmp_path):
    path = saved(BARS, tmp_path / "a.csv")
    os.utime(path, (BARS.index[-1].timestamp() + 600,) * 2)
    reading = read(path)
    assert_same_bars(reading, BARS[:-1])
    assert reading.summary.forming == 1
    os.utime(path, (0, 0))
    assert_same_bars(read(path), BARS)


@pytest.mark.parametrize("sizes", [("5min", "1h"), ("1h", "5min")])
@pytest.mark.parametrize("one_file", [True, False])
def test_mixed_bar_sizes_are_an_error(tmp_path, sizes, one_file):
    frames = [bars(2, sizes[0]), bars(1, sizes[1], "2024-01-28")]
    for number, frame in enumerate([pd.concat(frames)] if one_file else frames):
        saved(frame, tmp_path / f"{number}.csv")
    with pytest.raises(WfcvError, match="cannot be mixed"):
        read(tmp_path)


def test_daily_bars_among_hourly_ones_are_an_error(tmp_path):
    saved(BARS, tmp_path / "a.csv")
    saved(BARS.groupby(sessions_of(BARS).rename("date")).last()[:3], tmp_path / "b.csv")
    with pytest.raises(WfcvError, match="cannot be mixed"):
        read(tmp_path)


@pytest.mark.parametrize("share", [0.7, 0.15])
def test_bars_with_no_trade_may_be_left_out(tmp_path, share):
    frame = bars(1, "1min").sample(frac=share, random_state=0).sort_index()
    reading = read(saved(frame, tmp_path / "a.csv"))
    assert_same_bars(reading, frame)
    assert reading.bar_size == pd.Timedelta(minutes=1)


@pytest.mark.parametrize(("grain", "mean"), [("ms", 20), ("s", 40), ("min", 20), ("min", 400)])
def test_tick_and_volume_bars_are_refused_by_name(tmp_path, grain, mean):
    frame = bars(1, "15min").assign(volume=1000)
    seconds = np.random.default_rng(0).exponential(mean, len(frame)).cumsum()
    times = (frame.index[0] + pd.to_timedelta(seconds, "s")).floor(grain).rename("time")
    with pytest.raises(WfcvError, match=r"ick bars(,| and) volume bars"):
        read(saved(frame.set_axis(times), tmp_path / "a.csv"))


def test_holes_and_spikes_are_reported(tmp_path):
    frame = pd.concat([bars(1), bars(4)["2024-02-04":]])
    frame = frame - np.outer(frame.index >= "2024-02-04", [1, 1, 1, 1, 0]) * (
        frame["open"].iloc[115] - frame["close"].iloc[114]
    )
    frame.loc["2024-01-17 12:00Z", ["high", "close"]] *= 1.07
    holes, spikes = read(saved(frame, tmp_path / "a.csv")).summary.warnings()
    assert "10 sessions between 2024-01-19 21:00 UTC and 2024-02-04 23:00 UTC" in holes
    assert "Prices leap at 2024-01-17 12:00 UTC." in spikes


@pytest.mark.parametrize(
    ("module", "limit", "name"),
    [
        (read_module, "MAX_BYTES", "a.csv"),
        (read_module, "MAX_ROWS", "a.csv"),
        (tables_module, "MAX_ROWS", "a.parquet"),
        (tables_module, "MAX_TEXT_BYTES", "a.csv.gz"),
    ],
)
def test_limits(tmp_path, monkeypatch, module, limit, name):
    monkeypatch.setattr(module, limit, 100)
    with pytest.raises(WfcvError, match="over the limit"):
        read(saved(BARS, tmp_path / name))


@pytest.mark.parametrize("quotes", ["ES 03-24.Bid.txt", "ES 03-24.Ask.txt", "bid/ES 03-24.txt"])
def test_quotes_beside_trades_are_passed_over(tmp_path, quotes):
    saved(BARS[:-1], tmp_path / "ES 03-24.Last.txt")
    saved(BARS - 0.25, tmp_path / quotes)
    reading = read(tmp_path)
    assert_same_bars(reading, BARS[:-1])
    assert "beside files of trades" in reading.summary.warnings()[0]


def test_bids_and_asks_are_not_one_series(tmp_path):
    saved(BARS, tmp_path / "es_bid.csv")
    saved(BARS + 0.25, tmp_path / "es_ask.csv")
    with pytest.raises(WfcvError, match="ask and bid prices"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("name", "rows", "stands"),
    [
        ("a.csv", slice(-3, None), True),
        ("z.csv", slice(50, 53), False),
        ("fix.csv", slice(50, 60), True),
    ],
)
def test_who_wins_an_overlap_is_said_and_ignores_modification_times(tmp_path, name, rows, stands):
    corrected = BARS.copy()
    corrected.iloc[rows] += 1
    paths = [saved(BARS, tmp_path / "main.csv"), saved(corrected[rows], tmp_path / name)]
    for newest in paths:
        os.utime(newest, (1.75e9, 1.75e9 + paths.index(newest)))
        os.utime(paths[paths.index(newest) - 1], (1.74e9, 1.74e9))
        reading = read(tmp_path)
        assert_same_bars(reading, corrected if stands else BARS)
    [said] = reading.summary.warnings()
    assert said.startswith(f"{paths[stands]} revises")
    assert_same_bars(read(tmp_path, **advice_in(said)[0]), BARS if stands else corrected)


def test_a_long_correction_is_taken_once_it_is_named(tmp_path):
    corrected = pd.concat([BARS[:50], BARS[50:70] + 1, BARS[70:]])
    saved(BARS, tmp_path / "a.csv")
    saved(corrected[50:70], tmp_path / "b.csv")
    assert_same_bars(read_as_advised(tmp_path), corrected)


@pytest.mark.parametrize("columns", [["close"], ["close", "volume"], ["close", "symbol"]])
def test_a_last_line_cut_anywhere_is_left_out_or_unconfirmed(tmp_path, columns):
    text = BARS.assign(symbol="NQH24")[columns].to_csv()
    for end in range(text.rindex("\n", 0, -1) + 2, len(text)):
        (tmp_path / "a.csv").write_text(text[:end])
        reading = read(tmp_path)
        assert len(reading.bars) >= len(BARS) - 1
        assert reading.bars["close"].iloc[-1] > 9000
        whole = len(reading.bars) == len(BARS)
        assert reading.unconfirmed_from == (reading.bars["known_at"].iloc[-1] if whole else None)
    assert_same_bars(reading, BARS, ["close"])
    (tmp_path / "a.csv").write_text(text)
    assert read(tmp_path).unconfirmed_from is None


def test_advice_tells_apart_files_of_one_name(tmp_path):
    saved(BARS, tmp_path / "main/NQ.csv")
    saved(BARS[50:70] + 1, tmp_path / "again/NQ.csv")
    assert read_as_advised(tmp_path).bars["close"].iloc[50] == BARS["close"].iloc[50] + 1
