"""Write a finished project's features, rows, labels and settings for the rivals."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import cpu_count

from benchmarks.harness.project import ScratchProject
from benchmarks.rivals.inputs import Settings
from wfcv_assets.cv.labels import rows_between, training_rows
from wfcv_assets.cv.training import feature_matrix


def spread_folds(project: ScratchProject, count: int | None) -> list[str]:
    """All folds with a model, or the middle one of each of `count` equal stretches of them."""
    names = project.table("folds").dropna(subset="model")["fold"].to_numpy()
    stretches = np.array_split(names, min(count or len(names), len(names)))
    return [stretch[(len(stretch) - 1) // 2] for stretch in stretches]


def export_inputs(project: ScratchProject, folds: list[str], folder: Path) -> None:
    plan, features = project.plan(), project.table("features").set_index("ts")
    task, outcomes = plan.settings, plan.returns.read()
    np.save(folder / "features.npy", feature_matrix(features))

    def save(name: str, train: pd.DataFrame, test: pd.DataFrame) -> None:
        limits, arrays = task.limits(train["outcome"].to_numpy()), {}
        for role, rows in {"train": train, "test": test}.items():
            arrays[role] = features.index.get_indexer(rows.index)
            targets = task.targets(rows["outcome"].to_numpy(), limits)
            arrays[f"{role}_labels"] = targets.astype(np.float32)
        np.savez(folder / name, **arrays)

    for fold in (one.fold for one in plan.folds if one.name in folds):
        own, inner, cv = (training_rows(outcomes, one) for one in (fold, fold.inner, fold.cv))
        save(f"{fold.key}-own", own, rows_between(outcomes, fold.val_start, fold.val_end))
        if len(task.rounds) > 1 and len(inner) and len(cv):
            save(f"{fold.key}-inner", inner, cv)

    settings = Settings(
        plan.recipe.learners[0].parameters | {"num_threads": cpu_count()},
        list(task.rounds),
        task.prediction_percentile,
        folds,
    )
    (folder / "settings.json").write_text(json.dumps(asdict(settings)))
