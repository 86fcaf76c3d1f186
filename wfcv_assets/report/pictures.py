"""Two still pictures for Dagster's metadata, which runs no script.

Vega needs most of a second to start outside a browser, which every live update would pay.
"""

from io import StringIO
from typing import TYPE_CHECKING

import leather
import numpy as np
import pandas as pd

from wfcv_assets.evaluation.wording import RETURN_UNITS
from wfcv_assets.report.chart import BLUE, GREY, PALE_BLUE

if TYPE_CHECKING:
    from wfcv_assets.evaluation.judgement import Judgement

_WIDTH, _HEIGHT = 700, 340


def fold_timeline(folds: pd.DataFrame) -> str:
    picture, thickness = leather.Chart("Fold timeline"), min(160 / len(folds), 16)
    picture.add_y_scale(0, len(folds) + 1)
    picture.add_y_axis(ticks=sorted({1, len(folds)}), name="Fold")
    for part, label, colour in (("train", "Training", PALE_BLUE), ("val", "Validation", BLUE)):
        starts, ends = (folds[f"{part}_{bound}"].dt.date for bound in ("start", "end"))
        strokes = [
            point
            for row, (start, end) in enumerate(zip(starts, ends, strict=True), 1)
            for point in ((start, row), (end, row), (None, None))  # which lifts the pen
        ]
        picture.add_line(strokes, name=label, stroke_color=colour, width=thickness)
    return _svg(picture, folds["train_start"].min(), folds["val_end"].max())


def key_plots(judgement: "Judgement") -> dict[str, str]:
    """By title. There are none until a signal has been judged."""
    from wfcv_assets.report.earnings import curves  # SciPy, which a live update can do without

    scale, unit = RETURN_UNITS[judgement.terms.unit]
    totals = curves(judgement.curve * scale)
    if not np.isfinite(totals).all(axis=None) or not totals.any(axis=None):
        return {}
    picture = leather.Chart(f"Running total of all signals, before costs ({unit})")
    picture.add_y_axis(tick_formatter=lambda value, *_: f"{value:,g}")
    lines = ("signal_return", "As traded", GREY), ("excess_return", "Over the drift", BLUE)
    for name, label, colour in lines:
        points = list(zip(totals.index.date, totals[name].tolist(), strict=True))
        picture.add_line(points, name=label, stroke_color=colour)
    return {"Running total": _svg(picture, totals.index[0], totals.index[-1])}


def _svg(picture: leather.Chart, first: pd.Timestamp, last: pd.Timestamp) -> str:
    last = max(last, first + pd.Timedelta(weeks=1))  # leather fails on a scale of a few dates
    ticks = sorted(set(pd.date_range(first, last, periods=4).date))
    picture.add_x_scale(ticks[0], ticks[-1])
    picture.add_x_axis(ticks=ticks, tick_formatter=lambda day, *_: str(day))
    picture.to_svg(file := StringIO(), _WIDTH, _HEIGHT)
    return file.getvalue().replace(leather.theme.tick_font_family, "sans-serif")
