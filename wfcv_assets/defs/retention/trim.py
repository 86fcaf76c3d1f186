"""Delete the history that nothing needs. In an instance of others, only the project's own goes.

No lock is taken. An asset's state only moves on to later runs, so a run that is spare stays so.
"""

from collections.abc import Collection, Iterable
from typing import cast

import dagster as dg
import sqlalchemy as sql
from dagster._core.instance.utils import RUNLESS_RUN_ID
from dagster._core.storage.event_log import SqlEventLogStorage
from dagster._core.storage.runs import SqlRunStorage

from wfcv_assets.defs.deployment import Deployment
from wfcv_assets.defs.retention import own
from wfcv_assets.defs.retention.runs import (
    RUNS,
    TAGS,
    read_runs,
    runs_of_use,
    unfinished_backfills,
    with_ancestors,
)
from wfcv_assets.defs.retention.state import CHECKS, EVENTS, runs_with_state
from wfcv_assets.graph import Asset

RECENT_RUNS = 50
RECENT_STATUSES = 50  # of each check that is reported outside runs
# Ten or twenty updates' worth. Finding the spare runs costs more than deleting one.
EVENTS_BETWEEN_TRIMS = 1000
# A long history goes bit by bit, so that it holds up no update.
MOST_RUNS_AT_ONCE = 200
_RUNS_IN_A_TRANSACTION = 50


def trim_history(
    instance: dg.DagsterInstance, deployment: Deployment, graph: Iterable[Asset] = ()
) -> None:
    """Does nothing until enough has been logged. Only an instance of others needs the `graph`."""
    events, runs = instance.event_log_storage, instance.run_storage
    if not (isinstance(events, SqlEventLogStorage) and isinstance(runs, SqlRunStorage)):
        return
    mark = "/".join(["wfcv/trimmed", *deployment.tag.values()])
    logged = events.get_maximum_record_id() or 0
    if abs(logged - int(runs.get_cursor_values({mark}).get(mark, 0))) < EVENTS_BETWEEN_TRIMS:
        return
    # An experiment that was taken out of `wfcv.toml` may come back, until `wfcv prune`.
    is_own = own.is_own(instance, deployment)
    assets = instance.get_asset_keys() if is_own else list(map(deployment.key, graph))
    trimmer = Trimmer(instance, deployment, assets)
    spare = trimmer.spare_runs(RECENT_RUNS)
    trimmer.delete(spare[:MOST_RUNS_AT_ONCE])
    if len(spare) <= MOST_RUNS_AT_ONCE:
        runs.set_cursor_values({mark: str(logged)})
        if is_own:
            own.compact(instance)


class Trimmer:
    """Keeps the state of these `assets`, in an instance whose runs and events are in SQL."""

    def __init__(
        self, instance: dg.DagsterInstance, deployment: Deployment, assets: Collection[dg.AssetKey]
    ) -> None:
        self._instance, self._assets = instance, assets
        self._events = cast(SqlEventLogStorage, instance.event_log_storage)
        self._runs = cast(SqlRunStorage, instance.run_storage)
        self._is_own = own.is_own(instance, deployment)
        # Runs from before the project's folder was moved have another tag.
        self._tag = {} if self._is_own else deployment.tag

    def spare_runs(self, recent: int) -> list[str]:
        """Oldest first."""
        with self._runs.connect() as connection:
            runs, backfills = read_runs(connection, self._tag), unfinished_backfills(connection)
        owners = {owner for key in self._assets for owner in key.path[-2:-1]}
        kept = runs_of_use(runs, owners, backfills) | {run.id for run in runs[:recent]}
        if len(kept) < len(runs):
            with self._events.index_connection() as connection:
                kept = with_ancestors(runs, kept | runs_with_state(connection, self._assets))
        return [run.id for run in reversed(runs) if run.id not in kept]

    def size(self, runs: list[str]) -> int:
        """The bytes of their events, which are nearly all that they take."""
        length = sql.select(sql.func.sum(sql.func.length(EVENTS.c.event)))
        with self._events.index_connection() as connection:
            return sum(connection.scalar(length.where(EVENTS.c.run_id == run)) or 0 for run in runs)

    def delete(self, runs: list[str]) -> None:
        """A run's own record goes last, so the next trim finds whatever a kill leaves."""
        for start in range(0, len(runs), _RUNS_IN_A_TRANSACTION):
            self._delete_events(some := runs[start : start + _RUNS_IN_A_TRANSACTION])
            with self._runs.connect() as connection:
                for table in (TAGS, RUNS):
                    connection.execute(table.delete().where(table.c.run_id.in_(some)))
        self._delete_old_statuses()
        if runs and self._is_own:
            with self._runs.connect() as connection:
                own.delete_unused_snapshots(connection)

    def _delete_events(self, runs: list[str]) -> None:
        with self._events.index_transaction() as connection:
            connection.execute(CHECKS.delete().where(CHECKS.c.run_id.in_(runs)))
        for run in runs:
            self._events.delete_events(run)
            if self._is_own:
                own.delete_run_folder(self._instance, run)

    def _delete_old_statuses(self) -> None:
        """The checks that the sensors log, which belong to no run."""
        check = [CHECKS.c.asset_key, CHECKS.c.check_name]
        age = sql.func.row_number().over(partition_by=check, order_by=CHECKS.c.id.desc())
        rows = sql.select(CHECKS.c.id, CHECKS.c.evaluation_event_storage_id, age.label("age"))
        rows = rows.where(CHECKS.c.run_id == RUNLESS_RUN_ID)
        if not self._is_own:  # others may report checks of their own on these assets
            keys = [key.to_string() for key in self._assets]
            rows = rows.where(CHECKS.c.asset_key.in_(keys), CHECKS.c.check_name == "up_to_date")
        aged = rows.subquery()
        with self._events.index_transaction() as connection:
            old = connection.execute(sql.select(aged).where(aged.c.age > RECENT_STATUSES)).all()
            for row, event, _ in old:
                connection.execute(EVENTS.delete().filter_by(id=event, run_id=RUNLESS_RUN_ID))
                connection.execute(CHECKS.delete().filter_by(id=row))
