"""A label of the user's may read up to its `label_end`, and not a bar more."""

import numpy as np
import pandas as pd
import pytest

import wfcv_assets as wfcv
from wfcv_assets_tests.functions import examples
from wfcv_assets_tests.functions.examples import ahead, ends

BARS = wfcv.synthetic_bars(20, "1h")


def label(outcome, end=lambda bars: ends(bars, 4)):
    return lambda bars: pd.DataFrame({"outcome": outcome(bars), "label_end": end(bars)})


def one_bar_more_where(rows):
    return label(lambda bars: ahead(bars, 4).mask(rows(bars), ahead(bars, 5).fillna(0)))


def with_a_long_memory(bars):
    return ahead(bars, 4) / bars["close"].pct_change().abs().expanding().mean()


LEAKS = {
    "one bar": examples.ends_too_early,
    "no end at all": label(lambda bars: ahead(bars, 4), lambda bars: bars.index),
    "whole-sample scale": label(lambda bars: ahead(bars, 4) / bars["close"].diff().std()),
    "whole-sample rank": label(lambda bars: ahead(bars, 4).rank(pct=True)),
    "whole-sample clip": label(lambda bars: (x := ahead(bars, 4)).clip(upper=x.quantile(0.99))),
    "clock end in a closure": label(
        lambda bars: ahead(bars, 4), lambda bars: bars.index + pd.Timedelta("4h")
    ),
    "every 97th row": one_bar_more_where(lambda bars: np.arange(len(bars)) % 97 == 50),
    "one hour a week": one_bar_more_where(
        lambda bars: (bars.index.day_of_week == 2) & (bars.index.hour == 9)
    ),
    "only across one weekend": one_bar_more_where(
        lambda bars: bars.index == BARS[:"2023-03-04"].index[-5]
    ),
    "before large moves": one_bar_more_where(lambda bars: ahead(bars, 1).shift(-4).abs() > 0.008),
    "blanked by the bar after": label(
        lambda bars: ahead(bars, 4).mask(ahead(bars, 1).shift(-4) > 0.005)
    ),
    "rare, with a long memory": label(
        lambda bars: with_a_long_memory(bars).mask(bars.index.hour == 9, ahead(bars, 5))
    ),
    "unknown filled in": label(
        lambda bars: ahead(bars, 4).fillna(0),
        lambda bars: ends(bars, 4).fillna(bars.index.to_series()),
    ),
}
RARE = ("every 97th row", "one hour a week", "before large moves", "rare, with a long memory")
HONEST = [
    examples.first_touch,
    examples.to_the_close,
    pytest.param(examples.scaled_move, marks=pytest.mark.slow),
    pytest.param(label(with_a_long_memory), marks=pytest.mark.slow),
    pytest.param(label(lambda b: ahead(b, 4), lambda b: ends(b, 9)), marks=pytest.mark.slow),
    pytest.param(label(lambda b: ahead(b, 4).where(b["volume"] % 7 == 0)), marks=pytest.mark.slow),
    pytest.param(
        label(lambda b: b["close"][::-1].rolling(5).mean()[::-1] / b["close"] - 1),
        marks=pytest.mark.slow,
    ),
]


@pytest.mark.parametrize(
    "leak", [pytest.param(one, marks=[pytest.mark.slow] * (one in RARE)) for one in LEAKS]
)
def test_a_label_that_reads_past_its_end_is_stopped(leak):
    with pytest.raises(wfcv.WfcvError, match="looks ahead of its `label_end`: for the bar at 2023"):
        wfcv.forward_returns(BARS, outcome=LEAKS[leak])


@pytest.mark.parametrize("function", HONEST)
def test_an_honest_label_is_kept_as_it_is(function):
    bars = BARS[:400].assign(session=wfcv.CME_GLOBEX.locate(BARS.index[:400]).day)
    table, own = wfcv.forward_returns(bars, "2h", outcome=function), function(bars).dropna()
    assert table["outcome"].dropna().to_dict() == own["outcome"].to_dict()
    assert table["label_end"].dropna().to_dict() == own["label_end"].to_dict()
    plain = wfcv.forward_returns(bars, "2h").rename(columns={"label_end": "horizon_end"})
    pd.testing.assert_frame_equal(table[plain.columns], plain)


def test_the_horizon_follows_the_labels_and_an_entry_delay_moves_both():
    table = wfcv.forward_returns(BARS[:60], outcome=label(lambda b: ahead(b, 4)), entry_delay=2)
    plain = wfcv.forward_returns(BARS[:60], "4 bars", entry_delay=2)
    np.testing.assert_allclose(table["outcome"], plain["forward_return"])
    assert table["label_end"].equals(table["horizon_end"])


def test_an_input_is_cut_too():
    def of_es(rows):
        return lambda bars, es: label(lambda _: ahead(es, rows).reindex(bars.index))(bars)

    bars, inputs = BARS[:60], {"es": BARS, "unused": BARS}
    assert wfcv.forward_returns(bars, outcome=of_es(4), inputs=inputs)["outcome"].count() == 56
    with pytest.raises(wfcv.WfcvError, match="looks ahead"):
        wfcv.forward_returns(bars, outcome=of_es(5), inputs=inputs)


def test_a_label_that_runs_on_no_shorter_history_is_not_verified():
    with pytest.warns(UserWarning, match="<lambda> is not verified"):
        wfcv.forward_returns(BARS, outcome=lambda _: examples.ends_too_early(BARS))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda bars: ahead(bars, 4), "columns `outcome` and `label_end`.* It has 'close'"),
        (lambda bars: examples.scaled_move(bars).dropna(), "it has 35 rows for 60 bars"),
        (lambda bars: bars["Close"], r"failed at .*test_label_ends.py, line \d+: KeyError"),
        (label(lambda bars: "up"), "`outcome` must be numbers"),
        (label(lambda bars: ahead(bars, 4) / 0), "infinite on 56 of the bars"),
        (label(lambda bars: np.nan), "labels no bar"),
        (label(lambda bars: bars["close"], lambda bars: bars.index), "labels no bar"),
        (
            label(lambda bars: 1.0, lambda bars: ends(bars, 4).dt.tz_localize(None)),
            "timezone-aware",
        ),
        (label(lambda bars: 1.0, lambda bars: ends(bars, -1)), "before the label's own bar"),
        (label(lambda bars: np.random.default_rng().random(len(bars))), "not deterministic"),
        ("label.py:build", "only a project runs files"),
    ],
)
def test_faults_are_named(function, message):
    with pytest.raises(wfcv.WfcvError, match=message):
        wfcv.forward_returns(BARS[:60], outcome=function)
