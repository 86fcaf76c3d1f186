"""One experiment's report: a single HTML file that needs no network and runs no script."""

from typing import Any

import numpy as np
import pandas as pd

from wfcv_assets.evaluation.assess import Assessment
from wfcv_assets.evaluation.evidence import Evidence
from wfcv_assets.evaluation.models import LARGE_DRIFT
from wfcv_assets.evaluation.wording import RETURN_UNITS
from wfcv_assets.report.plots import Plots
from wfcv_assets.report.templating import render

_FEATURES_SHOWN = 15


def render_report(evidence: Evidence, assessment: Assessment) -> str:
    features = assessment.features
    drifting = features.dropna(subset="drift_median").sort_values("drift_median", ascending=False)
    first, last = evidence.oos["ts"].iloc[[0, -1]].dt.tz_convert(evidence.session.timezone)
    described = evidence.folds[["status", "complete", "settings", "note"]].astype(object).fillna("")
    return render(
        "report.html",
        evidence=evidence,
        verdict=assessment.verdict,
        pooled=assessment.pooled,
        plots=Plots(evidence, assessment),
        first=first.date(),
        last=last.date(),
        unit=RETURN_UNITS[evidence.returns][1],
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
        "Running total": plots.running_total(),
        "AUC by fold": plots.auc_by_fold(),
        "Where signals landed": plots.tails_by_fold(),
        "Signal rate": plots.signal_rate(),
    }
    return {title: str(chart.svg()) for title, chart in charts.items()}


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    return table.assign(name=table.index).to_dict("records")
