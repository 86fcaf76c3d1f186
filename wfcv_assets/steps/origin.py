"""What made an experiment's published results, as its page tells it."""

import json
from collections.abc import Sequence
from typing import Any

from wfcv_assets.errors import WfcvError
from wfcv_assets.evaluation.chosen import ChosenPeriod
from wfcv_assets.report.origin import Origin
from wfcv_assets.store.plan import Plan


def origin_of(plans: Sequence[Plan], chosen: ChosenPeriod | None = None) -> Origin:
    features: dict[str, dict[str, None]] = {}
    for manifest in (plan.published.manifest for plan in plans):
        if sources := manifest.dataset.get("features"):  # which format 1 did not record
            known = features.setdefault(manifest.settings["dataset"], {})
            known |= dict.fromkeys(_shown(source) or "builtin" for source in sources)
    stale = [plan.name for plan in plans if not _is_current(plan)]
    return Origin({name: list(sources) for name, sources in features.items()}, stale, chosen)


def settings_in_use(settings: dict[str, Any]) -> dict[str, str]:
    """Stored settings as text, less those that have no effect on this experiment."""
    barrier = settings.get("outcome") == "barrier"
    idle = {
        "barrier": not barrier,
        "label_percentile": barrier,
        "clip_percentile": settings.get("target") != "return",
    }
    return {key: _shown(value) for key, value in settings.items() if value and not idle.get(key)}


def _is_current(plan: Plan) -> bool:
    try:
        return plan.current
    except WfcvError:
        return False


def _shown(value: Any) -> str:
    """With any function or file under its name."""
    if isinstance(value, list):
        return f"[{', '.join(map(_shown, value))}]"
    if not isinstance(value, dict):
        return json.dumps(value) if isinstance(value, bool) else str(value)
    inputs = ", ".join(value.get("inputs", ()))
    if name := value.get("function", value.get("file")):
        return name + f" (inputs: {inputs})" * bool(inputs)
    return ", ".join(f"{key} = {_shown(one)}" for key, one in value.items())
