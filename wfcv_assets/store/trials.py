"""The log of every setting that was tried on a series of bars, whatever its dataset was called."""

import json
import os
from typing import Any

import pandas as pd

from wfcv_assets.errors import WfcvError
from wfcv_assets.project import Project
from wfcv_assets.records import fingerprint
from wfcv_assets.settings import DatasetSettings, ExperimentSettings
from wfcv_assets.store.chunks import ChunkedTable
from wfcv_assets.store.files import read_json, update_json
from wfcv_assets.store.logs import Log, now
from wfcv_assets.store.manifests import TableManifest


def trials_log(project: Project, dataset: str) -> Log:
    return Log(project.logs_folder / "trials", dataset, "trials")


def log_trial(project: Project, dataset: str, experiment: str, settings: dict[str, Any]) -> None:
    """Add this trial. Datasets on the same bars share theirs, so each gets any that it lacks."""
    marks = remember_bars(project, dataset)
    names = {dataset, *(path.stem for path in trials_log(project, "*").paths)}
    logs = {
        n: trials_log(project, n) for n in names if n == dataset or marks & bars_marks(project, n)
    }
    for log in logs.values():
        log.mend()
    row = _trial_key(text := json.dumps(settings, sort_keys=True)), experiment, now(), text
    tables = [log.rows for log in logs.values() if log.paths]
    known = pd.concat(
        [*tables, pd.DataFrame([row], columns=logs[dataset].columns)], ignore_index=True
    )
    keys = {text: _trial_key(text) for text in set(known["settings"])}
    known = known.sort_values("scored_at", kind="stable")
    known = known[~known["settings"].map(keys).duplicated()]
    for name in logs.keys() & project.datasets.keys():
        logged = logs[name].rows["settings"].map(keys)
        logs[name].append(name, known[~known["settings"].map(keys).isin(logged)])


def bars_marks(project: Project, dataset: str) -> set[str]:
    """Two datasets are on the same bars if they share a mark: their path, or a week's contents."""
    marks = set(read_json(project.logs_folder / "trials" / f"{dataset}.json").get("marks", []))
    if table := project.datasets.get(dataset):
        marks.add(fingerprint(os.path.normpath(str(table.get("bars"))), table.get("symbol")))
    weeks = ChunkedTable(project.dataset_folder(dataset) / "bars", TableManifest).weeks
    return marks.union(list(weeks.values())[:-1])  # the last is still growing


def remember_bars(project: Project, dataset: str) -> set[str]:
    """Keep a dataset's marks beside its log, for when its name and its stored bars are gone."""
    marks = bars_marks(project, dataset)
    update_json(project.logs_folder / "trials" / f"{dataset}.json", {"marks": sorted(marks)})
    return marks


def experiment_key(settings: dict[str, Any]) -> str:
    """What tells one experiment from another on the same dataset."""
    return _as_read_today(ExperimentSettings, settings | {"dataset": "any"})


def _trial_key(text: str) -> str:
    settings = json.loads(text)
    dataset = settings["dataset"] | {"bars": "any"}
    dataset["features"] = [source or "builtin" for source in dataset["features"]]
    made_by = (
        dataset.pop("feature_digest"),
        settings.pop("method", 1),
        settings.pop("function_digests", None),
    )
    return fingerprint(_as_read_today(DatasetSettings, dataset), experiment_key(settings), made_by)


def _as_read_today(kind: type[DatasetSettings | ExperimentSettings], values: Any) -> str:
    """A digest of stored settings that no key added since, and no other spelling, changes."""
    try:
        return fingerprint(kind.parse(values).canonical())
    except WfcvError:  # no longer accepted, and so unlike any that is
        return fingerprint(values)
