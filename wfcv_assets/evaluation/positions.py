"""What someone holds who follows the signals one trade at a time.

A trade ends by what each bar shows as it closes, so later bars change no position. `label_end`
would not do: it is null, or earlier, where bars turn out to be missing.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from wfcv_assets.evaluation.trades import non_overlapping
from wfcv_assets.market.horizon import Horizon, last_row_before_hole
from wfcv_assets.market.sessions import instants_of


@dataclass(frozen=True)
class Holding:
    """A trade is entered `delay` bars after its signal, and held for the `horizon` at most."""

    horizon: Horizon
    delay: int

    @property
    def memory(self) -> int:
        """How many bars back a signal can lie, and still bear on a trade."""
        return self.horizon.most_rows + self.delay + 1

    def follow(
        self, times: pd.DatetimeIndex, sides: np.ndarray, touched: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each bar's position, and whether its signal was passed over for an open trade.

        For the bar at each of `times`, `sides` has its tradable signal or 0, and `touched` the
        time of the bar on which its trade touches a barrier, or NaT.

        >>> times = pd.date_range("2024-01-08 15:00Z", periods=6, freq="1min")
        >>> Holding(Horizon(2), delay=0).follow(times, np.array([1, -1, -1, 0, 0, 1]))[0].tolist()
        [1, 1, -1, -1, 0, 1]
        """
        instants, before_hole = instants_of(times), last_row_before_hole(times)
        signals = np.flatnonzero(sides)
        signals = signals[signals + self.delay <= before_hole[signals]]
        entries = signals + self.delay
        exits = entries + self.horizon.bars
        if self.horizon.clock is not None:
            exits = instants.searchsorted(instants_of(times[entries] + self.horizon.clock))
        exits = np.minimum(exits, before_hole[entries] + 1)
        if touched is not None:  # NaT sorts last
            exits = np.minimum(exits, instants.searchsorted(touched[signals]))
        taken = non_overlapping(entries, exits - 1)
        changes, passed_over = np.zeros(len(times) + 1, np.int8), np.zeros(len(times), bool)
        changes[entries[taken]] += sides[signals[taken]].astype(np.int8)
        changes[exits[taken]] -= sides[signals[taken]].astype(np.int8)
        passed_over[np.delete(signals, taken)] = True
        return changes[:-1].cumsum(dtype=np.int8), passed_over


def touch_times(returns: pd.DataFrame) -> np.ndarray:
    """When each row's barrier was touched, which is known as that bar closes. NaT if it was not."""
    return instants_of(returns["label_end"].where(returns["barrier"].abs() == 1))
