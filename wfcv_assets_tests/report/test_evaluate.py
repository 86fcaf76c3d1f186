import html
import re

import numpy as np
import pandas as pd
import pytest

from benchmarks.harness.markets import RULES, walk
from wfcv_assets import WfcvError, evaluate
from wfcv_assets.ingest.resample import resample_bars
from wfcv_assets_tests.report.pages import without_scripts

BARS = walk(0, 12, "1h", edge=1.0)
LONGS = RULES["momentum"](BARS, np.random.default_rng(0))
SPANNED = LONGS[LONGS.idxmax() :]


@pytest.mark.parametrize(
    "direction",
    [
        SPANNED.astype(float),
        SPANNED.astype("boolean").reindex(BARS.index),
        SPANNED.astype(object)[::-1],
        SPANNED.tz_convert("Asia/Tokyo"),
        SPANNED[SPANNED],
    ],
    ids=["floats", "nulls", "unsorted objects", "another zone", "signals alone"],
)
def test_each_form_of_the_same_signals_has_the_same_metrics(direction):
    expected = evaluate(SPANNED, BARS, "4h").metrics
    pd.testing.assert_frame_equal(evaluate(direction, BARS.reset_index(), "4h").metrics, expected)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"direction": LONGS * 0.5}, "not 0.5"),
        ({"direction": LONGS.map({True: "buy", False: "wait"})}, "not wait, buy"),
        ({"direction": LONGS.to_numpy()}, "must be a series"),
        ({"direction": LONGS[:0]}, "is empty"),
        ({"direction": LONGS.tz_localize(None)}, "timezone-aware"),
        ({"direction": LONGS.shift(freq="1h")}, "no bar opens"),
        ({"direction": pd.concat([LONGS, LONGS])}, "twice"),
        ({"bars": BARS.assign(close=np.inf)}, "infinite"),
        ({"direction": LONGS[LONGS.index.hour % 4 == 0]}, "whole steps of 4"),
        ({"direction": resample_bars(BARS, "5h")["close"] > 0}, "whole steps of 5h"),
        ({"direction": resample_bars(BARS, "12h")["close"] > 0}, "whole steps of 12h"),
        ({"direction": pd.Series(1, BARS.at_time("00:00").index)}, "made from larger bars"),
        ({"bars": BARS.assign(known_at=BARS.index.tz_localize(None))}, "timezone-aware"),
        ({"bars": BARS.assign(open="n/a")}, "must be numbers"),
        ({"bars": pd.concat([BARS, BARS], axis=1)}, "each named once"),
        ({"bars": pd.concat({"NQ": BARS}, axis=1)}, "one level"),
        ({"bars": BARS.assign(known_at=BARS.index)}, "after its `ts`"),
        ({"horizon": "90min"}, "not a whole number of bars"),
        ({"horizon": 4}, "horizon"),
        ({"trials": 0}, "trials"),
        ({"entry_delay": -1}, "entry_delay"),
        ({"returns": "log"}, "percent, points"),
    ],
)
def test_bad_input_is_explained(given, message):
    with pytest.raises(WfcvError, match=message):
        evaluate(**{"direction": LONGS, "bars": BARS, "horizon": "4h"} | given)


def test_opens_that_were_not_adjusted_with_the_closes_are_not_traded():
    unadjusted = BARS.assign(open=BARS["open"] * np.where(np.arange(len(BARS)) < 600, 1.1, 1))
    expected = evaluate(LONGS, BARS.drop(columns="open"), "4h").pooled
    assert evaluate(LONGS, unadjusted, "4h").pooled == expected


def test_signals_may_keep_to_a_schedule():
    for scheduled in (LONGS.at_time("15:00"), LONGS[LONGS.index.hour % 4 == 3]):
        assert evaluate(scheduled, BARS, "4h").pooled["signals"] == scheduled.sum()


def test_prices_may_be_capitalised_or_text():
    typed = BARS[["open", "close"]].astype(str).rename(columns=str.title)
    assert evaluate(LONGS, typed, "4h").pooled == evaluate(LONGS, BARS, "4h").pooled


def test_the_running_total_ends_at_the_sum_of_the_signals():
    found = evaluate(LONGS[:-10], BARS, "4h")
    totals = [found.pooled[name] * found.pooled["signals"] for name in found.curve]
    assert found.curve.iloc[[0, -1]].to_numpy().ravel() == pytest.approx([0, 0, *totals])


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    ("direction", "bars"),
    [
        (LONGS, BARS),
        (LONGS & False, BARS),
        (LONGS | True, BARS["close"]),
        (LONGS[-1:] | True, BARS),
        (LONGS, BARS.assign(open=1.0, close=1.0)),
    ],
    ids=["usual", "no signal", "always on", "no outcome", "flat prices"],
)
def test_it_writes_a_page_and_shows_itself_in_a_notebook(tmp_path, direction, bars):
    found = evaluate(direction, bars, "4h")
    found.to_html(tmp_path / "signals.html")
    page = (tmp_path / "signals.html").read_text(encoding="utf-8")
    assert found.headline in html.unescape(page)
    assert not re.search(r"\b(nan|inf|None)\b", without_scripts(page))
    assert found.headline in found._repr_html_()
    assert repr(found).startswith(found.headline)
