"""One LightGBM fit that serves every number of rounds. Nothing here touches a disk."""

import re
import warnings
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from wfcv_assets.cv.training import FitInput
from wfcv_assets.errors import WfcvError
from wfcv_assets.models.drift import feature_profile
from wfcv_assets.targets.task import PERCENTILE_STEPS

if TYPE_CHECKING:
    import lightgbm

__all__ = ["Fit", "fit_booster", "score_summary"]

_TREES_PER_PASS = 25


@dataclass(frozen=True)
class Fit:
    """A booster, and what is worth keeping of its training rows. It knows no validation row.

    `scores` holds, for each entry of `rounds`, the `score_summary` of the training predictions.
    """

    model: str
    parameters: dict[str, Any]
    rounds: tuple[int, ...]
    trees: int
    rows: int
    thin: int
    scores: np.ndarray
    profile: np.ndarray

    def booster(self) -> "lightgbm.Booster":
        import lightgbm

        return lightgbm.Booster(model_str=self.model)

    def predict(self, features: np.ndarray) -> np.ndarray:
        """A row of predictions for each entry of `rounds`."""
        return _staged_predictions(self.booster(), self.model, features, self.rounds)


def fit_booster(given: FitInput) -> Fit:
    """Train `max(rounds)` rounds."""
    # LightGBM takes seconds to import, and a run that has nothing to fit never needs it.
    import lightgbm

    if "categorical_feature" in given.parameters:  # it is used, whatever this warning says
        warnings.filterwarnings("ignore", "categorical_feature keyword has been found")
    try:
        data = lightgbm.Dataset(
            given.features, given.targets, weight=given.weights, params=given.parameters
        )
        booster = lightgbm.Booster(given.parameters, data)
        held = {}
        for _ in range(max(given.rounds)):
            booster.update()
            # A round may add no tree, and LightGBM's own `num_iteration` counts trees.
            if given.calibration is None and booster.current_iteration() in given.rounds:
                held[booster.current_iteration()] = _training_predictions(booster)
    except lightgbm.basic.LightGBMError as error:
        raise WfcvError(f"LightGBM refused the fit: {str(error).strip()}") from None
    model = booster.model_to_string()
    if given.calibration is None:
        final = _training_predictions(booster)
        predictions = np.array([held.get(rounds, final) for rounds in given.rounds])
    else:
        predictions = _staged_predictions(booster, model, given.calibration, given.rounds)
    return Fit(
        model=model,
        parameters=given.parameters,
        rounds=given.rounds,
        trees=booster.current_iteration(),
        rows=len(given.targets),
        thin=given.thin,
        scores=np.array([score_summary(row) for row in predictions]),
        profile=feature_profile(given.features if given.calibration is None else given.calibration),
    )


def score_summary(predictions: np.ndarray) -> np.ndarray:
    """At most 10,001 sorted values with the percentiles of `predictions`, in steps of 0.01."""
    ordered = np.sort(predictions)
    if len(ordered) <= PERCENTILE_STEPS + 1:
        return ordered
    ranks = np.arange(PERCENTILE_STEPS + 1) * (len(ordered) - 1) / PERCENTILE_STEPS
    return np.interp(ranks, np.arange(len(ordered)), ordered)


def _training_predictions(booster: "lightgbm.Booster") -> np.ndarray:
    """The scores that training keeps anyway, which LightGBM shows only to a metric."""
    seen = []

    def look(predictions: np.ndarray, _: Any) -> tuple[str, float, bool]:
        seen.append(predictions.copy())
        return "look", 0.0, False

    booster.eval_train(look)
    return seen[0]


def _staged_predictions(
    booster: "lightgbm.Booster", model: str, features: np.ndarray, rounds: tuple[int, ...]
) -> np.ndarray:
    """Every candidate's predictions for the price of the largest, each equal to LightGBM's own.

    Summing stages of raw scores would differ in the last bit, and that flips the signal of each
    row that ties with the threshold. So leaves are added one tree at a time, as LightGBM does.
    """
    from scipy.special import expit

    if not len(features):
        return np.empty((len(rounds), 0))
    leaves = [np.array(line.split(), float) for line in re.findall(r"\nleaf_value=(.*)", model)]
    ends = [min(count, len(leaves)) for count in rounds]
    total, staged = np.zeros(len(features)), {}
    for start, end in pairwise(sorted({*range(0, ends[-1], _TREES_PER_PASS), *ends})):
        reached = booster.predict(
            features,
            start_iteration=start,
            num_iteration=end - start,
            pred_leaf=True,
            num_threads=1,
        )
        for values, leaf in zip(
            leaves[start:end], np.reshape(reached, (len(total), -1)).T, strict=True
        ):
            total += values.take(leaf)
        if end in ends:
            staged[end] = total.copy()
    scores = np.array([staged[end] for end in ends])
    return expit(scores) if "\nobjective=binary" in model else scores
