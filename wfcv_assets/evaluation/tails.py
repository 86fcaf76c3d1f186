"""What to call the two ends of an experiment's outcomes."""

from typing import NamedTuple, Self

from wfcv_assets.targets.task import Task


class Tails(NamedTuple):
    """Nouns for a label and its mirror image, and what a signal did to end in each.

    They are `fixed` unless each fold takes its threshold from a percentile.
    """

    wanted: str
    opposite: str
    won: str
    lost: str
    fixed: bool = True

    @classmethod
    def of(cls, task: Task) -> Self:
        if task.outcome == "barrier":
            return cls("the target", "the stop", "touched the target first", "touched the stop")
        if task.label_percentile is None:
            return cls("a gain", "a loss", "ended in a gain", "ended in a loss")
        did = "landed in the wanted tail", "went as far the other way"
        return cls("the wanted tail", "the opposite tail", *did, fixed=False)
