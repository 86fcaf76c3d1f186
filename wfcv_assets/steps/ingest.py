"""Store `bars`, `returns` and the fold windows."""

import shutil
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import pandas as pd

from wfcv_assets.cv.folds import Fold
from wfcv_assets.errors import WfcvError
from wfcv_assets.market.horizon import Horizon
from wfcv_assets.market.returns import ReturnSettings, compute_returns
from wfcv_assets.store import schemas
from wfcv_assets.store.blocks import BlockTable, BlockWriter, frame_digest, split_blocks
from wfcv_assets.store.datasets import DatasetPlan
from wfcv_assets.store.files import fingerprint
from wfcv_assets.store.plan import Plan
from wfcv_assets.store.snapshot import staging

__all__ = ["Neighbourhoods", "require_bars", "store_bars", "store_returns", "store_windows"]

_NOTABLE_NULL_SHARE = 0.1
_DAILY_NOTE = "A daily bar known at the close has `tradable` false: act at the next open."


def store_bars(plan: DatasetPlan) -> BlockTable:
    if not plan.bars_due:
        return plan.bars
    from wfcv_assets.store.parsed import read_bars_cached

    session = plan.settings.session
    reading = read_bars_cached(plan.bar_files, plan.settings, plan.folder / "parsed")
    with staging(plan.bars.target) as stage:
        writer = BlockWriter(plan.bars, stage, session)
        for file, rows in split_blocks(reading.bars, reading.bar_size, session):
            key = fingerprint(plan.bars_key, frame_digest(rows))
            writer.add(file, key, partial(schemas.validated, schemas.BARS, rows))
        writer.publish(
            {
                "key": plan.bars_key,
                "sources": plan.bar_files_key,
                "bar_size": reading.bar_size.isoformat(),
                "has_volume": bool(reading.bars["volume"].gt(0).any()),
                "facts": reading.summary.facts(),
                "warnings": reading.summary.warnings(),
            }
        )
    return BlockTable(plan.bars.target)


def require_bars(plan: DatasetPlan) -> BlockTable:
    if not plan.bars.matches(plan.bars_key):
        raise WfcvError(f"The bars of {plan.name} are missing or stale. Materialize them first.")
    return plan.bars


class Neighbourhoods:
    """Computes a block of a table from that block of bars and so many rows on either side."""

    def __init__(self, bars: BlockTable, before: int, after: int = 0) -> None:
        self._bars, self._before, self._after = bars, before, after
        by_file = {block["file"]: block for block in bars.blocks}
        self._read = lru_cache(maxsize=4)(lambda file: bars.read([by_file[file]]))

    def key(self, position: int) -> list[str]:
        return [block["key"] for block in self._bars.around(position, self._before, self._after)]

    def compute(
        self, position: int, function: Callable[[pd.DataFrame], pd.DataFrame]
    ) -> pd.DataFrame:
        own, blocks = (
            self._bars.blocks[position],
            self._bars.around(position, self._before, self._after),
        )
        start = sum(block["rows"] for block in blocks[: blocks.index(own)])
        rows = pd.concat([self._read(block["file"]) for block in blocks])
        first, last = rows.index[[start, start + own["rows"] - 1]]
        needed = rows.iloc[max(start - self._before, 0) : start + own["rows"] + self._after]
        return function(needed).loc[first:last]


def store_returns(plan: Plan) -> BlockTable:
    bars, settings, dataset = require_bars(plan.dataset), plan.settings, plan.dataset.settings
    if plan.returns.matches(plan.returns_key):
        return plan.returns
    horizon = Horizon.resolve(settings.horizon, bars.bar_size)
    # Bars never overlap, so no horizon spans more rows than it has bars. One more row shows a
    # pause at the horizon's end, and another serves the late entry.
    near = Neighbourhoods(bars, settings.volatility_bars, horizon.bars + settings.entry_delay + 2)

    def of_bars(rows: pd.DataFrame) -> pd.DataFrame:
        table = compute_returns(rows, bars.bar_size, settings, dataset.session, dataset.returns)
        return table.join(rows[["contract", "raw_close"]])

    def compute(position: int) -> pd.DataFrame:
        return schemas.validated(schemas.RETURNS, near.compute(position, of_bars))

    with staging(plan.returns.target) as stage:
        writer = BlockWriter(plan.returns, stage, dataset.session)
        for position, block in enumerate(bars.blocks):
            key = fingerprint(settings.part(ReturnSettings), near.key(position))
            writer.add(block["file"], key, partial(compute, position))
        if not writer.blocks:
            raise WfcvError(
                f"No bar lies within hours = {settings.hours!r}, {dataset.session.timezone} time."
            )
        found = _null_returns(writer, horizon, settings.horizon)
        if bars.bar_size >= pd.Timedelta(days=1):
            found["notes"].append(_DAILY_NOTE)
        writer.publish({"key": plan.returns_key, "columns": settings.columns} | found)
    return BlockTable(plan.returns.target)


def _null_returns(writer: BlockWriter, horizon: Horizon, text: str) -> dict[str, Any]:
    nulls = sum(block["nulls"].get("forward_return", 0) for block in writer.blocks)
    share = nulls / sum(block["rows"] for block in writer.blocks)
    note = f"{share:.0%} of returns are null"
    if horizon.clock:
        note += (
            f': horizon "{text}" ends in a closure or a hole for them. '
            f'"{horizon.bars} bars" would keep them'
        )
    return {"null_share": share, "notes": [f"{note}."] if share > _NOTABLE_NULL_SHARE else []}


def store_windows(plan: Plan) -> list[Fold]:
    """Store the folds that the data now supports, and drop the results of any others."""
    folds = plan.lay_folds()
    with staging(plan.windows.target) as stage:
        windows = {fold.key: vars(fold.outer) for fold in folds}
        stage.publish({"key": plan.windows_key, "folds": windows, "columns": plan.columns})
    for folder in (plan.folder / "folds").glob("*"):
        if folder.is_dir() and folder.name not in windows:
            shutil.rmtree(folder)
    return folds
