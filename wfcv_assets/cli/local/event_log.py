"""The local instance's event log. Dagster's processes load it through `dagster.yaml`."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import sqlalchemy
from dagster._core.storage.event_log import ConsolidatedSqliteEventLogStorage
from dagster._core.storage.event_log.polling_event_watcher import SqlPollingEventWatcher

# With a write-ahead log, a power cut can lose the last events but corrupt nothing. While any
# connection is open, that log would stay as large as it has ever been.
_PRAGMAS = "PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 8000000;"


class EventLog(ConsolidatedSqliteEventLogStorage):
    """The one-file SQLite event log, with its connections kept open.

    The stock one builds an engine, compiles each statement and syncs the disk for every query.
    On 183 hourly folds that is 39% of a run that reuses its fits, and 12% of one that trains them.
    """

    @cached_property
    def _engine(self) -> sqlalchemy.Engine:
        engine = sqlalchemy.create_engine(
            sqlalchemy.URL.create("sqlite", database=self.get_db_path()),
            connect_args={"timeout": 30},
            max_overflow=-1,
        )
        sqlalchemy.event.listen(engine, "connect", lambda con, _: con.executescript(_PRAGMAS))
        return engine

    @contextmanager
    def _connect(self) -> Iterator[sqlalchemy.Connection]:
        with self._engine.begin() as connection:
            yield connection

    @cached_property
    def _tables(self) -> list[str]:
        return sqlalchemy.inspect(self._engine).get_table_names()

    def has_table(self, table_name: str) -> bool:
        return table_name in self._tables

    # The stock watcher waits for the database file to change, which an open connection defers.
    @cached_property
    def _watcher(self) -> SqlPollingEventWatcher:
        return SqlPollingEventWatcher(self)

    def watch(self, run_id: str, cursor: str | None, callback: Any) -> None:
        self._watcher.watch_run(run_id, cursor, callback)

    def end_watch(self, run_id: str, handler: Any) -> None:
        self._watcher.unwatch_run(run_id, handler)

    def dispose(self) -> None:
        self._watcher.close()
        self._engine.dispose()
