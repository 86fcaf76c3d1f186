"""Fit, store and load a user's estimator, and hold it to what a walk forward relies on."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from wfcv_assets.errors import WfcvError
from wfcv_assets.functions.calls import explaining
from wfcv_assets.models.explanation import Contributions, reliance, shapley_values
from wfcv_assets.models.learner import Candidate, Fit, TrainingSet
from wfcv_assets.models.sklearn.fitted import Fitted, advice_on_gaps, agree
from wfcv_assets.models.sklearn.parts import describe, files_of, libraries_of, tell_functions_apart
from wfcv_assets.models.sklearn.template import positional_parameter, template_of, unpurged_tuning
from wfcv_assets.models.sklearn.threads import one_thread
from wfcv_assets.records import fingerprint

if TYPE_CHECKING:
    from wfcv_assets.models.sklearn.archive import Archive
    from wfcv_assets.models.sklearn.learner import ModelSource

_SAMPLE_ROWS = 64
_ROWS_PREDICTED_TWICE = 100
# The estimators that this process has fitted twice, with one result.
_repeatable: set[str] = set()


@dataclass(frozen=True, kw_only=True)
class EstimatorFit(Fit):
    """`model` is a `Fitted`, and `sample` has a few training rows to explain it against."""

    owner: "Estimator"
    sample: np.ndarray

    @property
    def note(self) -> str:
        return unpurged_tuning(self.owner.template, self.rows)

    def predict(self, features: np.ndarray) -> np.ndarray:
        # Again, out of order and among other rows, so that none keeps its neighbours.
        shuffled = np.random.default_rng(0).permutation(len(features))
        some = shuffled[: min(len(features) // 2, _ROWS_PREDICTED_TWICE)]
        with self.owner.working("failed to predict", features, self.model.columns):
            predictions = self.model(features)
            alone = self.model(features[some])
        if not agree(predictions[some], alone):
            raise WfcvError(
                f"{self.owner.name} predicts a bar differently when it is given other bars with "
                "it, so it is random or may look ahead. `transform` and `predict` must treat each "
                "row alone: learn statistics in `fit`, and roll or shift in a feature function."
            )
        return predictions[None]

    def importance(self, candidate: Candidate) -> np.ndarray:
        with self.owner.working("failed to predict"):
            return reliance(self.model, self.sample)

    def contributions(self, features: np.ndarray, candidate: Candidate) -> Contributions:
        with self.owner.working("failed to predict"):
            return shapley_values(self.model, features, self.sample)

    def estimator(self, candidate: Candidate, columns: Sequence[str]) -> Any:
        return self.model.estimator

    def file(self) -> tuple[str, bytes]:
        with self.owner.working("cannot be stored without pickle"):
            content = self.owner.archive.write(self.model, self.sample)
            self.owner.archive.read(content, self.rows)  # what would not load is never stored
        return "model.skops", content


@dataclass(eq=False)
class Estimator:
    """`template` is unfitted, and `identity` covers its parameters, libraries and code."""

    template: Any
    name: str
    classifies: bool
    libraries: str
    identity: str

    @classmethod
    def made_by(cls, source: "ModelSource", point: Candidate, classifies: bool) -> Self:
        made = source.make(), source.make()
        with explaining(f"{source.name} cannot be used", files_of(made)):
            template, again = (template_of(one, point, classifies) for one in made)
            if describe(template) != describe(again):
                raise WfcvError("it is not deterministic: two calls gave different estimators.")
            tell_functions_apart(template)
            libraries = libraries_of(template)
            identity = fingerprint(describe(template), libraries, source.code)
        return cls(template, source.name, classifies, libraries, identity)

    def fit(self, data: TrainingSet) -> EstimatorFit:
        if (libraries := libraries_of(self.template)) != self.libraries:
            raise WfcvError(
                f"A worker has {libraries}, and this machine has {self.libraries}. "
                "Install the same libraries on both."
            )
        rows = data.for_threshold
        sample = rows[np.linspace(0, len(rows) - 1, _SAMPLE_ROWS, dtype=int)]
        with self.working("failed to fit", data.features, data.columns):
            fitted = Fitted.of(self.template, data, self.classifies)
            predictions = fitted(rows)
            if self.identity not in _repeatable and data.only_target is None:
                again = Fitted.of(self.template, data, self.classifies)(rows)
                if np.abs(again - predictions).max() > 1e-9 * np.abs(predictions).max():
                    raise WfcvError(
                        "it is not deterministic: two fits on the same rows predict differently. "
                        "Seed all that is random in it."
                    )
                _repeatable.add(self.identity)
        return EstimatorFit(
            model=fitted,
            owner=self,
            sample=sample,
            parameters={"estimator": " ".join(repr(self.template).split())},
            **data.summary(predictions[None]),
        )

    def refuse_positions(self) -> None:
        """For features that the caller has in another order than the estimator will get."""
        if name := positional_parameter(self.template):
            raise WfcvError(
                f"{self.name}: {name} counts columns, and models take them in order of name. "
                "Name the columns there, or pass features.sort_index(axis=1) and count in that."
            )

    def load(self, *, model: bytes, **fields: Any) -> EstimatorFit:
        with self.working("cannot load a stored model"):
            fitted, sample = self.archive.read(model, fields["rows"])
        return EstimatorFit(model=fitted, owner=self, sample=sample, **fields)

    @cached_property
    def archive(self) -> "Archive":
        # skops takes a second to import, and models that stay in memory never need it.
        from wfcv_assets.models.sklearn.archive import Archive

        return Archive(self.template, self.classifies)

    @contextmanager
    def working(
        self, verb: str, features: np.ndarray | None = None, columns: Sequence[str] = ()
    ) -> Iterator[None]:
        """Name the model in any error, with the user's line if it passed through one."""
        try:
            with explaining(f"{self.name} {verb}", files_of(self.template)), one_thread():
                yield
        except WfcvError as error:
            advice = "" if features is None else advice_on_gaps(error, features, columns)
            raise WfcvError(str(error).partition("\n")[0] + advice if advice else error) from None
