"""A folder with a `wfcv.toml`: its settings, and where its results live."""

import re
import tomllib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from filelock import BaseFileLock, FileLock, Timeout
from pydantic import Field

from wfcv_assets.cv.workers import ComputeSettings
from wfcv_assets.errors import WfcvError, listing, suggestion
from wfcv_assets.functions.named import Function
from wfcv_assets.graph import Asset, Graph, asset_graph
from wfcv_assets.ingest.files import BACKSLASHES, refuse_backslashes
from wfcv_assets.settings import DatasetSettings, ExperimentSettings, LiveSettings
from wfcv_assets.validation import Settings
from wfcv_assets.vary import Study, expand

CONFIG_NAME = "wfcv.toml"

# Names become folders, Dagster keys and SQL schemas; DuckDB has taken these.
_NAME = r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}"
_RESERVED = {"information_schema", "main", "memory", "pg_catalog", "system", "temp"}


class _Tables(Settings):
    datasets: dict[str, dict[str, Any]] = Field(default_factory=dict)
    experiments: dict[str, dict[str, Any]] = Field(default_factory=dict)
    compute: ComputeSettings = ComputeSettings()


@dataclass(frozen=True)
class Project:
    """Each table is validated when it is asked for, so that a broken one stops no other."""

    root: Path
    datasets: dict[str, dict[str, Any]]
    experiments: dict[str, dict[str, Any]]
    compute: ComputeSettings
    studies: dict[str, Study] = field(default_factory=dict)  # their members are experiments

    @classmethod
    def load(cls, folder: Path | str = ".") -> Self:
        """The project in `folder`, or in the nearest folder above it."""
        root = project_root(folder)
        try:
            values = tomllib.loads((root / CONFIG_NAME).read_text(encoding="utf-8-sig"))
        except ValueError as error:
            hint = f" {BACKSLASHES}" if re.search(r"Unescaped|Escaped|hex", str(error)) else ""
            raise WfcvError(f"{CONFIG_NAME} is not valid UTF-8 TOML: {error}.{hint}") from None
        tables = _Tables.parse(values, CONFIG_NAME)
        _check_names("datasets", tables.datasets)
        _check_names("experiments", tables.experiments)
        _check_schemas(tables)
        experiments, studies = _with_members(tables.experiments)
        return cls(root, tables.datasets, experiments, tables.compute, studies)

    def dataset(self, name: str) -> DatasetSettings:
        if name not in self.datasets:
            raise WfcvError(f"There is no dataset {name!r}. {suggestion(name, self.datasets)}")
        _refuse_keys_of(ExperimentSettings, "an experiment", self.datasets[name], name)
        settings = DatasetSettings.parse(self.datasets[name], f"datasets.{name}")
        for path in (settings.bars, *map(str, settings.features)):
            refuse_backslashes(path, self.root)
        return settings

    def experiment(self, name: str) -> ExperimentSettings:
        if self.choose([name]) != [name]:
            members = listing(self.studies[name].members, 3)
            raise WfcvError(f"{name} is a study. Name one of its members: {members}.")
        if "vary" in self.experiments[name]:
            expand(name, self.experiments[name])  # for the error that kept it from being a study
        _refuse_keys_of(DatasetSettings, "its dataset", self.experiments[name], name)
        return ExperimentSettings.parse(self.experiments[name], f"experiments.{name}")

    def notify(self, experiment: str) -> Function | None:
        """Its `notify`, whatever is wrong with its other keys."""
        named = self.experiments.get(experiment, {}).get("notify")
        return LiveSettings.parse({"notify": named}, f"experiments.{experiment}").notify

    def choose(self, names: list[str] | tuple[str, ...]) -> list[str]:
        """These experiments and these studies' members, or all of them if none is named."""
        chosen = []
        for name in names:
            if name not in self.experiments and name not in self.studies:
                hint = suggestion(name, [*self.experiments, *self.studies])
                raise WfcvError(f"There is no experiment {name!r}. {hint}")
            chosen += list(self.studies[name].members) if name in self.studies else [name]
        if not self.experiments:
            raise WfcvError(f"{CONFIG_NAME} has no experiment. Add an [experiments.NAME] table.")
        return list(dict.fromkeys(chosen or self.experiments))

    def studies_among(self, experiments: Iterable[str]) -> list[str]:
        """Those whose members are all here."""
        names = set(experiments)
        return [name for name, study in self.studies.items() if names >= study.members.keys()]

    def study_of(self, experiment: str) -> str | None:
        return next((one.name for one in self.studies.values() if experiment in one.members), None)

    @cached_property
    def graph(self) -> Graph:
        """The assets of every table, as far as they can be told."""
        inputs: dict[Asset, list[str]] = {}
        for asset, names, read in (
            ("features", self.datasets, self.dataset),
            ("returns", self.experiments, self.experiment),
        ):
            for name in names:
                with suppress(WfcvError):
                    inputs[Asset(name, asset)] = [
                        n for n in read(name).inputs if n in self.datasets
                    ]
        named = {name: str(table.get("dataset")) for name, table in self.experiments.items()}
        members = {name: list(study.members) for name, study in self.studies.items()}
        return asset_graph(list(self.datasets), named, inputs, members)

    @property
    def home(self) -> Path:
        return project_home(self.root)

    @property
    def fits_folder(self) -> Path:
        return self.home / "fits"

    @property
    def studies_folder(self) -> Path:
        return self.home / "studies"

    @property
    def logs_folder(self) -> Path:
        return self.home / "logs"

    @property
    def dagster_folder(self) -> Path:
        return self.home / "dagster"

    def dataset_folder(self, name: str) -> Path:
        return self.home / "datasets" / name

    def experiment_folder(self, name: str) -> Path:
        return self.home / "experiments" / name

    def lock(self) -> BaseFileLock:
        return project_lock(self.root)


