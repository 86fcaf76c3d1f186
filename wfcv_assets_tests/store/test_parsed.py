import os
import shutil

import pandas as pd
import pytest

from wfcv_assets.ingest.files import find_files
from wfcv_assets.ingest.parse import parse_contents
from wfcv_assets.ingest.read import read_bars
from wfcv_assets.ingest.settings import BarSettings
from wfcv_assets.store import parsed
from wfcv_assets_tests.ingest.examples import bars, saved

BARS = bars()


@pytest.fixture
def parsed_names(tmp_path, monkeypatch):
    """Read through the cache, check the result against a plain read, and say what was parsed."""
    saved(BARS[:40], tmp_path / "raw/NQH24.csv")
    saved(BARS[40:80], tmp_path / "raw/NQM24.zip")
    (tmp_path / "raw/notes.txt").write_text("No bars here.\n")

    def read(**values):
        names, paths, settings = [], find_files("raw", tmp_path), BarSettings(**values)

        def spy(contents, settings):
            names.append(contents.path.stem)
            return parse_contents(contents, settings)

        monkeypatch.setattr(parsed, "parse_contents", spy)
        cached = parsed.read_bars_cached(paths, settings, tmp_path / "cache")
        plain = read_bars(paths, settings)
        pd.testing.assert_frame_equal(cached.bars, plain.bars, check_exact=True)
        assert cached.summary.facts() == plain.summary.facts()
        return names

    assert read() == ["NQH24", "NQM24", "notes"]
    return read


def test_only_new_and_changed_files_are_parsed(tmp_path, parsed_names):
    assert parsed_names() == []
    saved(BARS[80:], tmp_path / "raw/NQU24.csv")
    saved(BARS[:40] + 1, tmp_path / "raw/NQH24.csv")
    assert parsed_names() == ["NQH24", "NQU24"]


def test_only_settings_that_affect_parsing_parse_again(parsed_names):
    assert parsed_names(returns="points") == []
    assert len(parsed_names(timezone="UTC")) == 3


def test_damaged_and_deleted_entries_are_rebuilt(tmp_path, parsed_names):
    flipped, emptied, deleted = (tmp_path / "cache").iterdir()
    data = bytearray(flipped.read_bytes())
    data[len(data) // 2] ^= 1
    flipped.write_bytes(data)
    emptied.write_bytes(b"")
    deleted.unlink()
    assert len(parsed_names()) == 3
    assert parsed_names() == []


def test_entries_of_vanished_files_are_removed(tmp_path, parsed_names):
    (tmp_path / "raw/NQM24.zip").unlink()
    assert parsed_names() == []
    assert len(list((tmp_path / "cache").iterdir())) == 2


@pytest.mark.parametrize("was_forming", [True, False])
def test_a_copy_or_a_touch_settles_no_bar_and_unsettles_none(tmp_path, was_forming):
    def last_bar(root):
        paths = find_files("raw", root)
        return parsed.read_bars_cached(paths, BarSettings(), root / "cache").bars.index[-1]

    during = (BARS.index[-1].timestamp() + 600,) * 2
    path = saved(BARS, tmp_path / "a/raw/bars.csv")
    os.utime(path, during) if was_forming else path.touch()
    assert last_bar(tmp_path / "a") == BARS.index[-1 - was_forming]
    shutil.copytree(tmp_path / "a", tmp_path / "b", copy_function=shutil.copyfile)
    os.utime(path, during)
    assert last_bar(tmp_path / "a") == last_bar(tmp_path / "b") == BARS.index[-1 - was_forming]
    saved(BARS + 1, path)
    assert last_bar(tmp_path / "a") == BARS.index[-1]
