"""DuckDB views over the stored files. They live in memory, so no reader ever blocks a run."""

import glob
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import duckdb

from wfcv_assets.errors import WfcvError, suggestion
from wfcv_assets.project import Project
from wfcv_assets.store import logs
from wfcv_assets.store.blocks import BlockTable
from wfcv_assets.store.snapshot import Snapshot

__all__ = [
    "OOS_COLUMNS",
    "TABLES",
    "connect_project",
    "create_views",
    "open_table",
    "published_queries",
    "scan",
]

TABLES = (
    *("bars", "features", "returns", "folds", "oos", "signals", "candidates"),
    *("candidate_scores", "importance", "metrics", "issued", "trials"),
)
_DATASET_TABLES = ("bars", "trials")
OOS_COLUMNS = [
    *("ts", "known_at", "fold", "prediction", "signal"),
    *("label", "forward_return", "label_end", "outcome"),
]


def scan(folder: Path, pattern: str = "*.parquet") -> str:
    """SQL that reads the matching files, in order of name."""
    files = _text(f"{glob.escape(folder.as_posix())}/{pattern}")
    return f"read_parquet({files}, hive_partitioning = false)"


def published_queries(folder: Path) -> dict[str, str]:
    """The tables of a published or staged `oos`."""
    series = scan(folder / "oos")
    small = ("folds", "candidate_scores", "importance")
    return {name: f"FROM {scan(folder, f'{name}.parquet')}" for name in small} | {
        "oos": f"SELECT {', '.join(OOS_COLUMNS)} FROM {series}",
        "signals": f"SELECT {', '.join(logs.SIGNAL_COLUMNS)} FROM {series}",
        "candidates": f"FROM {scan(folder / 'candidates')}",
    }


def create_views(
    con: duckdb.DuckDBPyConnection, queries: dict[str, str], schema: str = "main"
) -> None:
    con.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    con.execute(f"CREATE SCHEMA IF NOT EXISTS {_name(schema)}")
    for table, query in queries.items():
        con.execute(f"CREATE OR REPLACE VIEW {_name(schema)}.{table} AS {query}")


def connect_project(project: Project) -> duckdb.DuckDBPyConnection:
    """`NAME.table` for each experiment and dataset, and plain `table` for all of them together."""
    con, parts = duckdb.connect(), defaultdict(list)
    owners = [("dataset", name, _dataset_queries(project, name)) for name in project.datasets]
    owners += [("experiment", name, _queries(project, name)) for name in project.experiments]
    for kind, name, queries in owners:
        create_views(con, queries, name)
        for table, query in queries.items():
            if (table in _DATASET_TABLES) == (kind == "dataset"):
                parts[table].append(f"SELECT *, {_text(name)} AS {kind} FROM ({query})")
    create_views(con, {table: " UNION ALL BY NAME ".join(sql) for table, sql in parts.items()})
    return con


def open_table(project: Project, experiment: str, table: str) -> duckdb.DuckDBPyRelation:
    """One of an experiment's tables, in time order."""
    if table not in TABLES:
        raise WfcvError(f"There is no table {table!r}. {suggestion(table, TABLES)}")
    if experiment in project.datasets and experiment not in project.experiments:
        queries = _dataset_queries(project, experiment)
    else:
        queries = _queries(project, *project.choose([experiment]))
    if table not in queries:
        raise WfcvError(f"{experiment} has no whole `{table}` table stored. Use `wfcv run` first.")
    con = duckdb.connect()
    create_views(con, {table: queries[table]})
    return con.sql(f"FROM {table}")


def _dataset_queries(project: Project, name: str) -> dict[str, str]:
    tables = {
        table: Snapshot(project.dataset_folder(name) / table) for table in ("bars", "features")
    }
    queries = {table: f"FROM {scan(s.folder)}" for table, s in tables.items() if s.whole}
    if logs.count_trials(project, name):
        path = logs.trials_file(project, name)
        queries["trials"] = f"FROM {scan(path.parent, path.name)}"
    return queries


def _queries(project: Project, name: str) -> dict[str, str]:
    folder, queries = project.experiment_folder(name), {}
    with suppress(WfcvError):  # what was published stays readable while the settings are broken
        settings = project.experiment(name)
        queries = _dataset_queries(project, settings.dataset)
        if everything := queries.pop("features", None):
            features = BlockTable(project.dataset_folder(settings.dataset) / "features")
            columns = ", ".join(map(_name, settings.select(features.manifest["columns"])))
            queries["features"] = f"SELECT ts, {columns} {everything}"
    if (returns := Snapshot(folder / "returns")).whole:
        columns = ", ".join(returns.manifest["columns"])
        queries["returns"] = f"SELECT ts, {columns} FROM {scan(returns.folder)}"
    if (published := Snapshot(folder / "published")).whole:
        queries |= published_queries(published.folder)
    if (report := Snapshot(folder / "report")).whole:
        queries["metrics"] = f"FROM {scan(report.folder, 'metrics.parquet')}"
    if issued := logs.issued_files(project, name):
        queries["issued"] = f"FROM {scan(issued[0].parent)} ORDER BY issued_at, ts"
    return queries


def _name(identifier: str) -> str:
    return '"' + identifier.replace('"', '""') + '"'


def _text(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"
