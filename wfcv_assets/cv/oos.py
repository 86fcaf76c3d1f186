"""The out-of-sample series: every validation bar once, from its own fold."""

from collections.abc import Iterable

import pandas as pd

from wfcv_assets.cv.folds import Fold
from wfcv_assets.errors import WfcvError
from wfcv_assets.market.prices import indexed_by_time


def assemble_oos_predictions(
    predictions: Iterable[tuple[Fold, pd.DataFrame | pd.Series]],
) -> pd.DataFrame:
    """Join `(fold, its predictions)` pairs into one sorted table with a `fold` column.

    A row outside its fold's validation window, or predicted twice, is refused.

    >>> import wfcv_assets as wfcv
    >>> close = wfcv.synthetic_bars(8, "1h")["close"]
    >>> folds = wfcv.generate_folds(close, train_weeks=4, val_weeks=2)
    >>> oos = assemble_oos_predictions((f, close[f.val_start : f.val_end]) for f in folds)
    >>> oos.groupby("fold").size().to_dict()
    {'2023-02-05': 230, '2023-02-19': 230}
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


def require_a_model(statuses: Iterable[str]) -> None:
    """Refuse a series in which no fold has a model worth the name."""
    found = set(statuses)
    if "ok" in found:
        return
    if "constant" in found:
        raise WfcvError(
            "Every fit is constant, so there is no signal. LightGBM's defaults need about 50 tail "
            "rows to train on. Raise train_weeks, move label_percentile towards 50, or lower "
            'min_child_weight and min_data_in_leaf under `lightgbm`. For "lasso", put smaller '
            "values of alpha in `grid`."
        )
    raise WfcvError(
        "Every fold is empty: none has both returns in half of its training weeks and bars to "
        "score. Check that `horizon`, `hours` and `gap` leave some. If the data has long holes, "
        "fill them, lower train_weeks, or start an expanding window after them with train_from."
    )
