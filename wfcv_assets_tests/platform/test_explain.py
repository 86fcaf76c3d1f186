"""What drove a signal, and the names that a loaded booster carries."""

import copy
import json
from itertools import permutations

import lightgbm
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import wfcv_assets as wfcv
from wfcv_assets.models.explanation import reliance, shapley_values
from wfcv_assets.models.lightgbm.named import NamedBooster
from wfcv_assets_tests.sandbox import until


def test_a_classifiers_contributions_are_lightgbms_in_probability(finished):
    signal = finished.table("signals").query("direction == 1").iloc[0]
    row = finished.table("features").set_index("ts").loc[[signal["ts"]]]
    at = (signal["ts"] + pd.Timedelta("59min")).tz_convert("America/Chicago").isoformat()
    found = json.loads(finished.invoke("explain", "long", "--at", at, "--json").stdout)
    assert (pd.Timestamp(found["ts"]), found["direction"]) == (signal["ts"], 1)
    table = pd.DataFrame(found["features"]).set_index("feature")
    assert table["contribution"].abs().is_monotonic_decreasing
    np.testing.assert_array_equal(table["value"][row.columns], row.iloc[0])
    assert found["base"] + table["contribution"].sum() == pytest.approx(signal["prediction"])

    booster = wfcv.load_booster("long", signal["fold"], finished.root).booster
    *terms, base = booster.predict(row, pred_contrib=True, validate_features=True)[0]
    shares = table["contribution"][booster.feature_name()] / table["contribution"].sum()
    np.testing.assert_allclose(shares, terms / np.sum(terms))
    assert found["base"] == expit(base)


def test_the_latest_is_the_default(finished):
    last, text = finished.table("signals").iloc[-1], finished.invoke("explain", "long").stdout
    assert f"on the bar of {last['ts']:%Y-%m-%d %H:%M}" in text
    assert text == f"{wfcv.explain('long', last['known_at'], finished.root)}\n"


@pytest.mark.parametrize(
    ("at", "message"),
    [
        ("2023-01-10", "Its folds begin at 2023-02-19 23:00"),
        ("2023-03-11 12:00", "The last before it opened at 2023-03-10 21:00"),
        ("2030-01-01", "scored no bar"),
        ("03/04/2023", "is not a time"),
        ("", "is not a time"),
    ],
)
def test_a_time_without_a_signal_is_refused(finished, at, message):
    with pytest.raises(wfcv.WfcvError, match=message):
        wfcv.explain("long", at, finished.root)


def test_features_that_were_revised_explain_nothing(project):
    bars = until("2023-04-05").copy()
    bars.loc[bars.index[-3:], ["open", "high", "low", "close"]] *= 1.02
    project.write_bars(bars)
    assert not project.execute("ingest")
    with pytest.raises(wfcv.WfcvError, match="have changed since"):
        wfcv.explain("long", project=project.root)


def test_a_booster_carries_any_names():
    names = ["a b", "a_b", 'ret[5,"m"]', "x=1\\2", "é\n{%}:"]
    x = np.random.default_rng(0).normal(size=(200, 5))
    plain = lightgbm.train({"verbose": -1}, lightgbm.Dataset(x, x.sum(axis=1) + x[:, 4]), 20)
    named = copy.deepcopy(NamedBooster(plain.model_to_string(), names))
    assert named.feature_name() == names
    assert set(named.trees_to_dataframe()["split_feature"].dropna()) == set(names)
    assert named.predict(x).tolist() == plain.predict(x).tolist()


def test_shapley_values_are_exact_for_pairs_and_always_add_up():
    random = np.random.default_rng(0)
    rows, background = random.normal(size=(2, 4)), random.normal(size=(5, 4))

    def pairs(x):
        return np.sin(x[:, 0]) + x[:, 1] * np.exp(x[:, 2]) + x[:, 0] * x[:, 1]

    def worth(known):
        return pairs(np.where(np.isin(range(4), known), rows[0], background)).mean()

    expected = np.zeros(4)
    for order in permutations(range(4)):
        for turn, feature in enumerate(order):
            expected[feature] += (worth(order[: turn + 1]) - worth(order[:turn])) / 24
    np.testing.assert_allclose(shapley_values(pairs, rows, background).terms[0], expected)
    base, terms = shapley_values(lambda x: x.prod(axis=1), rows, background)
    np.testing.assert_allclose(base + terms.sum(axis=1), rows.prod(axis=1))
    assert (reliance(pairs, background) > 0).tolist() == [True, True, True, False]
