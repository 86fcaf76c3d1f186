"""One version of what a project has stored for an experiment, if it fits the present settings."""

from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from wfcv_assets.errors import WfcvError
from wfcv_assets.evaluation.positions import Holding
from wfcv_assets.features.sources import FeatureFile
from wfcv_assets.functions.named import existing_file
from wfcv_assets.functions.seals import any_broken, stamp
from wfcv_assets.ingest.rows import Rows
from wfcv_assets.live.rows import BAR_COLUMNS, cut, joined, rows_of_table
from wfcv_assets.market.horizon import Horizon
from wfcv_assets.market.sessions import instants_of
from wfcv_assets.project import CONFIG_NAME, Project
from wfcv_assets.settings import DatasetSettings, ExperimentSettings
from wfcv_assets.store.held import Held
from wfcv_assets.store.manifests import BarsManifest
from wfcv_assets.store.models import FoldModel, PublishedModels
from wfcv_assets.store.plan import Plan
from wfcv_assets.store.positions import POSITIONS
from wfcv_assets.store.schemas import columns_of

RUN_FIRST = "Use `wfcv run`, or let the run under way end, and then pass the bars again."
_FILES_KEPT = 4
_CHOICE = "^(model|settings|rounds)$|_threshold"  # the columns of `folds` that make a `FoldModel`


