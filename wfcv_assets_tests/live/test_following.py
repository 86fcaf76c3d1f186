"""Each kind of experiment, followed bar by bar into a new fold, and then run."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pytest

from wfcv_assets import Live, WfcvError, synthetic_bars
from wfcv_assets_tests.live import trader
from wfcv_assets_tests.sandbox import HISTORY, Sandbox, daily_bars

CODE = """
import numpy as np
import pandas as pd

def features(bars, other):
    theirs = other["close"].reindex(bars.index, method="ffill")
    slow = bars["close"].ewm(span=500).mean()
    return pd.DataFrame({"slow": slow, "spread": bars["close"] / theirs})

def rule(bars):
    return np.sign(bars["close"].diff(3)).where(bars["volume"] > bars["volume"].shift(), 0)

def label(bars):
    ends = bars.index.to_series().shift(-4)
    return pd.DataFrame({"outcome": bars["close"].pct_change(4).shift(-4), "label_end": ends})
"""
BOTH = {"side": "both", "target": "return"}
OWN_FEATURES = ["builtin", {"function": "my.py:features", "inputs": ["other"]}, "table.parquet"]


def with_a_roll(bars):
    later = bars.index >= "2023-03-12"
    prices = {name: bars[name] * np.where(later, 1.013, 1) for name in bars.columns[:4]}
    return bars.assign(**prices, contract=np.where(later, "NQM3", "NQH3"))


@dataclass
class Case:
    """The project first has the bars until `start`. Those until `end` are then fed to it."""

    settings: dict
    held_for: object = 6
    dataset: dict = field(default_factory=dict)
    bars: pd.DataFrame = field(default_factory=HISTORY.copy)
    start: str = "2023-03-30 12:20Z"
    end: str = "2023-04-04 06:00Z"


CASES = {
    "clock": Case(
        {"horizon": "4h", "entry_delay": 2}, pd.Timedelta("4h"), bars=with_a_roll(HISTORY)
    ),
    "barrier": Case(BOTH | {"outcome": "barrier", "barrier": 0.7, "entry_delay": 1}),
    "hours": Case(BOTH | {"hours": "02:00-14:00", "horizon": "15 bars", "model": "ridge"}, 15),
    "own": Case(
        {"side": "rule", "events": "my.py:rule", "outcome": "my.py:label", "horizon": "auto"},
        4,
        {"features": OWN_FEATURES},
        start="2023-03-31 14:00Z",
        end="2023-04-03 04:00Z",
    ),
    "resampled": Case(
        {},
        dataset={"resample": "1h", "returns": "points"},
        bars=with_a_roll(synthetic_bars(13, "20min", edge=0.3)),
        start="2023-03-31 06:20Z",
        end="2023-04-03 12:00Z",
    ),
    "daily": Case(
        BOTH | {"horizon": "3 bars", "train_weeks": 52, "val_weeks": 8, "model": "ridge"},
        3,
        {"adjustment": "ratio"},
        daily_bars(450),
        "2006-07-10",
        "2006-09-10",
    ),
}

SLOW = ("hours", "daily")


def set_up(root, case):
    project = Sandbox(root, case.bars[case.bars.index < case.start], signal_percentile=70)
    experiment = project.config["experiments"]["long"]
    if "model" in case.settings:
        del experiment["rounds"], experiment["lightgbm"]
    (root / "my.py").write_text(CODE)
    synthetic_bars(14, "1h", seed=1).to_parquet(root / "other.parquet")
    noise = np.random.default_rng(0).normal(size=len(HISTORY))
    pd.DataFrame({"known_at": HISTORY.index, "noise": noise}).to_parquet(root / "table.parquet")
    project.config["datasets"]["other"] = {"bars": "other.parquet"}
    project.set_dataset(**case.dataset)
    project.set(**case.settings)
    return project


def traded(project, case):
    signals = project.table("signals").set_index("ts")
    times = pd.DatetimeIndex(project.table("bars")["ts"])
    sides = (signals["direction"] * signals["tradable"]).reindex(times, fill_value=0).to_numpy()
    touches = None
    if "barrier" in case.settings:
        touches = project.table("returns").query("abs(barrier) == 1").set_index("ts")["label_end"]
        touches = touches.to_dict()
    delay = case.settings.get("entry_delay", 0)
    held = trader.positions(times, sides, case.held_for, delay, touches)
    return pd.Series(held, times)[signals.index].tolist()


@pytest.mark.thorough
@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name in SLOW)) for name in CASES]
)
def test_live_rows_are_those_that_runs_publish_and_a_trader_holds(tmp_path, name):
    project = set_up(tmp_path, case := CASES[name])
    bars = case.bars[case.bars.index < case.end]

    def store(count):
        project.write_bars(bars.iloc[:count])
        assert not project.execute("ingest", "folds")
        return project.table("signals")

    first = store(start := int((bars.index < case.start).sum()))
    live, rows, refusals = Live("long", project.root), [], 0
    for row in range(start, len(bars)):
        try:
            rows.append(live.update(bars.iloc[[row]]))
        except WfcvError as error:
            if "no model yet" not in str(error):
                raise
            refusals += 1
            store(row + 1)
            rows.append(live.update(bars.iloc[[row]]))
    signals = store(len(bars))

    found = pd.concat([first, *rows], ignore_index=True)
    pd.testing.assert_frame_equal(found, signals, check_exact=True)
    assert refusals == 1
    assert signals["position"].tolist() == traded(project, case)
    assert signals["position"][len(first) :].any()
    issued = project.table("issued")
    assert issued["position"].tolist() == signals["position"].tail(len(issued)).tolist()
