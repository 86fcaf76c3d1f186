"""`report`: judge the published series, and store the page and its numbers."""

from typing import Any

import pandas as pd
import pyarrow as pa

from wfcv_assets.errors import WfcvError
from wfcv_assets.evaluation.assess import assess
from wfcv_assets.evaluation.evidence import Evidence
from wfcv_assets.report.page import key_plots, render_report
from wfcv_assets.settings import ExperimentSettings
from wfcv_assets.store import logs
from wfcv_assets.store.files import read_parquet, replacing
from wfcv_assets.store.plan import Plan
from wfcv_assets.store.snapshot import staging

__all__ = ["load_evidence", "store_report"]

_JUDGED = [
    *("ts", "known_at", "fold", "prediction", "signal", "label", "outcome", "forward_return"),
    *("label_end", "late_return", "late_end", "volatility", "tradable"),
]


def store_report(plan: Plan) -> dict[str, Any]:
    """Return the verdict and the key plots."""
    evidence = load_evidence(plan)
    assessment = assess(evidence)
    verdict = assessment.verdict
    summary = {"headline": verdict.headline, "text": verdict.text, "edge": verdict.edge}
    with staging(plan.report.target) as stage:
        with replacing(stage.folder / "report.html") as scratch:
            scratch.write_text(render_report(evidence, assessment), encoding="utf-8")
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

    series = pa.concat_tables(
        read_parquet(path, _JUDGED) for path in sorted(published.folder.glob("oos/*.parquet"))
    )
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
        oos=series.to_pandas(categories=["fold"], split_blocks=True, self_destruct=True),
        folds=table("folds"),
        candidate_scores=table("candidate_scores"),
        features=table("importance"),
    )
