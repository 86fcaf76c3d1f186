"""Dates like 11/05/2024, in a file that continues others which show their order."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np

from wfcv_assets.errors import WfcvError
from wfcv_assets.ingest.parse import ParsedFile
from wfcv_assets.ingest.settings import BarSettings
from wfcv_assets.ingest.tables.table import no_whole_row

# Longer than a holiday, and far shorter than the 27 days or more by which a swap moves a date.
_LONGEST_GAP = np.timedelta64(7, "D")


def settle_date_order(
    parsed: list[ParsedFile],
    settings: BarSettings,
    parse: Callable[[Path, BarSettings], list[ParsedFile]],
) -> list[ParsedFile]:
    """Parse each unclear file again, in the one order that files of its layout prove."""
    if not any(file.unclear for file in parsed):
        return parsed
    proven = defaultdict(set)
    for file in parsed:
        if file.date_order:
            proven[_layout(file)].add(file.date_order)

    @cache
    def members(path: str, order: str) -> dict[str, ParsedFile]:
        ordered = settings.model_copy(update={"date_order": order})
        return {file.source: file for file in parse(Path(path), ordered)}

    def settled(file: ParsedFile) -> ParsedFile:
        orders = proven[_layout(file)]
        if len(orders) == 1 and file.source in (again := members(file.path, *orders)):
            return again[file.source]
        if not orders and file.unterminated and not file.has_header:  # cut, so of another layout
            return ParsedFile(file.source, stray=str(no_whole_row(file.source, file.unclear)))
        raise WfcvError(file.unclear)

    files = [settled(file) if file.unclear else file for file in parsed]
    _require_continuity(files, [file.unclear for file in parsed])
    return files


def _layout(file: ParsedFile) -> object:
    return tuple(file.columns.items()), file.stamp_marks


def _require_continuity(files: list[ParsedFile], doubts: list[str]) -> None:
    """Two sources may share a layout, so a borrowed order must also carry the series on."""
    spans = []
    for file, doubt in zip(files, doubts, strict=True):
        if len(file):
            times = file.rows["day" if np.isnat(file.rows["stamp"][0]) else "stamp"]
            spans.append((times.min(), times.max(), doubt, tuple(file.contracts)))
    reached: dict[object, np.datetime64] = {}  # by contract, since their files run side by side
    # Of those that start together, the longest is first, and then one that is not in doubt.
    for start, end, doubt, held in sorted(spans, key=lambda s: (s[0], s[0] - s[1], s[2])):
        is_new = held not in reached or end > reached[held]
        if doubt and not (is_new and reached and start <= max(reached.values()) + _LONGEST_GAP):
            raise WfcvError(doubt)
        if is_new:
            reached[held] = end
