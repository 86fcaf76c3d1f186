"""Ridge, lasso and logistic regression, on features that the training rows impute and scale."""

import json
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from wfcv_assets.errors import WfcvError
from wfcv_assets.models.explanation import Contributions, in_probability
from wfcv_assets.models.learner import Candidate, Fit, TrainingSet, library_version, logistic

_FIT_VERSION = 1  # raise it with any change here that alters a fit
_MOST_ITERATIONS = 10_000
_CERTAIN = 36.0  # log odds, for a window with one class
_ROWS_PER_PASS = 4_096


class Kind(NamedTuple):
    """`penalties` are the values of `parameter` that are tried by default, strongest first."""

    estimator: str
    target: str
    parameter: str
    penalties: tuple[float, ...]
    options: dict[str, Any]


KINDS = {
    "ridge": Kind("Ridge", "return", "alpha", (1e6, 1e5, 1e4, 1e3, 100.0, 10.0, 1.0), {}),
    # Its penalty is in the outcome's units, which run from points to a minute's return.
    "lasso": Kind(
        "Lasso",
        "return",
        "alpha",
        (1.0, *(float(f"{digit}e-{power}") for power in range(1, 8) for digit in (3, 1))),
        {"precompute": True, "max_iter": _MOST_ITERATIONS},
    ),
    "logistic": Kind(
        "LogisticRegression",
        "tail",
        "C",
        (1e-4, 1e-3, 0.01, 0.1, 1.0),
        {"max_iter": _MOST_ITERATIONS},
    ),
}


class _Numbers(NamedTuple):
    """All that is stored. `coefficients` and `intercepts` have a row for each penalty."""

    medians: np.ndarray
    means: np.ndarray
    scales: np.ndarray
    coefficients: np.ndarray
    intercepts: np.ndarray

    def standardize(self, features: np.ndarray) -> np.ndarray:
        return (np.where(np.isnan(features), self.medians, features) - self.means) / self.scales


@dataclass(frozen=True, kw_only=True)
class LinearFit(Fit):
    """`model` is JSON, and predicts without scikit-learn."""

    learner: "LinearLearner"

    @cached_property
    def _numbers(self) -> _Numbers:
        return _Numbers(**{name: np.array(one) for name, one in json.loads(self.model).items()})

    def predict(self, features: np.ndarray) -> np.ndarray:
        return self.learner.predict(self._numbers, features)

    def importance(self, candidate: Candidate) -> np.ndarray:
        return np.abs(self._numbers.coefficients[self._position(candidate)])

    def contributions(self, features: np.ndarray, candidate: Candidate) -> Contributions:
        numbers, position = self._numbers, self._position(candidate)
        terms = numbers.standardize(features) * numbers.coefficients[position]
        found = Contributions(np.full(len(features), numbers.intercepts[position]), terms)
        return in_probability(found) if self.learner.classifies else found

    def estimator(self, candidate: Candidate, columns: Sequence[str]) -> Any:
        import pandas as pd

        numbers, position = self._numbers, self._position(candidate)
        pipeline = _preparation().fit(pd.DataFrame([numbers.medians], columns=columns))
        pipeline[-1].mean_, pipeline[-1].scale_ = numbers.means, numbers.scales
        pipeline[-1].var_ = numbers.scales**2
        last = self.learner.unfitted(candidate)
        last.coef_, last.intercept_ = numbers.coefficients[position], numbers.intercepts[position]
        last.n_features_in_ = len(columns)
        if self.learner.classifies:
            last.coef_, last.intercept_ = last.coef_[None], last.intercept_[None]
            last.classes_ = np.array([0, 1])
        pipeline.steps.append((type(last).__name__.lower(), last))
        return pipeline

    def _position(self, candidate: Candidate) -> int:
        return self.learner.candidates.index(candidate)


