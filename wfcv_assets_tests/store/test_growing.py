"""Files that are being written while they are read."""

import os
import threading
import time

import numpy as np
import pandas as pd
import pytest

from wfcv_assets.errors import WfcvError
from wfcv_assets.ingest import appending, growing
from wfcv_assets.ingest.files import find_files
from wfcv_assets.ingest.read import read_bars
from wfcv_assets.ingest.settings import BarSettings
from wfcv_assets.store import parsed
from wfcv_assets.store.following import followed
from wfcv_assets_tests.ingest.examples import bars

BARS = bars(2, "15min")
TEXT = BARS.to_csv().encode()
LINES = TEXT.splitlines(keepends=True)


class Feed:
    def __init__(self, root):
        self.root, self.path = root, root / "raw/feed.csv"
        self.path.parent.mkdir()

    def add(self, *lines):
        with self.path.open("ab") as file:
            file.write(b"".join(lines))

    def read(self, **settings):
        paths = find_files("raw", self.root)
        return parsed.read_bars_cached(paths, BarSettings(**settings), self.root / "parsed")

    def is_followed(self):
        return followed(self.root, [self.path]) == {self.path}


@pytest.fixture
def feed(tmp_path):
    return Feed(tmp_path)


def outcome(read):
    """All that a user could see of a read."""
    try:
        reading = read()
    except WfcvError as error:
        return str(error)
    summary = reading.summary
    digest = pd.util.hash_pandas_object(reading.bars).sum()
    return digest, summary.facts(), summary.warnings(), reading.unconfirmed_from


def _dated(form):
    def write(frame):
        local = frame.index.tz_convert("America/New_York").strftime(form)
        return frame.set_axis(local.rename("time")).to_csv()

    return write


def _rolling(frame):
    names = np.where(np.arange(len(frame)) < len(frame) * 0.8, "NQH4", "NQM4")
    return frame.assign(symbol=names).to_csv()


WRITERS = {
    "plain": pd.DataFrame.to_csv,
    "european": lambda frame: frame.to_csv(sep=";", decimal=",", lineterminator="\r\n"),
    "month first": _dated("%m/%d/%Y %H:%M"),
    "contracts": _rolling,
    "newest first": lambda frame: frame[::-1].to_csv(),
}


def _mishap(lines, at, rng):
    """What a feed may write in place of line `at`."""
    mark = b";" if b";" in lines[0] else b","
    cells = lines[at].split(mark)
    choices = [
        lines[0],
        b"Downloaded from a vendor\n",
        lines[at - 1] + lines[at],
        mark.join([cells[0], *[b""] * (len(cells) - 1)]) + b"\n",
        mark.join([*cells[:2], cells[2].replace(b"1", b"91", 1), *cells[3:]]),
        mark.join([*cells[:4], b"oops", *cells[5:]]),
        mark.join(cells[:3]) + b"\n",
    ]
    return choices[rng.integers(len(choices))]


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 12))]
)
def test_a_file_read_as_it_grows_equals_a_fresh_read(feed, monkeypatch, writer, seed):
    monkeypatch.setattr(appending, "CONTEXT_BYTES", 3000)
    monkeypatch.setattr(parsed, "_MOST_APPENDED_BYTES", 4000)
    rng, settings = np.random.default_rng([seed, len(writer)]), {"timezone": "America/New_York"}
    lines = WRITERS[writer](BARS).encode().splitlines(keepends=True)
    ends = np.sort(rng.choice(range(500, len(lines)), 7, replace=False))
    for start, end in zip([0, *ends], ends, strict=False):
        mishap = start and rng.random() < 0.3
        feed.add(
            *lines[start : end - 1], _mishap(lines, end - 1, rng) if mishap else lines[end - 1]
        )
        fresh = outcome(lambda: read_bars([feed.path], BarSettings(**settings)))
        assert outcome(lambda: feed.read(**settings)) == fresh


def test_only_the_new_lines_of_a_long_file_are_parsed(feed, monkeypatch):
    monkeypatch.setattr(appending, "CONTEXT_BYTES", 3000)
    feed.add(*LINES[:-5])
    feed.read()
    with monkeypatch.context() as patch:
        patch.delattr(parsed, "parse_contents")
        feed.add(LINES[-5])
        assert feed.read().bars.index[-1] == BARS.index[-5]
    revised = LINES[400].replace(b",", b",1", 5).replace(b",1", b",", 4)
    feed.path.write_bytes(b"".join([*LINES[:400], revised, *LINES[401:]]))
    assert feed.read().bars["volume"].iloc[399] > BARS["volume"].iloc[399]


