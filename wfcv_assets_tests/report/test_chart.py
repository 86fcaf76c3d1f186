from xml.etree import ElementTree

import numpy as np
import pytest

from wfcv_assets.report.axes import as_days, date_axis, number_axis
from wfcv_assets.report.chart import BLUE, Chart


@pytest.mark.parametrize(
    ("values", "marks"),
    [
        ([0, 9], ["0", "2", "4", "6", "8"]),
        ([-0.011, 0.012], ["-0.010", "-0.005", "0.000", "0.005", "0.010"]),
        ([0, 0, np.nan], ["-1.0", "-0.5", "0.0", "0.5", "1.0"]),
    ],
)
def test_numbers_are_marked_at_round_values(values, marks):
    assert [text for _, text in number_axis(np.array(values), 5).ticks] == marks


@pytest.mark.parametrize(
    ("last", "marks"),
    [
        ("2020-01-01", ["2019-12-31", "2020-01-01", "2020-01-02"]),
        ("2020-08-15", ["2020-01", "2020-04", "2020-07"]),
        ("2033-01-01", ["2020", "2025", "2030"]),
    ],
)
def test_dates_are_marked_at_whole_periods(last, marks):
    ticks = date_axis(as_days(["2020-01-01", last]), 3).ticks
    assert ticks == list(zip(as_days(marks), marks, strict=True))


def test_a_line_breaks_at_an_unknown_value_and_rises_up_the_page():
    chart = Chart("A <b> title")
    chart.line([0, 1, 2, 3], [1, 2, np.nan, 3], BLUE)
    svg = ElementTree.fromstring(chart.svg())
    strokes = svg.find(f"*[@stroke='{BLUE}']").get("d").split("M")[1:]
    heights = [[float(point.split()[1]) for point in stroke.split("L")] for stroke in strokes]
    [[first, second], [third]] = heights
    assert first > second > third
    assert "A <b> title" in svg.itertext()
