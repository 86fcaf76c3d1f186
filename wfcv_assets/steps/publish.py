"""`oos`: stage the folds' results as one series, check it, and only then publish it."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import duckdb
import pandas as pd

from wfcv_assets.cv.oos import require_a_model
from wfcv_assets.errors import listing
from wfcv_assets.steps.checks import CHECKS, CheckResult, Staged
from wfcv_assets.steps.positions import series_positions
from wfcv_assets.steps.trials import log_trial
from wfcv_assets.store.editions import with_edition
from wfcv_assets.store.files import update_json
from wfcv_assets.store.folds import FoldPlan
from wfcv_assets.store.manifests import OosManifest
from wfcv_assets.store.plan import Plan
from wfcv_assets.store.positions import POSITIONS
from wfcv_assets.store.renames import follow_renames
from wfcv_assets.store.schemas import SCHEMAS, validated
from wfcv_assets.store.snapshot import Stage, staging
from wfcv_assets.store.views import create_views, published_queries, scan


def publish_oos(plan: Plan, con: duckdb.DuckDBPyConnection) -> dict[str, CheckResult]:
    """Publish if every check passes, and return what each found."""
    if lacking := _lacking(plan.folds):
        return {"no_missing_or_overlapping_fold": CheckResult(False, lacking)}
    require_a_model(fold.records.score.status for fold in plan.folds)
    with staging(plan.published.target) as stage:
        _assemble(plan.folds, stage)
        # Signals are judged on the bars that made them, whatever becomes of the dataset's.
        for chunk in plan.dataset.bars.chunks:
            stage.link(f"bars/{chunk.file}", plan.dataset.bars.folder / chunk.file)
        # The rows of a fold that is already published have passed these very checks.
        results = check_series(plan, plan.unpublished or plan.folds, stage.folder, con)
        if all(result.passed for result in results.values()):
            stage.write(POSITIONS, positions := series_positions(plan))
            # The logs come first: a signal that anyone could have seen is always in them.
            logged = log_trial(plan)
            manifest = _manifest(plan, changes=_issue(plan, positions["position"]), **logged)
            stage.publish(with_edition(manifest, stage.folder, plan.published))
    return results


def check_series(
    plan: Plan, folds: list[FoldPlan], folder: Path, con: duckdb.DuckDBPyConnection
) -> dict[str, CheckResult]:
    """Check these folds of the series in `folder`, changing nothing."""
    create_views(con, published_queries(folder) | {"returns": f"FROM {scan(plan.returns.folder)}"})
    records, names = [fold.records for fold in folds], [fold.name for fold in plan.folds]
    last_bar = plan.dataset.features.last
    staged = Staged(con, records, plan.recipe, plan.session, plan.cache, names, last_bar)
    return {check.__name__: check(staged) for check in CHECKS}


def _lacking(folds: list[FoldPlan]) -> str:
    names = {state: [f.name for f in folds if f.state == state] for state in ("missing", "stale")}
    found = "; ".join(f"{state}: {listing(some, 40)}" for state, some in names.items() if some)
    return found and f"Folds are {found}. Materialize their labels, boosters and signals."


def _assemble(folds: list[FoldPlan], stage: Stage) -> None:
    def write(table: str, rows: pd.DataFrame) -> None:
        stage.write(f"{table}.parquet", validated(rows.filter(list(SCHEMAS[table].columns)), table))

    scored = [fold for fold in folds if fold.records.score.rows]
    for fold in scored:
        for table in ("oos", "candidates"):
            stage.link(
                f"{table}/{fold.name}.parquet", fold.signals.stored.folder / f"{table}.parquet"
            )
    for table in ("candidate_scores", "importance"):
        parts = {fold.name: getattr(fold.records.score, table) for fold in scored}
        rows = [
            (name, *row) for name, part in parts.items() for row in zip(*part.values(), strict=True)
        ]
        write(table, pd.DataFrame(rows, columns=["fold", *parts[scored[0].name]]))
    write(
        "folds", pd.DataFrame([fold.records.row() | {"complete": fold.complete} for fold in folds])
    )


def _issue(plan: Plan, positions: pd.Series) -> list[str]:
    """Log the live signals, and return what to tell the user of that."""
    changes = follow_renames(plan.project, plan.name)  # before anything reads the issued log
    plan.issued.mend()
    update_json(plan.issued.owner_file, plan.settings.model_dump(mode="json"))
    until, unconfirmed = plan.issued_until, plan.unconfirmed_from
    live = [
        fold.signals.read("oos").assign(model=model.key)
        for fold in _live_folds(plan, until)
        if (model := fold.records.model)
    ]
    if live:
        rows = pd.concat(live, ignore_index=True)
        rows["position"] = positions.to_numpy()[-len(rows) :]
        rows = rows[rows["ts"] > until] if until else rows
        plan.issued.add(rows[rows["known_at"] < unconfirmed] if unconfirmed else rows)
    return changes


def _live_folds(plan: Plan, until: pd.Timestamp | None) -> list[FoldPlan]:
    """The newest fold; and the one before, if the update that opens a fold also finishes that."""
    newest_published = max(plan.published.manifest.folds, default="")
    finishing = [
        fold
        for fold in plan.folds[-2:-1]
        if fold.name == newest_published or (until and until >= fold.fold.val_start)
    ]
    return [*finishing, plan.folds[-1]]


def _manifest(plan: Plan, **logged: Any) -> OosManifest:
    scores, folds_by_note = [fold.records.score for fold in plan.folds], defaultdict(list)
    for fold, score in zip(plan.folds, scores, strict=True):
        if score.note:
            folds_by_note["empty, with " * (score.status == "empty") + score.note].append(fold.name)
    notes = [f"Fold {listing(names, 3)}: {note}." for note, names in folds_by_note.items()]
    if unconfirmed := plan.unconfirmed_from:
        notes.append(
            f"Signals known from {unconfirmed:%Y-%m-%d %H:%M} UTC on are not in `issued` yet: "
            "they rest on a last line that may be half written."
        )
    return OosManifest(
        key=plan.oos_key,
        folds={fold.name: fold.signals.key for fold in plan.folds},
        fits=sorted({key for fold in plan.folds for key in fold.records.choice.fits}),
        columns=plan.columns,
        settings=plan.settings.model_dump(mode="json"),
        resolved={
            "side": plan.recipe.task.side,
            "horizon": plan.returns.manifest.horizon or plan.settings.horizon,
        },
        functions=plan.identities,
        rows=sum(score.rows for score in scores),
        signals=sum(score.signals for score in scores),
        notes=plan.returns.manifest.warnings + notes,
        issued_until=plan.issued_until,
        **logged,
    )
