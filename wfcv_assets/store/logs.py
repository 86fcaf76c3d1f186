"""The two append-only logs: signals as first issued, and every setting that was tried.

They cannot be rebuilt, so nothing here removes or changes a row.
"""

import json
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from wfcv_assets.errors import WfcvError
from wfcv_assets.project import Project
from wfcv_assets.settings import DatasetSettings, ExperimentSettings
from wfcv_assets.store.files import fingerprint, write_parquet

__all__ = [
    "SIGNAL_COLUMNS",
    "count_trials",
    "damage_notes",
    "issued_files",
    "log_issued",
    "log_trial",
    "set_aside_damaged",
    "sound",
    "trials_file",
]

SIGNAL_COLUMNS = [
    *("known_at", "ts", "fold", "prediction", "threshold", "direction"),
    *("contract", "raw_close", "tradable"),
]


def issued_files(project: Project, experiment: str) -> list[Path]:
    return sorted((project.logs_folder / "issued" / experiment).glob("*.parquet"))


def trials_file(project: Project, dataset: str) -> Path:
    return project.logs_folder / "trials" / f"{dataset}.parquet"


def log_issued(project: Project, experiment: str, signals: pd.DataFrame, model: str) -> None:
    """Add those of one fold's signals whose bars were never issued."""
    since = [("ts", ">=", signals["ts"].iloc[0])]
    for path in issued_files(project, experiment):
        issued = pd.read_parquet(path, columns=["ts"], filters=since)
        signals = signals[~signals["ts"].isin(issued["ts"])]
    new = signals[SIGNAL_COLUMNS].assign(issued_at=_now(), model=model)
    if len(new):
        _append(project.logs_folder / "issued" / experiment / f"{new['fold'].iloc[0]}.parquet", new)


def log_trial(project: Project, dataset: str, experiment: str, settings: dict[str, Any]) -> None:
    path, trial = trials_file(project, dataset), _trial_key(settings)
    logged = pd.read_parquet(path)["settings"] if path.exists() else []
    if trial not in {_trial_key(json.loads(text)) for text in logged}:
        row = {"trial": trial, "first_experiment": experiment, "scored_at": _now()}
        _append(path, pd.DataFrame([row | {"settings": json.dumps(settings, sort_keys=True)}]))


def count_trials(project: Project, dataset: str) -> int:
    return _count_rows(trials_file(project, dataset)) or 0


def sound(project: Project, experiment: str, dataset: str) -> bool:
    """Whether a trial has been logged, and every log file can be read."""
    paths = [trials_file(project, dataset), *issued_files(project, experiment)]
    return all(_count_rows(path) is not None for path in paths)


def set_aside_damaged(project: Project, experiment: str, dataset: str) -> None:
    """Rename log files that cannot be read, so that logging goes on and nothing is destroyed."""
    for path in (trials_file(project, dataset), *issued_files(project, experiment)):
        try:
            pa.parquet.ParquetFile(
                pa.py_buffer(path.read_bytes()), page_checksum_verification=True
            ).read()
        except FileNotFoundError:
            continue
        except (OSError, pa.ArrowInvalid):
            path.rename(path.with_suffix(f".damaged-{_now():%Y%m%dT%H%M%S}"))


def damage_notes(project: Project, experiment: str, dataset: str) -> list[str]:
    """Said for as long as a damaged log lies beside its successor."""
    patterns = f"trials/{dataset}.damaged-*", f"issued/{experiment}/*.damaged-*"
    return [
        f"A log was damaged, and began anew: its earlier rows are only in {path}."
        for pattern in patterns
        for path in sorted(project.logs_folder.glob(pattern))
    ]


def _trial_key(settings: dict[str, Any]) -> str:
    """Read as `wfcv.toml` is today, so that a key added since, or respelt, makes no new trial."""
    dataset = settings["dataset"] | {"bars": "any"}
    dataset["features"] = [source or "builtin" for source in dataset["features"]]
    features = dataset.pop("feature_digest")
    try:
        tables = (
            DatasetSettings.parse(dataset),
            ExperimentSettings.parse(settings | {"dataset": ""}),
        )
    except WfcvError:  # no longer accepted, and so unlike any that is
        return fingerprint(settings)
    return fingerprint([t.model_dump(mode="json", exclude_defaults=True) for t in tables], features)


def _append(path: Path, rows: pd.DataFrame) -> None:
    write_parquet(path, pd.concat([pd.read_parquet(path), rows]) if path.exists() else rows)


def _count_rows(path: Path) -> int | None:
    try:
        return pa.parquet.read_metadata(path).num_rows
    except (OSError, pa.ArrowInvalid):
        return None


def _now() -> pd.Timestamp:
    return pd.Timestamp.now("UTC").as_unit("us")