class Stored:
    """Its files are held, so runs may go on meanwhile. Only their ends are read into memory."""

    def __init__(self, root: Path, name: str, earlier: "Stored | None" = None) -> None:
        # Stamped before they are read, so that no change slips in between. One that is new to
        # this version has no stamp, and so calls for another look.
        watched = earlier._stamps if earlier else ()
        stamps = {path: stamp(path) for path in watched}
        self.plan = plan = Plan(Project.load(root), name)
        self._stamps: dict[Path, str] = {path: stamps.get(path, "") for path in _watched(plan)}
        self.models = PublishedModels(plan.project, name)
        self.published, self.dataset = self.models.published, plan.dataset.settings
        self.bars_of = {n: Held(one.bars.target, BarsManifest) for n, one in plan.datasets.items()}
        self.bars = self.bars_of[plan.dataset.name]
        self._refuse_other_settings()
        if not (continuation := self.bars.manifest.continuation) or not self._has_positions:
            raise WfcvError(f"{name} was stored by an earlier wfcv. {RUN_FIRST}")
        self._refuse_other_bars()
        self.continuation = continuation
        self.bar_size = pd.Timedelta(self.bars.manifest.bar_size)
        self.last_bar = np.datetime64(self.bars.manifest.chunks[-1].last, "us")
        self.refuse_the_holdout(self.last_bar)
        resolved = self.published.manifest.resolved
        self.task = plan.settings.following(resolved["side"] == "rule")
        self.settings = plan.settings.model_copy(update={"horizon": resolved["horizon"]})
        horizon = Horizon.resolve(self.settings.horizon, self.bar_size)
        self.holding = Holding(horizon, self.settings.entry_delay)
        # Not bound to `self`, or a cycle would keep each version's files until a collection.
        bars, published = self.bars, self.published
        self._chunk = lru_cache(_FILES_KEPT)(
            lambda file: rows_of_table(bars.read(file, BAR_COLUMNS))
        )
        self._fold = lru_cache(_FILES_KEPT)(
            lambda fold: published.read(f"oos/{fold}.parquet", columns_of("signals"))
        )
        # Any bar that is not scored yet lies in the last fold that has a model, or after it.
        latest = self.models.folds.iloc[-1]
        self.fold, self.fold_end = latest["fold"], latest["val_end"].to_datetime64()
        self._choice: str = repr(latest.filter(regex=_CHOICE).tolist())
        loaded = earlier.model if earlier and earlier._choice == self._choice else None
        self.model: FoldModel = loaded or self.models.of_fold(-1)

    @property
    def series(self) -> object:
        """What decides how further bars are placed and adjusted."""
        return self.bars.manifest.key, self.continuation.last_roll, self.continuation.contract

    @property
    def superseded(self) -> bool:
        """Whether the settings, or any result that was read, have been written since."""
        return any(stamp(path) != then for path, then in self._stamps.items())

    def refuse_the_holdout(self, time: np.datetime64) -> None:
        if self.plan.dataset.is_sealed_at(pd.Timestamp(time, tz="UTC")):
            raise WfcvError(
                f"{self.plan.name} has no live signals: its holdout is sealed from "
                f"{self.dataset.holdout}. Set open_holdout = true on the experiment that you chose."
            )

    def refuse_edited_functions(self) -> None:
        """Files of features are left out: they grow, and are read afresh."""
        root = self.plan.project.root
        files = (one.file for one in self.dataset.features if isinstance(one, FeatureFile))
        growing = {str(existing_file(file, root)) for file in files}
        for brought in self.plan.brought:
            watched = [seals for seals in brought.seals if not seals.keys() <= growing]
            if watched and (brought.root != str(root) or any(map(any_broken, watched))):
                raise WfcvError(
                    f"A function of {self.plan.name}, or a file that it reads, has changed or "
                    f"moved since the last run. {RUN_FIRST}"
                )

    def last_bars(self, count: int) -> Rows:
        """So many, if there are."""
        parts = []
        for chunk in reversed(self.bars.manifest.chunks):
            parts.append(cut(self._chunk(chunk.file), slice(-count, None)))
            if (count := count - chunk.rows) <= 0:
                break
        return joined(*reversed(parts))

    def bars_after(self, time: np.datetime64) -> int:
        """How many open later."""
        if time >= self.last_bar:
            return 0
        return len(self.bars_between(time + np.timedelta64(1, "us"), self.last_bar)["ts"])

    def contracts_at(self, times: np.ndarray) -> np.ndarray:
        """Of the latest bars. Those that are not stored go on with the last contract."""
        names = np.full(len(times), self.continuation.contract, object)
        for chunk in self.bars.manifest.chunks:
            if (inside := _between(times.view(np.int64), chunk.first, chunk.last)).stop:
                rows = rows_of_table(self.bars.read(chunk.file, ["ts", "contract"]))
                names[inside] = rows["contract"][rows["ts"].searchsorted(times[inside])]
        return names

    def bars_between(self, first: np.datetime64, last: np.datetime64) -> Rows:
        """Those that open at or between these times."""
        chunks, (low, high) = self.bars.manifest.chunks, np.array([first, last]).astype(np.int64)
        near = [one for one in chunks if one.last >= low and one.first <= high] or chunks[-1:]
        parts = (self._chunk(chunk.file) for chunk in near)
        return joined(*(cut(part, _between(part["ts"], first, last)) for part in parts))

    def signals_between(self, first: np.datetime64, last: np.datetime64) -> Rows:
        """Those rows of `signals`, and whether each was `passed_over`."""
        folds, parts = self.models.folds, []
        starts = np.cumsum([0, *folds["val_rows"]])
        opened = instants_of(folds["val_start"]).searchsorted([first, last], side="right")
        for number in range(max(opened[0] - 1, 0), max(opened[1], 1)):
            rows = self._fold(folds["fold"].iloc[number])
            span = _between(rows["ts"].to_numpy(), first, last)
            positions = self._positions[starts[number] :][span]
            parts.append(rows_of_table(rows[span]) | rows_of_table(positions))
        return joined(*parts)

    @cached_property
    def last_signal(self) -> np.datetime64:
        """The `ts` of the last published row."""
        return self._fold(self.fold)["ts"][-1:].to_numpy()[0]

    @cached_property
    def histories(self) -> dict[str, pa.Table]:
        """All the bars of its dataset and of each input, which only users' functions need."""
        return {
            name: pa.concat_tables(
                (held.read(one.file) for one in held.manifest.chunks), promote_options="default"
            )
            for name, held in self.bars_of.items()
        }

    @cached_property
    def _positions(self) -> pa.Table:
        return self.published.read(POSITIONS)

    @property
    def _has_positions(self) -> bool:
        return POSITIONS in self.published.checksums

    def _refuse_other_settings(self) -> None:
        plan, then = self.plan, self.published.manifest
        dataset = {"bars": self.dataset.bars, "holdout": then.holdout, **then.dataset}
        features = dataset.pop("feature_digest", None)
        dataset["features"] = [source or "builtin" for source in dataset.get("features", ())]
        if self._has_positions and not (
            ExperimentSettings.parse(then.settings).canonical() == plan.settings.canonical()
            and DatasetSettings.parse(dataset).canonical() == self.dataset.canonical()
            and (features, then.functions)
            == (plan.dataset.features.manifest.identity, plan.identities)
            and all(
                held.whole and held.manifest.key == plan.datasets[name].bars_key
                for name, held in self.bars_of.items()
            )
        ):
            raise WfcvError(
                f"What is stored for {plan.name} is not what its settings and code now call for. "
                f"{RUN_FIRST}"
            )

    def _refuse_other_bars(self) -> None:
        """The dataset may have more bars than the models were made from, but no others."""
        then = sorted(name for name in self.published.checksums if name.startswith("bars/"))
        now = [f"bars/{chunk.file}" for chunk in self.bars.manifest.chunks]
        if now[: len(then)] != then or not all(self._goes_on(one, one == then[-1]) for one in then):
            raise WfcvError(
                f"Stored bars have been revised since the models of {self.plan.name} were made. "
                f"{RUN_FIRST}"
            )

    def _goes_on(self, name: str, is_last: bool) -> bool:
        """Whether the dataset has this file of published bars. Only the last may have grown."""
        file = name.removeprefix("bars/")
        if self.bars.checksums[file][2] == self.published.checksums[name][2]:
            return True
        then, now = self.published.read(name), self.bars.read(file)
        return bool((now[: len(then)] if is_last else now).equals(then))


def _watched(plan: Plan) -> list[Path]:
    folders = [plan.published.target, plan.dataset.features.target]
    folders += [dataset.bars.target for dataset in plan.datasets.values()]
    folders += [function.stored.target for function in plan.functions.values()]
    return [plan.project.root / CONFIG_NAME, *(folder / "manifest.json" for folder in folders)]


def _between(times: np.ndarray, first: Any, last: Any) -> slice:
    return slice(int(times.searchsorted(first)), int(times.searchsorted(last, side="right")))
