"""Events and weights that a caller hands over, as functions of the bars or as series."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import pandas as pd

from wfcv_assets.errors import WfcvError
from wfcv_assets.functions.given import Bars, Check, run_given
from wfcv_assets.functions.series import Reader
from wfcv_assets.market.prices import indexed_by_time
from wfcv_assets.market.sessions import Session
from wfcv_assets.targets.events import checked_events, read_events
from wfcv_assets.targets.weights import checked_weights, read_weights

Given: TypeAlias = Callable[..., Any] | pd.Series


@dataclass(frozen=True)
class GivenRows:
    """Puts values on `times`. A function is checked for look-ahead, which a series cannot be."""

    times: pd.DatetimeIndex
    bars: Bars | None
    inputs: Mapping[str, Bars] | None
    session: Session

    def events(self, given: Given) -> pd.Series:
        """A time that is left out is no event."""
        events = self._series("events", given, checked_events, read_events)
        return events.reindex(self.times, fill_value=events.dtype.type(0))

    def weights(self, given: Given) -> pd.Series:
        weights = self._series("weights", given, checked_weights, read_weights)
        return weights.reindex(self.times, fill_value=0.0)

    def _series(self, key: str, given: Given, check: Check, read: Reader) -> pd.Series:
        if isinstance(given, pd.Series):
            return read(indexed_by_time(given.to_frame(key), key)[key], f"`{key}`")
        if not callable(given):
            raise WfcvError(
                f"`{key}` must be a function of the bars or a series on `ts`, not {given!r:.60}."
            )
        return run_given(given, check, self.bars, self.inputs, self.session).iloc[:, 0]


def split_weights(weights: Any) -> tuple[list[str], list[Any]]:
    """The names among a caller's `weights`, and the functions or series."""
    listed = [] if weights is None else weights if isinstance(weights, list | tuple) else [weights]
    names = [one for one in listed if isinstance(one, str) and ":" not in one]
    return names, [one for one in listed if not isinstance(one, str) or ":" in one]
