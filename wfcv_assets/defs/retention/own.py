"""What can be freed only where the whole instance is the project's: `data/wfcv/dagster`."""

import re
import shutil
import sqlite3
import zlib
from contextlib import closing, suppress
from pathlib import Path

import dagster as dg
import sqlalchemy as sql
from dagster._core.storage.runs.schema import RunsTable as RUNS
from dagster._core.storage.runs.schema import SnapshotsTable as SNAPSHOTS

from wfcv_assets.defs.deployment import Deployment
from wfcv_assets.project import project_home

# A run's snapshots are stored a moment before the run is.
_NEWEST_SNAPSHOTS = 20
# SQLite fills its free pages again, so a few are not worth rewriting the file for.
_WASTEFUL_BYTES = 50_000_000


def is_own(instance: dg.DagsterInstance, deployment: Deployment) -> bool:
    home = project_home(deployment.root).resolve()
    return not deployment.shared and Path(instance.root_directory).resolve().parent == home


def delete_run_folder(instance: dg.DagsterInstance, run: str) -> None:
    shutil.rmtree(Path(instance.storage_directory(), run), ignore_errors=True)


def delete_unused_snapshots(runs: sql.Connection) -> None:
    """A run names the snapshots of its job and its plan, and its job's names the whole job's."""
    named = _ids_in("".join(runs.scalars(sql.select(RUNS.c.run_body))).encode())
    rows = sql.select(SNAPSHOTS.c.snapshot_id, SNAPSHOTS.c.snapshot_body).order_by(
        SNAPSHOTS.c.id.desc()
    )
    stored: dict[str, bytes] = dict(runs.execute(rows).all())
    parents = [_ids_in(zlib.decompress(stored[name])) for name in named & stored.keys()]
    for name in set(list(stored)[_NEWEST_SNAPSHOTS:]).difference(named, *parents):
        runs.execute(SNAPSHOTS.delete().filter_by(snapshot_id=name))


def compact(instance: dg.DagsterInstance, *, always: bool = False) -> None:
    """Give free pages back to the disk. A database that is busy, or a full disk, can wait."""
    for file in Path(instance.root_directory).glob("*/*.db"):
        with suppress(sqlite3.OperationalError), closing(sqlite3.connect(file, timeout=1)) as db:
            size, pages, free = (
                db.execute(f"PRAGMA {name}").fetchone()[0]
                for name in ("page_size", "page_count", "freelist_count")
            )
            if always or (free * size > _WASTEFUL_BYTES and free > pages / 2):
                db.execute("VACUUM")
                db.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def _ids_in(text: bytes) -> set[str]:
    return {found.decode() for found in re.findall(rb'snapshot_id": "(\w+)"', text)}
