"""A rule or a label that is free of look-ahead, but teaches the wrong thing, draws a warning."""

import pandas as pd
import pytest

import wfcv_assets as wfcv
from wfcv_assets.targets.doubts import doubts_about_events, doubts_about_labels, moves_to
from wfcv_assets.targets.task import Task
from wfcv_assets_tests.functions.examples import ahead, breakout, ends

BARS = wfcv.synthetic_bars(12, "1h")
MOVE, SIDES = ahead(BARS, 4), breakout(BARS)
ROSE = (MOVE > 0).astype(float).where(MOVE.notna())


def labels(outcome):
    return pd.DataFrame({"outcome": outcome, "label_end": ends(BARS, 4)})


@pytest.mark.parametrize(
    ("outcome", "side", "events", "expected"),
    [
        (MOVE, "rule", SIDES, None),
        (2 * ROSE - 1, "short", None, None),
        (ROSE, "long", None, None),
        (ROSE, "rule", SIDES.clip(lower=0), None),
        (1 + MOVE, "short", None, None),
        (MOVE.abs(), "long", None, None),
        (MOVE.where(SIDES != 0), "rule", SIDES, None),
        (MOVE * SIDES, "rule", SIDES, "high where prices fell after a short event"),
        (-MOVE, "short", None, "high where prices fell, so"),
        (ROSE, "rule", SIDES, "never negative"),
        (1 + MOVE, "rule", SIDES, "never negative"),
        (ROSE, "short", None, "never negative"),
        (MOVE.where(SIDES != 0).shift(-1), "rule", SIDES, "of the events have no `outcome`"),
    ],
)
def test_labels(outcome, side, events, expected):
    rows = labels(outcome) if events is None else labels(outcome).assign(event=events)
    moves = moves_to(rows["label_end"], BARS["close"])
    doubts = doubts_about_labels(rows, Task.parse({"side": side}), moves)
    assert [expected in doubt for doubt in doubts] == [True] * bool(expected)


@pytest.mark.parametrize(
    ("events", "side", "expected"),
    [
        (SIDES, "both", None),
        (SIDES != 0, "both", None),
        (SIDES != 0, "short", None),
        (SIDES.abs(), "long", None),
        (SIDES.abs(), "rule", None),
        (SIDES, "long", "leaves out"),
        (SIDES, "short", "leaves out"),
        (SIDES.abs(), "both", "every signal is long"),
    ],
)
def test_events(events, side, expected):
    doubts = doubts_about_events(events, side, "rule")
    assert [expected in doubt for doubt in doubts] == [True] * bool(expected)
