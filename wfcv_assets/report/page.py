"""A report, on an experiment or on any signals: one HTML file, with no network and no script."""

from typing import Any

import numpy as np
import pandas as pd

from wfcv_assets.evaluation.assess import Assessment
from wfcv_assets.evaluation.evidence import Evidence
from wfcv_assets.evaluation.judgement import Judgement
from wfcv_assets.evaluation.models import LARGE_DRIFT
from wfcv_assets.evaluation.wording import RETURN_UNITS
from wfcv_assets.report.earnings import decay, running_total
from wfcv_assets.report.plots import Plots
from wfcv_assets.report.templating import render

_FEATURES_SHOWN = 15


def render_judgement(judgement: Judgement) -> str:
    return render("judgement.html", **_of_signals(judgement))


def render_report(evidence: Evidence, assessment: Assessment) -> str:
    features = assessment.features
    drifting = features.dropna(subset="drift_median").sort_values("drift_median", ascending=False)
    described = evidence.folds[["status", "complete", "settings", "note"]].astype(object).fillna("")
    return render(
        "report.html",
        **_of_signals(assessment.judgement)
        | {"verdict": assessment.verdict, "pooled": assessment.pooled},
        evidence=evidence,
        holdout=assessment.holdout and assessment.holdout.verdict,
        plots=Plots(evidence, assessment),
        unit=RETURN_UNITS[evidence.unit][1],
        folds=_records(assessment.folds.join(described.set_axis(assessment.folds.index))),
        candidates=_records(assessment.candidates),
        round_choices=assessment.candidates["rounds"].nunique(),
        features=_records(features),
        important=_records(features[features["gain_share"] > 0].head(_FEATURES_SHOWN)),
        widest_share=np.fmax(features["gain_share"].max(), features["gain_share_high"].max()),
        drifting=_records(drifting.head(_FEATURES_SHOWN)),
        drifted=int((features["drift_median"] > LARGE_DRIFT).sum()),
        large_drift=LARGE_DRIFT,
    )


def key_plots(evidence: Evidence, assessment: Assessment) -> dict[str, str]:
    """The charts that say the most, as standalone SVG by title."""
    plots = Plots(evidence, assessment)
    charts = {
        "Running total": running_total(assessment.judgement),
        "AUC by fold": plots.auc_by_fold(),
        "Where signals landed": plots.tails_by_fold(),
        "Signal rate": plots.signal_rate(),
    }
    return {title: str(chart.svg()) for title, chart in charts.items()}


def _of_signals(judgement: Judgement) -> dict[str, Any]:
    return {
        "verdict": judgement.verdict,
        "pooled": judgement.pooled,
        "terms": judgement.terms,
        "period": f"{judgement.first.date()} to {judgement.last.date()}",
        "running_total": running_total(judgement),
        "decay": decay(judgement),
    }


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    return table.assign(name=table.index).to_dict("records")
