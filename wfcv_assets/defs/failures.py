"""Turn an asset's error into a readable Dagster failure, and remember it."""

from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg

from wfcv_assets.errors import WfcvError, explain
from wfcv_assets.steps.run import Run
from wfcv_assets.store.failures import clear_failure, note_failure

__all__ = ["FoldsFailedError", "reporting_failure"]


class FoldsFailedError(WfcvError):
    def __init__(self, message: str, folds: list[str]) -> None:
        super().__init__(message)
        self.folds = folds


@contextmanager
def reporting_failure(run: Run, owner: str, asset: str) -> Iterator[None]:
    run.progress(f"{owner}: {asset}", 0, 0)
    try:
        yield
    except Exception as error:
        message = run.failures[owner, asset] = explain(error)
        folds = error.folds if isinstance(error, FoldsFailedError) else []
        note_failure(run.project, (owner, asset), message, folds)
        # Only an error that wfcv did not foresee keeps its traceback, for the run's log.
        cause = error.__cause__ if isinstance(error, WfcvError) else error
        raise dg.Failure(message) from cause
    clear_failure(run.project, (owner, asset))
