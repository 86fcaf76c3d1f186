"""DuckDB views over the stored tables. They live in memory, so no reader ever blocks a run.

DuckDB opens a file by name only when it comes to read it, by when a run may have replaced it. So a
view asks, as each query is bound, for the files that are held for that query's transaction.
"""

import glob
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import duckdb

from wfcv_assets.errors import WfcvError, suggestion
from wfcv_assets.project import Project
from wfcv_assets.store.filesystem import HeldFileSystem
from wfcv_assets.store.schemas import SCHEMAS, selection_of
from wfcv_assets.store.trial_tables import TRIAL_TABLES
from wfcv_assets.store.versions import (
    DATASET_TABLES,
    PUBLISHED,
    NotStoredError,
    StoredTable,
    Version,
)

# Each database numbers its own transactions, and a user may attach others.
_TRANSACTION = "concat(current_database(), ' ', txid_current())"
# DuckDB does not say when a transaction ends, so the files of this many stay held.
_MOST_HELD = 64


def scan(folder: Path, pattern: str = "*.parquet") -> str:
    """SQL that reads the matching files in order of name, for one who holds the project's lock."""
    files = _text(f"{glob.escape(folder.as_posix())}/{pattern}")
    return f"read_parquet({files}, hive_partitioning = false)"


def published_queries(folder: Path) -> dict[str, str]:
    """The tables of a published or staged `oos`."""
    return {
        table: f"SELECT {selection_of(table)} FROM {scan(folder, pattern)}"
        for table, pattern in PUBLISHED.items()
    }


def create_views(
    con: duckdb.DuckDBPyConnection, queries: dict[str, str], schema: str = "main"
) -> None:
    con.execute("SET GLOBAL TimeZone = 'UTC'; SET enable_progress_bar = false")
    con.execute(f"CREATE SCHEMA IF NOT EXISTS {_name(schema)}")
    for table, query in queries.items():
        con.execute(f"CREATE OR REPLACE VIEW {_name(schema)}.{table} AS {query}")


def connect_project(project: Project) -> duckdb.DuckDBPyConnection:
    """`NAME.table` for each experiment and dataset, and plain `table` for all of them together."""
    (con, version), parts = _begin(project), defaultdict(list)
    owners = [("dataset", name, DATASET_TABLES) for name in project.datasets]
    for kind, name, tables in [
        *owners,
        *(("experiment", n, tuple(SCHEMAS)) for n in project.experiments),
    ]:
        queries = {}
        for table in tables:
            try:
                version.table(kind, name, table).files[0]()
                queries[table] = _query(kind, name, table)
            except NotStoredError:
                continue
            except WfcvError as error:  # left out, it would be missing from the plain table unseen
                queries[table] = f"SELECT NULL AS damaged WHERE error({_text(str(error))})"
            if (table in ("bars", *TRIAL_TABLES)) == (kind == "dataset"):
                parts[table].append(f"SELECT *, {_text(name)} AS {kind} FROM ({queries[table]})")
        create_views(con, queries, name)
    create_views(con, {table: " UNION ALL BY NAME ".join(sql) for table, sql in parts.items()})
    return con.commit()


@contextmanager
def open_table(project: Project, owner: str, table: str) -> Iterator[duckdb.DuckDBPyRelation]:
    """One of an experiment's or a dataset's tables, in time order."""
    if table not in SCHEMAS:
        raise WfcvError(f"There is no table {table!r}. {suggestion(table, SCHEMAS)}")
    of_dataset = owner in project.datasets.keys() - project.experiments.keys()
    kind = "dataset" if of_dataset and table in DATASET_TABLES else "experiment"
    if kind == "experiment":
        project.choose([owner])
    con, version = _begin(project)
    with con:
        for content in version.table(kind, owner, table).files:
            content()
        create_views(con, {table: _query(kind, owner, table)})
        yield con.sql(f"FROM {table}")


def _query(kind: str, owner: str, table: str) -> str:
    which = f"({_TRANSACTION}, '{kind}', {_text(owner)}, '{table}')"
    chosen = table in ("features", "returns")
    columns = f"COLUMNS(wfcv_columns{which})" if chosen else selection_of(table)
    order = " ORDER BY issued_at, ts" if table == "issued" else ""
    return f"SELECT {columns} FROM read_parquet(wfcv_files{which}){order}"


def _begin(project: Project) -> tuple[duckdb.DuckDBPyConnection, Version]:
    """A connection that can read held files, in a transaction, and the version that this sees."""
    con, files = duckdb.connect(config={"enable_external_file_cache": False}), HeldFileSystem()
    version = lru_cache(_MOST_HELD)(lambda _: Version(project))

    def define(name: str, answer: Callable[[StoredTable], list[str]]) -> None:
        def function(transaction: str, kind: str, owner: str, table: str) -> list[str]:
            return answer(version(transaction).table(kind, owner, table))

        con.create_function(name, function)
        files.functions.append(function)

    con.register_filesystem(files)
    define("wfcv_files", files.offer)
    define("wfcv_columns", lambda table: table.columns)
    [(transaction,)] = con.begin().sql(f"SELECT {_TRANSACTION}").fetchall()
    return con, version(transaction)


def _name(identifier: str) -> str:
    return '"' + identifier.replace('"', '""') + '"'


def _text(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"
