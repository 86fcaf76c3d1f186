"""A period that the reader chose, out of all that was scored."""

from dataclasses import dataclass, replace
from datetime import date, timedelta

import pandas as pd

from wfcv_assets.errors import WfcvError
from wfcv_assets.evaluation.evidence import Evidence
from wfcv_assets.market.sessions import Session, rows_before

_DAY = timedelta(days=1)
_EARLIEST, _LATEST = date(1700, 1, 1), date(2200, 1, 1)


@dataclass(frozen=True)
class ChosenPeriod:
    """Sessions from `first` to `last`, both included, but none from the day that is `sealed`."""

    first: date | None = None
    last: date | None = None
    sealed: date | None = None

    def __post_init__(self) -> None:
        if self.first and self.last and self.first > self.last:
            raise WfcvError(f"The period ends on {self.last}, before it begins on {self.first}.")

    def __str__(self) -> str:
        return f"{self.first or 'the start'} to {self.last or 'the end'}"

    @property
    def caution(self) -> str:
        """To go with any verdict on it."""
        return (
            f"This is a chosen period, {self}. Choosing a period is itself a trial, and nothing "
            "corrects for it: some period of any signals looks good."
        )

    def instants(self, session: Session) -> tuple[pd.Timestamp, pd.Timestamp]:
        """The first and the last that a bar of the period may open at."""
        after = min(min(self.last or _LATEST, _LATEST) + _DAY, self.sealed or _LATEST)
        end = _opening(session, after) - pd.Timedelta(microseconds=1)
        return _opening(session, self.first or _EARLIEST), end

    def cut(self, evidence: Evidence) -> Evidence:
        """A part of a holdout is no test, so it gets no verdict of its own."""
        part = evidence.between(*self.instants(evidence.session))
        if part.oos.empty:
            ends = pd.DatetimeIndex(evidence.oos["ts"].iloc[[0, -1]])
            first, last = evidence.session.locate(ends).day
            raise WfcvError(
                f"{evidence.name} has no out-of-sample bars to show from {self}: its results run "
                f"from {first} to {last}."
                + f" The holdout from {self.sealed} is sealed."
                * bool(self.sealed)
            )
        # Results from before the holdout was sealed have its bars, where no trade may end.
        limit = self.sealed and _opening(evidence.session, self.sealed)
        bars = evidence.bars.iloc[: rows_before(evidence.bars.index, limit)]
        return replace(part, bars=bars, holdout=None)


def _opening(session: Session, day: date) -> pd.Timestamp:
    return session.opens(pd.DatetimeIndex([min(max(day, _EARLIEST), _LATEST)]))[0].tz_convert("UTC")
