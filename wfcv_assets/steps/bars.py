"""`bars`: read the files, and store the chunks that changed."""

from dataclasses import replace
from functools import partial

import pandas as pd

from wfcv_assets.market.schedule import daily_pauses
from wfcv_assets.market.sessions import rows_before
from wfcv_assets.records import fingerprint
from wfcv_assets.store.chunks import ChunkedTable, digester, split_chunks, writing_chunks
from wfcv_assets.store.datasets import DatasetPlan
from wfcv_assets.store.manifests import BarsManifest
from wfcv_assets.store.marks import weekly_marks


def store_bars(plan: DatasetPlan) -> ChunkedTable[BarsManifest]:
    if not plan.bars_due:
        return plan.bars
    from wfcv_assets.store.parsed import read_bars_cached

    session, holdout = plan.settings.session, plan.settings.holdout_start
    reading = read_bars_cached(plan.bar_files, plan.settings, plan.folder / "parsed")
    # Where prices leap is a fact about returns, and so is sealed with them.
    spikes = [ts for ts in reading.summary.spikes if not holdout or ts < holdout.to_datetime64()]
    summary = replace(reading.summary, spikes=spikes)
    unsealed = reading.bars.iloc[: rows_before(reading.bars.index, holdout)]
    with writing_chunks(plan.bars, session) as writer:
        key, digest = plan.bars_key, digester(reading.bars)
        for file, rows in split_chunks(reading.bars.index, reading.bar_size, session, holdout):
            writer.add(file, fingerprint(key, digest(rows)), partial(_cut_out, reading.bars, rows))
        manifest = BarsManifest(
            key=key,
            sources=plan.bar_files_key,
            bar_size=reading.bar_size,
            next_due=reading.next_due,
            pauses=daily_pauses(reading.bars.index, reading.bar_size, session),
            continuation=reading.continuation,
            has_volume=bool((unsealed if len(unsealed) else reading.bars)["volume"].gt(0).any()),
            unconfirmed_from=reading.unconfirmed_from,
            marks=weekly_marks(reading.bars, session),
            facts=summary.facts(),
            warnings=summary.warnings(),
            warnings_by_kind=summary.warnings_by_kind(),
            holdout_warnings=[w for w in reading.summary.warnings() if w not in summary.warnings()],
        )
        writer.publish(manifest)
    return plan.bars.reread()


def _cut_out(bars: pd.DataFrame, rows: slice) -> pd.DataFrame:
    return bars.iloc[rows].copy()
