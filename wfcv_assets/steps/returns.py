"""`returns`: what followed each bar, block by block."""

from functools import partial
from typing import Any

import pandas as pd

from wfcv_assets.errors import WfcvError
from wfcv_assets.market.horizon import Horizon
from wfcv_assets.steps.bars import require_bars
from wfcv_assets.store import schemas
from wfcv_assets.store.chunks import BlockTable, BlockWriter
from wfcv_assets.store.files import fingerprint
from wfcv_assets.store.neighbourhoods import Neighbourhoods
from wfcv_assets.store.plan import Plan
from wfcv_assets.store.snapshot import staging
from wfcv_assets.targets.returns import ReturnSettings, compute_returns

__all__ = ["store_returns"]

_NOTABLE_NULL_SHARE = 0.1
_DAILY_NOTE = "A daily bar known at the close has `tradable` false: act at the next open."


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
