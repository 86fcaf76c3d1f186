"""Any scikit-learn estimator as a learner. It is not made, nor imported, until a fit needs it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from threading import Lock
from typing import TYPE_CHECKING, Any

from wfcv_assets.models.learner import Candidate, Fit, TrainingSet, library_version

if TYPE_CHECKING:
    from wfcv_assets.models.sklearn.estimator import Estimator

_FIT_VERSION = 1  # raise it with any change in this package that alters an estimator's fit
_making = Lock()


@dataclass(frozen=True)
class ModelSource:
    """`make` gives the unfitted estimator, `code` is a digest of it, and errors use its `name`."""

    make: Callable[[], Any]
    name: str
    code: str = ""


@dataclass(eq=False)
class EstimatorLearner:
    """One `point` of the grid. It travels to a Dask worker with its estimator, and no `source`."""

    source: ModelSource = field(repr=False)
    point: Candidate
    classifies: bool
    seed = 1

    def __post_init__(self) -> None:
        self._code = self.source.code
        self._estimator: Estimator | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"source": None, "_estimator": self.estimator}

    @property
    def estimator(self) -> "Estimator":
        from wfcv_assets.models.sklearn.estimator import Estimator

        with _making:
            if self._estimator is None:
                self._estimator = Estimator.made_by(self.source, self.point, self.classifies)
            return self._estimator

    @property
    def candidates(self) -> list[Candidate]:
        return [self.point]

    @property
    def version(self) -> str:
        return f"{_FIT_VERSION}, {library_version('scikit-learn')}, code {self._code}"

    def identity(self, data: TrainingSet) -> tuple[Any, ...]:
        return self.estimator.identity, self.point, list(data.columns)

    def check(self, columns: Sequence[str]) -> None:
        if list(columns) != sorted(columns):  # as a project's always are
            self.estimator.refuse_positions()

    def fit(self, data: TrainingSet) -> Fit:
        return self.estimator.fit(data)

    def load(self, **fields: Any) -> Fit:
        return self.estimator.load(**fields)
