import os
import py_compile
import sys

import numpy as np
import pandas as pd
import pytest

from wfcv_assets.errors import WfcvError
from wfcv_assets.functions import columns
from wfcv_assets.functions.seals import any_broken
from wfcv_assets_tests.features.examples import (
    everything,
    load,
    load_expressions,
    make_bars,
)

BARS = make_bars(1, "1h")[:12]


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(text, encoding="utf-8")


def test_values_become_float32_under_their_own_names(tmp_path):
    expressions = {
        "ret[5,m]": "(row > 0).shift(1)",
        "Größe": "1 / row",
        'a"b': "row.astype('Int64').where(row > 0)",
        "=1+1": "pd.Categorical(row % 2)",
    }
    features = load_expressions(expressions, tmp_path, BARS)
    expected = [[np.nan, np.nan, np.nan, 0], [0, 1, 1, 1], [1, 0.5, 2, 0]]
    frame = pd.DataFrame(expected, BARS.index[:3], list(expressions), np.float32)
    pd.testing.assert_frame_equal(features.rows(0, 3), frame)
    assert (features.covered, features.waiting_for, features.verified) == (12, None, True)


def test_values_too_many_for_memory_read_the_same_in_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(columns, "_BYTES_IN_MEMORY", 10)
    features = load_expressions({"up": "row", "down": "-row"}, tmp_path, BARS)
    assert features.rows(10, 99).to_numpy().tolist() == [[10, -10], [11, -11]]
    assert features.rows(3, 3).shape == (0, 2)


def test_a_function_may_change_what_it_is_given(tmp_path):
    bars, es = BARS.copy(), BARS.copy()
    vandalism = "bars['close'] = 0; bars.index.name = 'x'; del es['known_at']"
    assert load_expressions({"x": "change"}, tmp_path, bars, vandalism, es=es).verified
    pd.testing.assert_frame_equal(bars, BARS)
    pd.testing.assert_frame_equal(es, BARS)


def test_prints_go_to_stderr_once(tmp_path, capfd):
    noisy = "print('python'); import os; os.write(1, b'native')"
    load_expressions({"x": "change"}, tmp_path, BARS, noisy)
    out, err = capfd.readouterr()
    assert (out, err.count("python"), err.count("native")) == ("", 1, 1)


@pytest.mark.parametrize(
    "statement", ["import helper", "from . import helper", "from my import helper"]
)
def test_an_edited_helper_is_noticed_and_nothing_is_left_behind(tmp_path, statement):
    main = f"def build(bars):\n    {statement}\n    return bars.assign(x=helper.X)[['x']]"
    write(tmp_path, {"my/features.py": main, "my/helper.py": "X = 1"})
    search_path, finders = sys.path.copy(), sys.meta_path.copy()
    features = load("my/features.py:build", tmp_path, BARS)
    assert features.verified
    assert not any_broken(features.seals)
    assert not list(tmp_path.rglob("__pycache__"))
    assert (sys.path, sys.meta_path) == (search_path, finders)
    assert not {"features", "helper", "my"} & set(sys.modules)

    # Bytecode from the user's own runs looks current after an edit of equal size and time.
    helper = tmp_path / "my/helper.py"
    py_compile.compile(helper)
    before = helper.stat()
    helper.write_text("X = 2")
    os.utime(helper, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert any_broken(features.seals)
    assert set(everything(load("my/features.py:build", tmp_path, BARS))["x"]) == {2}


def test_a_module_that_the_caller_has_imported_is_read_again(tmp_path, monkeypatch):
    main = "from held import X\ndef build(bars): return bars.assign(x=X)[['x']]"
    write(tmp_path, {"signal.py": main, "held.py": "X = 1"})
    monkeypatch.syspath_prepend(tmp_path)
    held = __import__("held")
    write(tmp_path, {"held.py": "X = 2"})
    assert set(everything(load("signal.py:build", tmp_path, BARS))["x"]) == {2}
    assert sys.modules.pop("held") is held


def test_a_late_input_holds_back_the_bars_after_it(tmp_path):
    column = {"es": "es['close'].reindex(bars.index).ffill()"}
    features = load_expressions(column, tmp_path, BARS, es=BARS[:9])
    assert features.covered == 9
    assert features.waiting_for == (
        "Dataset 'es', an input of mine.py:build, ends with the row known at 2023-01-09 08:00 UTC, "
        "and the next was due at 2023-01-09 09:00 UTC. Until it is updated, 3 bars wait."
    )


def test_an_input_is_never_given_beyond_the_last_bar(tmp_path):
    check = "assert es['known_at'].max() == bars['known_at'].max()"
    assert load_expressions({"x": "change"}, tmp_path, BARS[:6], check, es=BARS).verified


def test_values_read_from_disk_are_screened(tmp_path):
    bars = make_bars()
    bars[["close"]].diff().shift(-1).to_parquet(tmp_path / "future.parquet")
    features = load_expressions({"x": "pd.read_parquet('future.parquet')['close']"}, tmp_path, bars)
    assert "implausible link with future returns: 'x'" in features.warnings[0]


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("def build(bars):\n return bars['Close']", r"failed at f.py, line 2: KeyError: 'Close'$"),
        ("import bad\ndef build(bars): bad.go()", r"at bad.py, line 2: ZeroDivisionError: divi"),
        ("x = 1\ndef build(bars:", r"could not be loaded at f.py, line 2: SyntaxError"),
        ("import nowhere", "line 1: ModuleNotFoundError: No module named 'nowhere'"),
        ("def build(bars): raise SystemExit(0)", "SystemExit: 0"),
        ("def biuld(bars): pass", "no function 'build'. Did you mean 'biuld'"),
        ("def build(bars, es): pass", r"cannot be called as build\(bars\): missing .* 'es'"),
        ("def build(bars): pass", "returned nothing"),
        ("def build(bars): return bars[['close']].to_numpy()", "type ndarray"),
        ("def build(bars): return bars[['close']].diff().dropna()", "11 rows for 12 bars"),
        ("def build(bars): return bars[['close']].reset_index(drop=True)", "a RangeIndex"),
        ("def build(bars): return bars[['close']].tz_localize(None)", "lost its time zone"),
        ("def build(bars): return bars.set_index('known_at')[['close']]", "where the bars have"),
        ("def build(bars): return bars[['low', 'low']]", "more than one column called 'low'"),
        ("def build(bars): return bars[[]]", "no feature columns"),
        (
            "def build(bars): return bars[['known_at', 'close']].assign(regime='calm')",
            r"not numeric: 'known_at' \(.*\), 'regime' \(it holds 'calm'\)\.",
        ),
    ],
)
def test_faults_are_named(tmp_path, code, message):
    write(tmp_path, {"f.py": code, "bad.py": "def go():\n 1 / 0"})
    with pytest.raises(WfcvError, match=message):
        load("f.py:build", tmp_path, BARS)


def test_a_missing_file_or_input_is_named(tmp_path):
    with pytest.raises(WfcvError, match=r"f\.py does not exist"):
        load("f.py:build", tmp_path, BARS)
    write(tmp_path, {"f.py": ""})
    with pytest.raises(WfcvError, match=r"input 'ess' is no dataset\. Did you mean 'es'"):
        load({"function": "f.py:build", "inputs": ["ess"]}, tmp_path, BARS, es=BARS)
