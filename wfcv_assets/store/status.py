"""An experiment's state, for people and for scripts. It takes no lock and changes nothing."""

import symtable
from contextlib import suppress
from datetime import datetime
from typing import Any

import pyarrow.compute as pc

from wfcv_assets.errors import WfcvError, suggestion
from wfcv_assets.functions.named import existing_file
from wfcv_assets.project import Project
from wfcv_assets.store import logs
from wfcv_assets.store.datasets import DatasetPlan
from wfcv_assets.store.failures import read_failures
from wfcv_assets.store.files import DamagedFileError
from wfcv_assets.store.freshness import Freshness
from wfcv_assets.store.held import Held
from wfcv_assets.store.manifests import OosManifest
from wfcv_assets.store.old_counts import old_count_warnings
from wfcv_assets.store.outbox import Outbox
from wfcv_assets.store.plan import Plan
from wfcv_assets.store.positions import latest_signals

Status = dict[str, Any]

DIRECTIONS = {1: "LONG", 0: "none", -1: "SHORT"}
_STATES = ("done", "stale", "missing", "failed")
_FLAGS = ("up_to_date", "report_due", "shrank", "unconfirmed", "live")
_UNKNOWN = (
    *("last_bar", "latest_signal", "last_fired_at", "sealed_from", "stalled", "notify_error"),
    *("age_seconds", "market_age_seconds", "max_age_seconds", "delay_seconds", "publish_seconds"),
)


def experiment_status(project: Project, name: str) -> Status:
    published = Held(project.experiment_folder(name) / "published", OosManifest)
    status: Status = {
        **dict.fromkeys(_FLAGS, False),
        **dict.fromkeys(_UNKNOWN),
        **{name: [] for name in ("waiting", "errors", "notes")},
        **_counted(dict.fromkeys(published.manifest.folds, "stale")),
    }
    settled = False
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
        if freshness := _freshness(plan, status["latest_signal"]):
            status |= freshness.facts()
        if plan.consistent:
            status |= _folds(plan, {fold for failure in failures for fold in failure.folds})
            if plan.current and status["latest_signal"] and not status["shrank"]:
                settled = not plan.report_due
                if not (plan.waiting or status["stalled"]):
                    status["up_to_date" if settled else "report_due"] = True
        due_too = ["Due for a run: report."] * status["report_due"]
        status["waiting"] = [*status["waiting"], *due_too, *old_count_warnings(project, [name])]
    except WfcvError as error:
        status["errors"].append(str(error))
    status["errors"] = [] if settled else list(dict.fromkeys(status["errors"]))
    if misnamed := misnamed_notify(project, name):
        status["errors"].append(misnamed)
    if "notify" in project.experiments.get(name, ()):
        status["notify_error"] = misnamed or Outbox.read(project.home).fault(name)
    return status


def stall_of(plan: Plan) -> str | None:
    """The status's `stalled`, without the rest."""
    freshness = _freshness(plan, _latest(plan.hold()).get("latest_signal"))
    return freshness.stall if freshness else None


def misnamed_notify(project: Project, name: str) -> str | None:
    """What is wrong with the file or the name in `notify`. None of its code is run."""
    source = None
    with suppress(WfcvError):  # that is an error of its settings
        source = project.notify(name)
    if not source:
        return None
    try:
        path = existing_file(source.file, project.root)
        text = path.read_text(encoding="utf-8-sig", errors="replace")
        names = symtable.symtable(text, str(path), "exec").get_identifiers()
    except SyntaxError:  # like any fault in its code, this shows when it is called
        return None
    except (WfcvError, OSError) as error:
        return f"notify: {error}"
    if source.name in names or "import *" in text:
        return None
    return (
        f"notify: {source.file} has no function {source.name!r}. {suggestion(source.name, names)}"
    )


def as_json(signal: dict[str, Any]) -> dict[str, Any]:
    return {k: one.isoformat() if isinstance(one, datetime) else one for k, one in signal.items()}


def _freshness(plan: Plan, signal: dict[str, Any] | None) -> Freshness | None:
    if not (signal and plan.dataset.bars.chunks):
        return None
    return Freshness(plan, *(datetime.fromisoformat(signal[time]) for time in ("ts", "known_at")))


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
    rows = latest_signals(published)
    [signal] = rows.slice(len(rows) - 1).to_pylist()
    age = logs.now() - signal["known_at"]
    fired = pc.max(rows.filter(pc.field("direction") != 0)["known_at"]).as_py()
    return {
        "latest_signal": as_json(signal),
        "age_seconds": round(age.total_seconds(), 1),
        "last_fired_at": fired and fired.isoformat(),
    }
