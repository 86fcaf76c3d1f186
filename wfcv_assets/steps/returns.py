"""`returns`: what followed each bar, chunk by chunk."""

from functools import partial

import pandas as pd

from wfcv_assets.errors import WfcvError
from wfcv_assets.ingest.settings import BarSettings
from wfcv_assets.market.horizon import Horizon
from wfcv_assets.records import fingerprint
from wfcv_assets.store.chunks import ChunkedTable, ChunkWriter
from wfcv_assets.store.manifests import BarsManifest, ReturnsManifest
from wfcv_assets.store.neighbourhoods import Neighbourhoods
from wfcv_assets.store.snapshot import staging
from wfcv_assets.targets.returns import ReturnSettings, compute_returns, has_daily_opens

_NOTABLE_NULL_SHARE = 0.1
_DAILY_NOTE = (
    "These daily bars have no opens, so returns start at a close that has passed by the time it is "
    "known, and `tradable` is false. Add opens, or set entry_delay = 1."
)


def store_returns(
    stored: ChunkedTable[ReturnsManifest],
    key: str,
    bars: ChunkedTable[BarsManifest],
    settings: ReturnSettings,
    dataset: BarSettings,
) -> ChunkedTable[ReturnsManifest]:
    if stored.matches(key):
        return stored
    bar_size = pd.Timedelta(bars.manifest.bar_size)
    horizon = Horizon.resolve(settings.horizon, bar_size)
    # Bars never overlap, so no horizon spans more rows than it has bars. One more row shows a
    # pause at the horizon's end.
    ahead = horizon.bars + settings.entry_delay + 1
    near = Neighbourhoods(bars, settings.warm_up_rows(bar_size), ahead)
    daily = bar_size >= pd.Timedelta(days=1)
    at_open = daily and bool(has_daily_opens(bars.read(), bar_size, dataset.unit).any())

    def of_bars(rows: pd.DataFrame) -> pd.DataFrame:
        table = compute_returns(rows, bar_size, settings, dataset.session, dataset.unit)
        return table.join(rows[["contract", "raw_close"]])

    with staging(stored.target) as stage:
        writer, decided = ChunkWriter(stored, stage, dataset.session), settings.canonical("returns")
        for position, chunk in enumerate(bars.chunks):
            made_from = fingerprint(decided, near.key(position))
            writer.add(chunk.file, made_from, partial(near.compute, position, of_bars))
        if not writer.chunks:
            raise WfcvError(
                f"No bar lies within hours = {settings.hours!r}, {dataset.session.timezone} time."
            )
        nulls = sum(chunk.nulls.get("forward_return", 0) for chunk in writer.chunks)
        share = nulls / sum(chunk.rows for chunk in writer.chunks)
        notes = [_null_note(share, horizon, settings.horizon)] * (share > _NOTABLE_NULL_SHARE)
        notes += [_DAILY_NOTE] * (daily and not at_open)
        writer.publish(
            ReturnsManifest(
                key=key,
                columns=settings.columns,
                null_share=share,
                enters_at_open=at_open,
                warnings=notes,
            )
        )
    return stored.reread()


def _null_note(share: float, horizon: Horizon, text: str) -> str:
    note = f"{share:.0%} of returns are null"
    if horizon.clock:
        note += (
            f': horizon "{text}" ends in a closure or a hole for them. '
            f'"{horizon.bars} bars" would keep them'
        )
    return f"{note}."
