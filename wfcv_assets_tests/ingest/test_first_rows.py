"""A new file whose first rows are being written, beside a history."""

import pytest

from wfcv_assets_tests.ingest.examples import PRICES, assert_same_bars, bars, read

BARS = bars()[:31]
LAYOUTS = {
    "iso": ("%Y-%m-%d %H:%M:%S", ",", [*PRICES, "volume"]),
    "no volume": ("%m/%d/%Y %H:%M", ",", PRICES),
    "date and time": ("%m/%d/%Y,%H:%M", ",", [*PRICES, "volume"]),
    "compact": ("%Y%m%d %H%M%S", ";", [*PRICES, "volume"]),
    "closes": ("%Y-%m-%d %H:%M", "\t", ["close"]),
}


def text(frame, layout, header):
    form, mark, columns = LAYOUTS[layout]
    label = "date,time" if "," in form else "time"
    frame = frame[columns].set_axis(frame.index.strftime(form))
    return frame.to_csv(sep=mark, header=header, index_label=label).replace('"', "")


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("rows", [1, 2])
@pytest.mark.parametrize("step", [13, pytest.param(1, marks=pytest.mark.slow)])
def test_a_new_file_may_pause_anywhere_in_its_first_rows(tmp_path, layout, header, rows, step):
    (tmp_path / "a.csv").write_text(text(BARS[:-rows], layout, header))
    new = text(BARS[-rows:], layout, header).rstrip()
    last_cell = new.rfind(LAYOUTS[layout][1])
    start = 0 if rows == step == 1 else new.rfind("\n") + 1
    for end in (*range(start, len(new), step), last_cell + 1, last_cell + 2, len(new)):
        (tmp_path / "b.csv").write_text(new[:end])
        reading = read(tmp_path, timezone="UTC")
        if end > last_cell and len(reading.bars) == len(BARS):  # a cut number may look whole
            assert reading.unconfirmed_from is not None
        else:
            assert_same_bars(reading, BARS[:-1], LAYOUTS[layout][2])
    assert_same_bars(reading, BARS, LAYOUTS[layout][2])


def test_one_row_under_a_title_needs_no_newline(tmp_path):
    (tmp_path / "a.csv").write_text(BARS[:-1].to_csv())
    (tmp_path / "b.csv").write_text("Exported bars\n" + BARS[-1:].to_csv().rstrip())
    assert_same_bars(read(tmp_path), BARS)
