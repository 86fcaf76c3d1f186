"""What a model is given for the latest bars, by the code that the assets use."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from wfcv_assets.errors import WfcvError
from wfcv_assets.features.builtin import compute_builtin, warm_up_rows
from wfcv_assets.features.files import FeatureTable
from wfcv_assets.features.sources import FeatureFile, Source
from wfcv_assets.features.timing import next_due
from wfcv_assets.features.user import feature_columns
from wfcv_assets.features.waiting import Wait, wait_for, wait_for_inputs
from wfcv_assets.functions.calls import UserFunction
from wfcv_assets.functions.history import History
from wfcv_assets.functions.importing import Modules
from wfcv_assets.functions.loading import open_function
from wfcv_assets.functions.named import Function, existing_file
from wfcv_assets.ingest.rows import Rows
from wfcv_assets.live.rows import in_utc
from wfcv_assets.live.stored import Stored
from wfcv_assets.store.following import extents_read
from wfcv_assets.targets.events import counted_events, read_events


class Inputs:
    """For the last `count` of the `recent` bars. `own` are all that the project has not stored."""

    def __init__(self, stored: Stored, own: Rows, recent: pd.DataFrame, count: int) -> None:
        self._stored, self._own, self._recent, self._count = stored, own, recent, count
        self._root, self._session = stored.plan.project.root, stored.dataset.session

    def features(self) -> pd.DataFrame:
        parts = [self._features_of(source) for source in self._stored.dataset.features]
        return pd.concat(parts, axis=1) if parts[1:] else parts[0]

    def events(self) -> np.ndarray:
        """The `event` column of the returns. Without `events`, every bar is one."""
        settings = self._stored.settings
        if not settings.events:
            return np.ones(self._count, np.int8)
        with self._opened(settings.events) as (function, history):
            values = function.on(history, 0, len(history.bars)).iloc[:, 0]
        events = counted_events(read_events(values, function.name), settings, function.name)
        return events.to_numpy()[-self._count :]

    def _features_of(self, source: Source) -> pd.DataFrame:
        stored, bars = self._stored, self._recent.iloc[-self._count :]
        if isinstance(source, FeatureFile):
            # What runs have seen of it tells whether a last line with no newline is a row.
            extents = extents_read(stored.plan.dataset.folder, "features")
            table = FeatureTable(source, extents.read(existing_file(source.file, self._root)))
            due = next_due(table.known_at, table.period, source.timezone or self._session.timezone)
            _refuse_to_wait(wait_for(bars, str(source), table.known_at, due), "")
            if table.unconfirmed_from and table.unconfirmed_from <= bars["known_at"].iloc[-1]:
                raise WfcvError(
                    f"The last line of {source} may be half written. End it with a newline, and "
                    "pass the bars again."
                )
            rows = table.rows_known_by(pd.DatetimeIndex(bars["known_at"]))
            return pd.DataFrame(dict(table.columns_at(rows)), bars.index)
        if isinstance(source, Function):
            with self._opened(source) as (function, history):
                columns = feature_columns(function, history, 0, len(history.bars))
                latest = {name: values[-self._count :].copy() for name, values in columns}
            return pd.DataFrame(latest, bars.index)
        read = self._recent.iloc[-self._count - warm_up_rows(stored.bar_size) :]
        given = stored.bar_size, self._session, stored.dataset.unit, stored.bars.manifest.has_volume
        # The copy joins its columns into one block, which is quicker to select from.
        return compute_builtin(read, *given).iloc[-self._count :].copy()

    @contextmanager
    def _opened(self, source: Function) -> Iterator[tuple[UserFunction, History]]:
        """With the whole history: even a rolling mean's last bit depends on where it began."""
        stored = self._stored
        inputs = {name: _as_read(stored.histories[name]) for name in source.inputs}
        if (own := stored.plan.dataset.name) in inputs:
            inputs[own] = self._all_bars
        history = History(self._all_bars, inputs)
        dues = {name: stored.bars_of[name].manifest.next_due for name in inputs if name != own}
        due = {name: time for name, time in dues.items() if time}
        wait = wait_for_inputs(history, source, self._session.timezone, due)
        _refuse_to_wait(wait, " Inputs are read from the project, so use `wfcv run` after that.")
        with open_function(source, self._root, Modules(), quiet=True) as function:
            yield function, history

    @cached_property
    def _all_bars(self) -> pd.DataFrame:
        stored, ts = self._stored, self._own["ts"]
        earlier = stored.histories[stored.plan.dataset.name]
        sessions = self._session.locate(in_utc(ts)).day
        own = self._own | {"session": sessions}
        own["contract"] = np.full(len(ts), stored.continuation.contract, object)
        columns = [pa.array(own[field.name], field.type) for field in earlier.schema]
        return _as_read(pa.concat_tables([earlier, pa.table(columns, schema=earlier.schema)]))


def _as_read(bars: pa.Table) -> pd.DataFrame:
    return bars.to_pandas().set_index("ts")


def _refuse_to_wait(wait: Wait, advice: str) -> None:
    if wait.reason:
        raise WfcvError(wait.reason + advice)
