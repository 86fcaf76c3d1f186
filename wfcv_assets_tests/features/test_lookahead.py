from functools import cache
from pathlib import Path

import pandas as pd
import pytest

from wfcv_assets.errors import WfcvError
from wfcv_assets_tests.features.examples import load, load_expressions, make_bars

LEAKY = {
    "next close": "close.shift(-1)",
    "next sign": "change.shift(-1) > 0",
    "next is rare": "rare.shift(-1, fill_value=False)",
    "next is rare, as objects": "rare.shift(-1)",
    "rare within ten": "rare[::-1].rolling(10, min_periods=1).max()[::-1]",
    "blanked before rare": "change.mask(rare.shift(-1, fill_value=False))",
    "pivot": "(high > high.shift(1).rolling(20).max()) & (high > high.shift(-1))",
    "centred": "close.rolling(3, center=True, min_periods=1).mean()",
    "z-score": "(close - close.mean()) / close.std()",
    "rank": "change.rank(pct=True)",
    "clipped": "change.clip(*change.quantile([0.001, 0.999]))",
    "first row filled": "close.pct_change().bfill()",
    "warm-up filled": "close.rolling(50).mean().bfill()",
    "scaled by a filled warm-up": "change / change.rolling(200).std().bfill()",
    "rare gaps filled": "change.rolling(9).std().mask(rare & (row > 9)).bfill().where(row > 9)",
    "session high": "session['high'].transform('max')",
    "to session close": "session['close'].transform('last') - close",
    "at session high": "high == session['high'].transform('max')",
    "last bar of session": "bars['session'] != bars['session'].shift(-1).ffill()",
    "resampled": "close.resample('1h').last().reindex(bars.index, method='ffill')",
    "coarse input": "hourly['close'].reindex(bars.index, method='ffill')",
    "input's next bar": "es['close'].shift(-1).reindex(bars.index)",
    "input's gaps filled": "es['close'].reindex(bars.index).bfill()",
    "input's gaps interpolated": "es['close'].reindex(bars.index).interpolate()",
    "late by date": "close.shift(-1).where(late, close)",
    "late by position": "close.shift(-1).where(row > 3500, close)",
    "late sign": "(change.shift(-1) > 0).where(late, change > 0)",
    "late and rare": "rare.shift(-1, fill_value=False).where(row > 1500, rare)",
    "late session high": "session['high'].transform('max').where(late, high)",
    "for one week": "close.shift(-1).where(bars.index.isocalendar().week == 6, close)",
}
HONEST = {
    "return": "close.pct_change()",
    "long warm-up": "close.rolling(3000).std()",
    "ewm": "close.ewm(span=500).mean()",
    "expanding z-score": "(close - close.expanding().mean()) / close.expanding().std()",
    "expanding rank": "change.expanding().rank(pct=True)",
    "rolling skew": "change.rolling(30).skew()",
    "rolling correlation": "change.rolling(30).corr(volume)",
    "session high so far": "session['high'].cummax()",
    "yesterday's close": "bars['session'].map(session['close'].last().shift())",
    "finished hours": "close.resample('1h').last().shift().reindex(bars.index, method='ffill')",
    "coarse input": "hourly.set_index('known_at')['close'].reindex(bars.known_at, method='ffill')"
    ".to_numpy()",
    "input": "es['close'].reindex(bars.index).ffill()",
    "rare": "rare.shift(1)",
    "fft": "fftconvolve(change.fillna(0), np.ones(20))[: len(bars)]",
    "sparse fft": "fftconvolve(rare.astype(float), np.ones(3))[: len(bars)]",
    "rounding noise": "(change + close.mean()) - close.mean()",
    "infinite": "1 / change",
    "constant": "1",
    "empty": "np.nan",
}


@cache
def market(seed):
    es = make_bars(8, seed=seed + 1000)
    es = es.drop(es.iloc[200:-1].sample(3, random_state=seed).index)
    return {"bars": make_bars(8, seed=seed), "es": es, "hourly": make_bars(8, "1h", seed + 2000)}


