"""What the fold recipe asks of a kind of model."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from typing import Any, Protocol

import numpy as np

from wfcv_assets.models.drift import feature_profile
from wfcv_assets.models.explanation import Contributions
from wfcv_assets.targets.task import PERCENTILE_STEPS

# The parameters that nested selection chooses among.
Candidate = dict[str, Any]
TEXT_FILE = "model.txt"
_LARGEST_POWER = 709.0  # of e, in a float


@dataclass(frozen=True)
class TrainingSet:
    """One window's rows: purged, labelled and perhaps thinned to one in `thin`.

    The signal threshold comes from the predictions for `calibration`, which stands for all
    training rows of a thinned set. If it is None, `features` are all of them.
    """

    features: np.ndarray
    targets: np.ndarray
    label_end: np.ndarray
    weights: np.ndarray | None = None
    calibration: np.ndarray | None = None
    thin: int = 1
    columns: Sequence[str] = ()

    @property
    def for_threshold(self) -> np.ndarray:
        return self.features if self.calibration is None else self.calibration

    @property
    def only_target(self) -> float | None:
        """The value of every target that has any weight, if they are all the same."""
        counted = self.targets if self.weights is None else self.targets[self.weights > 0]
        return float(counted[0]) if len(counted) and not np.ptp(counted) else None

    def summary(self, predictions: np.ndarray) -> dict[str, Any]:
        """What a `Fit` keeps of these rows, given each candidate's training predictions."""
        return {
            "rows": len(self.targets),
            "thin": self.thin,
            "scores": np.array([score_summary(row) for row in predictions]),
            "profile": feature_profile(self.for_threshold),
        }


@dataclass(frozen=True, kw_only=True)
class Fit(ABC):
    """A trained model, with a summary of its training rows. It knows no validation row."""

    model: Any
    parameters: dict[str, Any]
    rows: int
    thin: int
    scores: np.ndarray
    profile: np.ndarray

    @abstractmethod
    def predict(self, features: np.ndarray) -> np.ndarray:
        """A row of predictions for each of its learner's candidates."""

    @abstractmethod
    def importance(self, candidate: Candidate) -> np.ndarray:
        """How much each feature counts."""

    def contributions(self, features: np.ndarray, candidate: Candidate) -> Contributions:
        """What each feature adds to each row's prediction."""
        raise NotImplementedError

    def estimator(self, candidate: Candidate, columns: Sequence[str]) -> Any:
        """The candidate as its library's own object, which knows these names of its features."""
        raise NotImplementedError

    def file(self) -> tuple[str, bytes]:
        """How `model` is stored. `Learner.load` gets text back as text, and the rest as bytes."""
        return TEXT_FILE, self.model.encode()

    def trees_used(self, candidate: Candidate) -> int | None:
        return None

    @property
    def note(self) -> str:
        """What its user should know of it."""
        return ""


class Learner(Protocol):
    """One fit serves all its `candidates`, which come simplest first."""

    @property
    def candidates(self) -> list[Candidate]: ...

    @property
    def version(self) -> str:
        """Its library's, as another version may fit otherwise."""

    @property
    def seed(self) -> Any:
        """Also decides which rows are thinned away."""

    def identity(self, data: TrainingSet) -> tuple[Any, ...]:
        """All that decides a fit besides its features, targets and weights, as JSON-like values."""

    def check(self, columns: Sequence[str]) -> None:
        """Refuse features that its parameters were not written for."""

    def fit(self, data: TrainingSet) -> Fit: ...

    def load(self, **fields: Any) -> Fit:
        """The `Fit` that had these fields."""


@cache
def library_version(name: str) -> str:
    """Without importing it."""
    return f"{name} {version(name)}"


def logistic(log_odds: np.ndarray) -> np.ndarray:
    """By C's `exp`, as in LightGBM. NumPy's differs in the last bit; SciPy is slow to import."""
    powers = map(math.exp, np.minimum(-log_odds, _LARGEST_POWER).ravel().data)
    return 1 / (1 + np.fromiter(powers, float, log_odds.size).reshape(log_odds.shape))


def score_summary(predictions: np.ndarray) -> np.ndarray:
    """At most 10,001 sorted values with the percentiles of `predictions`, in steps of 0.01."""
    ordered = np.sort(predictions)
    if len(ordered) <= PERCENTILE_STEPS + 1:
        return ordered
    ranks = np.arange(PERCENTILE_STEPS + 1) * (len(ordered) - 1) / PERCENTILE_STEPS
    return np.interp(ranks, np.arange(len(ordered)), ordered)
