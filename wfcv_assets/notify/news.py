"""Which signals and troubles are news to an experiment's `notify`."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa

from wfcv_assets.errors import WfcvError
from wfcv_assets.project import Project
from wfcv_assets.records import fingerprint
from wfcv_assets.store import logs
from wfcv_assets.store.failures import read_failures
from wfcv_assets.store.freshness import Freshness, recently_issued
from wfcv_assets.store.manifests import OosManifest
from wfcv_assets.store.outbox import Listener
from wfcv_assets.store.plan import Plan
from wfcv_assets.store.snapshot import Snapshot
from wfcv_assets.store.status import DIRECTIONS, as_json, experiment_status, stall_of

_LONGEST_CATCH_UP = timedelta(weeks=1)  # an update that spans more is history


class News(NamedTuple):
    kind: str
    text: str
    signal: dict[str, Any] | None = None
    seconds_to_spare: float | None = None  # before a signal is late


def new_signals(project: Project, name: str, listener: Listener) -> list[News]:
    """Those that fired since `listener` last heard, unless they are replayed history."""
    published = Snapshot(project.experiment_folder(name) / "published", OosManifest).manifest
    if not published.issued_until:
        return []
    until, found = pd.Timestamp(published.issued_until), []
    made_by = fingerprint(published.trial, published.holdout, published.opened)
    since = pd.Timestamp(listener.until or _issued_before(Plan(project, name), listener) or until)
    if since < until:
        replayed = made_by != listener.made_by or until - since > _LONGEST_CATCH_UP
        found = list(_fired(Plan(project, name), since, until, replayed))
    listener.until, listener.made_by = until.isoformat(), made_by
    return found


def new_troubles(project: Project, name: str, listener: Listener, suspect: bool) -> list[News]:
    """A failure or a stall that has begun, or the end of all. A `suspect` is known to be amiss."""
    if not (suspect or listener.troubles or _seems_amiss(project, name)):
        return []
    status = experiment_status(project, name)
    if errors := [error for error in status["errors"] if error != status["notify_error"]]:
        return failure(errors[0], listener)
    was, unfinished = listener.troubles, status["stale_folds"] or status["missing_folds"]
    if status["stalled"] and not (unfinished and "failure" in was):
        listener.troubles = ["stall"]
        return [] if "stall" in was else [News("stall", status["stalled"])]
    if not was or unfinished:
        return []
    listener.troubles = []
    return [News("recovery", "Recovered, and current again.")]


def failure(cause: str, listener: Listener) -> list[News]:
    """Its retries are no news, even if their words differ."""
    if "failure" in listener.troubles:
        return []
    listener.troubles.append("failure")
    return [News("failure", f"Failed. {cause}")]


def _seems_amiss(project: Project, name: str) -> bool:
    """Far cheaper than the whole status."""
    try:
        plan = Plan(project, name)
        return bool(read_failures(project, plan.graph) or stall_of(plan))
    except WfcvError:
        return True


def _issued_before(plan: Plan, listener: Listener) -> pd.Timestamp | None:
    """Where a new listener begins. A renamed experiment gets its log only as it first publishes."""
    rows = recently_issued(plan)
    return max(rows["ts"][rows["issued_at"] < pd.Timestamp(listener.began)], default=None)


def _fired(plan: Plan, since: pd.Timestamp, until: pd.Timestamp, replayed: bool) -> Iterator[News]:
    issued = recently_issued(plan)
    rows = issued[issued["ts"].between(since, until, "right") & (issued["direction"] != 0)]
    if rows.empty:
        return
    ts, known_at, issued_at = issued[["ts", "known_at", "issued_at"]].iloc[-1]
    freshness, longest, now = Freshness(plan, ts, known_at), plan.session.length, logs.now()
    # Any other is a test feed with old dates, all of whose signals are told.
    is_present = freshness.is_live or freshness.between(known_at, issued_at) <= longest

    def age_at(time: datetime, known_at: datetime) -> timedelta:
        """A present feed's signal does not age over a weekend, and is history after a session."""
        return freshness.between(known_at, time) if is_present else time - known_at

    for row in pa.Table.from_pandas(rows, preserve_index=False).to_pylist():
        age = age_at(row["issued_at"], row["known_at"])
        if not (age > freshness.limit and (replayed or (is_present and age > longest))):
            # After a crash, it is told well after it was issued.
            spare = (freshness.limit - age_at(now, row["known_at"])).total_seconds()
            delay = now - row["known_at"] if spare < 0 else None
            yield News("signal", _describe(row, delay), as_json(row), spare)


def _describe(row: dict[str, Any], delay: timedelta | None) -> str:
    price = " ".join(filter(None, [row["contract"], f"closed at {row['raw_close']:.10g}"]))
    return (
        f"{DIRECTIONS[row['direction']]} signal, known at {row['known_at']:%Y-%m-%d %H:%M:%S} UTC: "
        f"{price}, prediction {row['prediction']:.4g}, threshold {row['threshold']:.4g}."
        + ("" if row["tradable"] else " It is not tradable.")
        + (f" It is {timedelta(seconds=round(delay.total_seconds()))} late." if delay else "")
    )