@pytest.mark.parametrize("newline", [b"\n", b"\r"])
def test_a_feeds_cut_line_is_never_read(feed, newline):
    for lines in (LINES[:-2], LINES[-2:-1]):
        feed.add(b"".join(lines).replace(b"\n", newline))
        whole = feed.read().bars
    for piece in (LINES[-1][:9], LINES[-1][9:-2], LINES[-1][-2:-1], b""):
        feed.add(piece)
        reading = feed.read()
        assert reading.bars.equals(whole)
        assert reading.summary.facts()["Bars set aside"] == "1 half written"
        assert not reading.summary.warnings()
    feed.add(newline)
    assert feed.read().bars.equals(read_bars([feed.path], BarSettings()).bars)


def test_an_export_with_no_last_newline_loses_no_bar_however_often_it_grows(feed):
    for count in (300, 400, 500):
        feed.path.write_bytes(b"".join(LINES[: count + 1]).rstrip())
        os.utime(feed.path, (time.time() - 60,) * 2)
        assert len(feed.read().bars) == count


@pytest.fixture
def while_waiting(monkeypatch):
    """Has the writer take its next step whenever the reader waits for it."""
    steps = []
    monkeypatch.setattr(growing.time, "sleep", lambda _: steps and steps.pop(0)())
    monkeypatch.setattr(growing, "_STILL_SECONDS", 60)
    return steps


def test_a_file_first_seen_in_mid_line_is_read_to_its_last_whole_one(feed, while_waiting):
    feed.add(*LINES[:-2], LINES[-2][:-2])
    while_waiting.append(lambda: feed.add(LINES[-2][-2:], LINES[-1][:-2]))
    reading = feed.read()
    assert reading.bars["volume"].tolist() == BARS["volume"][:-1].tolist()
    assert reading.unconfirmed_from is None


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_a_rewrite_in_place_is_waited_for(feed, while_waiting, suffix):
    def content(frame):
        return frame.to_csv().encode() if suffix == ".csv" else frame.to_parquet()

    feed.path = feed.path.with_suffix(suffix)
    feed.add(content(BARS[:-1]))
    feed.read()
    new = content(BARS)
    cuts = len(b"".join(LINES[:100])), len(b"".join(LINES[:102]))
    feed.path.write_bytes(new[: cuts[0]])
    assert not feed.is_followed()
    while_waiting += [lambda: feed.add(new[slice(*cuts)]), lambda: feed.add(new[cuts[1] :])]
    assert len(feed.read().bars) == len(BARS)


def test_a_line_added_during_the_read_is_neither_forming_nor_missed(feed, monkeypatch):
    feed.add(*LINES[:-1])
    os.utime(feed.path, (BARS.index[-1].timestamp(),) * 2)
    fstat = os.fstat

    def stat_then_add(file):
        monkeypatch.undo()
        stat = fstat(file)
        feed.add(LINES[-1])
        return stat

    monkeypatch.setattr(growing.os, "fstat", stat_then_add)
    assert len(feed.read().bars) == len(BARS)


def test_which_files_can_be_followed(feed, monkeypatch):
    feed.add(*LINES[:100])
    assert feed.is_followed()
    (other := feed.path.with_name("other.csv")).write_bytes(TEXT)
    assert followed(feed.root, [feed.path, other]) == set()  # a batch that is being copied
    other.unlink()
    feed.read()
    feed.add(*LINES[100:200], LINES[200][:9])
    assert feed.is_followed()
    feed.path.write_bytes(b"".join([LINES[0], *LINES[2:]]))
    assert not feed.is_followed()
    BARS.to_csv(feed.path, compression="gzip")
    assert not feed.is_followed()
    BARS.to_parquet(feed.path)
    assert feed.is_followed()


def test_a_long_new_file_is_followed_once_it_grows_like_a_feed(feed):
    def add(text, at):
        feed.add(text)
        os.utime(feed.path, (at, at))
        return feed.is_followed()

    assert not add(TEXT * 10, at=1000)
    assert not add(TEXT * 10, at=1001)
    assert not add(b"", at=1001)
    assert add(LINES[-1], at=1002)


@pytest.mark.parametrize(("first", "is_followed"), [(1, False), (600, True)])
def test_a_feed_that_begins_its_file_afresh_is_no_slow_rewrite(feed, first, is_followed):
    feed.add(*LINES[:600])
    feed.read()
    feed.path.write_bytes(b"".join([LINES[0], *LINES[first : first + 20]]))
    assert not feed.is_followed()
    feed.add(LINES[first + 20])
    assert feed.is_followed() == is_followed


@pytest.mark.thorough
def test_every_read_of_a_file_that_is_written_in_scraps_gives_true_bars(feed):
    feed.add(*LINES[:300])
    rest, true = b"".join(LINES[300:]), BARS[["close", "volume"]].to_numpy()

    def write():
        for at in range(0, len(rest), 37):
            feed.add(rest[at : at + 37])
            time.sleep(0.002)

    (writer := threading.Thread(target=write)).start()
    while writer.is_alive():
        read = feed.read().bars[["close", "volume"]].to_numpy()
        assert np.array_equal(read, true[: len(read)])
    assert len(feed.read().bars) == len(BARS)
