"""`oos`: stage the folds' results as one series, check it, and only then publish it."""

from collections import defaultdict
from typing import Any

import duckdb
import numpy as np
import pandas as pd

from wfcv_assets.cv.folds import BOUNDS
from wfcv_assets.cv.oos import require_a_model
from wfcv_assets.errors import WfcvError, listing
from wfcv_assets.steps.checks import CHECKS, Finding, Staged
from wfcv_assets.store import schemas
from wfcv_assets.store.files import read_parquet, update_json
from wfcv_assets.store.folds import FOLD_ASSETS, FoldPlan
from wfcv_assets.store.plan import Plan
from wfcv_assets.store.renames import follow_renames
from wfcv_assets.store.snapshot import Snapshot, Stage, staging
from wfcv_assets.store.trials import log_trial
from wfcv_assets.store.views import create_views, published_queries, scan

__all__ = ["check_folds", "publish_oos"]


def publish_oos(plan: Plan, con: duckdb.DuckDBPyConnection) -> dict[str, Finding]:
    """Publish if every check passes, and return what each found."""
    try:
        plan.require_folds()
    except WfcvError as error:
        return {"no_missing_or_overlapping_fold": Finding(False, str(error))}
    records = _records(plan.folds)
    require_a_model(record["signals"]["status"] for record in records.values())
    with staging(plan.published.target) as stage:
        _assemble(plan, records, stage)
        # The rows of a fold that is already published have passed these very checks.
        findings = _check(plan, plan.unpublished or plan.folds, records, stage, con)
        if all(finding.passed for finding in findings.values()):
            # The logs come first: a signal that anyone could have seen is always in them.
            logged = _log(plan, records)
            stage.publish(_manifest(plan, records) | logged)
    return findings


def check_folds(plan: Plan, con: duckdb.DuckDBPyConnection) -> dict[str, Finding]:
    """Check every fold of the published series again, changing nothing."""
    return _check(plan, plan.folds, _records(plan.folds), plan.published, con)


def _records(folds: list[FoldPlan]) -> dict[str, dict[str, Any]]:
    return {fold.name: {asset: fold.stored(asset) for asset in FOLD_ASSETS} for fold in folds}


def _check(
    plan: Plan,
    folds: list[FoldPlan],
    records: dict[str, dict[str, Any]],
    series: Stage | Snapshot,
    con: duckdb.DuckDBPyConnection,
) -> dict[str, Finding]:
    returns = {"returns": f"FROM {scan(plan.returns.folder)}"}
    create_views(con, published_queries(series.folder) | returns)
    staged = Staged(con, plan, folds, records)
    return {check.__name__: check(staged) for check in CHECKS}


def _assemble(plan: Plan, records: dict[str, dict[str, Any]], stage: Stage) -> None:
    scored = {
        name: record["signals"] for name, record in records.items() if record["signals"]["rows"]
    }
    for fold in (fold for fold in plan.folds if fold.name in scored):
        for table in ("oos", "candidates"):
            stage.link(f"{table}/{fold.name}.parquet", fold.folder / f"{table}.parquet")
    for table in ("candidate_scores", "importance"):
        stage.write(
            f"{table}.parquet", _stack({name: signals[table] for name, signals in scored.items()})
        )
    rows = pd.DataFrame([_fold_row(fold, records[fold.name]) for fold in plan.folds])
    times = dict.fromkeys([*BOUNDS, "purge_at"], "datetime64[us, UTC]")
    folds = rows.astype(times | {"rounds": "Int64", "trees": "Int64", "model": "str"})
    stage.write("folds.parquet", schemas.validated(schemas.FOLDS, folds))


def _stack(tables: dict[str, dict[str, list[Any]]]) -> pd.DataFrame:
    """Each fold's columns as one table."""
    rows = [
        (fold, *row)
        for fold, columns in tables.items()
        for row in zip(*columns.values(), strict=True)
    ]
    return pd.DataFrame(rows, columns=["fold", *next(iter(tables.values()))])


def _fold_row(fold: FoldPlan, record: dict[str, Any]) -> dict[str, Any]:
    labels, signals = record["labels"]["own"], record["signals"]
    model = record["boosters"].get("model", {}) if signals["rows"] else {}
    return {
        "fold": fold.name,
        "fold_id": fold.fold.fold_id,
        **{name: fold.fold[name] for name in BOUNDS},
        "complete": fold.complete,
        "label_threshold": labels["threshold"],
        "signal_threshold": signals.get("threshold", np.nan),
        "rounds": model.get("rounds"),
        "trees": min(model["rounds"], model["trees"]) if model else None,
        "settings": model.get("settings", ""),
        "status": signals["status"],
        "purge_at": fold.fold.purge_at,
        "train_rows": labels["rows"],
        "rows_purged": labels["rows_purged"],
        "val_rows": signals["rows"],
        "signals": signals["signals"],
        "model": model.get("key"),
        "note": signals["note"],
    }


def _log(plan: Plan, records: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """Write both logs, and return what the manifest keeps of that."""
    changes = follow_renames(plan.project, plan.name)  # before anything reads the issued log
    log_trial(plan.project, plan.dataset.name, plan.name, plan.trial)
    plan.issued.mend()
    update_json(plan.issued.owner_file, plan.settings.model_dump(mode="json"))
    until, unconfirmed = plan.issued_until, plan.unconfirmed_from
    live = [
        read_parquet(fold.folder / "oos.parquet")
        .to_pandas()
        .assign(model=records[fold.name]["boosters"]["model"]["key"])
        for fold in _live_folds(plan, until)
        if records[fold.name]["signals"]["rows"]
    ]
    if live:
        rows = pd.concat(live)
        rows = rows[rows["ts"] > until] if until else rows
        if unconfirmed and (waiting := rows["known_at"] >= unconfirmed).any():
            rows = rows[~waiting]
            changes.append(
                f"Signals known from {unconfirmed:%Y-%m-%d %H:%M} UTC on are not in `issued` yet: "
                "they rest on a last line that may be half written."
            )
        plan.issued.add(rows)
    return {"issued_until": plan.issued_until, "changes": changes}


def _live_folds(plan: Plan, until: pd.Timestamp | None) -> list[FoldPlan]:
    """The newest fold; and the one before, if the update that opens a fold also finishes that."""
    newest_published = max(plan.published.manifest.get("folds", [""]))
    finishing = [
        fold
        for fold in plan.folds[-2:-1]
        if fold.name == newest_published or (until and until >= fold.fold.val_start)
    ]
    return [*finishing, plan.folds[-1]]


def _manifest(plan: Plan, records: dict[str, dict[str, Any]]) -> dict[str, Any]:
    folds_by_note = defaultdict(list)
    for name, record in records.items():
        if note := record["signals"]["note"]:
            empty = "empty, with " if record["signals"]["status"] == "empty" else ""
            folds_by_note[empty + note].append(name)
    notes = [f"Fold {listing(names, 3)}: {note}." for note, names in folds_by_note.items()]
    return {
        "key": plan.oos_key,
        "folds": {fold.name: fold.keys["signals"] for fold in plan.folds},
        "fits": sorted({key for record in records.values() for key in record["boosters"]["fits"]}),
        "columns": plan.columns,
        "settings": plan.settings.model_dump(mode="json"),
        "dataset": plan.trial["dataset"],
        "rows": sum(record["signals"]["rows"] for record in records.values()),
        "signals": sum(record["signals"]["signals"] for record in records.values()),
        "notes": plan.returns.manifest["notes"] + notes,
    }
