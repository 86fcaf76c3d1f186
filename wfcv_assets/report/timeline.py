"""The fold timeline, for the `folds` asset and for the report."""

import pandas as pd

from wfcv_assets.report.axes import as_days
from wfcv_assets.report.chart import BLUE, Chart

__all__ = ["fold_timeline"]


def fold_timeline(folds: pd.DataFrame) -> Chart:
    chart = Chart("Fold timeline", dates=True, width=700, height=min(110 + 9 * len(folds), 400))
    number = folds["fold_id"].astype(float)
    for part, colour, label in (("train", "#c3d7ee", "Training"), ("val", BLUE, "Validation")):
        start, end = as_days(folds[f"{part}_start"]), as_days(folds[f"{part}_end"])
        chart.spans(start, end, number, colour, label)
    return chart
