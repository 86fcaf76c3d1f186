"""A label that only waits for later bars is honest. One that reads them cannot pass for it."""

import numpy as np
import pandas as pd
import pytest

import wfcv_assets as wfcv
from wfcv_assets_tests.functions import examples
from wfcv_assets_tests.functions.examples import ahead, ends

BARS = wfcv.synthetic_bars(2, "1h")[60:150]
BARS = BARS.assign(session=wfcv.CME_GLOBEX.locate(BARS.index).day, rose=BARS.eval("close > open"))


def skipping_loop(bars, early=0):
    close, outcome, end = bars["close"].to_numpy(), np.full(len(bars), np.nan), [None] * len(bars)
    for row in range(len(bars) - 12):
        for later in range(row + 1, row + 13):
            if abs(move := close[later] / close[row] - 1) >= 0.004:
                break
        outcome[row], end[row] = move, bars.index[later - early]
    return pd.DataFrame({"outcome": outcome, "label_end": end}, bars.index)


def to_a_finished_close(bars):
    return examples.to_the_close(bars).where(bars["session"] != bars["session"].iloc[-1])


def ending_early(outcome):
    return lambda bars: pd.DataFrame({"outcome": outcome(bars), "label_end": ends(bars, 4)})


def test_a_loop_that_skips_its_last_rows_gets_the_labels_of_one_that_does_not():
    found, expected = wfcv.forward_returns(BARS, outcome=skipping_loop), examples.first_touch(BARS)
    assert found["outcome"].count() > skipping_loop(BARS)["outcome"].count()
    for column in ("outcome", "label_end"):
        assert found[column].dropna().to_dict() == expected[column].dropna().to_dict()


@pytest.mark.slow
def test_no_latest_label_rests_on_a_guess_that_the_session_goes_on():
    def within_a_session(bars):
        return skipping_loop(bars).where(bars["session"].shift(-12) == bars["session"])

    finished = BARS[BARS["session"] < BARS["session"].iloc[-1]]
    found = wfcv.forward_returns(finished, outcome=within_a_session)["outcome"]
    expected = within_a_session(BARS)["outcome"][finished.index]
    assert found.dropna().to_dict() == expected.dropna().to_dict()


@pytest.mark.slow
def test_a_label_may_wait_for_the_next_session():
    found = wfcv.forward_returns(BARS, outcome=to_a_finished_close)["outcome"]
    assert found.dropna().to_dict() == to_a_finished_close(BARS)["outcome"].dropna().to_dict()


@pytest.mark.parametrize(
    "function",
    [
        lambda bars: skipping_loop(bars, early=1),
        ending_early(lambda bars: np.sign(ahead(bars, 5))),
        ending_early(lambda bars: np.sign(bars["close"] - bars["open"]).shift(-5)),
        ending_early(lambda bars: (ahead(bars, 5).abs() // 0.002).clip(upper=1)),
        ending_early(lambda bars: bars["rose"].astype(float).shift(-5)),
        ending_early(lambda bars: ahead(bars, 4) * bars["volume"].shift(-5)),
        lambda bars: ending_early(lambda b: ahead(b, 4))(bars).where(ahead(bars, 5).abs() > 0.002),
    ],
)
def test_a_label_that_reads_what_it_waits_for_is_stopped(function):
    with pytest.raises(wfcv.WfcvError, match="looks ahead of its `label_end`"):
        wfcv.forward_returns(BARS, outcome=function)
