"""Walk-forward predictions and signals without look-ahead. See docs/api.md.

Names load on first use, so the command line starts quickly and a notebook never loads Dagster.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "CME_GLOBEX": "market.sessions",
    "Live": "live.follower",
    "NestedTimeSeriesSplit": "cv.nested",
    "Session": "market.sessions",
    "WalkForwardSplit": "cv.splitters",
    "WfcvError": "errors",
    "assemble_oos_predictions": "cv.oos",
    "builtin_features": "features.builtin",
    "calibrate_prediction_threshold": "cv.signals",
    "compute_fold_labels": "cv.labels",
    "connect": "notebook",
    "create_labels": "cv.labels",
    "evaluate": "report.evaluate",
    "explain": "notebook",
    "forward_returns": "targets.returns",
    "generate_folds": "cv.folds",
    "generate_iteration_candidates": "models.lightgbm.settings",
    "load_bars": "notebook",
    "load_booster": "notebook",
    "load_table": "notebook",
    "nested_cross_validate": "cv.nested",
    "resample_bars": "ingest.resample",
    "run_cv_pipeline": "cv.pipeline",
    "synthetic_bars": "market.synthetic",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
