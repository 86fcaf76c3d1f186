"""An experiment's own functions: run those that are due, check them, and store what they gave."""

from wfcv_assets.functions.findings import Findings
from wfcv_assets.functions.loading import Opener
from wfcv_assets.functions.seals import seal
from wfcv_assets.functions.watching import Trace, run_watched
from wfcv_assets.records import fingerprint
from wfcv_assets.store.chunks import frame_digest
from wfcv_assets.store.functions import FunctionPlan
from wfcv_assets.store.manifests import FunctionManifest
from wfcv_assets.store.plan import Plan
from wfcv_assets.store.snapshot import staging


def store_functions(plan: Plan) -> None:
    for function in plan.functions.values():
        if function.is_due(plan.project.root):
            _store_model(plan, function)
            function.stored = function.stored.reread()


def _store_model(plan: Plan, function: FunctionPlan) -> None:
    """Only what it read is stored: it is called again whenever a model is needed."""
    inputs = plan.model_inputs()

    def call(opened: Opener) -> tuple[None, Findings]:
        with opened() as make:
            make(**inputs)
        return None, Findings()

    _, trace = run_watched(function.source, plan.dataset.site, call, takes_bars=False)
    identity = fingerprint(trace.code_digest, [seal(plan.project.root / n) for n in trace.read])
    digest = fingerprint(function.source.name, identity, list(map(frame_digest, inputs.values())))
    with staging(function.stored.target) as stage:
        stage.publish(_manifest(plan, function, trace, digest, identity))


def _manifest(
    plan: Plan, function: FunctionPlan, trace: Trace, digest: str, identity: str
) -> FunctionManifest:
    return FunctionManifest(
        key=function.key,
        root=str(plan.project.root),
        seals=[dict(trace.seals)],
        digest=digest,
        identity=identity,
        warnings=trace.findings.warnings(function.source),
        unverified=[f"{function.source} is not verified: {trace.doubt}."] if trace.doubt else [],
    )
