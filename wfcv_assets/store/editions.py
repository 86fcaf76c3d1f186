"""An edition is a published series, and those after it that only add bars of the same session.

One report serves a whole edition, so that a live feed does not wait for one at every bar.
"""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from wfcv_assets.store.files import read_parquet
from wfcv_assets.store.manifests import OosManifest, ReportManifest
from wfcv_assets.store.snapshot import Snapshot

_JUDGED = ("oos/*.parquet", "bars/*.parquet")
_KEPT = {"trial", "settings", "resolved", "dataset", "fits", "last_session", "holdout", "opened"}


def with_edition(staged: OosManifest, folder: Path, before: Snapshot[OosManifest]) -> OosManifest:
    """The manifest of the series in `folder`, which is to follow the one `before`."""
    alike = staged.model_dump(include=_KEPT) == before.manifest.model_dump(include=_KEPT)
    extends = alike and staged.key != before.manifest.edition
    extends = extends and before.whole and _only_adds(folder, before.folder)
    return staged.model_copy(update={"begun_as": before.manifest.edition if extends else ""})


def stands(stored: Snapshot[ReportManifest], key: str, edition: str | None) -> bool:
    """Whether a page is of these very results, or else of their `edition`."""
    return stored.whole and (stored.manifest.key == key or stored.manifest.edition == edition)


def _only_adds(new: Path, old: Path) -> bool:
    names, known = (
        {path.relative_to(folder) for pattern in _JUDGED for path in folder.glob(pattern)}
        for folder in (new, old)
    )
    changed = (name for name in names if not (new / name).samefile(old / name))
    return names == known and all(
        _continues(read_parquet(new / name), read_parquet(old / name)) for name in changed
    )


def _continues(new: pa.Table, old: pa.Table) -> bool:
    """Rows may be added, and nulls filled in as labels end."""
    if new.schema != old.schema or len(new) < len(old):
        return False
    pairs = zip(new.slice(0, len(old)).columns, old.columns, strict=True)
    return all(now.filter(pc.is_valid(was)).equals(was.drop_null()) for now, was in pairs)
