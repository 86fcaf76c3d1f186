"""The fold timeline, for the `folds` asset and for the report."""

import pandas as pd

from wfcv_assets.report.axes import as_days
from wfcv_assets.report.chart import BLUE, GREEN, ORANGE, Chart

_PALE_BLUE = "#c3d7ee"


def fold_timeline(folds: pd.DataFrame, width: int = 700) -> Chart:
    """Folds that have been run, and so have a `status`, are coloured by it."""
    chart = Chart("Fold timeline", dates=True, width=width, height=min(110 + 9 * len(folds), 400))
    folds = pd.DataFrame({"status": "ok", "complete": True} | dict(folds.items()))
    usable, complete = folds["status"] == "ok", folds["complete"].astype(bool)
    kinds = [
        ("train", folds["fold_id"].notna(), _PALE_BLUE, "Training"),
        ("val", usable & complete, BLUE, "Validation"),
        ("val", usable & ~complete, GREEN, "Still open"),
        ("val", ~usable, ORANGE, "Empty or constant"),
    ]
    for part, rows, colour, label in kinds:
        if rows.any():
            start, end = as_days(folds[f"{part}_start"]), as_days(folds[f"{part}_end"])
            chart.spans(start, end, folds["fold_id"].astype(float).where(rows), colour, label)
    return chart
