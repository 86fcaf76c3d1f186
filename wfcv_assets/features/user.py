"""Users' own features, from a file or a function, on a dataset's bars."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from os.path import normpath
from pathlib import Path

import numpy as np
import pandas as pd

from wfcv_assets.errors import WfcvError, listing, suggestion
from wfcv_assets.features.columns import ColumnStore
from wfcv_assets.features.files import FeatureTable
from wfcv_assets.features.functions import History, open_function
from wfcv_assets.features.lookahead import Findings, Leak, find_leaks
from wfcv_assets.features.reads import Reads, recording_reads
from wfcv_assets.features.screening import coverage_warnings, link_warnings
from wfcv_assets.features.seals import Seals, seal
from wfcv_assets.features.sources import FeatureFile, FeatureFunction
from wfcv_assets.features.territory import Territory
from wfcv_assets.features.timing import next_due, usual_step
from wfcv_assets.market.sessions import Session

_NO_RERUN = "it cannot be rerun on a shorter history"


@dataclass(frozen=True)
class UserFeatures:
    """One source's values on every bar, and how far to trust them.

    The first `covered` bars can be scored; the rest wait, and `waiting_for` says for what.
    `seals` covers every file that the values came from; `code` is the text of a function's modules.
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
    leaks: list[Leak] = field(default_factory=list)
    code: list[bytes] = field(default_factory=list)
    reads_data: bool = False
    unconfirmed_from: pd.Timestamp | None = None

    @property
    def verified(self) -> bool:
        return not self.leaks and not self.doubt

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
    data_folders: Sequence[Path] = (),
    ignored: Sequence[Path] = (),
) -> UserFeatures:
    """Read or compute a source, whose path counts from `root`, and check it.

    `inputs` holds the bars of other datasets by name. Values that are too many for memory go to
    a nameless file in the folder `scratch`, or else in the system's temporary folder. A function
    is watched for what it reads in `root` and in `data_folders`, but not in `ignored` folders.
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
    with recording_reads(Territory(root, path.parent, data_folders, ignored)) as reads:
        with open_function(source, path, root, reads) as function:
            values = ColumnStore(function(history, 0, len(bars)), scratch)
        # Loaded again, or what the first call cached in its module would carry the future along.
        with open_function(source, path, root, reads, quiet=True) as function:
            findings = find_leaks(function, history, values)
    return _from_function(source, root, history, session, values, findings, reads)


def _from_file(
    source: FeatureFile, path: Path, bars: pd.DataFrame, session: Session, scratch: Path | None
) -> UserFeatures:
    seals = {str(path): seal(path)}
    table = FeatureTable(source, path)
    rows = table.rows_known_by(pd.DatetimeIndex(bars["known_at"]))
    values = ColumnStore(table.columns_at(rows), scratch)
    timezone = source.timezone or session.timezone
    covered, waiting_for = _wait(bars, str(source), table.known_at, table.period, timezone)
    updates = np.flatnonzero((np.diff(rows, prepend=-1) != 0) & (rows >= 0))
    warnings = coverage_warnings(values, covered, source)
    warnings += link_warnings(values, values.names, bars["close"].to_numpy(), updates, source)
    features = UserFeatures(bars.index, values, covered, waiting_for, seals, warnings, _NO_RERUN)
    return replace(features, unconfirmed_from=table.unconfirmed_from)


def _from_function(
    source: FeatureFunction,
    root: Path,
    history: History,
    session: Session,
    values: ColumnStore,
    findings: Findings,
    reads: Reads,
) -> UserFeatures:
    bars, (leaks, obstacle) = history.bars, findings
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
    seals = {str(path): sealed for path, sealed in reads.seals.items()}
    read = sorted(str(p.relative_to(root) if p.is_relative_to(root) else p) for p in reads.data)
    doubt = obstacle and _NO_RERUN
    if read := read + ["the network"] * reads.used_network:
        doubt = (
            f"it reads {listing(read, 3)} by itself, and no cut of history reaches that. Take bars "
            "from its arguments, other data from a feature file, and constants from a module"
        )
    return UserFeatures(
        bars.index,
        values,
        covered,
        waiting_for,
        seals,
        warnings,
        doubt,
        leaks,
        code=list(reads.code.values()),
        reads_data=bool(read),
    )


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
