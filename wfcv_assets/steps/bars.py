"""`bars`: read the files, and store the blocks that changed."""

from functools import partial

from wfcv_assets.errors import WfcvError
from wfcv_assets.store import schemas
from wfcv_assets.store.chunks import BlockTable, BlockWriter, frame_digest, split_blocks
from wfcv_assets.store.datasets import DatasetPlan
from wfcv_assets.store.files import fingerprint
from wfcv_assets.store.snapshot import staging

__all__ = ["require_bars", "store_bars"]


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
                "unconfirmed_from": reading.unconfirmed_from
                and reading.unconfirmed_from.isoformat(),
                "facts": reading.summary.facts(),
                "warnings": reading.summary.warnings(),
            }
        )
    return BlockTable(plan.bars.target)


def require_bars(plan: DatasetPlan) -> BlockTable:
    if not plan.bars.matches(plan.bars_key):
        raise WfcvError(f"The bars of {plan.name} are missing or stale. Materialize them first.")
    return plan.bars
