"""Users' own features, from a file or a function, on a dataset's bars."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wfcv_assets.errors import WfcvError, suggestion
from wfcv_assets.features.files import FeatureTable
from wfcv_assets.features.screening import coverage_warnings, link_warnings
from wfcv_assets.features.sources import FeatureFile
from wfcv_assets.features.timing import next_due
from wfcv_assets.features.waiting import Wait, wait_for, wait_for_inputs
from wfcv_assets.functions.calls import UserFunction
from wfcv_assets.functions.cleared import Cleared
from wfcv_assets.functions.columns import ColumnStore, check_names, numeric_columns
from wfcv_assets.functions.findings import Findings
from wfcv_assets.functions.history import History
from wfcv_assets.functions.loading import Opener
from wfcv_assets.functions.lookahead import Leak, find_leaks
from wfcv_assets.functions.named import Function, existing_file
from wfcv_assets.functions.seals import Seals, seal
from wfcv_assets.functions.watching import NO_RERUN, Site, Trace, run_watched
from wfcv_assets.ingest.growing import Contents
from wfcv_assets.market.sessions import Session, rows_before
from wfcv_assets.records import digest_of_arrays


@dataclass(frozen=True)
class UserFeatures:
    """One source's values on every bar, and how far to trust them.

    The first `covered` bars can be scored; the rest wait, and `waiting_for` says for what.
    `seals` covers every file that the values came from, and a function has a `trace`.
    `doubt` says why the look-ahead check cannot vouch for the values, as it never can for a file.
    `unconfirmed_from` is when a file's last row became known, if it may be half written.
    """

    index: pd.DatetimeIndex
    values: ColumnStore
    covered: int
    waiting_for: str | None
    seals: Seals
    warnings: list[str]
    doubt: str | None
    leaks: Sequence[Leak] = ()
    trace: Trace | None = None
    unconfirmed_from: pd.Timestamp | None = None

    @property
    def verified(self) -> bool:
        return not self.leaks and not self.doubt

    @property
    def columns(self) -> list[str]:
        return self.values.names

    @property
    def cleared(self) -> Cleared | None:
        return self.trace.findings.cleared if self.trace else None

    def digest(self, start: int, stop: int) -> str:
        """Of `rows`, given their times."""
        columns = (self.values.read(name, start, stop) for name in self.columns)
        return digest_of_arrays(columns)

    def rows(self, start: int, stop: int) -> pd.DataFrame:
        """The float32 values of `bars.index[start:stop]`."""
        block = np.stack([self.values.read(name, start, stop) for name in self.columns])
        return pd.DataFrame(block.T, self.index[start:stop], self.columns, copy=False)


def load_features(
    source: FeatureFile | Function,
    site: Site,
    bars: pd.DataFrame,
    inputs: Mapping[str, pd.DataFrame],
    session: Session,
    scratch: Path | None = None,
    inputs_due: Mapping[str, datetime] | None = None,
    holdout: pd.Timestamp | None = None,
    read: Callable[[Path], Contents] = Contents.read,
    cleared: Cleared | None = None,
) -> UserFeatures:
    """Read or compute a source, and check it.

    `inputs` holds the bars of other datasets by name. Values that are too many for memory go to
    a nameless file in the folder `scratch`, or else in the system's temporary folder. No
    warning rests on a bar from the `holdout` on.
    """
    path = existing_file(source.file, site.root)
    screened = bars["close"].to_numpy()[: rows_before(bars.index, holdout)]
    if isinstance(source, FeatureFile):
        seals = {str(path): seal(path)}  # first, so that no change goes unnoticed
        table = FeatureTable(source, replace(read(path.resolve()), path=path))
        return _from_file(source, table, seals, bars, screened, session, scratch)
    for name in source.inputs:
        if name not in inputs:
            raise WfcvError(f"{source}: input {name!r} is no dataset. {suggestion(name, inputs)}")
    history = History(bars, {name: inputs[name] for name in source.inputs})
    wait = wait_for_inputs(history, source, session.timezone, inputs_due or {})
    history = replace(history, waiting=len(bars) - wait.covered, cleared=cleared)
    values, trace = run_watched(source, site, partial(_checked_columns, history, scratch))
    return _from_function(source, bars.index, screened, wait, values, trace)


def _from_file(
    source: FeatureFile,
    table: FeatureTable,
    seals: Seals,
    bars: pd.DataFrame,
    close: np.ndarray,
    session: Session,
    scratch: Path | None,
) -> UserFeatures:
    rows = table.rows_known_by(pd.DatetimeIndex(bars["known_at"]))
    values = ColumnStore(table.columns_at(rows), scratch)
    due = next_due(table.known_at, table.period, source.timezone or session.timezone)
    covered, waiting_for = wait_for(bars, str(source), table.known_at, due)
    updates = np.flatnonzero((np.diff(rows, prepend=-1) != 0) & (rows >= 0))
    warnings = coverage_warnings(values, min(covered, len(close)), source)
    warnings += link_warnings(values, values.names, close, updates[updates < len(close)], source)
    features = UserFeatures(bars.index, values, covered, waiting_for, seals, warnings, NO_RERUN)
    return replace(features, unconfirmed_from=table.unconfirmed_from)


def _checked_columns(
    history: History, scratch: Path | None, opened: Opener
) -> tuple[ColumnStore, Findings]:
    with opened() as function:
        values = ColumnStore(feature_columns(function, history, 0, len(history.bars)), scratch)
    # Loaded again, or what the first call cached in its module would carry the future along.
    with opened(quiet=True) as function:
        columns = partial(feature_columns, function, history)
        return values, find_leaks(function.name, columns, history, values)


def feature_columns(
    function: UserFunction, history: History, start: int, stop: int
) -> Iterator[tuple[str, np.ndarray]]:
    frame = function.on(history, start, stop)
    names = [_flat_name(label) for label in frame.columns]
    check_names(names, function.name)
    columns = zip(names, (column for _, column in frame.items()), strict=True)
    return numeric_columns(columns, function.name)


def _flat_name(label: Any) -> str:
    """`rolling().agg([...])` gives two levels of names."""
    return "_".join(filter(None, map(str, label))) if isinstance(label, tuple) else str(label)


def _from_function(
    source: Function,
    index: pd.DatetimeIndex,
    close: np.ndarray,
    wait: Wait,
    values: ColumnStore,
    trace: Trace,
) -> UserFeatures:
    (covered, waiting_for), leaks = wait, trace.findings.leaks
    warnings = coverage_warnings(values, screened := min(covered, len(close)), source)
    # No cut reaches what a function reads from disk by itself, so it is screened like a file.
    passed = [name for name in values.names if all(leak.column != name for leak in leaks)]
    warnings += link_warnings(values, passed, close, np.arange(screened), source)
    return UserFeatures(
        index,
        values,
        covered,
        waiting_for,
        trace.seals,
        warnings + trace.findings.warnings(source),
        trace.doubt,
        leaks,
        trace,
    )
