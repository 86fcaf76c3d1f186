"""Users' own features, from a file or a function, on a dataset's bars."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from os.path import normpath
from pathlib import Path

import numpy as np
import pandas as pd

from wfcv_assets.errors import WfcvError, suggestion
from wfcv_assets.market.features.columns import ColumnStore
from wfcv_assets.market.features.files import FeatureTable
from wfcv_assets.market.features.functions import History, open_function
from wfcv_assets.market.features.lookahead import Leak, find_leaks
from wfcv_assets.market.features.screening import coverage_warnings, link_warnings
from wfcv_assets.market.features.sources import FeatureFile, FeatureFunction
from wfcv_assets.market.features.timing import next_due, usual_step
from wfcv_assets.market.sessions import Session

__all__ = ["Leak", "UserFeatures", "load_features"]


@dataclass(frozen=True)
class UserFeatures:
    """One source's values on every bar, and how far to trust them.

    The first `covered` bars can be scored; the rest wait, and `waiting_for` says for what.
    `verified` means that the look-ahead check ran and found nothing, so never a file.
    `unconfirmed_from` is when a file's last row became known, if it may be half written.
    """

    index: pd.DatetimeIndex
    values: ColumnStore
    covered: int
    waiting_for: str | None
    depends_on: list[Path]
    warnings: list[str]
    leaks: list[Leak] = field(default_factory=list)
    verified: bool = False
    unconfirmed_from: pd.Timestamp | None = None

    @property
    def columns(self) -> list[str]:
        return self.values.names

    def rows(self, start: int, stop: int) -> pd.DataFrame:
        """The float32 values of `bars.index[start:stop]`."""
        block = np.stack([self.values.read(name, start, stop) for name in self.columns])
        return pd.DataFrame(block.T, self.index[start:stop], self.columns, copy=False)


def load_features(
    source: FeatureFile | FeatureFunction,
    root: Path,
    bars: pd.DataFrame,
    inputs: Mapping[str, pd.DataFrame],
    session: Session,
    *,
    scratch: Path | None = None,
) -> UserFeatures:
    """Read or compute a source, whose path counts from `root`, and check it.

    `inputs` holds the bars of other datasets by name. Values that are too many for memory go to
    a nameless file in the folder `scratch`, or else in the system's temporary folder.
    """
    root = root.absolute()
    path = Path(normpath(root / Path(source.file).expanduser()))
    if not path.is_file():
        problem = "is a folder" if path.is_dir() else "does not exist"
        raise WfcvError(f"{path} {problem}. Correct {source.file!r} in `features` to name a file.")
    if isinstance(source, FeatureFile):
        return _from_file(source, path, bars, session, scratch)
    for name in source.inputs:
        if name not in inputs:
            raise WfcvError(f"{source}: input {name!r} is no dataset. {suggestion(name, inputs)}")
    history = History(bars, {name: inputs[name] for name in source.inputs})
    return _from_function(source, path, root, history, session, scratch)


def _from_file(
    source: FeatureFile, path: Path, bars: pd.DataFrame, session: Session, scratch: Path | None
) -> UserFeatures:
    table = FeatureTable(source, path)
    rows = table.rows_known_by(pd.DatetimeIndex(bars["known_at"]))
    values = ColumnStore(table.columns_at(rows), scratch)
    timezone = source.timezone or session.timezone
    covered, waiting_for = _wait(bars, str(source), table.known_at, table.period, timezone)
    updates = np.flatnonzero((np.diff(rows, prepend=-1) != 0) & (rows >= 0))
    warnings = coverage_warnings(values, covered, source)
    warnings += link_warnings(values, values.names, bars["close"].to_numpy(), updates, source)
    doubt = table.unconfirmed_from
    return UserFeatures(
        bars.index, values, covered, waiting_for, [path], warnings, unconfirmed_from=doubt
    )


def _from_function(
    source: FeatureFunction,
    path: Path,
    root: Path,
    history: History,
    session: Session,
    scratch: Path | None,
) -> UserFeatures:
    bars = history.bars
    with open_function(source, path, root) as function:
        values = ColumnStore(function(history, 0, len(bars)), scratch)
        files = list(dict.fromkeys(function.files))
    # Loaded again, or what the first call cached in its module would carry the future along.
    with open_function(source, path, root, quiet=True) as function:
        leaks, obstacle = find_leaks(function, history, values)

    waits: list[tuple[int, str | None]] = [(len(bars), None)]
    for name, other in history.inputs.items():
        known_at, step = pd.DatetimeIndex(other["known_at"]), usual_step(other.index)
        late = f"Dataset {name!r}, an input of {source},"
        waits.append(_wait(bars, late, known_at, step, session.timezone))
    covered, waiting_for = min(waits, key=lambda wait: wait[0])

    warnings = coverage_warnings(values, covered, source)
    # No cut reaches what a function reads from disk by itself, so it is screened like a file.
    passed = [name for name in values.names if all(leak.column != name for leak in leaks)]
    warnings += link_warnings(values, passed, bars["close"].to_numpy(), np.arange(covered), source)
    if obstacle:
        warnings.append(f"{source} is not verified, as it cannot run on less history: {obstacle}")
    verified = not leaks and not obstacle
    return UserFeatures(bars.index, values, covered, waiting_for, files, warnings, leaks, verified)


def _wait(
    bars: pd.DataFrame, name: str, known_at: pd.DatetimeIndex, period: pd.Timedelta, timezone: str
) -> tuple[int, str | None]:
    """How many bars precede the moment when a source's next row is due, and why the rest wait."""
    due = next_due(known_at, period, timezone)
    covered = int(bars["known_at"].searchsorted(due))
    if not (waiting := len(bars) - covered):
        return covered, None
    return covered, (
        f"{name} ends with the row known at {known_at[-1]:%Y-%m-%d %H:%M} UTC, and the next was "
        f"due at {due:%Y-%m-%d %H:%M} UTC. Until it is updated, "
        + ("1 bar waits." if waiting == 1 else f"{waiting:,} bars wait.")
    )
