"""The public face of `live`."""

from pathlib import Path

import numpy as np
import pandas as pd

from wfcv_assets.errors import WfcvError
from wfcv_assets.live.given import read_given
from wfcv_assets.live.rows import as_frame
from wfcv_assets.live.state import State
from wfcv_assets.live.stored import Stored
from wfcv_assets.project import project_root
from wfcv_assets.store.schemas import SCHEMAS


class Live:
    """An experiment's signals on bars from a trading program's own feed. See docs/trading.md.

    It goes on from the project's stored bars, takes no lock and writes nothing. Where it would
    have to guess, it raises a `WfcvError` and stays as it was. It is for one thread at a time.

    >>> import wfcv_assets as wfcv
    >>> live = Live("long")
    >>> bar = wfcv.load_table("long", "bars").tail(1)
    >>> bar = bar.assign(ts=bar["known_at"]).drop(columns="known_at")  # the next is just alike
    >>> live.update(bar)[["ts", "fold"]].astype(str).to_numpy().tolist()
    [['2023-04-05 05:00:00+00:00', '2023-04-02']]
    """

    def __init__(self, experiment: str, project: str | Path = ".") -> None:
        self.experiment, self._root = experiment, project_root(project)
        self._state = State.of(Stored(self._root, experiment))
        self.refresh()  # which also stamps the files that it watches

    def update(self, bars: pd.DataFrame, *, allow_holes: bool = False) -> pd.DataFrame:
        """Take finished bars, and return their rows of `signals`.

        `allow_holes` vouches that nothing traded wherever bars are missing before or among these.
        """
        if not isinstance(bars, pd.DataFrame):
            raise WfcvError(
                f"The bars must be a frame, not {type(bars).__name__}. For one, use bars.iloc[[n]]."
            )
        self.refresh()
        state, times = self._state, np.empty(0, "M8[us]")
        if len(bars):
            given, size = read_given(bars, state.stored)
            if len(given["ts"]):
                state = state.with_bars(given, size, allow_holes=allow_holes)
                times = state.finished_by(given, size, self._state)
        if len(times) and times[-1] > state.scored_until:
            state = state.scored()
        rows = state.signals_at(times)
        self._state = state
        return as_frame({name: rows[name] for name in SCHEMAS["signals"].columns}, indexed=False)

    @property
    def position(self) -> int:
        """What to hold after the latest finished bar, given or stored: 0 if that has no row."""
        self.refresh()
        self._state = self._state.scored()
        return self._state.position

    def refresh(self) -> None:
        """Take up what runs have stored. `update` does so too, but is quicker if this has."""
        if (stored := self._state.stored).superseded:
            self._state = self._state.upon(Stored(self._root, self.experiment, stored))
        self._state.stored.refuse_edited_functions()
