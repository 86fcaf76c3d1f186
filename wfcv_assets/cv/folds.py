"""Walk-forward folds on a fixed grid of trading weeks."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import date
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from wfcv_assets.errors import WfcvError
from wfcv_assets.market.prices import indexed_by_time
from wfcv_assets.market.sessions import CME_GLOBEX, Session, week_of_date
from wfcv_assets.validation import Duration, Settings, parse_duration

__all__ = ["BOUNDS", "Fold", "FoldSettings", "Window", "as_folds", "generate_folds", "lay_folds"]

BOUNDS = ("train_start", "train_end", "val_start", "val_end")


class FoldSettings(Settings):
    """The keys of an experiment that decide its folds."""

    train_weeks: int = Field(52, ge=1, le=5200, strict=True)
    val_weeks: int = Field(4, ge=1, le=520, strict=True)
    window: Literal["rolling", "expanding"] = "rolling"
    train_from: date | None = None
    anchor: date = date(2024, 1, 7)
    gap: Duration | None = None

    @model_validator(mode="after")
    def _check_train_from(self) -> "FoldSettings":
        if self.train_from and self.window != "expanding":
            raise WfcvError('train_from needs window = "expanding".')
        return self


@dataclass(frozen=True)
class Window:
    """Half-open training and validation periods. Training labels end before `purge_at`."""

    train_start: pd.Timestamp
    train_end: pd.Timestamp
    val_start: pd.Timestamp
    val_end: pd.Timestamp
    purge_at: pd.Timestamp

    @property
    def key(self) -> str:
        """The date on which validation starts, on the market's clock."""
        return self.val_start.date().isoformat()


@dataclass(frozen=True)
class Fold(Window):
    """A window, and the `inner` one before it whose validation period chooses the candidate."""

    fold_id: int
    inner: Window

    @property
    def outer(self) -> Window:
        """The fold's own window, equal to the next fold's `inner`."""
        return Window(self.train_start, self.train_end, self.val_start, self.val_end, self.purge_at)

    @property
    def cv(self) -> Window:
        """A window whose training rows are this fold's CV rows, purged like any others."""
        return replace(self.outer, train_start=self.inner.val_start, train_end=self.inner.val_end)

    def __getitem__(self, name: str) -> Any:
        """Read a generated fold like a hand-written one."""
        return getattr(self, name)


def generate_folds(
    times: pd.DatetimeIndex | pd.DataFrame | pd.Series,
    train_weeks: int = 52,
    val_weeks: int = 4,
    *,
    session: Session = CME_GLOBEX,
    **options: Any,
) -> list[Fold]:
    """Every fold that data at these times supports.

    `options` are the experiment keys `window`, `train_from`, `anchor` and `gap`.

    >>> [fold] = generate_folds(pd.to_datetime(["2023-01-09 12:00Z", "2024-01-09 12:00Z"]))
    >>> print(fold.train_start, "to", fold.train_end)
    2023-01-08 17:00:00-06:00 to 2024-01-05 16:00:00-06:00
    """
    settings = FoldSettings.parse({"train_weeks": train_weeks, "val_weeks": val_weeks, **options})
    table = pd.DataFrame(index=times) if isinstance(times, pd.Index) else pd.DataFrame(times)
    index = indexed_by_time(table, "times").index
    if index.empty:
        raise WfcvError("There are no times to lay folds on.")
    return lay_folds(index[0], index[-1], settings, session)


def lay_folds(
    first: pd.Timestamp, last: pd.Timestamp, settings: FoldSettings, session: Session
) -> list[Fold]:
    """The folds of data that runs from the bar at `first` to the bar at `last`."""
    first_week, last_week = session.weeks(pd.DatetimeIndex([first, last])).tolist()
    origin = week_of_date(settings.train_from) if settings.train_from else first_week
    if origin < first_week:
        raise WfcvError(
            f"train_from is {settings.train_from}, but the data begins on {first.date()}. "
            "Set a later date or add older history."
        )
    earliest = origin + settings.train_weeks
    earliest += (week_of_date(settings.anchor) - earliest) % settings.val_weeks
    if earliest > last_week:
        raise WfcvError(
            f"Too little data for one fold: there are {max(last_week - origin + 1, 0)} weeks "
            f"({first.date()} to {last.date()}) and {earliest - origin + 1} are needed, "
            f"{settings.train_weeks} to train and the rest to reach a validation window. "
            "Add history or lower train_weeks."
        )
    # One window more than there are folds: the first is only ever an inner one.
    starts = np.arange(earliest - settings.val_weeks, last_week + 1, settings.val_weeks)
    rolling = settings.window == "rolling"
    bounds = zip(
        session.week_opens(starts - settings.train_weeks if rolling else starts * 0 + origin),
        session.week_closes(starts - 1),
        session.week_opens(starts),
        session.week_closes(starts + settings.val_weeks - 1),
        strict=True,
    )
    windows = [_window(*four, gap=settings.gap) for four in bounds]
    return [
        Fold(**vars(window), fold_id=number, inner=windows[number - 1])
        for number, window in enumerate(windows[1:], start=1)
    ]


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


def _window(
    train_start: pd.Timestamp,
    train_end: pd.Timestamp,
    val_start: pd.Timestamp,
    val_end: pd.Timestamp,
    gap: str | None,
) -> Window:
    # A gap counts back from the week's close, or the weekend would swallow it.
    purge_at = train_end - parse_duration(gap) if gap else val_start
    return Window(train_start, train_end, val_start, val_end, purge_at)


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
    window = _window(train_start, train_end, val_start, val_end, gap)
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
