"""A file whose dates do not show their order, beside files that do."""

import pytest

from wfcv_assets.errors import WfcvError
from wfcv_assets.ingest import growing
from wfcv_assets.ingest.files import find_files
from wfcv_assets.ingest.read import read_bars
from wfcv_assets.ingest.settings import BarSettings
from wfcv_assets.store import parsed
from wfcv_assets_tests.ingest.examples import NEW_YORK, assert_same_bars, bars

BARS = bars(9).tz_convert(NEW_YORK)
MDY, DMY = "%m/%d/%Y %H:%M", "%d/%m/%Y %H:%M"
SETTINGS = BarSettings(timezone=NEW_YORK)


def text(first, last, form, **options):
    frame = BARS.loc[f"2024-{first}" : f"2024-{last}"]
    return frame.set_axis(frame.index.strftime(form).rename("time")).to_csv(**options)


def assert_reaches(reading, last):
    assert_same_bars(reading, BARS[: f"2024-{last}"].tz_convert("UTC"))


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Write some files, and read the folder through the cache, which must change nothing."""
    monkeypatch.setattr(growing, "_STILL_SECONDS", 0)
    (tmp_path / "raw").mkdir()

    def read(**texts):
        for name, content in texts.items():
            (tmp_path / f"raw/{name}.csv").write_text(content)
        paths = find_files("raw", tmp_path)
        cached = parsed.read_bars_cached(paths, SETTINGS, tmp_path / "parsed")
        assert cached.bars.equals(read_bars(paths, SETTINGS).bars)
        return cached

    return read


@pytest.mark.parametrize("form", [MDY, DMY])
def test_new_files_take_the_order_of_the_history(read, form):
    read(z=text("01-14", "01-31", form))
    read(b=text("02-01", "02-01", form))
    assert_reaches(read(b=text("02-01", "02-09", form)), "02-09")
    assert_reaches(read(a=text("02-11", "02-12", form)), "02-12")
    assert_reaches(read(a=text("02-11", "02-14", form)), "02-14")


def test_an_unchanged_unclear_file_is_not_parsed_again(read, monkeypatch):
    read(a=text("01-14", "01-31", MDY), b=text("02-01", "02-01", MDY))
    monkeypatch.delattr(parsed, "parse_contents")
    read()


@pytest.mark.parametrize(
    "texts",
    [
        {"c": text("01-14", "01-16", DMY)},
        {"b": text("02-01", "02-01", "%m.%d.%Y %H:%M")},
        {"b": text("02-01", "02-01", MDY, columns=["close"])},
        {"b": text("02-05", "02-05", DMY)},
        {"b": text("02-01", "02-01", DMY)},
        {"a": text("01-14", "01-31", DMY)},
        {"a": text("01-14", "01-31", "%Y/%m/%d %H:%M")},
    ],
    ids=["both orders", "other marks", "other columns", "gap", "past", "proof flips", "proof gone"],
)
def test_real_doubt_is_an_error_whatever_was_cached(read, texts):
    read(a=text("01-14", "01-31", MDY), b=text("02-01", "02-01", MDY))
    with pytest.raises(WfcvError, match=r"b\.csv: the order of day and month"):
        read(**texts)


def test_a_borrowed_order_may_not_land_on_a_day_that_another_file_holds(read):
    read(a=text("01-14", "01-31", MDY), b=text("02-01", "02-01", MDY))
    with pytest.raises(WfcvError, match=r"c\.csv: the order of day and month"):
        read(c=text("02-01", "02-01 02:00", MDY))


def test_contracts_may_run_side_by_side(read):
    read(NQH24=text("01-14", "01-31", MDY), NQH24_2=text("02-01", "02-02", MDY))
    assert_reaches(read(NQM24=text("02-01", "02-01 02:00", MDY)), "02-02")


@pytest.mark.parametrize("header", [True, False])
def test_an_unclear_first_row_may_be_half_written(read, header):
    read(a=text("01-14", "01-31", MDY, header=header))
    new = "\n".join(text("02-01", "02-01", MDY, header=header).splitlines()[: 1 + header])
    for end in range(new.rfind("\n") + 1, new.rfind(",") - 8, 3):
        assert_reaches(read(b=new[:end]), "01-31")
    assert_reaches(read(b=new + "\n"), "02-01 00:00")