def project_root(folder: Path | str) -> Path:
    start = Path(folder).expanduser().resolve()
    if (root := find_root(start)) is None or not start.exists():
        raise WfcvError(f"There is no {CONFIG_NAME} in {start}. Run `wfcv init` there first.")
    return root


def project_home(root: Path) -> Path:
    """Everything that wfcv writes is under here."""
    return root / "data" / "wfcv"


def project_lock(root: Path) -> BaseFileLock:
    """Held by whoever writes results. The system frees it when its holder dies."""
    project_home(root).mkdir(parents=True, exist_ok=True)
    return FileLock(project_home(root) / "lock", is_singleton=True)


def is_locked(root: Path) -> bool:
    try:
        with project_lock(root).acquire(blocking=False):
            return False
    except Timeout:
        return True


def find_root(start: Path) -> Path | None:
    """The nearest folder with a `wfcv.toml`, from `start` upwards."""
    return next((path for path in (start, *start.parents) if (path / CONFIG_NAME).is_file()), None)


def _with_members(tables: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Study]]:
    """Put each study's members in its place. One that cannot be expanded stays, to say why."""
    experiments: list[tuple[str, Any]] = []
    studies: dict[str, Study] = {}
    for name, table in tables.items():
        with suppress(WfcvError):
            studies |= {name: expand(name, table)} if "vary" in table else {}
        experiments += studies[name].tables.items() if name in studies else [(name, table)]
    _check_names("experiments", [*studies, *(name for name, _ in experiments)])
    return dict(experiments), studies


def _check_names(table: str, names: Iterable[str]) -> None:
    seen: dict[str, str] = {}
    for name in names:
        if not re.fullmatch(_NAME, name) or name.lower() in _RESERVED:
            raise WfcvError(
                f"{table}: {name!r} cannot be a name. Use up to 64 letters, digits, '_' and '-', "
                f"other than {', '.join(sorted(_RESERVED))}."
            )
        if (plain := name.lower().replace("-", "_")) in seen:
            raise WfcvError(f"{table}: {seen[plain]!r} and {name!r} are too alike. Rename one.")
        seen[plain] = name


def _check_schemas(tables: _Tables) -> None:
    """An experiment and a dataset of one name share a SQL schema, and so must share their bars."""
    datasets = {name.lower(): name for name in tables.datasets}
    for name, table in tables.experiments.items():
        if (twin := datasets.get(name.lower())) and table.get("dataset") != twin:
            raise WfcvError(
                f"The experiment {name!r} is named like the dataset {twin!r}, which is not its "
                f"own, so {twin}.bars would mean two things in SQL. Rename one."
            )


def _refuse_keys_of(other: type[Settings], owner: str, values: dict[str, Any], name: str) -> None:
    if misplaced := other.model_fields.keys() & values.keys():
        raise WfcvError(f"{name}: the key {min(misplaced)!r} belongs to {owner}. Move it there.")
