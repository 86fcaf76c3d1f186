"""Side and target, resolved once. No other code asks whether an experiment is long or short."""

from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from wfcv_assets.errors import WfcvError
from wfcv_assets.targets.returns import Outcome
from wfcv_assets.validation import Decides, Settings

Side = Literal["long", "short", "both", "rule"]
Target = Literal["tail", "return"]

# A signal percentile is a multiple of 0.01, so a fit need keep only this many training scores.
PERCENTILE_STEPS = 10_000
_PERCENTILES = ("label_percentile", "signal_percentile")
_SIDES_PERCENTILES = {"short": (5, 5), "rule": (None, 50)}
_CLIP_PERCENTILE = 98.0


class Limits(NamedTuple):
    """What a window's training outcomes decide: each side's label threshold, and any clipping."""

    thresholds: tuple[float, ...]
    clip: tuple[float, float] | None = None


class Task(Settings):
    """What is predicted, and which way each comparison points.

    On the side of a "rule" it is as for a long, but of what following the rule's events gains.
    Its label is any gain, unless `label_percentile` is set.
    """

    decides = "labels"

    side: Side
    target: Annotated[Target, Decides("boosters")] = "tail"
    outcome: Outcome = "return"
    label_percentile: float | None = Field(95, gt=0, lt=100, strict=True)
    signal_percentile: Annotated[float, Decides("signals")] = Field(95, gt=0, lt=100, strict=True)
    clip_percentile: float = Field(_CLIP_PERCENTILE, gt=50, le=100, strict=True)

    @model_validator(mode="before")
    @classmethod
    def _default_to_the_sides_tail(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        defaults = _SIDES_PERCENTILES.get(str(values.get("side")).lower(), (95, 95))
        pairs = zip(_PERCENTILES, defaults, strict=True)
        return values | {name: default for name, default in pairs if values.get(name) is None}

    @model_validator(mode="after")
    def _check_combinations(self) -> "Task":
        if self.side == "both" and self.is_classifier:
            raise WfcvError('side = "both" needs target = "return": a classifier knows one tail.')
        if self.is_classifier and self.clip_percentile != _CLIP_PERCENTILE:
            raise WfcvError('clip_percentile has no effect without target = "return".')
        for name in _PERCENTILES:
            percentile = getattr(self, name)
            if percentile is not None and (percentile - 50) * self.direction < 0:
                meant = (
                    percentile * 100 if percentile < 1 and self.direction > 0 else 100 - percentile
                )
                raise WfcvError(
                    f"{name} = {percentile:g} is the wrong tail for a {self.sides[0].side} side. "
                    f"Did you mean {meant:g}?"
                )
        if round(self.signal_percentile, 2) != round(self.signal_percentile, 9):
            raise WfcvError(f"signal_percentile = {self.signal_percentile} has over two decimals.")
        return self

    def following(self, events_have_sides: bool) -> Self:
        """Where a rule gives the sides, "both" are its to choose."""
        follows = events_have_sides and self.side == "both"
        return self.model_copy(update={"side": "rule"}) if follows else self

    def as_asked(self, rows: pd.DataFrame) -> pd.DataFrame:
        """With the `outcome` that the model is asked about, which only events have."""
        if "event" not in rows:
            return rows
        outcome = rows["outcome"] * rows["event"] if self.side == "rule" else rows["outcome"]
        return rows.assign(outcome=outcome.where(rows["event"] != 0))

    @property
    def sides(self) -> list["Task"]:
        """Itself, or for "both" the long task and its mirror image, which share one model."""
        if self.side != "both":
            return [self]
        mirrored = {name: round(100 - getattr(self, name), 10) for name in _PERCENTILES}
        changes: list[dict[str, Any]] = [{"side": "long"}, {"side": "short", **mirrored}]
        return [self.model_copy(update=change) for change in changes]

    @property
    def direction(self) -> int:
        """+1 to buy on a signal, -1 to sell. "both" is stated by its long side."""
        return -1 if self.side == "short" else 1

    @property
    def is_classifier(self) -> bool:
        return self.target == "tail"

    @property
    def prediction_direction(self) -> int:
        """+1 where a higher prediction is a stronger signal, as P(lower tail) is for a short."""
        return 1 if self.is_classifier else self.direction

    @property
    def intended_rate(self) -> float:
        """The share of training rows that signal."""
        return len(self.sides) * (0.5 - abs(self.signal_percentile - 50) / 100)

    @property
    def prediction_percentile(self) -> float:
        """The percentile of training predictions at which signals begin."""
        same_way = self.prediction_direction == self.direction
        return self.signal_percentile if same_way else 100 - self.signal_percentile

    def label_threshold(self, percentile: float) -> float:
        """Given the training outcomes' percentile. A touch of a barrier, or a gain, needs none."""
        if self.outcome == "barrier":
            return float(self.direction)
        return 0.0 if self.label_percentile is None else float(percentile)

    @property
    def objective(self) -> str:
        return "binary" if self.is_classifier else "regression"

    @property
    def loss_name(self) -> str:
        return "log loss" if self.is_classifier else "squared error"

    def limits(self, outcomes: np.ndarray) -> Limits:
        """The limits that these training outcomes set."""
        if not len(outcomes):
            return Limits((np.nan,) * len(self.sides))
        thresholds = tuple(
            side.label_threshold(np.percentile(outcomes, side.label_percentile or 50))
            for side in self.sides
        )
        low, high = np.percentile(outcomes, [100 - self.clip_percentile, self.clip_percentile])
        # Where nearly all outcomes are the same, the rest are all that there is to learn.
        clips = self.clip_percentile < 100 and low < high
        return Limits(thresholds, (float(low), float(high)) if clips else None)

    def labels(self, outcomes: np.ndarray, *thresholds: float) -> np.ndarray:
        """1 in a side's tail, 0 elsewhere, and NaN where the outcome is unknown."""
        in_tail = np.zeros(len(outcomes), dtype=bool)
        for side, threshold in zip(self.sides, thresholds, strict=True):
            beyond = side.direction * outcomes >= side.direction * threshold
            # A bar that did not move is in no tail.
            in_tail |= beyond & (outcomes != 0) if threshold == 0 else beyond
        return np.where(np.isnan(outcomes), np.nan, in_tail)

    def targets(self, outcomes: np.ndarray, limits: Limits) -> np.ndarray:
        """What a model learns to predict. Unclipped, a few wild outcomes would decide its trees."""
        if self.is_classifier:
            return self.labels(outcomes, *limits.thresholds)
        return outcomes.clip(*limits.clip) if limits.clip else outcomes

    def losses(self, predictions: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """The mean loss of each row of `predictions`."""
        if not self.is_classifier:
            return np.mean((predictions - targets) ** 2, axis=1)
        likelihood = np.where(targets == 1, predictions, 1 - predictions)
        return -np.mean(np.log(np.maximum(likelihood, np.finfo(float).eps)), axis=1)

    def signals(self, predictions: np.ndarray, threshold: float | np.ndarray) -> np.ndarray:
        """Which predictions reach the threshold. None reaches a NaN one."""
        return self.prediction_direction * predictions >= self.prediction_direction * threshold


def one_side(side: Side) -> Side:
    """For the functions that take or give a single threshold."""
    if str(side).lower() in ("both", "rule"):
        raise WfcvError('Each side has a threshold of its own: ask for "long", and for "short".')
    return side
