"""The keys that make a recipe. This is the one place where a kind of model is chosen."""

from typing import Any, Self

from pydantic import model_validator

from wfcv_assets.cv.recipe import Recipe
from wfcv_assets.models.lightgbm.learner import lightgbm_learners
from wfcv_assets.models.lightgbm.parameters import check_loss_scale
from wfcv_assets.models.lightgbm.settings import ModelSettings, with_small_trees
from wfcv_assets.targets.task import Task


class RecipeSettings(Task, ModelSettings):
    @model_validator(mode="before")
    @classmethod
    def _default_to_a_model_for_the_task(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        target, outcome = (str(values.get(key, "")).lower() for key in ("target", "outcome"))
        scaled = target == "return" and outcome in ("scaled", "barrier")
        return with_small_trees(values) if scaled else values

    @model_validator(mode="after")
    def _check_learners(self) -> Self:
        self.recipe()
        return self

    def refuse_a_loss_without_effect(self) -> None:
        """For raw returns that are yet to be measured, which the robust losses' defaults dwarf."""
        for learner in lightgbm_learners(self, self.objective):
            check_loss_scale(learner.parameters)

    def recipe(self) -> Recipe:
        return Recipe(self, lightgbm_learners(self, self.objective), self.thin)
