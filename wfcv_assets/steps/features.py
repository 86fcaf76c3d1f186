"""`features`: the built-in ones chunk by chunk, beside those that the user brings."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from wfcv_assets.errors import WfcvError, listing
from wfcv_assets.features.builtin import compute_builtin, warm_up_rows
from wfcv_assets.features.sources import Builtin, Source
from wfcv_assets.functions.findings import LookAheadError
from wfcv_assets.records import fingerprint
from wfcv_assets.store.chunks import ChunkedTable, frame_digest, writing_chunks
from wfcv_assets.store.datasets import DatasetPlan, next_bars_due
from wfcv_assets.store.following import extents_read
from wfcv_assets.store.manifests import FeaturesManifest
from wfcv_assets.store.neighbourhoods import Neighbourhoods
from wfcv_assets.store.trial_keys import weekly_values

if TYPE_CHECKING:
    from wfcv_assets.features.user import UserFeatures

MAX_COLUMNS = 2_000
_ROWS_DIGESTED_IN_FORMAT_1 = 500


def store_features(plan: DatasetPlan) -> ChunkedTable[FeaturesManifest]:
    bars, settings = plan.current_bars(), plan.settings
    bar_size = pd.Timedelta(bars.manifest.bar_size)
    if not plan.features_due:
        return plan.features
    brought = _load_user_features(plan)
    if leaks := [f"{source}: {leak}" for source, user in brought.items() for leak in user.leaks]:
        raise LookAheadError("Features look ahead.\n" + "\n".join(leaks))

    builtin = partial(
        compute_builtin,
        bar_size=bar_size,
        session=settings.session,
        unit=settings.unit,
        with_volume=bars.manifest.has_volume,
    )
    wants_builtin = Builtin() in settings.features
    names = {source: user.columns for source, user in brought.items()}
    if wants_builtin:
        names[Builtin()] = list(builtin(bars.read(bars.chunks[-1:]).head(2)).columns)
    columns = _columns(names)
    covered = min([bars.manifest.rows, *(user.covered for user in brought.values())])
    waiting = [user.waiting_for for user in brought.values() if user.waiting_for]
    if not covered:
        raise WfcvError(f"No bar has features yet. {' '.join(waiting)}")
    near = Neighbourhoods(bars, before=warm_up_rows(bar_size))

    def compute(position: int, start: int, rows: int) -> pd.DataFrame:
        parts = [user.rows(start, start + rows) for user in brought.values()]
        own = [near.compute(position, builtin).iloc[:rows]] if wants_builtin else []
        return pd.concat(own + parts, axis=1)[columns]

    with writing_chunks(plan.features, settings.session) as writer:
        start = 0
        for position, chunk in enumerate(bars.chunks):
            if (rows := min(chunk.rows, covered - start)) <= 0:
                break
            digests = [user.digest(start, start + rows) for user in brought.values()]
            key = fingerprint(
                near.key(position), rows, list(names.values()), wants_builtin, digests
            )
            writer.add(chunk.file, key, partial(compute, position, start, rows))
            start += rows
        last = bars.read([bars.chunks[len(writer.chunks) - 1]], ["known_at"])["known_at"]
        unconfirmed = [user.unconfirmed_from for user in brought.values() if user.unconfirmed_from]
        lost = [name for name in plan.features.manifest.columns if name not in columns]
        manifest = FeaturesManifest(
            key=plan.features_key,
            root=str(plan.project.root),
            seals=[dict(user.seals) for user in brought.values()],
            cleared={str(source): user.cleared for source, user in brought.items() if user.cleared},
            columns=columns,
            known_until=last.iloc[writer.chunks[-1].rows - 1],
            unconfirmed_from=min(unconfirmed, default=None),
            waiting=waiting,
            **_identity(plan, list(brought.values()), columns),
            warnings=[warning for user in brought.values() for warning in user.warnings],
            unverified=[
                f"{s} is not verified: {one.doubt}." for s, one in brought.items() if one.doubt
            ],
            changes=[f"Feature columns have gone missing: {listing(lost)}."] if lost else [],
        )
        writer.publish(manifest)
    return plan.features.reread()


def _load_user_features(plan: DatasetPlan) -> dict[Source, UserFeatures]:
    sources = [source for source in plan.settings.features if not isinstance(source, Builtin)]
    if not sources:
        return {}
    from wfcv_assets.features.user import load_features

    bars, inputs = plan.bars.read(), {one.name: one.current_bars().read() for one in plan.inputs}
    given = plan.site, bars, inputs, plan.settings.session, plan.folder, next_bars_due(plan.inputs)
    holdout, extents = plan.settings.holdout_start, extents_read(plan.folder, "features")
    cleared = plan.features.manifest.still_cleared(plan.project.root)
    brought: dict[Source, UserFeatures] = {
        source: load_features(source, *given, holdout, extents.read, cleared.get(str(source)))
        for source in sources
    }
    extents.save(plan.feature_files)
    return brought


def _columns(names: dict[Source, list[str]]) -> list[str]:
    """In order of name, so that the order of sources and of their columns changes no result."""
    # SQL does not tell `Spread` from `spread`.
    owners = {"ts": "the time column"}
    clashes = []
    for source, columns in names.items():
        for name in columns:
            if name.lower() in owners:
                clashes.append(f"{name!r} ({source} and {owners[name.lower()]})")
            owners[name.lower()] = str(source)
    if clashes:
        raise WfcvError(f"Feature columns clash: {listing(clashes)}. Rename them in one source.")
    if len(owners) - 1 > MAX_COLUMNS:
        raise WfcvError(f"{len(owners) - 1} feature columns are over the limit of {MAX_COLUMNS}.")
    return sorted(name for columns in names.values() for name in columns)


def _identity(plan: DatasetPlan, brought: list[UserFeatures], columns: list[str]) -> dict[str, Any]:
    """What makes a feature set another trial: its columns, its code, and any data that it read."""
    codes = [
        sorted(text.hex() for text in user.trace.code.values()) if user.trace else []
        for user in brought
    ]
    first_rows = (user.rows(0, min(_ROWS_DIGESTED_IN_FORMAT_1, user.covered)) for user in brought)
    formerly = [code or frame_digest(rows) for code, rows in zip(codes, first_rows, strict=True)]
    values: dict[str, tuple[str, str]] = {}
    sources: dict[str, str] = {}
    for user in brought:
        sources |= user.trace.sources if user.trace else {}
        if not user.trace or user.trace.read:
            values |= _weekly_values(plan, user)
    return {
        "identity": fingerprint(columns, sorted(codes)),
        "identity_in_format_1": fingerprint(columns, formerly),
        "values": values,
        "code": sources,
    }


def _weekly_values(plan: DatasetPlan, user: UserFeatures) -> dict[str, tuple[str, str]]:
    def values(start: int, stop: int) -> np.ndarray:
        return np.stack([user.values.read(name, start, stop) for name in sorted(user.columns)])

    # A file's values depend on when the bars are, and not on their prices.
    bars = plan.bars.read(columns=["close"]).iloc[: user.covered, : int(bool(user.trace))]
    return weekly_values(min(user.columns), bars, values, plan.settings.session)
