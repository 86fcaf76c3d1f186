"""The read-only plan: what of an experiment is missing or stale. Everything else asks it.

An asset's key is a digest of the settings that decide it, and of the contents that it reads.
"""

from collections import ChainMap
from datetime import date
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
from wfcv_assets.graph import Asset, Graph, lineage, with_readers
from wfcv_assets.project import Project
from wfcv_assets.records import fingerprint
from wfcv_assets.store.chunks import ChunkedTable
from wfcv_assets.store.datasets import RESULTS_VERSION, DatasetPlan
from wfcv_assets.store.editions import stands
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
from wfcv_assets.store.positions import POSITIONS
from wfcv_assets.store.published_trials import PublishedTrial
from wfcv_assets.store.snapshot import Snapshot
from wfcv_assets.store.trials import trial_log

_INGEST_FIRST = "The stored {} are missing or stale. Materialize them first, or use `wfcv run`."


class Plan:
    """An experiment's stored results, against what its settings and data now call for."""

    def __init__(self, project: Project, name: str) -> None:
        self.project, self.name = project, name
        self.settings = project.experiment(name)
        opens = self.settings.open_holdout
        self.dataset = DatasetPlan(project, self.settings.dataset, sealed=not opens)
        self._refuse_a_holdout_misused()
        self.session = self.dataset.settings.session
        self.folder = project.experiment_folder(name)
        self.cache = FitCache(project.fits_folder, project.compute)
        self.returns = ChunkedTable(self.folder / "returns", ReturnsManifest)
        self.laid = Snapshot(self.folder / "folds", FoldsManifest)
        self.published = Snapshot(self.folder / "published", OosManifest)
        self.report = Snapshot(self.folder / "report", ReportManifest)
        self.issued = IssuedLog(project, name)

    @property
    def trial(self) -> PublishedTrial:
        return PublishedTrial(self.project, self.name, self.published.manifest)

    def hold(self) -> Held[OosManifest]:
        """From now on, see one version of the published series, whatever runs publish."""
        self.published = held = Held(self.published.target, OosManifest)
        return held

    @cached_property
    def graph(self) -> Graph:
        return lineage(self.project.graph, Asset(self.name, "report"))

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
        start = self._folds_of(bars)[0].val_start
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
        return fingerprint(folds, tried, data, self.unconfirmed_from, *self.identities.values())

    @property
    def report_key(self) -> str:
        return fingerprint(self.published.manifest.key, self.trial.key, self.notes, version("wfcv"))

    @property
    def edition_key(self) -> str:
        return fingerprint(self.published.manifest.edition, self.trial.key, version("wfcv"))

    @property
    def consistent(self) -> bool:
        """Whether folds can be worked on. Newer files may be waiting all the same."""
        checked = all(one.consistent for one in self.functions.values())
        return self.dataset.consistent and checked and self.returns.matches(self.returns_key)

    @property
    def folds_laid(self) -> bool:
        return self.consistent and self.laid.matches(self.folds_key)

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
        return with_readers(self.graph, "ingest", lambda asset: is_stale[asset.name](asset.owner))

    @property
    def oos_due(self) -> bool:
        begun = self.trial.name and self.issued.owner_file.exists()
        logged = begun and trial_log(self.project).sound and self.issued.sound
        whole = self.published.matches(self.oos_key) and self.published.holds(POSITIONS)
        return not (whole and logged)

    @property
    def report_due(self) -> bool:
        extended = self.published.manifest.begun_as
        return not stands(self.report, self.report_key, self.edition_key if extended else None)

    @property
    def last_session(self) -> date:
        """That of the latest bar with features."""
        return self.session.locate(pd.DatetimeIndex([self.dataset.features.last])).day[0].item()

    @property
    def report_trails(self) -> bool:
        """Whether the stored report is from before the latest bars of this session."""
        extended = self.published.manifest.begun_as
        return bool(extended) and self.report.manifest.key != self.report_key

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
        self.dataset.current_bars()
        return self._folds_of(self.dataset.features)

    @cached_property
    def folds(self) -> list[FoldPlan]:
        folds = self.lay_folds()
        if not self.consistent:
            raise WfcvError(_INGEST_FIRST.format("`returns`"))
        # Booleans and a rule's sides may be stored alike, and yet set another task.
        sided = ["sides"] if self._follows_a_rule else []
        labels, signals = self._key("labels", *sided), self._key("signals")
        boosters = self._key("boosters", self.columns, self.recipe.versions)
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
        first = min((pd.Timestamp(time) for time in times if time), default=None)
        return None if self.dataset.is_sealed_at(first) else first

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
        if self.dataset.is_sealed_at(until):
            return []
        return [
            f"The data shrank: it ends at {features.last:%Y-%m-%d %H:%M} UTC, but signals were "
            f"issued up to {until:%Y-%m-%d %H:%M}. The latest signal is not live, and none is "
            f"issued until the data passes that time. Restore the missing bars or features, or "
            f"move {self.issued.folder} out of the project to begin a new log."
        ]

    @property
    def notes(self) -> list[str]:
        """What anyone who relies on the published series should know."""
        holdout = self.trial.holdout
        own = [note for one in self.brought for note in (*one.unverified, *one.warnings)]
        made = [*self.dataset.notes, *own, *self.waiting, *self.published.manifest.notes]
        logs = [*trial_log(self.project).notes, *self.issued.notes]
        return [*self.shrinkage, *(holdout.notes if holdout else ()), *made, *logs]

    @property
    def unverified(self) -> list[str]:
        """The user's files and functions for which the look-ahead check cannot vouch."""
        return [doubt for brought in self.brought for doubt in brought.unverified]

    @property
    def waiting(self) -> list[str]:
        """Why the latest bars are not scored yet."""
        late = [one for one in self.brought if not self.dataset.is_sealed_at(one.known_until)]
        return [reason for one in late for reason in one.waiting]

    @property
    def _follows_a_rule(self) -> bool:
        return "events" in self.functions and self.functions["events"].found.has_sides

    @property
    def brought(self) -> list[Brought]:
        """Its features, and what each of its functions gave."""
        return [self.dataset.features.manifest, *(one.found for one in self.functions.values())]

    @property
    def identities(self) -> dict[str, str]:
        return {role: one.found.identity for role, one in self.functions.items()}

    @cached_property
    def _known_until(self) -> pd.Timestamp | None:
        times = [one.known_until for one in self.brought if one.known_until]
        if self.dataset.seal:  # the same, whether or not the holdout has bars yet
            times.append(self.dataset.features.last + self.dataset.bars.manifest.bar_size)
        return min(times, default=None)

    def _refuse_a_holdout_misused(self) -> None:
        own, outcome = self.dataset.settings, self.settings.functions.get("outcome")
        if self.settings.open_holdout and not own.holdout:
            raise WfcvError(
                f"open_holdout has no effect: the dataset {self.dataset.name} has no `holdout`."
            )
        # Features may read another market's holdout, but labels would be its returns.
        for name in outcome.inputs if outcome else ():
            if (day := self.project.dataset(name).holdout) and day < (own.holdout or date.max):
                raise WfcvError(
                    f"{outcome} would make labels from the holdout of its input {name}. "
                    f"Set holdout = {day} on the dataset {self.dataset.name} too."
                )

    def _folds_of(self, table: ChunkedTable[Any]) -> list[Fold]:
        try:
            if not table.chunks:
                raise WfcvError("No bar has features.")
            return lay_folds(table.first, table.last, self.settings, self.session)
        except WfcvError as error:
            if table.chunks == table.uncut.chunks:
                raise
            day = self.dataset.settings.holdout
            raise WfcvError(f"{error} Or set a later holdout: {day} seals the rest.") from None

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
        return FoldPlan(
            fold,
            self._known_until is not None and self._known_until >= fold.val_end,
            Partition(self.folder / "labels" / fold.key, labels, FoldManifest[Labels], self.cache),
            Partition(
                self.folder / "boosters" / fold.key, boosters, FoldManifest[Choice], self.cache
            ),
            Partition(self.folder / "signals" / fold.key, signals, FoldManifest[Score], self.cache),
        )
