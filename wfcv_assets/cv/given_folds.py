"""Folds that a caller hands over, generated or written by hand."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from wfcv_assets.cv.folds import BOUNDS, Fold, Window, window_of
from wfcv_assets.errors import WfcvError
from wfcv_assets.market.sessions import CME_GLOBEX, Session


def as_folds(
    folds: Iterable[Fold | Mapping[str, Any]] | pd.DataFrame,
    session: Session = CME_GLOBEX,
    gap: str | None = None,
) -> list[Fold]:
    """Check generated or hand-written folds, and put them in time order."""
    given = folds.to_dict("records") if isinstance(folds, pd.DataFrame) else list(folds)
    if not given:
        raise WfcvError("There are no folds.")
    windows = [f if isinstance(f, Fold) else _read_window(f, session, gap) for f in given]
    if gap and any(isinstance(fold, Fold) for fold in given):
        raise WfcvError("Generated folds carry their own gap: pass it to generate_folds.")
    checked: list[Fold] = []
    for written, window in sorted(zip(given, windows, strict=True), key=lambda p: p[1].val_start):
        fold_id = written["fold_id"]
        if any(fold.fold_id == fold_id for fold in checked):
            raise WfcvError(f"Two folds have fold_id {fold_id}.")
        if checked and checked[-1].val_end > window.val_start:
            raise WfcvError(
                f"The validation windows of folds {checked[-1].fold_id} and {fold_id} overlap."
            )
        if not isinstance(window, Fold):
            inner = _inner_window(window, windows, session)
            window = Fold(**vars(window), fold_id=fold_id, inner=inner)
        checked.append(window)
    return checked


def _read_window(fold: Mapping[str, Any], session: Session, gap: str | None) -> Window:
    for name in ("fold_id", *BOUNDS):
        if name not in fold:
            raise WfcvError(f"A fold lacks {name!r}. Each needs fold_id, {', '.join(BOUNDS)}.")
    bounds = []
    for name in BOUNDS:
        time, label = pd.Timestamp(fold[name]), f"Fold {fold['fold_id']}: {name}"
        if pd.isna(time) or time.tz is None:
            raise WfcvError(f"{label} ({time}) has no time zone. Use {session.timezone}.")
        edge, verb = (
            (session.week_opens, "opens") if "start" in name else (session.week_closes, "closes")
        )
        edges = edge(session.weeks(pd.DatetimeIndex([time])) + np.arange(-1, 2))
        nearest = edges[abs(edges - time).argmin()]
        if nearest != time:
            raise WfcvError(
                f"{label} ({time}) is not where a trading week {verb}. "
                f"The nearest is {nearest:%A %Y-%m-%d %H:%M} {session.timezone}."
            )
        bounds.append(nearest)
    train_start, train_end, val_start, val_end = bounds
    if not train_start < train_end <= val_start < val_end:
        raise WfcvError(
            f"Fold {fold['fold_id']}: its windows overlap or run backwards. "
            "The order must be train_start, train_end, val_start, val_end."
        )
    window = window_of(train_start, train_end, val_start, val_end, gap)
    # The stored `folds` table says where its gap put the purge.
    stored = pd.Timestamp(fold.get("purge_at", val_start)).tz_convert(session.timezone)
    return replace(window, purge_at=min(window.purge_at, stored))


def _inner_window(window: Window, windows: list[Window], session: Session) -> Window:
    """The fold just before `window`, or else the same window one validation period earlier."""
    tick = pd.Timedelta(microseconds=1)
    train_first, train_last, val_first, val_last = session.weeks(
        pd.DatetimeIndex(
            [window.train_start, window.train_end - tick, window.val_start, window.val_end - tick]
        )
    )
    previous_close = session.week_closes(np.array([val_first - 1]))[0]
    for other in windows:
        if other.val_end == previous_close:
            return other.outer if isinstance(other, Fold) else other
    shift = val_last - val_first + 1
    expanding = len(windows) > 1 and len({other.train_start for other in windows}) == 1
    starts = session.week_opens(
        np.array([train_first - shift * (not expanding), val_first - shift])
    )
    train_end = session.week_closes(np.array([train_last - shift]))[0]
    gap = max(window.train_end - window.purge_at, pd.Timedelta(0))
    purge_at = train_end - gap if gap else starts[1]
    return Window(starts[0], train_end, starts[1], previous_close, purge_at)
