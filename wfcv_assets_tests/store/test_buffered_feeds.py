"""Writers that pause inside a line, and those that merely end without a newline."""

import os

import pytest

from wfcv_assets.ingest import growing
from wfcv_assets.ingest.files import find_files
from wfcv_assets.ingest.settings import BarSettings
from wfcv_assets.store.parsed import read_bars_cached
from wfcv_assets_tests.ingest.examples import assert_same_bars, bars

BARS = bars()[["open", "high", "low", "close", "volume"]].assign(volume=1234)


def text(stop, start=0):
    return BARS[start:stop].to_csv().encode()


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Write a file, and read its folder while the writer pauses."""
    monkeypatch.setattr(growing, "_STILL_SECONDS", 0)
    (tmp_path / "raw").mkdir()

    def read(data, name="feed_2.csv"):
        (path := tmp_path / "raw" / name).write_bytes(data)
        os.utime(path, (1.72e9 + len(data),) * 2)
        return read_bars_cached(find_files("raw", tmp_path), BarSettings(), tmp_path / "parsed")

    return read


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
@pytest.mark.parametrize("history", [text(40), text(40)[:-3]], ids=["whole", "cut"])
def test_no_flush_has_its_cut_line_read(read, history, newline):
    read(history.replace(b"\n", newline))
    for stop, short in ((50, 3), (50, 2), (60, 1), (70, 2), (70, 2)):
        assert_same_bars(read(text(stop)[:-short].replace(b"\n", newline)), BARS[: stop - 1])
    assert_same_bars(read(text(70).replace(b"\n", newline)), BARS[:70])


@pytest.mark.parametrize(
    "before",
    [b"", text(0), text(49), text(40)[:-1], text(40)[:-5] + b"99", text(40)[:-5] + b"99999"],
    ids=["empty", "header", "one row typed", "newline first", "revised longer", "revised shorter"],
)
def test_a_finished_last_line_is_read_whatever_came_before(read, before):
    read(text(30, 10), "history.csv")
    read(before)
    assert_same_bars(read(text(50)[:-1]), BARS[:50])


def test_a_copy_that_stalled_loses_no_bar(read, monkeypatch):
    monkeypatch.setattr(growing, "FEED_BYTES", 1000)
    read(text(40)[:-3])
    assert_same_bars(read(text(100)[:-1]), BARS[:100])


def test_an_export_that_revises_its_last_line_is_not_held_to_be_a_feed(read):
    read(text(40)[:-4])
    read(text(40)[:-3])
    read(text(40)[:-5] + b"987")
    assert_same_bars(read(text(50)[:-1]), BARS[:50])


def test_a_finished_file_after_a_feed_loses_no_bar(read):
    read(text(40))
    read(text(50))
    assert_same_bars(read(text(60, 50)[:-1], "feed_3.csv"), BARS[:60])


def test_a_line_that_is_never_ended_is_named_once_later_files_pass_it(read):
    read(text(40))
    assert not read(text(50)[:-1]).summary.warnings()
    [warning] = read(text(100, 50), "later.csv").summary.warnings()
    assert "feed_2.csv" in warning
    assert not read(text(50)).summary.warnings()
