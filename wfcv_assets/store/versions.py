"""Which files make up each table, in one version of a project's results."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any
from uuid import UUID, uuid4

import pyarrow as pa

from wfcv_assets.errors import WfcvError
from wfcv_assets.project import Project
from wfcv_assets.store.held import Held
from wfcv_assets.store.issued import IssuedLog
from wfcv_assets.store.manifests import OosManifest, TableManifest
from wfcv_assets.store.trial_tables import TRIAL_TABLES, trial_table
from wfcv_assets.store.trials import TrialLog

DATASET_TABLES = ("bars", "features", *TRIAL_TABLES)
PUBLISHED = {
    "folds": "folds.parquet",
    "oos": "oos/*.parquet",
    "signals": "oos/*.parquet",
    "candidates": "candidates/*.parquet",
    "candidate_scores": "candidate_scores.parquet",
    "importance": "importance.parquet",
    "positions": "positions.parquet",  # no table of its own: the view of `signals` joins it
}


class NotStoredError(WfcvError):
    """No run has made the table yet."""


@dataclass(frozen=True)
class StoredTable:
    """`columns` are those that users see, of a table whose columns depend on settings."""

    files: list[Callable[[], pa.Buffer]]
    columns: list[str]
    id: UUID = field(default_factory=uuid4)


class Version:
    """Holds each folder from when it is first asked for, so that its tables always agree."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._held: Callable[..., Held[Any]] = cache(Held)
        self._trial_table = cache(partial(trial_table, TrialLog(project)))
        self._tables: dict[tuple[str, str, str], StoredTable] = {}

    def table(self, kind: str, owner: str, name: str) -> StoredTable:
        """A table of a "dataset", an "experiment" or a "study"."""
        if (key := (kind, owner, name)) not in self._tables:
            find = {"dataset": self._of_dataset, "study": self._of_study}
            if not (table := find.get(kind, self._of_experiment)(owner, name)).files:
                raise NotStoredError(f"{owner} has no `{name}` table stored. Use `wfcv run` first.")
            self._tables[key] = table
        return self._tables[key]

    def _of_dataset(self, dataset: str, table: str) -> StoredTable:
        if table in TRIAL_TABLES:
            return _logged(self._trial_table(dataset, table))
        return _stored(
            self._held(self._project.dataset_folder(dataset) / table, TableManifest), table
        )

    def _of_study(self, study: str, table: str) -> StoredTable:
        return _stored(self._held(self._project.studies_folder / study, TableManifest), table)

    def _of_experiment(self, name: str, table: str) -> StoredTable:
        folder = self._project.experiment_folder(name)
        if table == "issued":
            return _logged(IssuedLog(self._project, name).contents)
        if table in ("returns", "metrics"):
            return _stored(
                self._held(folder / ("report" if table == "metrics" else table), TableManifest),
                table,
            )
        published = self._held(folder / "published", OosManifest)
        if table in PUBLISHED:
            return _stored(published, table)
        # Results go with the dataset and the columns that made them, whatever is set by now.
        settings = published.manifest.settings or self._project.experiments[name]
        stored = self._of_dataset(str(settings.get("dataset")), table)
        if table != "features" or not stored.files:
            return stored
        columns = published.manifest.columns
        if not columns or not set(columns) <= set(stored.columns):
            columns = self._project.experiment(name).select(stored.columns[1:])
        return StoredTable(stored.files, ["ts", *columns])


def _stored(held: Held[Any], table: str) -> StoredTable:
    if held.damaged:
        raise WfcvError(
            f"There is no whole `{table}` table in {held.target}. `wfcv run` rebuilds it."
        )
    files = [partial(held.content, name) for name in held.names(PUBLISHED.get(table, "*.parquet"))]
    return StoredTable([*files], ["ts", *held.manifest.columns])


def _logged(contents: list[bytes]) -> StoredTable:
    return StoredTable([partial(pa.py_buffer, content) for content in contents], [])