@dataclass(frozen=True, eq=False)
class LinearLearner:
    """One fit prepares the features once, and tries every penalty on them."""

    kind: Kind
    penalties: tuple[float, ...]
    seed = 1

    @property
    def candidates(self) -> list[Candidate]:
        return [{self.kind.parameter: penalty} for penalty in self.penalties]

    @property
    def classifies(self) -> bool:
        return self.kind.target == "tail"

    @property
    def version(self) -> str:
        return f"{_FIT_VERSION}, {library_version('scikit-learn')}"

    def identity(self, data: TrainingSet) -> tuple[Any, ...]:
        return self.kind.estimator, self.kind.options, self.penalties

    def check(self, columns: Sequence[str]) -> None:
        """Any will do."""

    def unfitted(self, candidate: Candidate) -> Any:
        from sklearn import linear_model

        return getattr(linear_model, self.kind.estimator)(**self.kind.options, **candidate)

    def fit(self, data: TrainingSet) -> LinearFit:
        from sklearn.exceptions import ConvergenceWarning

        from wfcv_assets.models.sklearn.threads import one_thread

        # The weakest penalties may not settle on collinear features. Selection judges them as is.
        warnings.filterwarnings("ignore", category=ConvergenceWarning, module="sklearn.linear_m")
        imputer, scaler = preparation = _preparation()
        with one_thread():
            rows = preparation.fit_transform(data.features.astype(float))
            lines = [self._line(rows, data, candidate) for candidate in self.candidates]
        coefficients, intercepts = map(np.array, zip(*lines, strict=True))
        numbers = _Numbers(
            imputer.statistics_, scaler.mean_, scaler.scale_, coefficients, intercepts
        )
        return self.load(
            model=json.dumps({name: one.tolist() for name, one in numbers._asdict().items()}),
            parameters={"estimator": self.kind.estimator, **self.kind.options},
            **data.summary(self.predict(numbers, data.for_threshold)),
        )

    def load(self, **fields: Any) -> LinearFit:
        return LinearFit(learner=self, **fields)

    def predict(self, numbers: _Numbers, features: np.ndarray) -> np.ndarray:
        """Term by term, as the last bit of a matrix product depends on how many rows it has."""
        scores = np.repeat(numbers.intercepts[:, None], len(features), axis=1)
        for start in range(0, len(features), _ROWS_PER_PASS):
            rows = slice(start, start + _ROWS_PER_PASS)
            columns = np.ascontiguousarray(numbers.standardize(features[rows]).T)
            for coefficients, values in zip(numbers.coefficients.T, columns, strict=True):
                scores[:, rows] += coefficients[:, None] * values
        return logistic(scores) if self.classifies else scores

    def _line(
        self, rows: np.ndarray, data: TrainingSet, candidate: Candidate
    ) -> tuple[np.ndarray, float]:
        if (only := data.only_target) is not None:
            return np.zeros(rows.shape[1]), _CERTAIN * (2 * only - 1) if self.classifies else only
        weights = None if data.weights is None else data.weights.astype(float)
        fitted = self.unfitted(candidate).fit(rows, data.targets.astype(float), weights)
        return np.ravel(fitted.coef_), np.ravel(fitted.intercept_)[0]


def linear_learner(name: str, grid: Mapping[str, Sequence[Any]], target: str) -> LinearLearner:
    kind = KINDS[name]
    if target != kind.target:
        others = " or ".join(f'"{other}"' for other, one in KINDS.items() if one.target == target)
        raise WfcvError(
            f'model = "{name}" does not suit target = "{target}". '
            f'Set target = "{kind.target}", or use {others}.'
        )
    if unknown := grid.keys() - {kind.parameter}:
        raise WfcvError(
            f'grid: model = "{name}" takes only its penalty, {kind.parameter!r}, and not '
            f"{min(unknown)!r}. To set more, give an estimator of your own as `model`."
        )
    penalties = grid.get(kind.parameter, kind.penalties)
    for value in penalties:
        if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < inf:
            raise WfcvError(f"grid: {kind.parameter} must be a number above 0, not {value!r}.")
    strongest_first = sorted(set(map(float, penalties)), reverse=kind.parameter == "alpha")
    return LinearLearner(kind, tuple(strongest_first))


def _preparation() -> Any:
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    imputer = SimpleImputer(strategy="median", keep_empty_features=True)
    return make_pipeline(imputer, StandardScaler())
