"""The out-of-sample series: every validation bar once, from its own fold."""

from collections.abc import Iterable

import pandas as pd

from wfcv_assets.cv.folds import Fold
from wfcv_assets.errors import WfcvError
from wfcv_assets.market.prices import indexed_by_time

__all__ = ["assemble_oos_predictions", "fold_status", "require_a_model", "why_empty"]


def assemble_oos_predictions(
    predictions: Iterable[tuple[Fold, pd.DataFrame | pd.Series]],
) -> pd.DataFrame:
    """Join `(fold, its predictions)` pairs into one sorted table with a `fold` column.

    A row outside its fold's validation window, or predicted twice, is refused.
    """
    parts = []
    for fold, predicted in predictions:
        frame = predicted.to_frame("prediction") if isinstance(predicted, pd.Series) else predicted
        rows, start = indexed_by_time(frame, "predictions"), pd.Timestamp(fold["val_start"])
        outside = (rows.index < start) | (rows.index >= pd.Timestamp(fold["val_end"]))
        if outside.any():
            raise WfcvError(
                f"Fold {fold['fold_id']} has a prediction at {rows.index[outside][0]}, "
                "outside its validation window: that is not out of sample."
            )
        parts.append(rows.assign(fold=start.date().isoformat()))
    if not parts:
        raise WfcvError("There are no predictions to assemble.")
    return indexed_by_time(pd.concat(parts), "predictions")


def why_empty(train_rows: int, mostly_empty: bool, val_rows: int) -> str | None:
    """What keeps a fold from being scored, if anything does."""
    lacks = {
        "no row to train on": not train_rows,
        "only one row to train on": train_rows == 1,
        "no bar to score": not val_rows,
        "no returns in most weeks of its training window": mostly_empty,
    }
    return next((lack for lack, applies in lacks.items() if applies), None)


def fold_status(signal_threshold: float) -> str:
    """The status of a fold that was scored: "constant" if its fit learned nothing, else "ok"."""
    return "constant" if pd.isna(signal_threshold) else "ok"


def require_a_model(statuses: Iterable[str]) -> None:
    """Refuse a series in which no fold has a model worth the name."""
    found = set(statuses)
    if "ok" in found:
        return
    if "constant" in found:
        raise WfcvError(
            "Every fit is constant: LightGBM found no split, so there is no signal. The defaults "
            "need about 50 tail rows to train on. Raise train_weeks, move label_percentile "
            "towards 50, or lower min_child_weight and min_data_in_leaf under `lightgbm`."
        )
    raise WfcvError(
        "Every fold is empty: none has both returns in half of its training weeks and bars to "
        "score. Check that `horizon`, `hours` and `gap` leave some. If the data has long holes, "
        "fill them, lower train_weeks, or start an expanding window after them with train_from."
    )
