"""The method, for any learner: label a fold, choose its model, and score its validation bars.

The assets `labels`, `boosters` and `signals` store these three steps, and `run_cv_pipeline` takes
them in memory.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np
import pandas as pd

from wfcv_assets.cv.fits import Fits, fit_key
from wfcv_assets.cv.folds import Fold, Role, Window
from wfcv_assets.cv.labels import is_event, label_window, mostly_empty, rows_between, training_rows
from wfcv_assets.cv.records import (
    Choice,
    ChosenModel,
    Labelling,
    Labels,
    Score,
    Selection,
    Training,
)
from wfcv_assets.cv.signals import ScoredFold, score_rows
from wfcv_assets.cv.thinning import Thinning
from wfcv_assets.cv.training import Features, training_set
from wfcv_assets.cv.workers import Job, attempt, in_threads
from wfcv_assets.models.drift import feature_drift
from wfcv_assets.models.learner import Candidate, Learner
from wfcv_assets.targets.task import Limits, Task
from wfcv_assets.targets.weights import Weighting


@dataclass(frozen=True)
class Recipe:
    """`learners` has one for each point of the grid, and all offer as many candidates."""

    task: Task
    learners: Sequence[Learner]
    thinning: Thinning = field(default_factory=Thinning)
    weighting: Weighting = field(default_factory=Weighting)

    @property
    def candidates(self) -> list[Candidate]:
        """In order of preference on a tie: the simplest, then the earliest learner's."""
        each = zip(*(learner.candidates for learner in self.learners), strict=True)
        return [candidate for alike in each for candidate in alike]

    @property
    def versions(self) -> list[str]:
        """Of the code that decides its fits."""
        return [*(learner.version for learner in self.learners), *self.thinning.versions]

    def windows(self, fold: Fold) -> dict[Role, Window]:
        """Those that a fold trains on. With no choice to make, it needs no inner one."""
        own: dict[Role, Window] = {"own": fold.outer}
        return own | {"inner": fold.inner} if len(self.candidates) > 1 else own

    def label(self, folds: Sequence[Fold], outcomes: pd.DataFrame) -> list[Labels]:
        """Purge each window's training rows, and take the label threshold from those left."""
        outcomes = self.task.as_asked(outcomes)

        @cache
        def labelling(window: Window) -> Labelling:
            labels = label_window(outcomes, window, self.task)
            return Labelling(
                limits=labels.limits,
                rows=len(labels.train),
                rows_purged=labels.rows_purged,
                tail_rows=int(labels.train.sum()),
                mostly_empty=mostly_empty(outcomes, window),
            )

        return [
            Labels(windows={role: labelling(one) for role, one in self.windows(fold).items()})
            for fold in folds
        ]

    def choose(
        self,
        labelled: Mapping[Fold, Labels],
        outcomes: pd.DataFrame,
        features: Features,
        fits: Fits,
        progress: Callable[[int, int], None] = lambda done, total: None,
    ) -> Iterator[Choice | Exception]:
        """Fit each window, and pick each fold's candidate by the window before its own."""
        outcomes = self.task.as_asked(outcomes)
        limits = {
            window: labels.windows[role].limits
            for fold, labels in labelled.items()
            for role, window in reversed(self.windows(fold).items())
        }
        trained = self._train(limits, outcomes, features, fits, progress)

        def choose(fold: Fold) -> Choice:
            windows = {}
            for role, window in self.windows(fold).items():
                if isinstance(training := trained[window], Exception):
                    raise training
                windows[role] = training
            selection = Selection(chosen=0, losses=[np.nan])
            if inner := windows.get("inner"):
                rows = rows_between(outcomes, fold.inner.val_start, fold.inner.val_end)
                rows = rows[is_event(rows)]
                predicted = self._predict(inner, features.at(rows.index), fits)
                selection = self._select(fold, rows, predicted, limits[fold.inner])
            model = self._chosen_model(windows["own"], selection, fits)
            return Choice(windows=windows, selection=selection, model=model)

        return in_threads(choose, list(labelled), fits.compute)

    def score(
        self, labels: Labels, choice: Choice, rows: pd.DataFrame, features: Features, fits: Fits
    ) -> tuple[Score, ScoredFold | None]:
        """Predict a fold's validation `rows`, and signal by the training rows' threshold."""
        own, training, selection = labels.windows["own"], choice.windows["own"], choice.selection
        if (lack := _why_empty(own, len(rows))) or not choice.model:
            unset = (np.nan,) * len(self.task.sides)
            return Score(status="empty", note=lack, thresholds=unset), None
        matrix = features.at(rows.index[events := is_event(rows)])
        predicted = np.full((len(self.candidates), len(rows)), np.nan)
        predicted[:, events] = self._predict(training, matrix, fits)
        each = list(map(fits.load, training.fits, self.learners))
        scored = score_rows(
            rows,
            self.candidates,
            predicted,
            _by_candidate([fit.scores for fit in each]),
            selection,
            own.limits,
            self.task,
        )
        fit, constant = each[choice.model.learner], np.isnan(scored.thresholds[0])
        notes = {
            "the fit is constant and gives no signal": constant,
            "so many returns are zero that the label threshold is 0, and only bars that moved "
            "count as the tail": 0 in own.limits.thresholds
            and self.task.label_percentile is not None,
            selection.note: bool(selection.note),
            fit.note: bool(fit.note),
        }
        return Score(
            status="constant" if constant else "ok",
            note="; ".join(note for note, applies in notes.items() if applies),
            rows=len(rows),
            signals=int(scored.oos["signal"].sum()),
            thresholds=scored.thresholds,
            candidate_scores=scored.candidate_scores.to_dict("list"),
            importance={
                "feature": list(features.columns),
                "gain": fit.importance(choice.model.candidate).tolist(),
                "drift": feature_drift(fit.profile, matrix).tolist(),
            },
        ), scored

    def _train(
        self,
        limits: Mapping[Window, Limits],
        outcomes: pd.DataFrame,
        features: Features,
        fits: Fits,
        progress: Callable[[int, int], None],
    ) -> dict[Window, Training | Exception]:
        trained: dict[Window, Training | Exception] = {}

        def prepare(window: Window) -> list[Job]:
            rows, jobs = training_rows(outcomes, window), []
            if len(rows) > 1:  # a single row cannot be sampled
                bars = rows_between(outcomes, window.train_start, window.train_end).index
                weights = self.weighting.weights_of(rows, bars)
                data = training_set(
                    rows, limits[window], features, self.task, self.thinning, weights
                )
                jobs = [Job(fit_key(learner, data), learner, data) for learner in self.learners]
            last = rows["label_end"].max() if len(rows) else None
            keys = [job.key for job in jobs]
            trained[window] = Training(fits=keys, rows=len(rows), last_label_end=last)
            return jobs

        def jobs() -> Iterator[Job]:
            for window in limits:
                if isinstance(prepared := attempt(prepare, window), Exception):
                    trained[window] = prepared
                else:
                    yield from prepared

        errors = {}
        for done, (key, error) in enumerate(fits.train(jobs()), start=1):
            errors[key] = error
            progress(done, done + (len(limits) - len(trained)) * len(self.learners))
        for window, training in trained.items():
            keys = training.fits if isinstance(training, Training) else []
            trained[window] = next(filter(None, map(errors.get, keys)), training)
        return trained

    def _predict(self, training: Training, matrix: np.ndarray, fits: Fits) -> np.ndarray:
        if not len(matrix):  # a window with no event, on which scikit-learn would raise
            return np.empty((len(self.candidates) if training.fits else 0, 0))
        pairs = zip(training.fits, self.learners, strict=False)
        return _by_candidate([fits.predict(key, learner, matrix) for key, learner in pairs])

    def _select(
        self, fold: Fold, rows: pd.DataFrame, predicted: np.ndarray, limits: Limits
    ) -> Selection:
        """The least loss on those of the inner validation `rows` that survive this fold's purge."""
        count, cv = len(self.candidates), training_rows(rows, fold.cv)
        if not len(predicted) or cv.empty:
            note = f"no {'CV row' if len(predicted) else 'inner model'}, so the middle candidate"
            return Selection(chosen=count // 2, losses=[np.nan] * count, note=note)
        targets = self.task.targets(cv["outcome"].to_numpy(), limits)
        losses = self.task.losses(predicted[:, rows.index.searchsorted(cv.index)], targets)
        return Selection(chosen=int(np.argmin(losses)), losses=losses.tolist(), cv_rows=len(cv))

    def _chosen_model(self, own: Training, selection: Selection, fits: Fits) -> ChosenModel | None:
        if not own.fits:
            return None
        position, point = divmod(selection.chosen, len(self.learners))
        fit = fits.load(own.fits[point], self.learners[point])
        return ChosenModel(
            key=own.fits[point],
            candidate=(candidate := self.candidates[selection.chosen]),
            learner=point,
            position=position,
            parameters=fit.parameters,
            trees=fit.trees_used(candidate),
            rows=fit.rows,
            thin=fit.thin,
        )


def _by_candidate(per_learner: Sequence[np.ndarray]) -> np.ndarray:
    """Each learner's rows, merged in the order of `Recipe.candidates`."""
    return np.array([row for alike in zip(*per_learner, strict=True) for row in alike])


def _why_empty(own: Labelling, val_rows: int) -> str:
    lacks = {
        "no row to train on": not own.rows,
        "only one row to train on": own.rows == 1,
        "no bar to score": not val_rows,
        "no returns in most weeks of its training window": own.mostly_empty,
    }
    return next((lack for lack, applies in lacks.items() if applies), "")
