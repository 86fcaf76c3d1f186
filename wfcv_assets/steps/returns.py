"""`returns`: what followed each bar, chunk by chunk."""

from functools import partial

import pandas as pd

from wfcv_assets.errors import WfcvError
from wfcv_assets.market.horizon import Horizon
from wfcv_assets.market.opens import repeats_the_close
from wfcv_assets.market.prices import ReturnUnit
from wfcv_assets.market.sessions import instants_of
from wfcv_assets.records import fingerprint
from wfcv_assets.store.chunks import ChunkedTable, digester, writing_chunks
from wfcv_assets.store.manifests import Chunk, ReturnsManifest
from wfcv_assets.store.neighbourhoods import Neighbourhoods
from wfcv_assets.store.plan import Plan
from wfcv_assets.targets.doubts import doubts_about_events, doubts_about_labels, moves_to
from wfcv_assets.targets.events import counted_events
from wfcv_assets.targets.returns import compute_returns, delayed, has_daily_opens, with_own_columns

_NOTABLE_NULL_SHARE = 0.1
_NO_OPENS_NOTE = (
    "{:.0%} of these daily bars have no opens, so their returns start at a close that has passed "
    "by the time it is known, and `tradable` is false. Add opens, or set entry_delay = 1."
)
_COPIED_OPENS_NOTE = (
    "{:.0%} of these daily opens repeat the close before. If that is a settlement, returns start "
    "at a price that had passed, and look too good. Add true opens, or set entry_delay = 1."
)


def store_returns(plan: Plan) -> ChunkedTable[ReturnsManifest]:
    bars, stored = plan.dataset.current_bars(), plan.returns
    settings, dataset = plan.settings, plan.dataset.settings
    if plan.functions:
        from wfcv_assets.steps.functions import store_functions

        store_functions(plan)
    if stored.matches(key := plan.returns_key):
        return stored
    given = {role: one.read() for role, one in plan.functions.items() if role != "model"}
    own, own_notes = _own_columns(plan, dict(given))
    if "outcome" in own:
        settings = settings.beside(given["outcome"])
    bar_size = pd.Timedelta(bars.manifest.bar_size)
    horizon = Horizon.resolve(settings.horizon, bar_size)
    # One more row shows a pause at the horizon's end.
    ahead = horizon.most_rows + settings.entry_delay + 1
    near = Neighbourhoods(bars, settings.warm_up_rows(bar_size), ahead)
    at_open, daily_notes = False, list[str]()
    if bar_size >= pd.Timedelta(days=1):
        at_open, daily_notes = _daily_entries(bars.read(), bar_size, dataset.unit)

    def of_bars(last: int, rows: pd.DataFrame) -> pd.DataFrame:
        table = compute_returns(rows, bar_size, settings, dataset.session, dataset.unit, last)
        table = table.join(rows[["contract", "raw_close"]])
        return with_own_columns(table, own) if len(own) else table

    own_digests = _digests_by_chunk(own, bars.chunks) if len(own) else []
    with writing_chunks(stored, dataset.session) as writer:
        decided = settings.canonical("returns")
        for position, chunk in enumerate(bars.chunks):
            brought = own_digests[position : position + 1]
            made_from = fingerprint(decided, near.key(position), *brought)
            compute = partial(near.compute, position, partial(of_bars, chunk.rows + ahead))
            writer.add(chunk.file, made_from, compute)
        if not writer.chunks:
            raise WfcvError(
                f"No bar lies within hours = {settings.hours!r}, {dataset.session.timezone} time."
            )
        nulls = sum(chunk.nulls.get("forward_return", 0) for chunk in writer.chunks)
        share = nulls / sum(chunk.rows for chunk in writer.chunks)
        notes = [_null_note(share, horizon, settings.horizon)] * (share > _NOTABLE_NULL_SHARE)
        notes += daily_notes * (not settings.entry_delay)
        writer.publish(
            ReturnsManifest(
                key=key,
                columns=list(dict.fromkeys([*plan.settings.columns, *own])),
                horizon=settings.horizon if "outcome" in own else "",
                null_share=share,
                enters_at_open=at_open,
                warnings=notes + own_notes,
            )
        )
    return stored.reread()


def _digests_by_chunk(table: pd.DataFrame, chunks: list[Chunk]) -> list[str]:
    digest, times = digester(table), instants_of(table.index).view("int64")
    return [digest(slice(*times.searchsorted([one.first, one.last + 1]))) for one in chunks]


def _own_columns(plan: Plan, parts: dict[str, pd.DataFrame]) -> tuple[pd.DataFrame, list[str]]:
    """What the user's functions gave, on the bars that wait for none of them, and notes on it."""
    notes, settings = [], plan.settings
    if "outcome" in parts:
        parts["outcome"] = delayed(parts["outcome"], settings.entry_delay)
    if "events" in parts:
        given = parts["events"]["event"]
        parts["events"] = counted_events(given, settings, str(settings.events))
        notes += doubts_about_events(given, settings.side, str(settings.events))
    if "weights" in parts:
        weights = parts["weights"]["weight"]
        if nulls := int((weights.isna() & weights.notna().cummax()).sum()):
            notes.append(f"`weights` is null on {nulls:,} bars past its warm-up. They count as 0.")
    own = pd.concat(parts.values(), axis=1, join="inner") if parts else pd.DataFrame()
    if "outcome" in own:
        closes = plan.dataset.current_bars().read(columns=["close"])["close"]
        notes += doubts_about_labels(own, plan.recipe.task, moves_to(own["label_end"], closes))
    return own, notes


def _daily_entries(
    bars: pd.DataFrame, bar_size: pd.Timedelta, unit: ReturnUnit
) -> tuple[bool, list[str]]:
    """Whether any return starts at an open, and notes on those that do not truly."""
    has_opens = has_daily_opens(bars, bar_size, unit)
    copied = repeats_the_close(bars) & has_opens
    notes = [_NO_OPENS_NOTE.format(1 - has_opens.mean())] * int(has_opens.mean() < 0.9)
    notes += [_COPIED_OPENS_NOTE.format(copied.mean())] * int(copied.mean() > 0.5)
    return bool(has_opens.any()), notes


def _null_note(share: float, horizon: Horizon, text: str) -> str:
    note = f"{share:.0%} of returns are null"
    if horizon.clock:
        note += (
            f': horizon "{text}" ends in a closure or a hole for them. '
            f'"{horizon.bars} bars" would keep them'
        )
    return f"{note}."
