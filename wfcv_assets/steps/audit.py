"""The audit's evidence: a checklist on the published series, and a project with another future."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import duckdb
import numpy as np
import pandas as pd

from wfcv_assets.errors import listing
from wfcv_assets.market.synthetic import replace_future
from wfcv_assets.project import Project
from wfcv_assets.steps.checks import CheckResult
from wfcv_assets.steps.positions import positions_in
from wfcv_assets.steps.publish import check_series
from wfcv_assets.store.files import write_parquet
from wfcv_assets.store.folds import FoldPlan
from wfcv_assets.store.plan import Plan


@dataclass(frozen=True)
class Cut:
    """Everything known after `time` is replaced, and `folds` are made again."""

    time: pd.Timestamp
    folds: list[str]
    end: pd.Timestamp
    where: str


@dataclass(frozen=True)
class Past:
    """What an experiment had decided by the time of a cut."""

    decisions: dict[str, Any]
    signals: pd.DataFrame

    @classmethod
    def at(cls, cut: Cut, plan: Plan) -> Self:
        [week] = plan.session.weeks(pd.DatetimeIndex([cut.time]))
        [first] = plan.session.weeks(pd.DatetimeIndex([plan.dataset.features.first]))
        decisions: dict[str, Any] = {
            "earlier features": plan.dataset.features.digest_of(range(first, week))
        }
        folds = [fold for fold in plan.folds if fold.name in cut.folds]
        for fold in folds:
            _, labels, choice, score = fold.records
            decisions |= {
                f"label threshold of {fold.name}": repr(labels.windows["own"].limits),
                f"model of {fold.name}": choice.model
                and (choice.model.key, choice.model.candidate),
                f"signal threshold of {fold.name}": repr(score.thresholds),
            }
        if not (scored := [fold for fold in folds if fold.records.score.rows]):
            return cls(decisions, pd.DataFrame())
        columns = ["ts", "known_at", "prediction", "direction"]
        rows = pd.concat([fold.signals.read("oos", columns) for fold in scored], ignore_index=True)
        rows["position"] = positions_in(plan, scored)["position"]
        return cls(decisions, rows[rows["known_at"] <= cut.time])

    def compare(self, other: Self, cut: Cut) -> CheckResult:
        changed = [
            name for name, value in self.decisions.items() if other.decisions.get(name) != value
        ]
        if not self.signals.equals(other.signals):
            changed.append("predictions, signals or positions")
        after = f"after {cut.time:%Y-%m-%d %H:%M} UTC, {cut.where}"
        if changed:
            return CheckResult(False, f"{after}: changed the {listing(changed)}")
        kept = f"{len(self.signals):,} earlier predictions, the models and the thresholds"
        return CheckResult(True, f"{after}: {kept} are bit-identical")


@dataclass(frozen=True, kw_only=True)
class _Elsewhere(Project):
    """Stores its results in another folder, while users' code still runs in the project's own."""

    folder: Path

    @property
    def home(self) -> Path:
        return self.folder / "wfcv"


def choose_cuts(plan: Plan) -> list[Cut]:
    """At a fold boundary, where labels reach across, and inside the first and last folds."""
    folds = [fold for fold in plan.folds if fold.records.score.status == "ok"]

    def known_at(fold: FoldPlan) -> pd.Series:
        return fold.signals.read("oos", ["known_at"])["known_at"]

    def inside(fold: FoldPlan, share: float) -> Cut:
        time = (times := known_at(fold)).iloc[int(share * len(times))]
        return Cut(time, [fold.name], fold.fold.val_end, f"inside fold {fold.name}")

    purging = [fold for fold in folds if fold.records.labels.windows["own"].rows_purged] or folds
    fold = purging[len(purging) // 2]
    before = [other.name for other in folds if other.fold.val_end == fold.fold.train_end]
    # Before the first bar has closed, so that even a one-bar label would feel it.
    opening = fold.fold.val_start.tz_convert("UTC") + plan.dataset.bars.manifest.bar_size / 2
    boundary = Cut(opening, [*before, fold.name], fold.fold.val_end, f"as fold {fold.name} opens")
    return [inside(folds[-1], 0.63), boundary, inside(folds[0], 0.37)]


def project_with_another_future(
    plan: Plan, bars: dict[str, pd.DataFrame], cut: Cut, folder: Path
) -> Project:
    """The experiment, stored in `folder`, on its stored bars with all after the cut made up."""
    datasets = {}
    for name, table in bars.items():
        settings = plan.project.dataset(name)
        future = replace_future(table[table.index < cut.end], cut.time, settings.unit)
        write_parquet(path := folder / f"{name}.parquet", future.reset_index())
        datasets[name] = settings.model_dump(include={"session", "returns", "holdout"}) | {
            "bars": str(path),
            "adjustment": "ratio" if settings.unit == "percent" else "difference",
        }
    datasets[plan.dataset.name]["features"] = list(plan.dataset.settings.features)
    experiments = {plan.name: plan.project.experiments[plan.name]}
    tables: dict[str, Any] = {"datasets": datasets, "experiments": experiments}
    return _Elsewhere(**vars(plan.project) | tables, folder=folder)


def checklist(plan: Plan) -> dict[str, CheckResult]:
    """Every fold of the published series, measured again."""
    with duckdb.connect() as con:
        checks = check_series(plan, plan.folds, plan.published.folder, con)
        return {
            "explicit timestamps": _explicit_timestamps(con),
            "unique, sorted index": checks["unique_sorted_index"],
            "session alignment": checks["session_alignment"],
            "no overlap": checks["no_missing_or_overlapping_fold"],
            "purge": checks["training_labels_purged"],
            "training-only thresholds": checks["thresholds_from_training_rows"],
            "right tail for the side": _right_tail(plan, con),
            "folds stored": _folds_stored(plan, con),
        }


def _explicit_timestamps(con: duckdb.DuckDBPyConnection) -> CheckResult:
    columns = con.sql(
        """SELECT table_name || '.' || column_name, data_type FROM duckdb_columns()
        WHERE data_type LIKE 'TIMESTAMP%' AND database_name = 'memory'"""
    ).fetchall()
    if naive := [name for name, kind in columns if "TIME ZONE" not in kind]:
        return CheckResult(False, f"no time zone on {listing(naive)}")
    return CheckResult(bool(columns), f"all {len(columns)} time columns carry a time zone")


def _right_tail(plan: Plan, con: duckdb.DuckDBPyConnection) -> CheckResult:
    """Labelled rows lie beyond all others on the side's own tail, and so do signalled ones."""
    found, sides = [], plan.recipe.task.sides
    for side in sides:
        # With both sides, each answers for the labels on its own half, and for its own signals.
        labelled, signalled = "label = 1", "signal"
        if len(sides) > 1:
            middle = "(label_threshold + short_label_threshold) / 2"
            labelled += f" AND {side.direction} * (oos.outcome - {middle}) > 0"
            signalled += f" AND direction != {-side.direction}"
        rows = f"""WITH rows AS (
            SELECT fold, label, direction, side, forward_return,
                {labelled} AS labelled, {signalled} AS signalled,
                {side.direction} * past.outcome AS gain,
                {side.prediction_direction} * prediction AS strength
            FROM oos JOIN signals USING (ts, fold, prediction) JOIN folds USING (fold)
                JOIN past USING (ts))"""
        wrong = con.sql(
            f"""{rows} SELECT fold FROM rows GROUP BY fold
            HAVING min(gain) FILTER (labelled) <= max(gain) FILTER (label = 0)
                OR min(strength) FILTER (signalled) <= max(strength) FILTER (NOT signalled)
                OR bool_or(signalled != (direction = side * {side.direction} AND direction != 0))"""
        ).fetchall()
        if wrong:
            return CheckResult(False, f"the wrong tail in fold {listing(np.ravel(wrong))}")
        [(mean,)] = con.sql(
            f"{rows} SELECT coalesce(avg(side * forward_return), 0) FROM rows WHERE labelled"
        ).fetchall()
        end = "highest" if side.prediction_direction > 0 else "lowest"
        found.append(
            f"{side.side}: labelled bars move {mean:+.3g} on average; the {end} predictions signal"
        )
    return CheckResult(True, ". ".join(found))


def _folds_stored(plan: Plan, con: duckdb.DuckDBPyConnection) -> CheckResult:
    stored = con.sql("SELECT fold_id, train_start, train_end, val_start, val_end FROM folds")
    planned = [tuple(fold.fold[name] for name in stored.columns) for fold in plan.folds]
    same = stored.fetchall() == planned
    return CheckResult(
        same,
        f"{len(planned)} folds {'are' if same else 'are not'} stored with their four timestamps",
    )
