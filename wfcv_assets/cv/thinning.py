"""Which training rows a fit can do without, because their neighbours' labels say the same."""

from bisect import bisect_left
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from wfcv_assets.market.sessions import instants_of

_VERSION = 4  # raise it with any change, but to a `Density`, that alters a thinned fit
_FEWEST_ROWS_THINNED = 100_000
_CALIBRATION_ROWS = 25_000
_ROWS_MEASURED = 10_000
_PICKS_IN_STEP = 64
# Labels correlate by less than this a little before they cease to overlap: within this factor.
_UNLIKE, _SHORT_OF_THE_END = 0.05, 1.2


class Density(NamedTuple):
    """`"auto"` keeps at least so many `rows`, and so many within the length of each label."""

    rows: int
    per_label: float


# `benchmarks/quality.py` measures what these cost. A classifier keeps more of its rarer class.
CLASSIFIER = Density(22_000, 1)
REGRESSION = Density(33_000, 1.5)
# Fewer rows keep large trees from overfitting. Small ones need more, and can afford them.
SMALL_TREES = Density(48_000, 2)


class Kept(NamedTuple):
    """Positions among the training rows, each of which `stands_for` so many.

    The kept rows would bias the signal threshold, so `calibration` is drawn blind to the label.
    """

    rows: np.ndarray
    stands_for: np.ndarray
    calibration: np.ndarray
    step: int


@dataclass(frozen=True)
class Thinning:
    """One row in `thin`, or as few as a `Density` allows. The `seed` decides which."""

    thin: int | Density = 1
    seed: Any = 1

    @property
    def versions(self) -> list[str]:
        return [] if self.thin == 1 else [f"thinning {_VERSION}, {self.thin}"]

    def keep(
        self, rows: pd.DataFrame, tail: np.ndarray | None, weights: np.ndarray | None
    ) -> Kept | None:
        """None if all `rows` are kept. Only a classifier has a `tail`."""
        step = self.thin if isinstance(self.thin, int) else _step(self.thin, rows, weights)
        if step == 1:
            return None
        counts = np.ones(len(rows), bool) if weights is None else weights > 0
        stands_for = np.zeros(len(rows), np.float32)
        for members, their_step in self._classes(counts, tail, step):
            if len(picked := self._evenly(len(members), their_step, "thin")):
                stands_for[members[picked]] = len(members) / len(picked)
        kept = np.flatnonzero(stands_for)
        calibration = self._evenly(len(rows), len(rows) // _CALIBRATION_ROWS, "calibrate")
        return Kept(kept, stands_for[kept], calibration, step)

    def _classes(
        self, counts: np.ndarray, tail: np.ndarray | None, step: int
    ) -> list[tuple[np.ndarray, int]]:
        """Each class's rows that have any weight, and one in how many of them are kept."""
        if tail is None:
            return [(np.flatnonzero(counts), step)]
        tails, others = np.flatnonzero(counts & tail), np.flatnonzero(counts & ~tail)
        if isinstance(self.thin, int):
            return [(tails, 1), (others, step)]
        # The rarer a class, the shorter its runs, and the more that each of its rows tells.
        rare, common = sorted([tails, others], key=len)
        return [(rare, round(step / 2 * (len(rare) / counts.sum()) ** 0.5)), (common, step)]

    def _evenly(self, count: int, step: int, purpose: str) -> np.ndarray:
        """One position in `step`, and at least two.

        Rows drawn at random would bunch, and share their labels again. A fixed stride would fall
        in step with the clock, so it shifts now and then.
        """
        step = max(min(step, count // 2), 1)
        picks = np.arange(count // step)
        salt = pd.util.hash_array(np.array([f"{purpose} {self.seed}"], dtype=object))
        shifts = pd.util.hash_array((picks // _PICKS_IN_STEP).astype(np.uint64) ^ salt) % step
        return picks * step + shifts.astype(int)


def overlap(rows: pd.DataFrame) -> float:
    """How many of these rows usually start within one label, and at least 1.

    >>> ts = pd.date_range("2024-01-08", periods=1000, freq="1min", tz="UTC")
    >>> rows = pd.DataFrame({"outcome": range(1000), "label_end": ts + pd.Timedelta("15min")}, ts)
    >>> overlap(rows), overlap(rows[::5]), overlap(rows[::60])
    (15.0, 3.0, 1.0)
    """
    some = np.linspace(0, len(rows) - 2, min(_ROWS_MEASURED, len(rows) - 1)).astype(int)
    ends = instants_of(rows["label_end"].iloc[some])
    spanned = np.median(instants_of(rows.index).searchsorted(ends, side="right") - some - 1)
    outcomes = rows["outcome"].to_numpy()
    middle = np.median(outcomes[some])

    def alike(lag: int) -> float:
        """By their signs, which wild outcomes do not sway."""
        signs = np.sign(outcomes.take([some, some + lag], mode="clip") - middle)
        with np.errstate(all="ignore"):
            return np.nan_to_num(np.corrcoef(signs)[0, 1], nan=-1)

    # Labels that share nothing may still be alike, as when volatility clusters.
    unshared = max(alike(int(spanned)), 0)
    least = unshared + _UNLIKE * (1 - unshared)
    # A label that starts well after its bar, as with `entry_delay`, shares less than it spans.
    apart = 1 + bisect_left(range(1, int(spanned)), True, key=lambda lag: alike(lag) < least)
    return float(max(min(spanned, int(apart * _SHORT_OF_THE_END)), 1))


def _step(density: Density, rows: pd.DataFrame, weights: np.ndarray | None) -> int:
    # Uneven weights are worth fewer rows.
    count = len(rows) if weights is None else weights.sum() ** 2 / np.square(weights).sum()
    if count < _FEWEST_ROWS_THINNED:
        return 1
    shared = overlap(rows if weights is None else rows[weights > 0])
    return max(int(min(count / density.rows, shared / density.per_label)), 1)
