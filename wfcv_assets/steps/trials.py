"""Log an experiment as a trial, before its series is published."""

import json
from math import inf
from typing import Any

import pandas as pd

from wfcv_assets.records import fingerprint
from wfcv_assets.store.logs import now
from wfcv_assets.store.plan import Plan
from wfcv_assets.store.trial_keys import before_week
from wfcv_assets.store.trials import Look, trial_log


def log_trial(plan: Plan) -> dict[str, Any]:
    """Return what the series' manifest says of it."""
    dataset, features = plan.dataset, plan.dataset.features
    tried = _tried(plan, features.manifest.identity)
    # A week that the holdout has any part in is left out, like the last of a table.
    unseen = max(features.weeks) if dataset.seal else inf
    values = {name: pair for one in plan.brought for name, pair in one.values.items()}
    scored = {
        "holdout": dataset.settings.holdout,
        "opened": plan.settings.open_holdout,
        "last_session": plan.last_session,
    }
    look = Look(
        dataset=dataset.name,
        experiment=plan.name,
        scored_at=now().to_pydatetime(),
        settings=json.dumps(tried, sort_keys=True),
        values=before_week(values, unseen),
        bar_size=pd.Timedelta(dataset.bars.manifest.bar_size).isoformat(),
        **scored,
    )
    code = {file: text for one in plan.brought for file, text in one.code.items()}
    formerly = json.dumps(_tried(plan, features.manifest.identity_in_format_1), sort_keys=True)
    return scored | {
        "trial": trial_log(plan.project).add(look, code, formerly),
        "dataset": tried["dataset"],
        "data_digest": fingerprint(dataset.bars.manifest.digest, features.manifest.digest),
        "holdout_start": dataset.settings.holdout_start,
    }


def _tried(plan: Plan, feature_digest: str) -> dict[str, Any]:
    """What was tried, apart from the data that it was tried on."""
    dataset = plan.dataset.settings.model_dump(mode="json", exclude={"bars", "holdout"})
    settings = plan.settings.model_dump(mode="json", exclude={"open_holdout"})
    settings["dataset"] = dataset | {"feature_digest": feature_digest}
    settings |= {"function_digests": plan.identities} if plan.functions else {}
    # Version 0.1.0 gave other results for the same settings, but for the classic recipe.
    classic = plan.settings.is_classifier and plan.settings.outcome == "return"
    as_released = classic and not plan.returns.manifest.enters_at_open
    return settings if as_released else settings | {"method": 2}
