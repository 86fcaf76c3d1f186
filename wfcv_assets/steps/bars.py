"""`bars`: read the files, and store the chunks that changed."""

from wfcv_assets.records import fingerprint
from wfcv_assets.store.chunks import ChunkedTable, ChunkWriter, frame_digest, split_chunks
from wfcv_assets.store.datasets import DatasetPlan
from wfcv_assets.store.manifests import BarsManifest
from wfcv_assets.store.snapshot import staging


def store_bars(plan: DatasetPlan) -> ChunkedTable[BarsManifest]:
    if not plan.bars_due:
        return plan.bars
    from wfcv_assets.store.parsed import read_bars_cached

    session = plan.settings.session
    reading = read_bars_cached(plan.bar_files, plan.settings, plan.folder / "parsed")
    with staging(plan.bars.target) as stage:
        writer = ChunkWriter(plan.bars, stage, session)
        for file, rows in split_chunks(reading.bars, reading.bar_size, session):
            key = fingerprint(plan.bars_key, frame_digest(rows))
            writer.add(file, key, rows.copy)
        manifest = BarsManifest(
            key=plan.bars_key,
            sources=plan.bar_files_key,
            bar_size=reading.bar_size,
            next_due=reading.next_due,
            has_volume=bool(reading.bars["volume"].gt(0).any()),
            unconfirmed_from=reading.unconfirmed_from,
            facts=reading.summary.facts(),
            warnings=reading.summary.warnings(),
            warnings_by_kind=reading.summary.warnings_by_kind(),
        )
        writer.publish(manifest)
    return plan.bars.reread()
