"""A scratch project with one dataset and one experiment."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.harness.measure import Measurement, measure
from wfcv_assets import load_table
from wfcv_assets.project import CONFIG_NAME, Project
from wfcv_assets.store.plan import Plan

EXPERIMENT = "experiment"
WFCV = [sys.executable, "-m", "wfcv_assets"]

Keys = dict[str, Any]


@dataclass(frozen=True)
class ScratchProject:
    root: Path

    def configure(self, dataset: Keys, experiment: Keys) -> None:
        tables = {
            "datasets.market": dataset,
            f"experiments.{EXPERIMENT}": {"dataset": "market", "side": "long"} | experiment,
        }
        text = "".join(
            f"[{name}]\n" + "".join(f"{key} = {_toml(value)}\n" for key, value in keys.items())
            for name, keys in tables.items()
        )
        (self.root / CONFIG_NAME).write_text(text, encoding="utf-8")

    def run(self) -> Measurement:
        return measure([*WFCV, "run", "--json"], self.root)

    def table(self, name: str) -> pd.DataFrame:
        return load_table(EXPERIMENT, name, self.root)

    def plan(self) -> Plan:
        return Plan(Project.load(self.root), EXPERIMENT)

    def published_at(self) -> float:
        """When `oos` was last published."""
        return (self.plan().published.folder / "manifest.json").stat().st_mtime

    def laid_at(self) -> float:
        """When `folds` was last stored, which ends the ingest."""
        return (self.plan().laid.folder / "manifest.json").stat().st_mtime

    def seconds_to_oos(self, run: Measurement) -> float:
        if (seconds := self.published_at() - run.started_at) < 0:
            sys.exit("The run published no new `oos`.")
        return seconds


def fits_trained(run: Measurement) -> int:
    return _summary(run)["fits_trained"]


def fold_count(run: Measurement) -> int:
    return _summary(run)["experiments"][EXPERIMENT]["folds"]


def _summary(run: Measurement) -> Keys:
    return json.loads(run.stdout.splitlines()[0])


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return (
            "{" + ", ".join(f"{json.dumps(key)} = {_toml(one)}" for key, one in value.items()) + "}"
        )
    return json.dumps(value, default=str, ensure_ascii=False)
