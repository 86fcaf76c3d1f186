"""The read-only plan: what of an experiment is missing or stale. Everything else asks it."""

from functools import cached_property
from importlib.metadata import version
from typing import Any

import pandas as pd

from wfcv_assets.cv.folds import Fold, FoldSettings, lay_folds
from wfcv_assets.errors import WfcvError, listing
from wfcv_assets.models.lightgbm.settings import ModelSettings
from wfcv_assets.project import Project
from wfcv_assets.store.chunks import BlockTable
from wfcv_assets.store.datasets import DatasetPlan
from wfcv_assets.store.files import fingerprint, read_parquet
from wfcv_assets.store.fits import FitCache
from wfcv_assets.store.folds import FOLD_ASSETS, FoldPlan
from wfcv_assets.store.held import Held
from wfcv_assets.store.issued import IssuedLog
from wfcv_assets.store.snapshot import Snapshot
from wfcv_assets.store.trials import trials_log
from wfcv_assets.targets.returns import ReturnSettings

__all__ = ["Plan"]

_INGEST_FIRST = "The stored {} are missing or stale. Materialize them first, or use `wfcv run`."


class Plan:
    """An experiment's stored results, against what its settings and data now call for."""

    def __init__(self, project: Project, name: str) -> None:
        self.project, self.name = project, name
        self.settings = project.experiment(name)
        self.dataset = DatasetPlan(project, self.settings.dataset)
        self.session = self.dataset.settings.session
        self.folder = project.experiment_folder(name)
        self.cache = FitCache(project.fits_folder)
        self.returns = BlockTable(self.folder / "returns")
        self.windows = Snapshot(self.folder / "windows")
        self.published = Snapshot(self.folder / "published")
        self.report = Snapshot(self.folder / "report")
        self.issued = IssuedLog(project, name)
        self.trials = trials_log(project, self.dataset.name)

    def hold(self) -> Held:
        """From now on, see one version of the published series, whatever runs publish."""
        self.published = held = Held(self.published.target)
        return held

    @property
    def returns_key(self) -> str:
        upstream = self.dataset.bars_key, self.dataset.bars.digest
        return fingerprint(self.settings.part(ReturnSettings), upstream)

    @property
    def windows_key(self) -> str:
        chosen = self.settings.include, self.settings.exclude
        upstream = self.dataset.features_key, self.dataset.features.digest
        return fingerprint(self.settings.part(FoldSettings), chosen, upstream)

    @property
    def consistent(self) -> bool:
        """Whether folds can be worked on. Newer files may be waiting all the same."""
        return self.dataset.consistent and self.returns.matches(self.returns_key)

    @property
    def ingest_assets(self) -> list[tuple[str, str]]:
        """The assets that come before any fold, as (owner, asset)."""
        bars = [(name, "bars") for name in (self.dataset.name, *self.dataset.settings.inputs)]
        return [
            *bars,
            (self.dataset.name, "features"),
            (self.name, "returns"),
            (self.name, "folds"),
        ]

    @property
    def assets(self) -> list[tuple[str, str]]:
        return self.ingest_assets + [(self.name, a) for a in (*FOLD_ASSETS, "oos", "report")]

    @property
    def ingest_due(self) -> list[tuple[str, str]]:
        dataset = self.dataset
        due = {(other.name, "bars"): other.bars_due for other in (dataset, *dataset.inputs)}
        due[dataset.name, "features"] = features = dataset.features_due
        due[self.name, "returns"] = dataset.bars_due or not self.returns.matches(self.returns_key)
        due[self.name, "folds"] = features or not self.windows.matches(self.windows_key)
        return [asset for asset, is_due in due.items() if is_due]

    @cached_property
    def columns(self) -> list[str]:
        return self.settings.select(self.dataset.features.manifest["columns"])

    def lay_folds(self) -> list[Fold]:
        if not self.dataset.consistent:
            raise WfcvError(_INGEST_FIRST.format("`bars` and `features`"))
        features = self.dataset.features
        return lay_folds(features.first, features.last, self.settings, self.session)

    @cached_property
    def folds(self) -> list[FoldPlan]:
        folds = self.lay_folds()
        if not self.consistent:
            raise WfcvError(_INGEST_FIRST.format("`returns`"))
        known_until = pd.Timestamp(self.dataset.features.manifest["known_until"])
        model, nested = self.settings.part(ModelSettings), len(self.settings.candidates) > 1
        return [self._plan_fold(fold, known_until >= fold.val_end, model, nested) for fold in folds]

    @property
    def unpublished(self) -> list[FoldPlan]:
        """The folds that are not done, or whose results are not those in `oos`."""
        published = self.published.manifest.get("folds", {})
        return [
            fold
            for fold in self.folds
            if published.get(fold.name) != fold.keys["signals"] or fold.state != "done"
        ]

    def require_folds(self) -> None:
        lacking = {
            state: [fold.name for fold in self.folds if fold.state == state]
            for state in ("missing", "stale")
        }
        found = [f"{state}: {listing(names, 40)}" for state, names in lacking.items() if names]
        if found:
            raise WfcvError(
                f"Folds are {'; '.join(found)}. Materialize their labels, boosters and signals."
            )

    @cached_property
    def oos_key(self) -> str:
        folds = [(fold.keys["signals"], fold.complete) for fold in self.folds]
        return fingerprint(folds, self.trial, self.dataset.name, self.unconfirmed_from)

    @property
    def oos_due(self) -> bool:
        begun = self.trials.paths and self.issued.owner_file.exists()
        logged = begun and self.trials.sound and self.issued.sound
        return not (self.published.matches(self.oos_key) and logged)

    @property
    def unconfirmed_from(self) -> pd.Timestamp | None:
        """Rows known from this time on may rest on a line that is still being written."""
        dataset = self.dataset
        tables = dataset.bars, dataset.features, *(other.bars for other in dataset.inputs)
        times = (table.manifest.get("unconfirmed_from") for table in tables)
        return min((pd.Timestamp(time) for time in times if time), default=None)

    @property
    def issued_until(self) -> pd.Timestamp | None:
        """The last bar that was issued. Where rows were lost, the published series remembers."""
        times = [self.issued.until]
        if self.issued.lost and "issued_until" in self.published.manifest:
            times.append(self.published.manifest["issued_until"])
        elif self.issued.lost and self.published.whole:  # format 1 issued all that it published
            last = max(self.published.folder.glob("oos/*.parquet"))
            times.append(read_parquet(last, ["ts"])["ts"][-1].as_py())
        return max((pd.Timestamp(time) for time in times if time), default=None)

    @property
    def shrinkage(self) -> list[str]:
        """Said for as long as the data ends before the last signal that was issued."""
        # In this order, since a run may be adding to both.
        until, features = self.issued_until, BlockTable(self.dataset.features.target)
        if until is None or not features.blocks or features.last >= until:
            return []
        return [
            f"The data shrank: it ends at {features.last:%Y-%m-%d %H:%M} UTC, but signals were "
            f"issued up to {until:%Y-%m-%d %H:%M}. The latest signal is not live, and none is "
            f"issued until the data passes that time. Restore the missing bars or features, or "
            f"move {self.issued.folder} out of the project to begin a new log."
        ]

    @property
    def trial(self) -> dict[str, Any]:
        """What was tried, apart from the data that it was tried on."""
        dataset = self.dataset.settings.model_dump(mode="json", exclude={"bars"})
        dataset["feature_digest"] = self.dataset.features.manifest["identity"]
        return self.settings.model_dump(mode="json") | {"dataset": dataset}

    @property
    def notes(self) -> list[str]:
        """What anyone who relies on the published series should know."""
        made = [*self.dataset.notes, *self.published.manifest.get("notes", [])]
        return [*self.shrinkage, *made, *self.trials.notes, *self.issued.notes]

    @property
    def report_key(self) -> str:
        trials = len(self.trials.rows)
        return fingerprint(self.published.manifest.get("key"), trials, self.notes, version("wfcv"))

    @property
    def report_due(self) -> bool:
        return not self.report.matches(self.report_key)

    @property
    def current(self) -> bool:
        """Whether `oos` is what a run would publish now."""
        return not self.ingest_due and self.published.matches(self.oos_key)

    def _plan_fold(self, fold: Fold, complete: bool, model: Any, nested: bool) -> FoldPlan:
        windows = {"own": fold.outer} | ({"inner": fold.inner} if nested else {})
        start = min(self.session.week_opening_at(window.train_start) for window in windows.values())
        split = self.session.week_opening_at(fold.val_start)
        past, ahead = (start, split), (split, split + self.settings.val_weeks)
        settings, features, returns = self.settings, self.dataset.features, self.returns
        labels = fingerprint(
            [[bound.value for bound in vars(window).values()] for window in windows.values()],
            [settings.side, settings.label_percentile, settings.outcome, self.dataset.bars_key],
            returns.weeks_digest(*past),
        )
        boosters = fingerprint(
            labels, settings.target, model, self.columns, features.weeks_digest(*past)
        )
        signals = fingerprint(
            boosters,
            settings.signal_percentile,
            [table.weeks_digest(*ahead) for table in (features, returns)],
        )
        keys = dict(zip(FOLD_ASSETS, (labels, boosters, signals), strict=True))
        return FoldPlan(fold, complete, windows, keys, self.folder / "folds" / fold.key, self.cache)
