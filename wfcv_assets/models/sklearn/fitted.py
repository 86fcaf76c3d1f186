"""One fitted estimator, as a function from rows of features to predictions."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LogisticRegression

from wfcv_assets.errors import WfcvError, listing
from wfcv_assets.models.learner import TrainingSet
from wfcv_assets.models.sklearn.parts import packages_in
from wfcv_assets.models.sklearn.template import BOOSTING_LIBRARIES, weight_parameter

_REFUSED_BY_BOOSTERS = r'[][<{}":,\s]'


class Fitted(NamedTuple):
    """`link` turns the margins of a classifier that gives no probabilities into some."""

    estimator: Any
    columns: list[str]
    method: str
    link: Any = None

    @classmethod
    def of(cls, template: Any, data: TrainingSet, classifies: bool) -> Self:
        columns = _names_for(template, data.columns)
        rows, targets = _frame(data.features, columns), data.targets.astype(float)
        if classifies and data.only_target is not None:  # most classifiers refuse one class
            return cls(DummyRegressor().fit(rows, targets), columns, "predict")
        weights = None if data.weights is None else data.weights.astype(float)
        weighted = {} if weights is None else {weight_parameter(template): weights}
        if "" in weighted:
            raise WfcvError(
                "it takes no sample_weight, which `weights`, `half_life` and `thin` need. "
                "Leave those out, or use an estimator that takes it."
            )
        estimator = clone(template)
        estimator.fit(rows, targets.astype(int) if classifies else targets, **weighted)
        if not classifies or hasattr(estimator, "predict_proba"):
            return cls(estimator, columns, "predict_proba" if classifies else "predict")
        margins = cls(estimator, columns, "decision_function")
        link = LogisticRegression().fit(margins(data.features)[:, None], targets, weights)
        return margins._replace(link=link)

    def __call__(self, features: np.ndarray) -> np.ndarray:
        if not len(features):
            return np.empty(0)
        found = getattr(self.estimator, self.method)(_frame(features, self.columns))
        found, wanted = np.asarray(found, float), 2 if self.method == "predict_proba" else 1
        if found.shape[:1] != (len(features),) or found.size != wanted * len(features):
            raise WfcvError(f"{self.method} gave the shape {found.shape} for {len(features)} rows.")
        found = found.reshape(len(features), wanted)[:, -1]
        if not np.isfinite(found).all():
            raise WfcvError(f"{self.method} gave NaN or infinity.")
        if wanted == 2 and not 0 <= found.min() <= found.max() <= 1:
            raise WfcvError("predict_proba gave values outside 0 to 1.")
        return found if self.link is None else self.link.predict_proba(found[:, None])[:, 1]


def agree(ours: np.ndarray, theirs: np.ndarray) -> bool:
    """Whether predictions differ by no more than float32 arithmetic explains."""
    return np.allclose(ours, theirs, rtol=1e-5, atol=1e-4 * np.abs(theirs).max(initial=0))


def advice_on_gaps(error: Exception, features: np.ndarray, columns: Sequence[str]) -> str:
    """What to do, if missing values look like the cause of `error`."""
    gaps = [name for name, gap in zip(columns, np.isnan(features).any(axis=0), strict=True) if gap]
    if not gaps or not re.search(r"\bnans?\b|missing", str(error), re.IGNORECASE):
        return ""
    return (
        f" These features have missing values: {listing(gaps, 4)}. Begin a pipeline with an "
        "imputer, as in make_pipeline(SimpleImputer(), ...), or `exclude` them."
    )


def _frame(features: np.ndarray, columns: list[str]) -> pd.DataFrame:
    """A copy, since an estimator may change what it is given."""
    return pd.DataFrame(features.astype(float), columns=columns, copy=False)


def _names_for(template: Any, columns: Sequence[str]) -> list[str]:
    """The features' own, except those that XGBoost or LightGBM would refuse."""
    if packages_in(template).isdisjoint(BOOSTING_LIBRARIES):
        return list(columns)
    plain = [re.sub(_REFUSED_BY_BOOSTERS, "_", name) for name in columns]
    return [new if new == columns[at] else f"{new}_{at}" for at, new in enumerate(plain)]
