"""Write a finished project's features, rows, labels and settings for the rivals."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import cpu_count

from benchmarks.harness.project import ScratchProject
from benchmarks.rivals.inputs import Settings
from wfcv_assets import create_labels
from wfcv_assets.cv.labels import label_window, training_rows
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

    def save(name: str, train: pd.Series, test: pd.Series) -> None:
        np.savez(
            folder / name,
            train=features.index.get_indexer(train.index),
            train_labels=train.to_numpy(np.float32),
            test=features.index.get_indexer(test.index),
            test_labels=test.to_numpy(np.float32),
        )

    for fold in (one.fold for one in plan.folds if one.name in folds):
        own, inner = (label_window(outcomes, window, task) for window in (fold, fold.inner))
        save(f"{fold.key}-own", own.train, own.validation)
        cv = create_labels(training_rows(outcomes, fold.cv), task.side, inner.threshold)
        if len(task.rounds) > 1 and len(inner.train) and len(cv):
            save(f"{fold.key}-inner", inner.train, cv)

    parameters = plan.cache.stored(plan.published.manifest.fits[0]).manifest.parameters
    settings = Settings(
        parameters | {"num_threads": cpu_count()},
        list(task.rounds),
        task.prediction_percentile,
        folds,
    )
    (folder / "settings.json").write_text(json.dumps(asdict(settings)))
