"""An experiment's own functions: run those that are due, check them, and store what they gave."""

from dataclasses import replace
from functools import cache, partial
from typing import Any

import pandas as pd

from wfcv_assets.errors import WfcvError
from wfcv_assets.features.waiting import wait_for_inputs
from wfcv_assets.functions.findings import Findings
from wfcv_assets.functions.given import Check
from wfcv_assets.functions.history import History
from wfcv_assets.functions.loading import Opener
from wfcv_assets.functions.seals import seal, seals_of_libraries
from wfcv_assets.functions.watching import Trace, run_watched
from wfcv_assets.market.sessions import Session
from wfcv_assets.records import fingerprint
from wfcv_assets.store.chunks import frame_digest
from wfcv_assets.store.datasets import next_bars_due
from wfcv_assets.store.functions import VALUES, FunctionPlan
from wfcv_assets.store.manifests import FunctionManifest
from wfcv_assets.store.plan import Plan
from wfcv_assets.store.snapshot import staging
from wfcv_assets.store.trial_keys import weekly_values
from wfcv_assets.targets.events import checked_events, has_sides
from wfcv_assets.targets.own_labels import checked_labels
from wfcv_assets.targets.weights import checked_weights

_CHECKS: dict[str, Check] = {
    "outcome": checked_labels,
    "events": checked_events,
    "weights": checked_weights,
}


def store_functions(plan: Plan) -> None:
    read_bars = cache(lambda: plan.dataset.current_bars().read())
    for role, function in plan.functions.items():
        if function.is_due(plan.project.root):
            if role == "model":
                _store_model(plan, function)
            else:
                _store_values(plan, function, read_bars())
            function.stored = function.stored.reread()


def _store_values(plan: Plan, function: FunctionPlan, bars: pd.DataFrame) -> None:
    source = function.source
    inputs = [plan.datasets[name] for name in source.inputs]
    history = History(bars, {one.name: one.current_bars().read() for one in inputs})
    wait = wait_for_inputs(history, source, plan.session.timezone, next_bars_due(inputs))
    cleared = function.found.still_cleared(plan.project.root).get(str(source))
    history = replace(history, waiting=len(bars) - wait.covered, cleared=cleared)
    values, trace = run_watched(source, plan.dataset.site, partial(_CHECKS[function.role], history))
    trace.findings.refuse_leaks(f"{function.role} = {source}")
    if (values := values.iloc[: wait.covered]).empty:
        raise WfcvError(f"No bar has {function.role} yet. {wait.reason}")
    sided = "event" in values and has_sides(values["event"])
    manifest = _manifest(
        plan,
        function,
        trace,
        digest=fingerprint(frame_digest(values), sided),
        identity=fingerprint(trace.code_digest, None),
        values=_weekly_values(function.role, bars, values, plan.session) if trace.read else {},
        has_sides=sided,
        known_until=bars["known_at"].iloc[wait.covered - 1],
        waiting=[wait.reason] if wait.reason else [],
    )
    with staging(function.stored.target) as stage:
        stage.write(VALUES, values.reset_index())
        stage.publish(manifest)


def _weekly_values(
    role: str, bars: pd.DataFrame, values: pd.DataFrame, session: Session
) -> dict[str, tuple[str, str]]:
    if "label_end" in values:  # the last labels are still to come
        longest = (values["label_end"] - values.index).max()
        values = values.loc[: values.index[-1] - 2 * longest]
    column, closes = values.iloc[:, 0].to_numpy(float), bars[["close"]].iloc[: len(values)]
    return weekly_values(f"`{role}`", closes, lambda start, stop: column[start:stop], session)


def _store_model(plan: Plan, function: FunctionPlan) -> None:
    """Only what it read is stored: it is called again whenever a model is needed."""
    from wfcv_assets.models.sklearn.parts import libraries_of

    inputs, installed = plan.model_inputs(), seals_of_libraries()

    def call(opened: Opener) -> tuple[str, Findings]:
        with opened() as make:
            return libraries_of(make(**inputs)), Findings()

    libraries, trace = run_watched(function.source, plan.dataset.site, call, takes_bars=False)
    trace = replace(trace, seals={**trace.seals, **installed})
    identity = fingerprint(trace.code_digest, [seal(plan.project.root / n) for n in trace.read])
    given = list(map(frame_digest, inputs.values()))
    digest = fingerprint(function.source.name, identity, given, libraries)
    with staging(function.stored.target) as stage:
        stage.publish(_manifest(plan, function, trace, digest=digest, identity=identity))


def _manifest(plan: Plan, function: FunctionPlan, trace: Trace, **found: Any) -> FunctionManifest:
    cleared = trace.findings.cleared
    return FunctionManifest(
        cleared={str(function.source): cleared} if cleared else {},
        key=function.key,
        root=str(plan.project.root),
        seals=[dict(trace.seals)],
        code=trace.sources,
        warnings=trace.findings.warnings(function.source),
        unverified=[f"{function.source} is not verified: {trace.doubt}."] if trace.doubt else [],
        **found,
    )
