"""The read-only plan: what of an experiment is missing or stale. Everything else asks it.

An asset's key is a digest of the settings that decide it, and of the contents that it reads.
"""

from collections import ChainMap
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from wfcv_assets.cv.folds import Fold, lay_folds
from wfcv_assets.cv.recipe import Recipe
from wfcv_assets.cv.records import Choice, Labels, Score
from wfcv_assets.errors import WfcvError
from wfcv_assets.functions.loading import Bound
from wfcv_assets.graph import Asset, Graph, lineage
from wfcv_assets.project import Project
from wfcv_assets.records import fingerprint
from wfcv_assets.store.chunks import ChunkedTable
from wfcv_assets.store.datasets import RESULTS_VERSION, DatasetPlan
from wfcv_assets.store.files import read_parquet
from wfcv_assets.store.fits import FitCache
from wfcv_assets.store.folds import FoldPlan, Partition
from wfcv_assets.store.functions import FunctionPlan
from wfcv_assets.store.held import Held
from wfcv_assets.store.issued import IssuedLog
from wfcv_assets.store.manifests import (
    Brought,
    FoldManifest,
    FoldsManifest,
    OosManifest,
    ReportManifest,
    ReturnsManifest,
)
from wfcv_assets.store.snapshot import Snapshot
from wfcv_assets.store.trials import trials_log

_INGEST_FIRST = "The stored {} are missing or stale. Materialize them first, or use `wfcv run`."


