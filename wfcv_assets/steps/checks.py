"""The checks that guard `oos`. They measure stored files in SQL, not with the method's code."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import duckdb
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from wfcv_assets.cv.recipe import Recipe
from wfcv_assets.cv.records import FoldRecords, by_side
from wfcv_assets.errors import listing
from wfcv_assets.market.sessions import Session
from wfcv_assets.store.fits import FitCache


class CheckResult(NamedTuple):
    passed: bool
    message: str


@dataclass
class Staged:
    """Views of a series, the `folds` whose rows are to be checked, and what they are held to."""

    con: duckdb.DuckDBPyConnection
    folds: list[FoldRecords]
    recipe: Recipe
    session: Session
    fits: FitCache
    expected_folds: list[str]
    last_bar: pd.Timestamp

    def __post_init__(self) -> None:
        self._measured: dict[tuple[Any, ...], Any] = {}
        names = {"names": [one.fold.key for one in self.folds]}
        start = min(
            w.train_start for one in self.folds for w in self.recipe.windows(one.fold).values()
        )
        span = {"start": start, "end": self.folds[-1].fold.val_end}
        self.con.execute(
            "CREATE OR REPLACE TEMP TABLE checked AS FROM folds WHERE fold IN $names", names
        )
        # `side` turns a long's outcome and signal into those of following a rule.
        event = "event" if "event" in self.con.sql("FROM returns").columns else "1"
        side = "event" if self.recipe.task.side == "rule" else "1"
        self.con.execute(
            f"""CREATE OR REPLACE TEMP TABLE past AS
            SELECT ts, label_end, {event} != 0 AS counts, {side} AS side,
                if(counts, side * outcome, NULL) AS outcome
            FROM returns WHERE ts >= $start AND ts < $end""",
            span,
        )
        self.con.execute(
            """CREATE OR REPLACE TEMP TABLE scored AS
            SELECT ts, fold, prediction, threshold, direction FROM signals
            WHERE ts >= $start AND ts < $end OR fold IN $names""",
            names | span | {"start": self.folds[0].fold.val_start},
        )

    def column(self, query: str, **parameters: Any) -> list[Any]:
        return [row[0] for row in self.con.execute(query, parameters).fetchall()]

    def measure(self, start: Any, end: Any, purge_at: Any) -> tuple[int, list[float]]:
        """The number of labelled rows in a period that survive a purge, and their percentiles.

        Those are each side's label percentile, and then the two at which targets are clipped.
        """
        task = self.recipe.task
        percentiles = [side.label_percentile or 50 for side in task.sides]
        percentiles += [100 - task.clip_percentile, task.clip_percentile]
        if (start, end, purge_at) not in self._measured:
            [self._measured[start, end, purge_at]] = self.con.execute(
                """SELECT count(outcome), quantile_cont(outcome, ?) FROM past
                WHERE ts >= ? AND ts < ? AND label_end < ?""",
                [[percentile / 100 for percentile in percentiles], start, end, purge_at],
            ).fetchall()
        return self._measured[start, end, purge_at]


def unique_sorted_index(staged: Staged) -> CheckResult:
    """Every bar appears once, in time order."""
    times = staged.con.sql("SELECT epoch_us(ts) AS ts FROM oos").fetchnumpy()["ts"]
    faults = pd.to_datetime(times[1:][np.diff(times) <= 0], unit="us", utc=True)
    return _result(faults, "Repeated or out of order", f"{len(times):,} rows, unique and sorted")


def session_alignment(staged: Staged) -> CheckResult:
    """Every row lies in a session and in its own fold's window, and folds span whole weeks."""
    session = staged.session
    days = session.day_numbers
    # On a clock moved back by `open`, each session starts at midnight of its own day.
    clock = {"zone": session.timezone, "open": session.open_offset}
    length = session.close_offset - session.open_offset
    rows = staged.column(
        """WITH shifted AS (SELECT ts, fold, timezone($zone, ts) - $open AS wall FROM scored)
        SELECT 'row ' || ts FROM shifted LEFT JOIN folds USING (fold)
        WHERE isodow(wall) - 1 NOT IN $days OR wall - date_trunc('day', wall) >= $length
            OR NOT coalesce(ts >= val_start AND ts < val_end, false)
        LIMIT 100""",
        **clock,
        days=days,
        length=length,
    )
    bounds = staged.column(
        """WITH bounds AS (UNPIVOT folds ON train_start, train_end, val_start, val_end),
        shifted AS (
            SELECT fold, name, name LIKE '%start' AS opens,
                timezone($zone, value) - $open - if(opens, INTERVAL 0 DAY, $length) AS wall
            FROM bounds)
        SELECT name || ' of fold ' || fold FROM shifted
        WHERE wall != date_trunc('day', wall) OR isodow(wall) - 1 != if(opens, $first, $last)""",
        **clock,
        length=length,
        first=days[0],
        last=days[-1],
    )
    [checked] = staged.column("SELECT count(*) FROM scored")
    passed = (
        f"{checked:,} rows in session and in their fold's window; every fold runs from a "
        f"{session.open} weekly open to a {session.close} weekly close, {session.timezone}"
    )
    return _result(bounds + rows, "Off the session or the fold's window", passed)


