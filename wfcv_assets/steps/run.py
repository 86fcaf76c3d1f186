"""What the steps of one run share, and what they tell whoever started it."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from wfcv_assets.project import Project

__all__ = ["Run"]


@dataclass
class Run:
    """`progress` hears what is being done, with how much is done and how much there is."""

    project: Project
    progress: Callable[[str, int, int], None] = lambda doing, done, total: None
    fits_trained: set[str] = field(default_factory=set)
    failures: dict[tuple[str, str], str] = field(default_factory=dict)
    # One fold's CV predictions are the previous fold's OOS ones, so they are made only once.
    predictions: dict[tuple[str, str], np.ndarray] = field(default_factory=dict)
