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
_PAUSE = pd.Timedelta(weeks=1)
_CALENDAR = ["known_at", "session", "contract"]


@dataclass(frozen=True)
class Completer:
    """`label` is the function on rows of a history.

    Both calendars run `ahead` rows past the bars, since nobody knows when the next will come: one
    goes `straight` on, and the other is `paused`, and resumes in another session and contract.
    """

    label: Callable[[History, int, int], Labels]
    straight: History
    paused: History
    ahead: int

    @classmethod
    def of(
        cls, label: Callable[[History, int, int], Labels], history: History, full: Labels
    ) -> "Completer":
        ahead, bars = 2 * int(full.known[::-1].argmax()) + _SPARE_ROWS, history.bars
        steps = (bars["known_at"] - bars.index).max() * np.arange(1, ahead + 1)

        def extended(like_row: int, steps: np.ndarray) -> History:
            more = bars.iloc[[like_row] * ahead].set_axis(bars.index[[-1] * ahead] + steps)
            more = more.assign(known_at=bars["known_at"].array[[-1] * ahead] + steps)
            return History(pd.concat([bars, more]), history.inputs)

        return cls(label, extended(-1, steps), extended(0, steps + _PAUSE), ahead)

    def __call__(self, start: int, stop: int) -> Labels:
        """With those that have ended by `stop`, and are the same after a rise and after a fall."""
        plain, bars = self.label(self.straight, start, stop), self.straight.bars
        rows, now = stop - start, bars["known_at"].iloc[stop - 1]
        futures = (
            _made_up(calendar.cut(start, stop + self.ahead), now, way)
            for calendar, way in ((self.straight, 1), (self.paused, -1))
        )
        try:
            up, down = (self.label(one, 0, rows + self.ahead).rows(0, rows) for one in futures)
        except WfcvError:
            return plain
        ended = (up.end == down.end) & (up.end < instants_of(bars.index[[stop]]))
        found = ended & (up.outcome == down.outcome) & ~plain.known
        return Labels(*(np.where(found, *pair) for pair in zip(up, plain, strict=True)))


def _made_up(history: History, now: pd.Timestamp, way: int) -> History:
    """After `now`, all but the calendar keeps its last value, and numbers leap up or down."""

    def replaced(bars: pd.DataFrame) -> pd.DataFrame:
        later = (bars["known_at"] > now).to_numpy()
        factors = np.where(later, (_LEAP + _STEP * later.cumsum()) ** way, 1)
        source = np.maximum.accumulate(np.where(later, 0, np.arange(len(bars))))
        kept = bars.drop(columns=_CALENDAR).iloc[source].set_axis(bars.index)
        numbers = kept.select_dtypes("number", exclude="timedelta").astype(float)
        return bars.assign(**{**kept, **numbers.mul(factors, axis=0)})

    inputs = {name: replaced(bars) for name, bars in history.inputs.items()}
    return History(replaced(history.bars), inputs)
