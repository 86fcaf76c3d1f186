"""What each of a fold's three steps decided. The platform stores these as they are."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, Literal, NamedTuple

from wfcv_assets.cv.folds import BOUNDS, Fold, Role
from wfcv_assets.models.learner import Candidate
from wfcv_assets.records import Record
from wfcv_assets.targets.task import Limits


class Labelling(Record):
    """One window's training rows, and the limits that they set."""

    limits: Limits
    rows: int
    rows_purged: int
    tail_rows: int
    mostly_empty: bool


class Labels(Record):
    windows: dict[Role, Labelling]


class Training(Record):
    """One window's fits, by key, and the rows that they were really given."""

    fits: list[str]
    rows: int
    last_label_end: datetime | None


class Selection(Record):
    """`chosen` and `losses` follow the order of the recipe's candidates."""

    chosen: int
    losses: list[float]
    cv_rows: int = 0
    note: str = ""


class ChosenModel(Record):
    key: str
    candidate: Candidate
    learner: int
    position: int  # among that learner's candidates
    parameters: dict[str, Any]
    trees: int | None
    rows: int
    thin: int


class Choice(Record):
    windows: dict[Role, Training]
    selection: Selection
    model: ChosenModel | None

    @property
    def fits(self) -> list[str]:
        return [key for window in self.windows.values() for key in window.fits]


class Score(Record):
    """A fold is "constant" if its fit learned nothing, and "empty" if it could not be scored."""

    status: Literal["ok", "constant", "empty"]
    note: str
    rows: int = 0
    signals: int = 0
    thresholds: tuple[float, ...]
    candidate_scores: dict[str, list[Any]] = {}
    importance: dict[str, list[Any]] = {}


class FoldRecords(NamedTuple):
    fold: Fold
    labels: Labels
    choice: Choice
    score: Score

    @property
    def model(self) -> ChosenModel | None:
        """The model that made this fold's predictions, if it has any."""
        return self.choice.model if self.score.rows else None

    def row(self) -> dict[str, Any]:
        """Its row of the `folds` table."""
        own, score, model = self.labels.windows["own"], self.score, self.model
        return {
            "fold": self.fold.key,
            **{name: self.fold[name] for name in ("fold_id", *BOUNDS, "purge_at")},
            **candidate_columns(model.candidate if model else {}),
            **by_side("label_threshold", own.limits.thresholds),
            **by_side("signal_threshold", score.thresholds),
            "trees": model and model.trees,
            "status": score.status,
            "train_rows": own.rows,
            "rows_purged": own.rows_purged,
            "val_rows": score.rows,
            "signals": score.signals,
            "model": model and model.key,
            "note": score.note,
        }


def by_side(name: str, values: Iterable[Any]) -> dict[str, Any]:
    """One side's value under `name`. With both sides, the second goes under `short_<name>`."""
    return dict(zip((name, f"short_{name}"), values, strict=False))


def candidate_columns(candidate: Candidate) -> dict[str, Any]:
    """A candidate as tables show it: `rounds`, if it has them, and its other `settings` as text."""
    others = (f"{name}={value}" for name, value in candidate.items() if name != "rounds")
    return {"settings": ", ".join(others), "rounds": candidate.get("rounds")}
