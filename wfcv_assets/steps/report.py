"""`report`: judge the published series, and store the page and its numbers."""

from typing import Any

import numpy as np
import pandas as pd

from wfcv_assets.errors import WfcvError
from wfcv_assets.evaluation.assess import assess
from wfcv_assets.evaluation.evidence import Evidence
from wfcv_assets.report.page import key_plots, render_report
from wfcv_assets.settings import ExperimentSettings
from wfcv_assets.store import logs
from wfcv_assets.store.files import read_parquet, write_text
from wfcv_assets.store.plan import Plan
from wfcv_assets.store.snapshot import Snapshot, staging

__all__ = ["load_evidence", "store_report"]

_JUDGED = [
    *("ts", "known_at", "prediction", "signal", "label", "outcome", "forward_return"),
    *("label_end", "late_return", "late_end", "volatility", "tradable"),
]


def store_report(plan: Plan) -> dict[str, Any]:
    """Return the verdict and the key plots."""
    evidence = load_evidence(plan)
    assessment = assess(evidence)
    verdict = assessment.verdict
    summary = {"headline": verdict.headline, "text": verdict.text}
    with staging(plan.report.target) as stage:
        write_text(stage.folder / "report.html", render_report(evidence, assessment))
        stage.write("metrics.parquet", assessment.metrics)
        stage.publish({"key": plan.report_key} | summary)
    return summary | {"plots": key_plots(evidence, assessment)}


def load_evidence(plan: Plan) -> Evidence:
    """The published series, judged by the settings that it was made with."""
    published, dataset = plan.published, plan.dataset
    if not published.whole:
        raise WfcvError(f"{plan.name} has no `oos` yet. Materialize it first, or use `wfcv run`.")
    settings = ExperimentSettings.parse(published.manifest["settings"], plan.name)

    def table(name: str) -> pd.DataFrame:
        return read_parquet(published.folder / f"{name}.parquet").to_pandas()

    return Evidence(
        name=plan.name,
        dataset=settings.dataset,
        task=settings,
        session=plan.session,
        horizon=settings.horizon,
        returns=dataset.settings.returns,
        trials=max(logs.count_trials(plan.project, dataset.name), 1),
        settings={k: str(v) for k, v in published.manifest["settings"].items() if v},
        notes=plan.notes,
        oos=_read_series(published),
        folds=table("folds"),
        candidate_scores=table("candidate_scores"),
        features=table("importance"),
    )


def _read_series(published: Snapshot) -> pd.DataFrame:
    """Filled in fold by fold: joining the folds' tables would hold the whole series twice."""
    paths, rows = sorted(published.folder.glob("oos/*.parquet")), published.manifest["rows"]
    columns: dict[str, Any] = {}
    counts: list[int] = []
    for path in paths:
        part, start = read_parquet(path, _JUDGED), sum(counts)
        for name in _JUDGED:
            values = part[name].to_numpy()
            if name not in columns:
                columns[name] = np.empty(rows, values.dtype)
            columns[name][start : start + len(part)] = values
        counts.append(len(part))
    for name in _JUDGED:
        if columns[name].dtype.kind == "M":
            columns[name] = pd.DatetimeIndex(columns[name], tz="UTC").array
    columns["fold"] = pd.Categorical([path.stem for path in paths]).repeat(counts)
    return pd.DataFrame(columns, copy=False)
