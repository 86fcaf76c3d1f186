"""One LightGBM fit that serves every number of rounds. Nothing here touches a disk."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from wfcv_assets.errors import WfcvError
from wfcv_assets.models.explanation import Contributions, in_probability
from wfcv_assets.models.learner import Candidate, Fit, TrainingSet, library_version, logistic
from wfcv_assets.models.lightgbm.forest import Forest, Splits
from wfcv_assets.models.lightgbm.parameters import check_columns, check_loss_scale, grid_parameters
from wfcv_assets.models.lightgbm.settings import ModelSettings
from wfcv_assets.models.lightgbm.thinned import (
    for_fewer_rows,
    have_small_trees,
    shortcuts,
    with_fine_clocks,
)

if TYPE_CHECKING:
    import lightgbm

_FIT_VERSION = 1  # raise it with any change here that alters a fit


@dataclass(frozen=True, kw_only=True)
class BoosterFit(Fit):
    """Each candidate is the first so many `rounds` of one booster."""

    rounds: tuple[int, ...]

    @property
    def trees(self) -> int:
        return self.model.count("\nleaf_value=")

    def booster(self) -> "lightgbm.Booster":
        import lightgbm

        return lightgbm.Booster(model_str=self.model)

    def predict(self, features: np.ndarray) -> np.ndarray:
        return self._predictor(features, self.rounds)

    def importance(self, candidate: Candidate) -> np.ndarray:
        return self._predictor.forest.gains(candidate["rounds"])

    def contributions(self, features: np.ndarray, candidate: Candidate) -> Contributions:
        shares = self.booster().predict(
            features, num_iteration=candidate["rounds"], pred_contrib=True, num_threads=1
        )
        found = Contributions(np.asarray(shares)[:, -1], np.asarray(shares)[:, :-1])
        return in_probability(found) if _classifies(self.model) else found

    def estimator(self, candidate: Candidate, columns: Sequence[str]) -> "lightgbm.Booster":
        from wfcv_assets.models.lightgbm.named import NamedBooster

        cut = self.booster().model_to_string(num_iteration=candidate["rounds"])
        return NamedBooster(cut, columns)

    def trees_used(self, candidate: Candidate) -> int:
        return min(candidate["rounds"], self.trees)

    @cached_property
    def _predictor(self) -> "_Predictor":
        return _Predictor(self.model)


@dataclass(frozen=True, eq=False)
class LightGbmLearner:
    """One `point` of the grid. `when_thinned` is laid over the `parameters` of a thinned fit."""

    point: dict[str, Any]
    parameters: dict[str, Any]
    when_thinned: dict[str, Any]
    rounds: tuple[int, ...]

    @property
    def candidates(self) -> list[Candidate]:
        return [self.point | {"rounds": rounds} for rounds in self.rounds]

    @property
    def version(self) -> str:
        return f"{_FIT_VERSION}, {library_version('LightGBM')}"

    @property
    def seed(self) -> Any:
        return self.parameters["seed"]

    def identity(self, data: TrainingSet) -> tuple[dict[str, Any], tuple[int, ...]]:
        if data.thin == 1 or data.weights is None:
            return self.parameters, self.rounds
        per_row = float(data.weights.mean(dtype=float))
        laid_over = with_fine_clocks(self.when_thinned, data.features)
        return for_fewer_rows(self.parameters, per_row) | laid_over, self.rounds

    def check(self, columns: Sequence[str]) -> None:
        check_columns(self.parameters, columns)

    def fit(self, data: TrainingSet) -> BoosterFit:
        # LightGBM takes seconds to import, and a run that has nothing to fit never needs it.
        import lightgbm

        parameters, held = self.identity(data)[0], {}
        check_loss_scale(parameters, data.targets)
        if "categorical_feature" in parameters:  # it is used, whatever this warning says
            warnings.filterwarnings("ignore", "categorical_feature keyword has been found")
        try:
            rows = lightgbm.Dataset(
                data.features, data.targets, weight=data.weights, params=parameters
            )
            booster = lightgbm.Booster(parameters, rows)
            for _ in range(max(self.rounds)):
                booster.update()
                # A round may add no tree, and LightGBM's own `num_iteration` counts trees.
                if data.calibration is None and booster.current_iteration() in self.rounds:
                    held[booster.current_iteration()] = _training_predictions(booster)
        except lightgbm.basic.LightGBMError as error:
            raise WfcvError(f"LightGBM refused the fit: {str(error).strip()}") from None
        model = booster.model_to_string()
        if data.calibration is None:
            final = _training_predictions(booster)
            predictions = np.array([held.get(rounds, final) for rounds in self.rounds])
        else:
            predictions = _Predictor(model)(data.calibration, self.rounds)
        return self.load(model=model, parameters=parameters, **data.summary(predictions))

    def load(self, **fields: Any) -> BoosterFit:
        return BoosterFit(rounds=self.rounds, **fields)


def lightgbm_learners(settings: ModelSettings, objective: str) -> list[LightGbmLearner]:
    points = settings.grid_points
    grid = grid_parameters(settings.lightgbm, points, objective)
    when_thinned = shortcuts(grid) if settings.thin == "auto" else {}
    pairs = zip(points, grid, strict=True)
    return [LightGbmLearner(*pair, when_thinned, settings.rounds) for pair in pairs]


def grows_small_trees(settings: ModelSettings, objective: str) -> bool:
    return have_small_trees(grid_parameters(settings.lightgbm, settings.grid_points, objective))


def _training_predictions(booster: "lightgbm.Booster") -> np.ndarray:
    """The scores that training keeps anyway, which LightGBM shows only to a metric."""
    seen = []

    def look(predictions: np.ndarray, _: Any) -> tuple[str, float, bool]:
        seen.append(predictions.copy())
        return "look", 0.0, False

    booster.eval_train(look)
    return seen[0]


class _Predictor:
    """Every candidate's predictions, each equal to LightGBM's own."""

    def __init__(self, model: str) -> None:
        self.forest, self._classifies = Forest(model), _classifies(model)
        self._splits = Splits(self.forest) if self.forest.is_plain else _LightGbmSplits(model)

    def __call__(self, features: np.ndarray, rounds: tuple[int, ...]) -> np.ndarray:
        scores = self.forest.scores(features, rounds, self._splits.reach)
        return logistic(scores) if self._classifies else scores


class _LightGbmSplits:
    """For the trees that `Splits` cannot follow."""

    def __init__(self, model: str) -> None:
        import lightgbm

        self._booster = lightgbm.Booster(model_str=model)

    def reach(self, features: np.ndarray) -> np.ndarray:
        leaves = self._booster.predict(features, pred_leaf=True, num_threads=1)
        return np.reshape(leaves, (len(features), -1)).T.copy()


def _classifies(model: str) -> bool:
    return "\nobjective=binary" in model