class Plan:
    """An experiment's stored results, against what its settings and data now call for."""

    def __init__(self, project: Project, name: str) -> None:
        self.project, self.name = project, name
        self.settings = project.experiment(name)
        self.dataset = DatasetPlan(project, self.settings.dataset)
        self.session = self.dataset.settings.session
        self.folder = project.experiment_folder(name)
        self.cache = FitCache(project.fits_folder, project.compute)
        self.returns = ChunkedTable(self.folder / "returns", ReturnsManifest)
        self.laid = Snapshot(self.folder / "folds", FoldsManifest)
        self.published = Snapshot(self.folder / "published", OosManifest)
        self.report = Snapshot(self.folder / "report", ReportManifest)
        self.issued = IssuedLog(project, name)
        self.trials = trials_log(project, self.dataset.name)

    def hold(self) -> Held[OosManifest]:
        """From now on, see one version of the published series, whatever runs publish."""
        self.published = held = Held(self.published.target, OosManifest)
        return held

    @cached_property
    def graph(self) -> Graph:
        return lineage(self.project.graph, self.name)

    @cached_property
    def datasets(self) -> dict[str, DatasetPlan]:
        """Its own, and all whose bars a function of its or of its features reads."""
        names = [*self.dataset.settings.inputs, *self.settings.inputs]
        inputs = {name: DatasetPlan(self.project, name) for name in names}
        return inputs | {self.dataset.name: self.dataset}

    @cached_property
    def functions(self) -> dict[str, FunctionPlan]:
        """By the key that names each."""
        return {role: self._plan_function(role) for role in self.settings.functions}

    @cached_property
    def recipe(self) -> Recipe:
        model, settings = self.functions.get("model"), self.settings.following(self._follows_a_rule)
        return settings.recipe(self.model_function, model.found.digest if model else "")

    @property
    def model_function(self) -> Bound | None:
        """Makes the user's estimator, if there is one. Nothing is run until it is called."""
        if not (model := self.functions.get("model")):
            return None
        seals = dict(ChainMap(*model.found.seals))
        return Bound(model.source, self.project.root, seals, self.model_inputs)

    def model_inputs(self) -> dict[str, pd.DataFrame]:
        """One model serves every fold, so it sees only what was known before the first."""
        if not (names := self.settings.functions["model"].inputs):
            return {}
        bars = self.dataset.current_bars()
        start = lay_folds(bars.first, bars.last, self.settings, self.session)[0].val_start
        tables = {name: self.datasets[name].current_bars().read() for name in names}
        return {name: table[table["known_at"] <= start] for name, table in tables.items()}

    @property
    def watched_files(self) -> list[Path]:
        """The user's files whose change may make a result stale."""
        files = [path for dataset in self.datasets.values() for path in dataset.bar_files]
        return [*files, *self.dataset.feature_files, *self.function_files]

    @property
    def function_files(self) -> list[Path]:
        return [
            path
            for one in self.functions.values()
            for path in one.found.watched_files([one.source.file], self.project.root)
        ]

    @property
    def returns_key(self) -> str:
        own = [(role, one.found.digest) for role, one in self.functions.items() if role != "model"]
        own += [("side", self.settings.side)] if self.settings.events else []
        return self._key("returns", self.dataset.bars_key, self.dataset.bars.manifest.digest, *own)

    @property
    def folds_key(self) -> str:
        return self._key("folds", self.dataset.features_key, self.dataset.features.manifest.digest)

    @cached_property
    def oos_key(self) -> str:
        folds = [(fold.signals.key, fold.complete) for fold in self.folds]
        tried = self.settings.canonical(), self.dataset.settings.canonical()
        data = self.dataset.bars.manifest.digest, self.dataset.features.manifest.identity
        return fingerprint(folds, tried, data, self.unconfirmed_from, *self._identities.values())

    @property
    def report_key(self) -> str:
        trials = len(self.trials.rows)
        return fingerprint(self.published.manifest.key, trials, self.notes, version("wfcv"))

    @property
    def consistent(self) -> bool:
        """Whether folds can be worked on. Newer files may be waiting all the same."""
        checked = all(one.consistent for one in self.functions.values())
        return self.dataset.consistent and checked and self.returns.matches(self.returns_key)

    @property
    def ingest_due(self) -> list[Asset]:
        """Each asset of that phase that is stale, or reads one that is."""
        is_stale = {
            "bars": lambda owner: self.datasets[owner].bars_due,
            "features": lambda _: self.dataset.features_due,
            "returns": lambda _: (
                not self.returns.matches(self.returns_key)
                or any(one.is_due(self.project.root) for one in self.functions.values())
            ),
            "folds": lambda _: not self.laid.matches(self.folds_key),
        }
        due: list[Asset] = []
        for asset, upstream in self.graph.items():
            if asset.phase == "ingest" and (
                set(upstream) & set(due) or is_stale[asset.name](asset.owner)
            ):
                due.append(asset)
        return due

    @property
    def oos_due(self) -> bool:
        begun = self.trials.paths and self.issued.owner_file.exists()
        logged = begun and self.trials.sound and self.issued.sound
        return not (self.published.matches(self.oos_key) and logged)

    @property
    def report_due(self) -> bool:
        return not self.report.matches(self.report_key)

    @property
    def current(self) -> bool:
        """Whether `oos` is what a run would publish now."""
        return not self.ingest_due and self.published.matches(self.oos_key)

    @cached_property
    def columns(self) -> list[str]:
        return self.settings.select(self.dataset.features.manifest.columns)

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
        versions = [learner.version for learner in self.recipe.learners]
        # Booleans and a rule's sides may be stored alike, and yet set another task.
        sided = ["sides"] if self._follows_a_rule else []
        labels, signals = self._key("labels", *sided), self._key("signals")
        boosters = self._key("boosters", self.columns, versions)
        return [self._plan_fold(fold, labels, boosters, signals) for fold in folds]

    @property
    def unpublished(self) -> list[FoldPlan]:
        """The folds that are not done, or whose results are not those in `oos`."""
        published = self.published.manifest.folds
        return [
            fold
            for fold in self.folds
            if published.get(fold.name) != fold.signals.key or fold.state != "done"
        ]

    @property
    def unconfirmed_from(self) -> pd.Timestamp | None:
        """Rows known from this time on may rest on a line that is still being written."""
        times = [one.bars.manifest.unconfirmed_from for one in self.datasets.values()]
        times.append(self.dataset.features.manifest.unconfirmed_from)
        return min((pd.Timestamp(time) for time in times if time), default=None)

    @property
    def issued_until(self) -> pd.Timestamp | None:
        """The last bar that was issued. Where rows were lost, the published series remembers."""
        times, published = [self.issued.until], self.published
        if self.issued.lost and "issued_until" in published.manifest.model_fields_set:
            times.append(published.manifest.issued_until)
        elif self.issued.lost and published.whole:  # format 1 issued all that it published
            last = max(published.folder.glob("oos/*.parquet"))
            times.append(read_parquet(last, ["ts"])["ts"][-1].as_py())
        return max((pd.Timestamp(time) for time in times if time), default=None)

    @property
    def shrinkage(self) -> list[str]:
        """Said for as long as the data ends before the last signal that was issued."""
        # In this order, since a run may be adding to both.
        until, features = self.issued_until, self.dataset.features.reread()
        if until is None or not features.chunks or features.last >= until:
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
        dataset["feature_digest"] = self.dataset.features.manifest.identity
        settings = self.settings.model_dump(mode="json") | {"dataset": dataset}
        settings |= {"function_digests": self._identities} if self.functions else {}
        # Version 0.1.0 gave other results for the same settings, but for the classic recipe.
        classic = self.settings.is_classifier and self.settings.outcome == "return"
        as_released = classic and not self.returns.manifest.enters_at_open
        return settings if as_released else settings | {"method": 2}

    @property
    def notes(self) -> list[str]:
        """What anyone who relies on the published series should know."""
        own = [note for one in self.functions.values() for note in one.found.notes]
        made = [*self.dataset.notes, *own, *self.published.manifest.notes]
        return [*self.shrinkage, *made, *self.trials.notes, *self.issued.notes]

    @property
    def unverified(self) -> list[str]:
        """The user's files and functions for which the look-ahead check cannot vouch."""
        return [doubt for brought in self._brought for doubt in brought.unverified]

    @property
    def waiting(self) -> list[str]:
        """Why the latest bars are not scored yet."""
        return [reason for brought in self._brought for reason in brought.waiting]

    @property
    def _follows_a_rule(self) -> bool:
        return "events" in self.functions and self.functions["events"].found.has_sides

    @property
    def _brought(self) -> list[Brought]:
        return [self.dataset.features.manifest, *(one.found for one in self.functions.values())]

    @property
    def _identities(self) -> dict[str, str]:
        return {role: one.found.identity for role, one in self.functions.items()}

    def _plan_function(self, role: str) -> FunctionPlan:
        source = self.settings.functions[role]
        reads, decided = [self.datasets[name] for name in source.inputs], None
        if role != "model" or reads:
            reads.append(self.dataset)
            decided = self.settings.canonical("folds") if role == "model" else None
        return FunctionPlan(role, source, self.folder / "functions", reads, decided)

    def _key(self, asset: str, *contents: Any) -> str:
        return fingerprint(self.settings.canonical(asset), contents, RESULTS_VERSION)

    def _plan_fold(self, fold: Fold, labels: str, boosters: str, signals: str) -> FoldPlan:
        """Add to each asset's key the one before it, and the weeks that this fold reads."""
        windows = self.recipe.windows(fold).values()
        start = min(self.session.week_opening_at(window.train_start) for window in windows)
        split = self.session.week_opening_at(fold.val_start)
        past, ahead = range(start, split), range(split, split + self.settings.val_weeks)
        features, returns = self.dataset.features, self.returns
        bounds = [[bound.value for bound in vars(window).values()] for window in windows]
        labels = fingerprint(labels, bounds, returns.digest_of(past))
        boosters = fingerprint(boosters, labels, features.digest_of(past))
        signals = fingerprint(
            signals, boosters, features.digest_of(ahead), returns.digest_of(ahead)
        )
        known_until = min(
            (one.known_until for one in self._brought if one.known_until), default=None
        )
        return FoldPlan(
            fold,
            known_until is not None and known_until >= fold.val_end,
            Partition(self.folder / "labels" / fold.key, labels, FoldManifest[Labels], self.cache),
            Partition(
                self.folder / "boosters" / fold.key, boosters, FoldManifest[Choice], self.cache
            ),
            Partition(self.folder / "signals" / fold.key, signals, FoldManifest[Score], self.cache),
        )
