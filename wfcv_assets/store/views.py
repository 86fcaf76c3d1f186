"""DuckDB views over the stored tables. They live in memory, so no reader ever blocks a run.

DuckDB opens a file by name only when it comes to read it, by when a run may have replaced it. So a
view asks, as each query is bound, for the files that are held for that query's transaction.
"""

import glob
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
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
RANKING = "ranking"


def scan(folder: Path, pattern: str = "*.parquet") -> str:
    """SQL that reads the matching files in order of name, for one who holds the project's lock."""
    files = _text(f"{glob.escape(folder.as_posix())}/{pattern}")
    return f"read_parquet({files}, hive_partitioning = false)"


def published_queries(folder: Path) -> dict[str, str]:
    """The tables of a published or staged `oos`."""
    return {
        table: f"SELECT {selection_of(table)} FROM {scan(folder, pattern)}"
        for table, pattern in PUBLISHED.items()
        if table in SCHEMAS
    }


def create_views(
    con: duckdb.DuckDBPyConnection, queries: dict[str, str], schema: str = "main"
) -> None:
    con.execute("SET GLOBAL TimeZone = 'UTC'; SET enable_progress_bar = false")
    con.execute(f"CREATE SCHEMA IF NOT EXISTS {_name(schema)}")
    for table, query in queries.items():
        con.execute(f"CREATE OR REPLACE VIEW {_name(schema)}.{table} AS {query}")


def connect_project(project: Project) -> duckdb.DuckDBPyConnection:
    """`NAME.table` for each dataset, experiment and study, and plain `table` for all together."""
    con, version = _begin(project)
    for name in project.studies:
        members = project.choose([name])
        create_views(con, _of_several(version, members, _datasets(project, members), SCHEMAS), name)
    for kind, names, tables in (
        ("dataset", project.datasets, DATASET_TABLES),
        ("experiment", project.experiments, SCHEMAS),
        ("study", project.studies, [RANKING]),
    ):
        for name in names:
            create_views(con, _queries(version, kind, name, tables), name)
    create_views(con, _of_several(version, project.experiments, project.datasets, SCHEMAS))
    create_views(con, _together(version, "study", project.studies, [RANKING]))
    return con.commit()


@contextmanager
def open_table(project: Project, owner: str, table: str) -> Iterator[duckdb.DuckDBPyRelation]:
    """One table of an experiment or a dataset in time order, or of a study member by member."""
    if table not in (tables := [*SCHEMAS, *[RANKING] * (owner in project.studies)]):
        hint = "Only a study has one." if table == RANKING else suggestion(table, tables)
        raise WfcvError(f"There is no table {table!r}. {hint}")
    of_dataset = owner in project.datasets.keys() - project.experiments.keys()
    kind = "dataset" if of_dataset and table in DATASET_TABLES else "experiment"
    kind = "study" if table == RANKING else kind
    names = project.choose([owner]) if kind == "experiment" else [owner]
    con, version = _begin(project)
    with con:
        if names == [owner]:
            for content in version.table(kind, owner, table).files:
                content()
            create_views(con, {table: _query(version, kind, owner, table)})
        elif queries := _of_several(version, names, _datasets(project, names), [table]):
            create_views(con, queries)
        else:
            raise NotStoredError(f"{owner} has no `{table}` table stored. Use `wfcv run` first.")
        yield con.sql(f"FROM {table}")


def _datasets(project: Project, experiments: list[str]) -> list[str]:
    named = {str(project.experiments[name].get("dataset")) for name in experiments}
    return [name for name in project.datasets if name in named]


def _of_several(
    version: Version, experiments: Iterable[str], datasets: Iterable[str], tables: Iterable[str]
) -> dict[str, str]:
    """What experiments share is given once for each dataset, and the rest for each experiment."""
    shared = [table for table in tables if table in ("bars", *TRIAL_TABLES)]
    own = [table for table in tables if table not in shared]
    by_dataset = _together(version, "dataset", datasets, shared)
    return by_dataset | _together(version, "experiment", experiments, own)


def _together(
    version: Version, kind: str, owners: Iterable[str], tables: Iterable[str]
) -> dict[str, str]:
    """Each table of all these owners, with a column that names them."""
    parts = defaultdict(list)
    for name in owners:
        for table, query in _queries(version, kind, name, tables).items():
            parts[table].append(f"SELECT *, {_text(name)} AS {kind} FROM ({query})")
    return {table: " UNION ALL BY NAME ".join(sql) for table, sql in parts.items()}


def _queries(version: Version, kind: str, owner: str, tables: Iterable[str]) -> dict[str, str]:
    """For those of the tables that a run has made."""
    queries = {}
    for table in tables:
        try:
            version.table(kind, owner, table).files[0]()
            queries[table] = _query(version, kind, owner, table)
        except NotStoredError:
            continue
        except WfcvError as error:  # left out, it would be missing from the plain table unseen
            queries[table] = f"SELECT NULL AS damaged WHERE error({_text(str(error))})"
    return queries


def _query(version: Version, kind: str, owner: str, table: str) -> str:
    def which(name: str) -> str:
        return f"({_TRANSACTION}, '{kind}', {_text(owner)}, '{name}')"

    chosen = f"COLUMNS(wfcv_columns{which(table)})"
    open_ended = {"features": chosen, "returns": chosen, RANKING: "*"}
    columns = open_ended.get(table) or selection_of(table)
    files = f"wfcv_files{which(table)}"
    if table == "issued":  # whose older files have no `position`
        return f"FROM read_parquet({files}, union_by_name = true) ORDER BY issued_at, ts"
    if table == "signals":
        with suppress(NotStoredError):
            version.table(kind, owner, "positions").files[0]()
            return (
                f"SELECT {columns}, position FROM read_parquet({files}) "
                f"POSITIONAL JOIN read_parquet(wfcv_files{which('positions')})"
            )
    return f"SELECT {columns} FROM read_parquet({files})"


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
