"""The keys that make a recipe. This is the one place where a kind of model is chosen."""

from collections.abc import Callable, Sequence
from inspect import isclass
from typing import Annotated, Any, Self

from pydantic import field_validator, model_serializer, model_validator

from wfcv_assets.cv.recipe import Recipe
from wfcv_assets.cv.thinning import CLASSIFIER, REGRESSION, SMALL_TREES, Density, Thinning
from wfcv_assets.errors import WfcvError
from wfcv_assets.functions.loading import open_given
from wfcv_assets.functions.named import Function, read_choice
from wfcv_assets.models.learner import Learner
from wfcv_assets.models.lightgbm.learner import grows_small_trees, lightgbm_learners
from wfcv_assets.models.lightgbm.parameters import check_loss_scale
from wfcv_assets.models.lightgbm.settings import ModelSettings, with_small_trees
from wfcv_assets.models.sklearn.learner import EstimatorLearner, ModelSource
from wfcv_assets.models.sklearn.linear import KINDS, linear_learner
from wfcv_assets.targets.task import Task
from wfcv_assets.targets.weights import Weighting
from wfcv_assets.validation import ADDED, Decides

_LIGHTGBM = "lightgbm"
_LIGHTGBM_KEYS = ("rounds", "lightgbm")


class RecipeSettings(Task, ModelSettings, Weighting):
    # A built-in name or a `Function`; from Python, an estimator or a function that makes one.
    model: Annotated[Any, Decides("boosters"), ADDED] = _LIGHTGBM

    @model_validator(mode="before")
    @classmethod
    def _default_to_a_model_for_the_task(cls, values: Any) -> Any:
        if not isinstance(values, dict) or str(values.get("model", _LIGHTGBM)).lower() != _LIGHTGBM:
            return values
        target, outcome = (str(values.get(key, "")).lower() for key in ("target", "outcome"))
        scaled = target == "return" and outcome in ("scaled", "barrier")
        return with_small_trees(values) if scaled else values

    @field_validator("model", mode="before")
    @classmethod
    def _read_model(cls, model: Any) -> Any:
        if hasattr(model, "fit") or callable(model):
            return model
        return read_choice(model, _LIGHTGBM, *KINDS) or _LIGHTGBM

    @model_validator(mode="after")
    def _check_learners(self) -> Self:
        defaults = ModelSettings()
        for key in () if self.uses_lightgbm else _LIGHTGBM_KEYS:
            if getattr(self, key) != getattr(defaults, key):
                raise WfcvError(
                    f'`{key}` has no effect without model = "lightgbm". Remove it: `grid` sets '
                    "the parameters of other models."
                )
        self.recipe()
        return self

    @model_serializer(mode="wrap")
    def _leave_out_idle_keys(self, dump: Callable[[Self], dict[str, Any]]) -> dict[str, Any]:
        idle = () if self.uses_lightgbm else _LIGHTGBM_KEYS
        return {key: value for key, value in dump(self).items() if key not in idle}

    @property
    def uses_lightgbm(self) -> bool:
        return self.model == _LIGHTGBM

    def refuse_a_loss_without_effect(self) -> None:
        """For raw returns that are yet to be measured, which the robust losses' defaults dwarf."""
        for learner in lightgbm_learners(self, self.objective) if self.uses_lightgbm else ():
            check_loss_scale(learner.parameters)

    def recipe(self, make: Callable[[], Any] | None = None, code: str = "") -> Recipe:
        """For a model function in a project, `make` calls it and `code` is a digest of it."""
        learners: Sequence[Learner]
        if self.uses_lightgbm:
            learners = lightgbm_learners(self, self.objective)
        elif isinstance(self.model, str):
            learners = [linear_learner(self.model, self.grid, self.target)]
        else:
            source = ModelSource(make or self._given_model, self._model_name, code)
            learners = [EstimatorLearner(source, p, self.is_classifier) for p in self.grid_points]
        thin = self._automatic_thinning if self.thin == "auto" else self.thin
        return Recipe(self, learners, Thinning(thin, learners[0].seed), weighting=self)

    @property
    def _automatic_thinning(self) -> Density | int:
        if not self.uses_lightgbm:
            # Not every estimator can be weighted, and a linear regression needs all its rows.
            return CLASSIFIER if self.model == "logistic" else 1
        if self.is_classifier:
            return CLASSIFIER
        return SMALL_TREES if grows_small_trees(self, self.objective) else REGRESSION

    @property
    def _model_name(self) -> str:
        if isinstance(self.model, Function):
            return str(self.model)
        return f"The model {getattr(self.model, '__name__', type(self.model).__name__)}"

    def _given_model(self) -> Any:
        if isinstance(self.model, Function):
            raise WfcvError("only a project runs files. Import the function, and pass that.")
        if hasattr(self.model, "fit") and not isclass(self.model):
            return self.model
        with open_given(self.model) as make:
            return make()
