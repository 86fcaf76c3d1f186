"""Labels, events and weights in a project: kept current, counted, checked and audited."""

import json
import shutil
from functools import partial

import pandas as pd
import pytest

import wfcv_assets as wfcv
from wfcv_assets.functions.findings import Findings
from wfcv_assets.graph import Asset
from wfcv_assets.steps.report import load_evidence
from wfcv_assets.targets import own_labels
from wfcv_assets_tests.functions import examples
from wfcv_assets_tests.sandbox import HISTORY, QUICK, Sandbox, until

OWN = {"outcome": "scaled_move", "events": "breakout", "weights": "by_volume"}
NAMED = {role: f"{role}.py:{name}" for role, name in OWN.items()}
EVERYTHING = NAMED | {"weights": [NAMED["weights"], "uniqueness"], "half_life": "3 weeks"}


def make_project(root, bars=None, side="rule", **settings):
    project = Sandbox(root, bars, **settings)
    project.set(side=side)
    for role in OWN:
        shutil.copy(examples.__file__, root / f"{role}.py")
    return project


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.fixture(scope="module")
def everything(tmp_path_factory):
    project = make_project(tmp_path_factory.mktemp("own") / "project", **EVERYTHING)
    project.run()
    return project


@pytest.fixture
def project(everything, tmp_path):
    return everything.copy(tmp_path / "project")


def test_a_run_equals_the_python_api(everything):
    bars, own = until("2023-04-05"), everything.table("returns").set_index("ts")
    expected = wfcv.run_cv_pipeline(
        wfcv.builtin_features(bars),
        examples.scaled_move(bars),
        wfcv.generate_folds(bars, QUICK["train_weeks"], QUICK["val_weeks"]),
        events=examples.breakout(bars),
        weights=["uniqueness", examples.by_volume(bars)],
        half_life="3 weeks",
        rounds=QUICK["rounds"],
        lightgbm=QUICK["lightgbm"],
    ).predictions[["prediction", "threshold", "direction"]]
    signals = everything.table("signals").set_index("ts")
    pd.testing.assert_frame_equal(signals[expected.columns], expected, check_exact=True)
    assert own["event"].tolist() == examples.breakout(bars).tolist()
    assert signals["prediction"].notna().equals(own["event"][signals.index] != 0)
    assert set(signals["direction"]) == {-1, 0, 1}


def test_readers_cope_with_bars_that_are_no_events(everything):
    assert everything.status()["latest_signal"]["prediction"] is None
    assert "prediction none (no event)" in everything.invoke("status").stdout
    assert everything.table("issued")["prediction"].hasnans


def test_the_report_compares_with_every_event(everything):
    metrics = everything.table("metrics").query("fold.isna() and item.isna()")
    pooled = metrics.set_index("metric")["value"]
    assert pooled["events"] == everything.table("oos")["prediction"].count()
    assert pooled["signal_rate"] == pooled["events_taken_share"]
    assert "taking every event" in everything.plan().report.manifest.text
    assert (
        "[uniqueness, weights.py:by_volume]" in load_evidence(everything.plan()).settings["weights"]
    )


def test_an_edit_makes_its_function_due_and_no_other(everything):
    plan, path = everything.plan(), everything.root / "events.py"
    assert {f"{role}.py" for role in OWN} <= {file.name for file in plan.watched_files}
    text = path.read_text()
    try:
        path.write_text(text + "\n# edited\n")
        assert everything.plan().ingest_due == [Asset("long", "returns")]
        assert [r for r, one in plan.functions.items() if one.is_due(plan.project.root)] == [
            "events"
        ]
    finally:
        path.write_text(text)


def test_inputs_are_in_the_graph(tmp_path):
    events = {"function": "events.py:stronger_than", "inputs": "es"}
    project = make_project(tmp_path, side="long", events=events)
    project.config["datasets"]["es"] = {"bars": "es.parquet"}
    project.save()
    assert Asset("es", "bars") in project.plan().graph[Asset("long", "returns")]


@pytest.mark.slow
def test_edits_count_as_trials_and_refit_only_if_values_change(project):
    trials = partial(project.table, "trials")
    assert (project.run()["fits_trained"], len(trials())) == (0, 1)
    edit(project.root / "outcome.py", "as a user would", "as one would")
    assert (project.run()["fits_trained"], len(trials())) == (0, 2)
    edit(project.root / "weights.py", "rolling(5)", "rolling(6)")
    assert (project.run()["fits_trained"], len(trials())) == (5, 3)
    project.set(events="./events.py:breakout", weights=["Uniqueness", NAMED["weights"]])
    assert not project.plan().ingest_due
    assert not project.plan().oos_due
    project.assert_equals_a_fresh_run()