def no_missing_or_overlapping_fold(staged: Staged) -> CheckResult:
    """Validation windows follow each other, and each holds all of its bars."""
    faults = staged.column(
        """SELECT 'fold ' || fold || ' does not follow the one before' FROM folds
        QUALIFY lag(val_end) OVER (ORDER BY val_start) != train_end
            OR NOT (train_end <= val_start AND val_start < train_end + INTERVAL 7 DAY)"""
    )
    faults += staged.column(
        """WITH due AS (
            SELECT fold, count(*) AS bars FROM past ASOF JOIN checked ON ts >= val_start
            WHERE ts < val_end AND ts <= $last AND train_rows > 1 AND fold NOT IN $sparse
            GROUP BY fold),
        found AS (
            SELECT fold, count(*) AS scored FROM scored SEMI JOIN checked USING (fold) GROUP BY ALL)
        SELECT format('fold {} has {} of {} bars', fold, coalesce(scored, 0), coalesce(bars, 0))
        FROM due FULL JOIN found USING (fold) WHERE bars IS DISTINCT FROM scored""",
        last=staged.last_bar,
        sparse=[one.fold.key for one in staged.folds if one.labels.windows["own"].mostly_empty],
    )
    faults += staged.column(
        """SELECT DISTINCT 'fold ' || fold || ' predicts other bars than its events'
        FROM scored JOIN past USING (ts) WHERE counts = (prediction IS NULL)"""
    )
    stored = staged.column("SELECT fold FROM folds")
    faults += [f"fold {name} is missing" for name in staged.expected_folds if name not in stored]
    return _result(faults, "Holes or overlaps", f"{len(stored)} folds, none missing or overlapping")


def training_labels_purged(staged: Staged) -> CheckResult:
    """No label that a fit or a selection was given ends in the window that judges it."""
    faults, purged = [], 0
    for fold, labels, choice, _score in staged.folds:
        purged += labels.windows["own"].rows_purged
        for role, window in staged.recipe.windows(fold).items():
            limit, given = min(window.purge_at, window.val_start), choice.windows[role]
            rows, _ = staged.measure(window.train_start, window.train_end, limit)
            if given.rows != rows or (given.last_label_end and given.last_label_end >= limit):
                faults.append(f"{fold.key} ({role} fit: {given.rows} rows, not {rows})")
        if used := choice.selection.cv_rows:
            inner, limit = fold.inner, min(fold.purge_at, fold.val_start)
            if used != (rows := staged.measure(inner.val_start, inner.val_end, limit)[0]):
                faults.append(f"{fold.key} (selection: {used} CV rows, not {rows})")
    passed = f"{purged:,} rows purged in {len(staged.folds)} folds; no label reaches validation"
    return _result(faults, "Labels were not purged in", passed)


def thresholds_from_training_rows(staged: Staged) -> CheckResult:
    """Label and signal thresholds are percentiles of training rows, on the side's own tail."""
    task, faults = staged.recipe.task, []
    for fold, labels, choice, score in staged.folds:
        for role, window in staged.recipe.windows(fold).items():
            limit = min(window.purge_at, window.val_start)
            rows, percentiles = staged.measure(window.train_start, window.train_end, limit)
            if not rows:
                continue
            thresholds, clip = labels.windows[role].limits
            pairs = zip(task.sides, percentiles, strict=False)
            if not _same(thresholds, [side.label_threshold(at) for side, at in pairs]):
                faults.append(f"{fold.key} ({role} label threshold)")
            if clip and not _same(clip, percentiles[-2:]):
                faults.append(f"{fold.key} ({role} clipping)")
        if score.status == "ok" and choice.model:
            scores = staged.fits.scores(choice.model.key)[choice.model.position]
            expected = np.percentile(scores, [side.prediction_percentile for side in task.sides])
            if not _same(score.thresholds, expected):
                faults.append(f"{fold.key} (signal threshold)")
    sides = by_side("signal_threshold", task.sides)
    first, last = "signal_threshold", list(sides)[-1]
    direction = " + ".join(
        f"if({side.prediction_direction} * (prediction - {column}) >= 0, {side.direction}, 0)"
        for column, side in sides.items()
    )
    faults += staged.column(
        f"""SELECT DISTINCT fold || ' (signals)'
        FROM scored JOIN folds USING (fold) LEFT JOIN past USING (ts)
        WHERE threshold IS DISTINCT FROM if(prediction >= ({first} + {last}) / 2, {first}, {last})
            OR direction != side * ({direction})"""
    )
    passed = f"label and signal thresholds of {len(staged.folds)} folds match their training rows"
    return _result(faults, "Thresholds do not come from training rows in", passed)


CHECKS = (
    unique_sorted_index,
    session_alignment,
    no_missing_or_overlapping_fold,
    training_labels_purged,
    thresholds_from_training_rows,
)


def _same(stored: ArrayLike, expected: ArrayLike) -> bool:
    return bool(np.allclose(stored, expected, rtol=1e-9, atol=1e-15))


def _result(faults: Any, failed: str, passed: str) -> CheckResult:
    return (
        CheckResult(False, f"{failed}: {listing(faults)}.")
        if len(faults)
        else CheckResult(True, passed)
    )
