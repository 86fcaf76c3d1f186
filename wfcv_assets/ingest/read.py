"""Files as vendors export them, to one continuous series of bars."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from wfcv_assets.errors import WfcvError
from wfcv_assets.ingest.continuation import Continuation
from wfcv_assets.ingest.continuous import make_continuous
from wfcv_assets.ingest.contracts import Contract
from wfcv_assets.ingest.merge import drop_forming, find_overlaps, stack
from wfcv_assets.ingest.parse import ParsedFile, parse_file
from wfcv_assets.ingest.placing import is_stray_time, place
from wfcv_assets.ingest.quality import find_holes, find_spikes
from wfcv_assets.ingest.resample import coarsen, next_bar_due
from wfcv_assets.ingest.rows import PRICES, Rows, keep_rows, run_starts
from wfcv_assets.ingest.settings import BarSettings
from wfcv_assets.ingest.siblings import files_of_one_series
from wfcv_assets.ingest.size import DAY, find_bar_size, refuse_changing_size
from wfcv_assets.ingest.summary import (
    HALF_WRITTEN,
    OFF_GRID,
    OUTSIDE_HOURS,
    STRAY_TIMES,
    Finer,
    Summary,
)
from wfcv_assets.ingest.tables.read import MAX_ROWS
from wfcv_assets.market.sessions import Session, instants_of
from wfcv_assets.validation import describe_duration, parse_duration

MAX_FILES = 100_000
MAX_BYTES = 6 * 2**30

Parser = Callable[[Path, BarSettings], list[ParsedFile]]


@dataclass(frozen=True)
class Reading:
    """The `bars` table, indexed by each bar's opening time in UTC, and how it came about.

    `unconfirmed_from` is the last bar's `known_at`, if its line may still be half written.
    `next_due` is the earliest `known_at` of a further bar, where resampling tells it.
    """

    bars: pd.DataFrame
    bar_size: pd.Timedelta
    summary: Summary
    unconfirmed_from: pd.Timestamp | None
    continuation: Continuation
    next_due: pd.Timestamp | None = None


def read_bars(paths: Sequence[Path], settings: BarSettings, parse: Parser = parse_file) -> Reading:
    """Read, merge, roll and resample these files, or raise a `WfcvError` that names the fix."""
    parsed = _parse_all(paths, settings, parse)
    files = files_of_one_series(parsed, settings)
    size = find_bar_size(files, settings)
    summary = _begin_summary(parsed, files, size, settings)
    summary.set_aside[OFF_GRID] += place(files, size, settings)
    files = list(filter(len, files))
    summary.forming = sum(map(drop_forming, files))
    if not any(map(len, files)):
        raise WfcvError(
            f"No bar in {files[0].source} had closed when the file was written. Check `timezone`."
        )
    files = list(filter(len, files))
    summary.doubts += _abandoned_lines(files)
    rows, contracts = stack(files, settings.prefer)
    _keep_each_session_bar_once(rows, files, settings, summary)
    outlook = make_continuous(rows, contracts, files, settings, summary)
    if size < DAY:
        refuse_changing_size(rows["ts"], size, rows["file"], files)
    held = dict.fromkeys(rows["contract"][run_starts(rows["contract"])].tolist())
    summary.contracts = [name for code in held if (name := contracts[code].name)]
    summary.bars, summary.span = len(rows["ts"]), (rows["ts"][0], rows["ts"][-1])
    summary.holes, summary.spikes = find_holes(rows, settings.session), list(find_spikes(rows))
    unconfirmed = files[rows["file"][-1]].unterminated
    bars = _as_frame(rows, contracts)
    last = bars["known_at"].iloc[-1] if unconfirmed else None
    bar_size = pd.Timedelta(size).as_unit("us")
    continuation = Continuation.of(bars, bar_size, summary.rolls, outlook)
    reading = Reading(bars, bar_size, summary, last, continuation)
    if settings.resample is None:
        return reading
    return _resampled(reading, parse_duration(settings.resample), settings.session)


def _abandoned_lines(files: list[ParsedFile]) -> list[str]:
    ends = [file.rows["ts"].max() for file in files]
    long_ago = max(ends) - DAY
    return [
        f"The last line of {file.source} seems half written, and was set aside. If it is whole, "
        "end it with a newline."
        for file, end in zip(files, ends, strict=True)
        if file.set_aside.get(HALF_WRITTEN) and end < long_ago
    ]


def _resampled(fine: Reading, size: pd.Timedelta, session: Session) -> Reading:
    bars, size, waiting = coarsen(fine.bars, fine.bar_size, size, session)
    if bars.empty:
        raise WfcvError(
            f"The data ends inside its first {describe_duration(size)} bar, so `resample` has no "
            "finished bar yet. Add more bars."
        )
    summary = replace(
        fine.summary,
        bar_size=size.to_timedelta64(),
        bars=len(bars),
        span=tuple(instants_of(bars.index[[0, -1]])),
        finer=Finer(fine.summary.bar_size, fine.summary.bars, waiting),
    )
    # A half-written line can change only the bar that it is part of.
    unconfirmed = None if waiting else fine.unconfirmed_from
    due = next_bar_due(fine.bars["known_at"].iloc[-1], size, session)
    outlook = fine.continuation.outlook
    continuation = Continuation.of(fine.bars, fine.bar_size, summary.rolls, outlook, waiting)
    return Reading(bars, size, summary, unconfirmed, continuation, due)


def _parse_all(paths: Sequence[Path], settings: BarSettings, parse: Parser) -> list[ParsedFile]:
    if not paths:
        raise WfcvError("There are no files to read bars from.")
    too_large = (
        f"The files in and around {paths[0].parent} are over the limit of {MAX_FILES:,} files, "
        f"{MAX_BYTES / 2**30:g} GB or {MAX_ROWS:,} rows. Use fewer years or larger bars."
    )
    if len(paths) > MAX_FILES or sum(p.stat().st_size for p in paths if p.exists()) > MAX_BYTES:
        raise WfcvError(too_large)
    parsed, rows = [], 0
    for path in paths:
        for file in parse(path, settings):
            parsed.append(file)
            rows += len(file)
        if rows > MAX_ROWS:
            raise WfcvError(too_large)
    return parsed


def _keep_each_session_bar_once(
    rows: Rows, files: list[ParsedFile], settings: BarSettings, summary: Summary
) -> None:
    located = settings.session.locate(pd.DatetimeIndex(rows["ts"], tz="UTC"))
    superseded = find_overlaps(rows, files, settings.prefer, summary)
    rows["session"], keep = located.day, located.is_open
    summary.set_aside[OUTSIDE_HOURS] = int((~keep).sum() - (~keep[superseded]).sum())
    keep[superseded] = False
    if not keep.any():
        raise WfcvError(
            f"Every bar of {files[0].source} lies {OUTSIDE_HOURS}. Check `timezone` and `session`."
        )
    keep_rows(rows, keep)
    strays = is_stray_time(rows["ts"])
    summary.set_aside[STRAY_TIMES] = int(strays.sum())
    keep_rows(rows, ~strays)


def _begin_summary(
    parsed: list[ParsedFile], files: list[ParsedFile], size: np.timedelta64, settings: BarSettings
) -> Summary:
    layouts = (
        ", ".join(part if name == part else f"{part} = {name}" for part, name in columns.items())
        for columns in (file.columns for file in files)
    )
    clocks = {"the stamps' own" if file.has_offsets else settings.timezone for file in files}
    clock = f"{' and '.join(sorted(filter(None, clocks)))}, stamped at the {settings.stamp}"
    return Summary(
        bar_size=size,
        files=len(files),
        columns=list(dict.fromkeys(layouts)),
        clock="dates" if all("day" in file.rows for file in files) else clock,
        strays=[file.stray for file in parsed if file.stray],
        skipped_lines=[line for file in files for line in file.skipped_lines],
        set_aside=sum((Counter(file.set_aside) for file in parsed), Counter()),
    )


def _as_frame(rows: Rows, contracts: list[Contract]) -> pd.DataFrame:
    names = pa.array([contract.name for contract in contracts], pa.large_string())
    starts = run_starts(rows["contract"])
    ends = np.append(starts[1:], len(rows["contract"]))
    runs = pa.RunEndEncodedArray.from_arrays(ends, names.take(rows["contract"][starts]))
    columns = {
        "known_at": pd.DatetimeIndex(rows.pop("known_at"), tz="UTC").array,
        "session": pd.arrays.ArrowExtensionArray(pa.array(rows.pop("session"))),
    }
    for name in (*PRICES, "volume"):
        columns[name] = _unshared(rows[name], columns)
    columns["contract"] = pd.array(pc.run_end_decode(runs), dtype="str")
    columns["raw_close"] = _unshared(rows["raw_close"], columns)
    return pd.DataFrame(columns, pd.DatetimeIndex(rows["ts"], tz="UTC", name="ts"), copy=False)


def _unshared(values: np.ndarray, columns: dict[str, object]) -> np.ndarray:
    """An array that can be written to without changing another column."""
    shared = any(values is column for column in columns.values())
    return values.copy() if shared or not values.flags.writeable else values