@pytest.mark.slow
def test_new_and_revised_bars_refit_only_what_they_touch(project):
    project.write_bars(bars := until("2023-04-07").copy())
    assert project.run()["fits_trained"] == 0
    bars.loc["2023-03-22 15:00Z":"2023-03-22 20:00Z", ["open", "high", "low", "close"]] *= 1.002
    project.write_bars(bars)
    assert project.run()["fits_trained"] == 1
    project.assert_equals_a_fresh_run()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"outcome": "outcome.py:ends_too_early"},
            "outcome = outcome.py:ends_too_early: the label",
        ),
        ({"events": "events.py:peeking_rule"}, "events.py:peeking_rule: 'event' looks ahead"),
        ({"weights": "weights.py:by_the_move_to_come"}, "'weight' looks ahead"),
        ({"outcome": "outcome.py:breakout"}, "must return a frame with the columns"),
        ({"events": "events.py:busy"}, "gives booleans, which name no side"),
        ({"events": "events.py:ends"}, "cannot be called as ends(bars)"),
        ({"weights": "gone.py:build"}, "gone.py does not exist"),
        ({"events": {"function": "events.py:stronger_than", "inputs": "es"}}, "no dataset 'es'"),
    ],
)
def test_a_fault_is_named_and_nothing_published_is_lost(project, change, message):
    before = project.table("oos")
    project.set(**change)
    assert message in project.error()
    pd.testing.assert_frame_equal(project.table("oos"), before)
    assert not project.status()["up_to_date"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        EVERYTHING | {"thin": 2},
        {"side": "short", "outcome": "outcome.py:first_touch", "horizon": "auto"},
        {"side": "long", "outcome": "outcome.py:to_the_close", "hours": "06:00-16:00"},
        {"side": "both", "target": "return", "events": NAMED["events"], "outcome": "scaled"},
        {"side": "both", "target": "return", "events": "events.py:busy"},
        {"side": "short", "events": NAMED["events"], "signal_percentile": 30, "entry_delay": 1},
        {"events": NAMED["events"], "outcome": "barrier", "weights": "uniqueness"},
    ],
)
def test_the_audit_passes(tmp_path, settings):
    project = make_project(tmp_path, **settings)
    project.run()
    audit = project.invoke("audit", "long")
    assert not audit.return_value, audit.output


@pytest.mark.slow
def test_a_replaced_future_changes_nothing_before_it(project, everything):
    cut = pd.Timestamp("2023-03-19 22:30Z")  # in a fold's first bar
    other = wfcv.synthetic_bars(24, "1h", seed=9)
    other.iloc[:, :4] *= HISTORY["close"].asof(cut) / other["close"].asof(cut)
    project.write_bars(pd.concat([HISTORY[:cut], other[cut:][:"2023-04-04"]]))
    project.run()
    ours, theirs = (one.table("signals").set_index("ts") for one in (project, everything))
    pd.testing.assert_frame_equal(ours[:cut], theirs[:cut], check_exact=True)
    assert ours["threshold"][:"2023-03-30"].equals(theirs["threshold"][:"2023-03-30"])
    assert not ours["prediction"].equals(theirs["prediction"])


@pytest.mark.slow
def test_the_audit_catches_a_label_that_got_past_the_check(tmp_path, monkeypatch):
    monkeypatch.setattr(own_labels, "find_overruns", lambda *_: Findings())
    project = make_project(tmp_path, side="long", outcome="outcome.py:ends_too_early")
    project.set(target="return")
    project.run()
    audit = project.invoke("audit", "long")
    assert audit.return_value == 1
    assert "opens: changed the" in " ".join(audit.output.split())


@pytest.mark.slow
def test_bars_wait_for_a_late_input_and_the_audit_replaces_its_future_too(tmp_path):
    events = {"function": "events.py:stronger_than", "inputs": "es"}
    project = make_project(tmp_path / "project", side="long", events=events)
    es = wfcv.synthetic_bars(24, "1h", seed=4)
    project.config["datasets"]["es"] = {"bars": "es.parquet"}
    project.save()
    es[:"2023-03-30"].to_parquet(project.root / "es.parquet")
    project.run()
    assert project.table("signals")["ts"].max() == es[:"2023-03-30"].index[-1]
    assert "Dataset 'es', an input of events.py:stronger_than" in json.dumps(project.status())
    es.to_parquet(project.root / "es.parquet")
    project.run()
    assert not project.status()["waiting"]
    assert not project.invoke("audit", "long").return_value
    project.assert_equals_a_fresh_run()
