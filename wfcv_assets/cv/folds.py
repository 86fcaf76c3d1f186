"""Walk-forward folds on a fixed grid of trading weeks."""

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

BOUNDS = ("train_start", "train_end", "val_start", "val_end")

# A fold fits on its own window, and chooses by the inner one before it.
Role = Literal["own", "inner"]


class FoldSettings(Settings):
    """The keys of an experiment that decide its folds."""

    decides = "folds"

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
    window: Literal["rolling", "expanding"] = "rolling",
    train_from: date | str | None = None,
    anchor: date | str | None = None,
    gap: str | None = None,
    session: Session = CME_GLOBEX,
) -> list[Fold]:
    """Every fold that data at these times supports.

    From `train_weeks` to `gap`, the parameters are the experiment keys of those names.

    >>> [fold] = generate_folds(pd.to_datetime(["2023-01-09 12:00Z", "2024-01-09 12:00Z"]))
    >>> print(fold.train_start, "to", fold.train_end)
    2023-01-08 17:00:00-06:00 to 2024-01-05 16:00:00-06:00
    """
    settings = FoldSettings.among(locals())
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
    windows = [window_of(*four, gap=settings.gap) for four in bounds]
    return [
        Fold(**vars(window), fold_id=number, inner=windows[number - 1])
        for number, window in enumerate(windows[1:], start=1)
    ]


def window_of(
    train_start: pd.Timestamp,
    train_end: pd.Timestamp,
    val_start: pd.Timestamp,
    val_end: pd.Timestamp,
    gap: str | None,
) -> Window:
    # A gap counts back from the week's close, or the weekend would swallow it.
    purge_at = train_end - parse_duration(gap) if gap else val_start
    return Window(train_start, train_end, val_start, val_end, purge_at)
