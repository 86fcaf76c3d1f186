"""`folds`: the windows that the data supports."""

import shutil

from wfcv_assets.cv.folds import Fold
from wfcv_assets.store.plan import Plan
from wfcv_assets.store.snapshot import staging

__all__ = ["store_windows"]


def store_windows(plan: Plan) -> list[Fold]:
    """Store the folds that the data now supports, and drop the results of any others."""
    folds = plan.lay_folds()
    with staging(plan.windows.target) as stage:
        windows = {fold.key: vars(fold.outer) for fold in folds}
        stage.publish({"key": plan.windows_key, "folds": windows, "columns": plan.columns})
    for folder in (plan.folder / "folds").glob("*"):
        if folder.is_dir() and folder.name not in windows:
            shutil.rmtree(folder)
    return folds
