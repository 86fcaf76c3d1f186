"""The bar size: taken from the earliest bars, and then required of all the others."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from wfcv_assets.errors import WfcvError
from wfcv_assets.ingest.parse import ParsedFile
from wfcv_assets.ingest.rows import ascends, distinct, show_time
from wfcv_assets.ingest.settings import BarSettings
from wfcv_assets.validation import describe_duration, parse_duration

DAY = np.timedelta64(86_400_000_000, "us")
_SECOND = np.timedelta64(1, "s")
_ZERO = np.timedelta64(0, "s")
_SAMPLE = 2000
_STRETCH = 32


def find_bar_size(files: Sequence[ParsedFile], settings: BarSettings) -> np.timedelta64:
    """The size of these files' bars, which is `DAY` for one bar a session."""
    heads = [_earliest(file) for file in files]
    by_start = sorted(range(len(files)), key=lambda at: heads[at][0])
    first = files[by_start[0]]
    steps = np.diff(distinct(np.concatenate([heads[at] for at in by_start[:200]]))[:_SAMPLE])
    if "known_at" in first.rows:
        size = _own_size(first, steps, settings)
    elif settings.bar_size is not None:
        size = parse_duration(settings.bar_size).to_timedelta64()
    elif len(steps):
        size = _typical(steps)
        if "day" in first.rows and size < 5 * DAY:  # a few days, with a holiday among them
            size = min(size, DAY)
    elif "day" in first.rows:
        size = DAY
    else:
        raise WfcvError(f'{first.source} has one bar only. Say how long it is: bar_size = "1min".')
    if size > DAY:
        raise WfcvError(
            f"{first.source} has bars {describe_duration(size)} apart. "
            "Bars longer than a day are not "
            'supported; if these are shorter bars with holes, set their size: bar_size = "1D".'
        )
    if "known_at" not in first.rows:
        _refuse_irregular(first, steps, size, stated=settings.bar_size is not None)
    for file, head in zip(files, heads, strict=True):
        own_steps = np.diff(head)
        if len(own_steps) >= 4 and (own := _steady(own_steps, size)) is not None:
            stated = settings.bar_size is not None
            expected = "`bar_size` says" if stated else f"the earliest in {first.source} are"
            raise WfcvError(
                f"{file.source} has {describe_duration(own)} bars, "
                f"but {expected} {describe_duration(size)}. "
                "Bar sizes cannot be mixed: give each size a dataset of its own."
            )
    return size


def refuse_changing_size(
    ts: np.ndarray, size: np.timedelta64, file_of_row: np.ndarray, files: Sequence[ParsedFile]
) -> None:
    """Find a stretch of another size within sorted, unique times. Its bars would be known early."""
    steps = np.diff(ts)
    stretches = steps[: len(steps) // _STRETCH * _STRETCH].reshape(-1, _STRETCH)
    odd = np.flatnonzero((stretches == size).sum(axis=1) <= 2)
    middle = np.sort(stretches[odd], axis=1)[:, _STRETCH // 2]
    steady = (stretches[odd] == middle[:, None]).mean(axis=1) >= 0.6
    if steady.any():
        row = odd[steady.argmax()] * _STRETCH + _STRETCH // 2
        raise WfcvError(
            f"{files[file_of_row[row]].source} has "
            f"{describe_duration(middle[steady.argmax()])} bars "
            f"around {show_time(ts[row])}, among {describe_duration(size)} bars. "
            "Bar sizes cannot be mixed: give each size a dataset of its own."
        )


def _earliest(file: ParsedFile) -> np.ndarray:
    stamps = file.rows.get("day", file.rows["stamp"])
    if "day" in file.rows and len(stamps) == 1 and not np.isnat(file.rows["stamp"][0]):
        stamps = file.rows["stamp"]
    if ascends(stamps):
        return stamps[:_SAMPLE]
    ticks = stamps.view(np.int64)
    if len(ticks) > 20 * _SAMPLE:
        ticks = np.partition(ticks, 20 * _SAMPLE)[: 20 * _SAMPLE]
    return distinct(ticks.view(stamps.dtype))[:_SAMPLE]


def _own_size(file: ParsedFile, steps: np.ndarray, settings: BarSettings) -> np.timedelta64:
    length = (file.rows["known_at"][:_SAMPLE] - file.rows["stamp"][:_SAMPLE]).max()
    if len(steps) >= _STRETCH:  # resampling may have kept each first `known_at`
        length = max(length, _steady(steps, length) or length)
    return DAY if pd.Timedelta(length) >= settings.session.length else length


def _typical(steps: np.ndarray) -> np.timedelta64:
    """The shortest of the most common steps: vendors leave out bars with no trade."""
    lengths, counts = np.unique(steps, return_counts=True)
    step = lengths[(counts >= 0.6 * counts.max()).argmax()]
    return DAY if abs(step - DAY) <= DAY / 24 else step


def _steady(steps: np.ndarray, size: np.timedelta64) -> np.timedelta64 | None:
    """The step that these bars keep to, if it is not `size`."""
    if (steps == size).mean() > 0.1:
        return None
    step = _typical(steps)
    return step if step != size and (steps == step).sum() >= max(3, 0.6 * len(steps)) else None


def _refuse_irregular(
    file: ParsedFile, steps: np.ndarray, size: np.timedelta64, *, stated: bool
) -> None:
    if len(steps) == 0 or _steady(steps, size) is not None:
        return
    if size == DAY:
        regular = (steps > DAY / 2).mean() >= 0.9
    elif size < _SECOND:
        regular = False
    else:
        on_grid, adjacent = (steps % size == _ZERO).mean(), (steps == size).mean()
        volume = file.rows["volume"][:_SAMPLE]
        middle = np.median(volume)
        fixed_volume = middle > 1 and (np.abs(volume - middle) <= 0.05 * middle).mean() >= 0.9
        usual_size = DAY % size == _ZERO and (size >= 60 * _SECOND or adjacent >= 0.3)
        evident = on_grid >= 0.6 and usual_size and not fixed_volume
        regular = adjacent >= 0.5 or (on_grid >= 0.25 if stated else evident)
    if not regular:
        raise WfcvError(
            f"{file.source}: the rows are not evenly spaced in time, so they look like ticks, tick "
            "bars, volume bars or range bars, which are not supported. Export time bars. If these "
            'are time bars with many left out, give their size, for example bar_size = "1min".'
        )
