"""A report, on an experiment or on any signals: one HTML file that needs no network."""

from typing import Any

import numpy as np
import pandas as pd

from wfcv_assets.evaluation.assess import Assessment
from wfcv_assets.evaluation.evidence import Evidence
from wfcv_assets.evaluation.judgement import Judgement
from wfcv_assets.evaluation.models import LARGE_DRIFT
from wfcv_assets.evaluation.tails import Tails
from wfcv_assets.evaluation.wording import RETURN_UNITS
from wfcv_assets.report.earnings import decay, running_total, totals_by_year
from wfcv_assets.report.origin import Origin
from wfcv_assets.report.plots import Plots
from wfcv_assets.report.templating import render

_FEATURES_SHOWN = 15


def render_judgement(judgement: Judgement) -> str:
    return render(
        "judgement.html", **_of_signals(judgement), origin=Origin(), bars={judgement.bars: ""}
    )


def render_report(evidence: Evidence, assessment: Assessment, origin: Origin | None = None) -> str:
    features = assessment.features
    drifting = features.dropna(subset="drift_median").sort_values("drift_median", ascending=False)
    described = evidence.folds[["status", "complete", "settings", "note"]].astype(object).fillna("")
    return render(
        "report.html",
        **_of_signals(assessment.judgement)
        | {"verdict": assessment.verdict, "pooled": assessment.pooled},
        evidence=evidence,
        origin=origin or Origin(),
        bars={assessment.judgement.bars: evidence.dataset},
        task=evidence.task,
        tails=Tails.of(evidence.task),
        rows="events" if "event" in evidence.oos else "bars",
        holdout=assessment.holdout and assessment.holdout.verdict,
        plots=Plots(evidence, assessment),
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


def _of_signals(judgement: Judgement) -> dict[str, Any]:
    return {
        "verdict": judgement.verdict,
        "pooled": judgement.pooled,
        "terms": judgement.terms,
        "period": judgement.terms.session.locate(
            pd.DatetimeIndex([judgement.first, judgement.last])
        ).day,
        "unit": RETURN_UNITS[judgement.terms.unit][1],
        "gains": judgement.gains,
        "years": _records(judgement.gains.years),
        "halves": _records(judgement.gains.halves),
        "totals_by_year": totals_by_year(judgement),
        "running_total": running_total(judgement),
        "decay": decay(judgement),
    }


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    return table.assign(name=table.index).to_dict("records")
