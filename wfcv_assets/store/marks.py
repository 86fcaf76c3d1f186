"""What tells that two datasets are on the same bars: they share a mark."""

import os

import numpy as np
import pandas as pd
import pyarrow as pa

from wfcv_assets.ingest.rows import run_starts
from wfcv_assets.market.sessions import Session
from wfcv_assets.project import Project
from wfcv_assets.records import fingerprint
from wfcv_assets.store.chunks import ChunkedTable
from wfcv_assets.store.manifests import BarsManifest

# Fewer closes than this, or fewer digits, and two markets could agree by chance.
_FEWEST_CLOSES, _DIGITS = 4, 5


def weekly_marks(bars: pd.DataFrame, session: Session) -> list[str]:
    """Each week's unadjusted session closes, which outlast resampling and any file format."""
    days = pa.array(bars["session"]).cast(pa.int32()).to_numpy()
    ends = bars["raw_close"].iloc[run_starts(days)[1:] - 1]
    closes = ends.to_numpy(np.float32).tolist()  # since a copy may hold no more
    weeks: dict[int, list[str]] = {}
    for week, close in zip(session.weeks(ends.index).tolist(), closes, strict=True):
        weeks.setdefault(week, []).append(f"{close:.{_DIGITS}g}")
    return [
        fingerprint(week, texts)[:16]
        for week, texts in weeks.items()
        if len(set(texts)) >= _FEWEST_CLOSES
    ]


def current_marks(project: Project, dataset: str) -> set[str]:
    """Its path, and the weeks of its stored bars."""
    bars = ChunkedTable(project.dataset_folder(dataset) / "bars", BarsManifest)
    # Format 1 was marked by the digests of whole weeks, of which the last is still growing.
    marks = {*bars.manifest.marks, *list(bars.weeks.values())[:-1]}
    if table := project.datasets.get(dataset):
        marks.add(fingerprint(os.path.normpath(str(table.get("bars"))), table.get("symbol")))
    return marks


def lasting_marks(project: Project, dataset: str) -> set[str]:
    """Those worth keeping. The digests of whole weeks change with every back-adjusted roll."""
    bars = ChunkedTable(project.dataset_folder(dataset) / "bars", BarsManifest)
    return current_marks(project, dataset) - set(bars.weeks.values() if bars.manifest.marks else ())
