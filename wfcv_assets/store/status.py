"""An experiment's state, for people and for scripts. It takes no lock and changes nothing."""

from typing import Any

import pandas as pd
import pyarrow.compute as pc

from wfcv_assets.errors import WfcvError
from wfcv_assets.project import Project
from wfcv_assets.store.datasets import DatasetPlan
from wfcv_assets.store.failures import read_failures
from wfcv_assets.store.files import DamagedFileError
from wfcv_assets.store.held import Held
from wfcv_assets.store.manifests import OosManifest
from wfcv_assets.store.old_counts import old_count_warnings
from wfcv_assets.store.plan import Plan
from wfcv_assets.store.schemas import columns_of

_STATES = ("done", "stale", "missing", "failed")


def experiment_status(project: Project, name: str) -> dict[str, Any]:
    published = Held(project.experiment_folder(name) / "published", OosManifest)
    status: dict[str, Any] = {
        **dict.fromkeys(("up_to_date", "report_due", "shrank", "unconfirmed"), False),
        **dict.fromkeys(
            ("last_bar", "latest_signal", "age_seconds", "last_fired_at", "sealed_from")
        ),
        **{name: [] for name in ("waiting", "errors", "notes")},
        **_counted(dict.fromkeys(published.manifest.folds, "stale")),
    }
    try:
        status |= _latest(published)
    except DamagedFileError as error:
        status["errors"].append(str(error))
    try:
        plan = Plan(project, name)
        plan.published = published
        if (bars := DatasetPlan(project, plan.dataset.name).bars).chunks:  # the holdout's too
            status["last_bar"] = bars.last.isoformat()
        if plan.dataset.seal:
            status["sealed_from"] = str(plan.dataset.settings.holdout)
        status["unconfirmed"] = plan.unconfirmed_from is not None
        status["shrank"] = bool(plan.shrinkage)
        status["waiting"] = plan.waiting
        status["notes"] = [note for note in plan.notes if note not in status["waiting"]]
        failures = read_failures(project, plan.graph)
        status["errors"] += [failure.message for failure in failures]
        if ingest_due := plan.ingest_due:
            due = ", ".join(dict.fromkeys(asset for _, asset in ingest_due))
            status["waiting"] = [*status["waiting"], f"Due for a run: {due}."]
        if plan.consistent:
            status |= _folds(plan, {fold for failure in failures for fold in failure.folds})
            if plan.current and status["latest_signal"] and not status["shrank"]:
                status["report_due" if plan.report_due else "up_to_date"] = True
        due_too = ["Due for a run: report."] * status["report_due"]
        status["waiting"] = [*status["waiting"], *due_too, *old_count_warnings(project, [name])]
    except WfcvError as error:
        status["errors"].append(str(error))
    status["errors"] = [] if status["up_to_date"] else list(dict.fromkeys(status["errors"]))
    return status


def _folds(plan: Plan, failed: set[str]) -> dict[str, Any]:
    return _counted(
        {
            fold.name: "failed" if fold.state != "done" and fold.name in failed else fold.state
            for fold in plan.folds
        }
    )


def _counted(states: dict[str, str]) -> dict[str, Any]:
    """How many folds are in each state, and which are not done."""
    names = {state: [name for name in states if states[name] == state] for state in _STATES}
    counts = {state: len(some) for state, some in names.items()}
    return {"folds": counts} | {f"{state}_folds": names[state] for state in _STATES[1:]}


def _latest(published: Held[OosManifest]) -> dict[str, Any]:
    """The last scored bar's signal, how old it is, and when one last fired in that fold."""
    if published.damaged:
        raise DamagedFileError(published.target)
    if not published.whole:
        return {}
    rows = published.take(published.names("oos/*.parquet")[-1], columns_of("signals"))
    [signal] = rows.slice(len(rows) - 1).to_pylist()
    age = pd.Timestamp.now("UTC") - signal["known_at"]
    fired = pc.max(rows.filter(pc.field("direction") != 0)["known_at"]).as_py()
    return {
        "latest_signal": signal | {time: signal[time].isoformat() for time in ("known_at", "ts")},
        "age_seconds": round(age.total_seconds(), 1),
        "last_fired_at": fired and fired.isoformat(),
    }