def leaking(features):
    return [leak.column for leak in features.leaks]


@pytest.mark.parametrize("name", LEAKY)
def test_each_leak_is_caught(tmp_path, name):
    features = load_expressions({name: LEAKY[name]}, tmp_path, **market(0))
    assert leaking(features) == [name]
    assert not features.verified


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(20))
def test_leaks_are_told_from_honest_columns_on_any_data(tmp_path, seed):
    honest = {f"honest {name}": code for name, code in HONEST.items()}
    assert leaking(load_expressions(LEAKY | honest, tmp_path, **market(seed))) == list(LEAKY)


def test_all_leaks_of_one_function_are_named(tmp_path):
    features = load_expressions(LEAKY, tmp_path, **market(9))
    assert leaking(features) == list(LEAKY)


def test_honest_features_pass(tmp_path):
    features = load_expressions(HONEST, tmp_path, **market(0))
    assert features.leaks == []
    assert features.verified


def test_a_leak_says_where_it_shows(tmp_path):
    bars = make_bars()
    [leak] = load_expressions({"peek": "close.shift(-1)"}, tmp_path, bars).leaks
    assert (leak.first_time, leak.cut) == (bars.index[0], bars["known_at"].iloc[0])
    assert str(leak).startswith(
        "'peek' looks ahead: its value for the bar at 2023-01-08 23:00:00+00:00 is "
        f"{bars['close'].iloc[1]:.7g} with all the history, but nan with only"
    )


def test_a_function_may_refuse_a_short_history(tmp_path):
    columns = {"honest": "change", "peek": LEAKY["next is rare"]}
    features = load_expressions(columns, tmp_path, make_bars(8), "assert len(bars) > 700")
    assert leaking(features) == ["peek"]
    assert load_expressions({"x": "change"}, tmp_path, make_bars(), "close.iloc[300]").verified


def test_a_function_that_runs_on_no_cut_is_not_verified(tmp_path):
    bars = make_bars()
    features = load_expressions({"x": "change"}, tmp_path, bars, f"close.iloc[{len(bars) - 1}]")
    assert not features.verified
    assert "cannot run on less history" in features.warnings[0]
    assert "IndexError" in features.warnings[0]


def test_one_hot_columns_may_appear_as_history_grows(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import pandas as pd\n"
        "def build(bars): return pd.get_dummies(bars['known_at'].dt.day_name())"
    )
    assert load("mine.py:build", tmp_path, make_bars()).verified


def test_a_statistic_cached_by_the_first_call_is_a_leak(tmp_path):
    (tmp_path / "mine.py").write_text(
        "fitted = {}\n"
        "def build(bars): return bars['close'] - fitted.setdefault('mean', bars['close'].mean())"
    )
    assert leaking(load("mine.py:build", tmp_path, make_bars())) == ["close"]


def test_random_values_are_named_as_such(tmp_path):
    columns = {"honest": "change", "dice": "np.random.default_rng().random(len(bars))"}
    with pytest.raises(WfcvError, match=r"not deterministic.* values of 'dice'\."):
        load_expressions(columns, tmp_path, make_bars())


def test_the_check_costs_a_few_full_calls(tmp_path):
    bars = make_bars(8, "1min")
    columns = {name: HONEST[name] for name in ("return", "ewm", "rare", "expanding z-score")}
    count = "with open('calls', 'a') as log: print(len(bars), file=log)"
    assert load_expressions(columns, tmp_path, bars, count).verified
    assert pd.read_csv(tmp_path / "calls", header=None)[0].sum() < 8 * len(bars)


def test_the_manuals_example_passes(tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "features.md").read_text(encoding="utf-8")
    (tmp_path / "spread.py").write_text(manual.split("```python\n")[1].split("```")[0])
    entry = {"function": "spread.py:build", "inputs": ["es"]}
    features = load(entry, tmp_path, make_bars(), es=make_bars(size="1h", seed=1))
    assert (features.columns, features.verified, features.warnings) == (["ratio_change"], True, [])
