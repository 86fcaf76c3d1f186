"""The labels that a function withholds until more bars exist, though it never reads those.

A barrier loop that skips its last rows is one. Made-up bars after the last real one draw such a
label out. They owe nothing to the real future, so a label that reads that cannot be reproduced.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from wfcv_assets.errors import WfcvError
from wfcv_assets.functions.history import History
from wfcv_assets.functions.label_ends import Labels
from wfcv_assets.market.sessions import instants_of

_SPARE_ROWS = 8
_LEAP, _STEP = 1.25, 0.001


@dataclass(frozen=True)
class Completer:
    """`label` is the function on rows of a history. `calendar` runs `ahead` rows past the bars."""

    label: Callable[[History, int, int], Labels]
    calendar: History
    ahead: int

    @classmethod
    def of(
        cls, label: Callable[[History, int, int], Labels], history: History, full: Labels
    ) -> "Completer":
        ahead, bars = 2 * int(full.known[::-1].argmax()) + _SPARE_ROWS, history.bars
        steps = (bars["known_at"] - bars.index).max() * np.arange(1, ahead + 1)
        more = bars.iloc[[-1] * ahead]
        more = more.assign(known_at=more["known_at"] + steps).set_axis(more.index + steps)
        return cls(label, History(pd.concat([bars, more]), history.inputs), ahead)

    def __call__(self, start: int, stop: int) -> Labels:
        """With those that have ended by `stop`, and are the same after a rise and after a fall."""
        plain = self.label(self.calendar, start, stop)
        longer = self.calendar.cut(start, stop + self.ahead)
        rows, now = stop - start, self.calendar.bars["known_at"].iloc[stop - 1]
        try:
            up, down = (
                self.label(_made_up(longer, now, way), 0, rows + self.ahead).rows(0, rows)
                for way in (1, -1)
            )
        except WfcvError:
            return plain
        ended = (up.end == down.end) & (up.end < instants_of(longer.bars.index)[rows])
        found = ended & (up.outcome == down.outcome) & ~plain.known
        return Labels(*(np.where(found, *pair) for pair in zip(up, plain, strict=True)))


def _made_up(history: History, now: pd.Timestamp, way: int) -> History:
    """After `now`, every number leaps from its last value and runs on, up or down."""

    def replaced(bars: pd.DataFrame) -> pd.DataFrame:
        later = (bars["known_at"] > now).to_numpy()
        factors = np.where(later, (_LEAP + _STEP * later.cumsum()) ** way, 1)
        source = np.maximum.accumulate(np.where(later, 0, np.arange(len(bars))))
        numbers = bars.select_dtypes("number", exclude="timedelta").astype(float).items()
        return bars.assign(**{name: one.to_numpy()[source] * factors for name, one in numbers})

    inputs = {name: replaced(bars) for name, bars in history.inputs.items()}
    return History(replaced(history.bars), inputs)
