"""Each check on `oos`, and the audit, fails when it should."""

from dataclasses import replace

import duckdb
import numpy as np
import pandas as pd
import pytest

from wfcv_assets.cv import labels, recipe, signals
from wfcv_assets.steps.audit import checklist
from wfcv_assets.steps.publish import check_series
from wfcv_assets.steps.tables import FoldTables
from wfcv_assets_tests.sandbox import until

HOUR = pd.Timedelta("1h")


def break_purge(monkeypatch):
    monkeypatch.setattr(labels, "survives_purge", lambda ends, _: ends.notna().to_numpy())


def break_label_threshold(monkeypatch):
    honest = labels.label_window

    def leaky(outcomes, window, task):
        found = honest(outcomes, window, task)
        everything = labels.rows_between(outcomes, window.train_start, window.val_end)
        threshold = float(np.nanpercentile(everything["outcome"], task.label_percentile))
        return replace(found, limits=found.limits._replace(thresholds=(threshold,)))

    monkeypatch.setattr(recipe, "label_window", leaky)
    # As a leak in the code would, it reads validation rows that an honest step never loads.
    monkeypatch.setattr(FoldTables, "outcomes", lambda tables: tables._returns.read())


def break_signal_threshold(monkeypatch):
    monkeypatch.setattr(signals, "calibrate_prediction_threshold", lambda *_: 0.05)


def failed_checks(project):
    with duckdb.connect() as con:
        plan = project.plan()
        results = check_series(plan, plan.folds, plan.published.folder, con)
        return {name for name, found in results.items() if not found.passed}


@pytest.mark.parametrize(
    ("sabotage", "message"),
    [
        (break_purge, "Labels were not purged"),
        (break_label_threshold, "label threshold"),
        (break_signal_threshold, "signal threshold"),
    ],
)
def test_a_leak_is_not_published(project, finished, monkeypatch, sabotage, message):
    sabotage(monkeypatch)
    project.write_bars(until("2023-04-18"))
    assert message in project.error()
    assert project.table("oos").equals(finished.table("oos"))


@pytest.mark.parametrize("sabotage", [break_purge, break_label_threshold])
def test_the_audit_fails_on_a_leak_and_touches_nothing(project, monkeypatch, sabotage):
    def stored():
        files = (path for path in project.home.rglob("*") if path.is_file() and path.name != "lock")
        return {path: path.read_bytes() for path in files}

    before = stored()
    sabotage(monkeypatch)
    result = project.invoke("audit", "long")
    assert result.return_value == 1
    assert "FAIL  future replaced (2)" in result.stdout
    assert stored() == before


@pytest.mark.parametrize(
    ("table", "tamper", "check"),
    [
        ("oos", lambda t: t.iloc[::-1], "unique_sorted_index"),
        (
            "oos",
            lambda t: t.assign(ts=t["ts"].where(t.index != 5, t["ts"][4])),
            "unique_sorted_index",
        ),
        (
            "oos",
            lambda t: t.assign(ts=t["ts"].mask(t.index == 22, t["ts"] + HOUR)),
            "session_alignment",
        ),
        ("oos", lambda t: t.assign(fold="2023-02-19"), "session_alignment"),
        ("oos", lambda t: t.drop(index=7), "no_missing_or_overlapping_fold"),
        ("oos", lambda t: t.assign(direction=1), "thresholds_from_training_rows"),
        ("folds", lambda t: t.assign(train_start=t["train_start"] + HOUR), "session_alignment"),
        (
            "folds",
            lambda t: t.assign(val_end=t["val_end"] + 168 * HOUR),
            "no_missing_or_overlapping_fold",
        ),
        ("folds", lambda t: t.drop(index=1), "no_missing_or_overlapping_fold"),
    ],
)
def test_a_tampered_table_fails_its_check(project, table, tamper, check):
    assert not failed_checks(project)
    name = "oos/2023-03-05.parquet" if table == "oos" else "folds.parquet"
    path = project.plan().published.folder / name
    tamper(pd.read_parquet(path)).to_parquet(path, index=False)
    assert check in failed_checks(project)


@pytest.mark.parametrize(
    ("name", "tamper", "item"),
    [
        ("oos/2023-03-05", lambda t: t.assign(label=1 - t["label"]), "right tail for the side"),
        ("folds", lambda t: t.assign(fold_id=t["fold_id"] + 1), "folds stored"),
        (
            "folds",
            lambda t: t.assign(purge_at=t["purge_at"].dt.tz_localize(None)),
            "explicit timestamps",
        ),
    ],
)
def test_a_tampered_table_fails_the_checklist(project, name, tamper, item):
    path = project.plan().published.folder / f"{name}.parquet"
    tamper(pd.read_parquet(path)).to_parquet(path, index=False)
    assert [line for line, found in checklist(project.plan()).items() if not found.passed] == [item]


def test_oos_names_the_folds_that_it_lacks(project, finished):
    project.set(signal_percentile=90)
    (project.home / "experiments/long/signals/2023-04-02/manifest.json").unlink()
    causes = project.execute("folds", only=["signals"], folds=["2023-03-05"])
    assert not causes
    causes = project.execute("folds", only=["oos"])
    assert "missing: 2023-04-02; stale: 2023-02-19, 2023-03-19." in causes["oos"]
    assert project.table("oos").equals(finished.table("oos"))
    assert project.status()["folds"] == {"done": 1, "stale": 2, "missing": 1, "failed": 0}
