"""The models behind a published series, for those who read without the project's lock."""

from dataclasses import dataclass, field
from functools import cached_property
from math import nan
from typing import Any

import numpy as np
import pandas as pd

from wfcv_assets.cv.training import feature_matrix
from wfcv_assets.errors import WfcvError, listing, suggestion
from wfcv_assets.functions.loading import Bound
from wfcv_assets.models.learner import Candidate, Fit, Learner
from wfcv_assets.models.lightgbm.learner import LightGbmLearner
from wfcv_assets.project import Project
from wfcv_assets.settings import ExperimentSettings
from wfcv_assets.store.fits import FitCache
from wfcv_assets.store.held import Held
from wfcv_assets.store.manifests import OosManifest
from wfcv_assets.store.plan import Plan


@dataclass(frozen=True)
class FoldModel:
    """The candidate that a fold chose, and the columns that it reads. Only LightGBM has `rounds`.

    With both sides, the plain thresholds are the long side's. Otherwise the short ones are NaN.
    """

    _fit: Fit = field(repr=False)
    _position: int = field(repr=False)
    candidate: Candidate
    columns: list[str]
    label_threshold: float
    signal_threshold: float
    short_label_threshold: float = nan
    short_signal_threshold: float = nan

    @cached_property
    def estimator(self) -> Any:
        """A LightGBM booster cut to its chosen rounds, or a fitted scikit-learn estimator."""
        return self._fit.estimator(self.candidate, self.columns)

    @property
    def booster(self) -> Any:
        return self.estimator

    @property
    def rounds(self) -> int | None:
        return self.candidate.get("rounds")

    def predict(self, features: pd.DataFrame) -> pd.Series:
        """Predict from columns in any order."""
        predictions = self._fit.predict(self._matrix(features))[self._position]
        return pd.Series(predictions, features.index, name="prediction")

    def contributions(self, features: pd.DataFrame) -> tuple[pd.Series, pd.DataFrame]:
        """Each row's base value, and what each feature adds to make that its prediction."""
        base, terms = self._fit.contributions(self._matrix(features), self.candidate)
        index = features.index
        return pd.Series(base, index, name="base"), pd.DataFrame(terms, index, self.columns)

    def _matrix(self, features: pd.DataFrame) -> np.ndarray:
        if missing := [name for name in self.columns if name not in features]:
            raise WfcvError(f"These feature columns are missing: {listing(missing)}.")
        return feature_matrix(features[self.columns])


class PublishedModels:
    """Those of one version of an experiment's results, whatever its settings are by now."""

    def __init__(self, project: Project, experiment: str) -> None:
        [self.name], self.project = project.choose([experiment]), project
        self.published = Held(project.experiment_folder(self.name) / "published", OosManifest)
        if not self.published.whole:
            raise WfcvError(f"{self.name} has no whole `folds` table stored. Use `wfcv run` first.")
        folds = self.published.take("folds.parquet")
        self.folds = folds.filter(folds["model"].is_valid()).to_pandas()

    def of_fold(self, fold: str | int) -> FoldModel:
        """Given its date or `fold_id`, or -1 for the latest."""
        folds = self.folds
        found = (
            folds if fold == -1 else folds[folds["fold"].eq(str(fold)) | folds["fold_id"].eq(fold)]
        )
        if found.empty:
            hint = suggestion(fold, folds["fold"])
            raise WfcvError(f"{self.name} has no model for fold {fold!r}. {hint}")
        row = found.iloc[-1]
        learner, position = self._chosen(row)
        return FoldModel(
            FitCache(self.project.fits_folder, self.project.compute).load(row["model"], learner),
            position,
            learner.candidates[position],
            self.published.manifest.columns,
            **row.filter(like="_threshold").astype(float).to_dict(),
        )

    def _chosen(self, fold: pd.Series) -> tuple[Learner, int]:
        """The learner that can load a fold's fit, and the place of its choice among its own."""
        stored = self.published.manifest.settings
        if stored.get("model", "lightgbm") == "lightgbm":  # under settings of any age
            return LightGbmLearner({}, {}, {}, (int(fold["rounds"]),)), 0
        settings = ExperimentSettings.parse(stored)
        learners = settings.recipe(self._model_function(settings)).learners
        scores = self.published.read("candidate_scores.parquet", ["fold", "chosen"]).to_pandas()
        chosen = scores.loc[scores["fold"] == fold["fold"], "chosen"].argmax()
        position, point = divmod(int(chosen), len(learners))
        return learners[point], position

    def _model_function(self, settings: ExperimentSettings) -> Bound | None:
        """As it is now. A model that it could not have made is refused when it is loaded."""
        if not (source := settings.functions.get("model")):
            return None
        inputs = Plan(self.project, self.name).model_inputs if source.inputs else dict
        return Bound(source, self.project.root, {}, inputs)
