"""The log of every setting that was tried on a series of bars, whatever its dataset was called.

Its entries are labelled with their kind and their dataset's name, and most with their trial:
`tried`, `code` and `bars` are written here, and `series` and `results` by `published_trials.py`.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property, lru_cache
from importlib.metadata import version
from typing import Any

import pyarrow as pa
from pydantic import field_serializer, field_validator

from wfcv_assets.functions.seals import stamp
from wfcv_assets.project import Project
from wfcv_assets.records import Record, fingerprint
from wfcv_assets.store.entries import EntryLog, parse
from wfcv_assets.store.files import read_json
from wfcv_assets.store.issued import IssuedLog
from wfcv_assets.store.logs import Log, copy_of, damage_notes
from wfcv_assets.store.marks import current_marks, lasting_marks
from wfcv_assets.store.trial_keys import agree, trial_key

_VERSION = version("wfcv")


class Look(Record):
    """A trial was scored from `scored_at` on, under one state of the holdout, up to a session."""

    trial: str = ""
    dataset: str
    experiment: str
    scored_at: datetime
    settings: str
    values: dict[str, tuple[str, str]] = {}  # see `trial_keys.py`
    bar_size: str = ""  # which the settings need not state, and format 1 did not
    holdout: date | None = None
    opened: bool = False
    last_session: date
    wfcv_version: str = ""
    logged_key: str = ""

    @property
    def key(self) -> str:
        """Reading hundreds of settings again is slow, so only another version does."""
        return self.logged_key if self.wfcv_version == _VERSION else trial_key(self.settings)

    def has_the_data_of(self, other: "Look") -> bool:
        sizes = {self.bar_size, other.bar_size} - {""}
        return len(sizes) < 2 and agree(self.values, other.values)

    @field_validator("values", mode="before")
    @classmethod
    def _from_text(cls, values: Any) -> Any:
        return json.loads(values) if isinstance(values, str) else values

    @field_serializer("values")
    def _as_text(self, values: Any) -> str:
        return json.dumps(values, sort_keys=True)


@dataclass(frozen=True)
class Trial:
    """Its `looks`, earliest first. Logs that were merged may each have given it an id."""

    looks: list[Look]

    @property
    def first(self) -> Look:
        return self.looks[0]

    @property
    def name(self) -> str:
        """Unlike its id, this tells the same settings on two markets apart."""
        return f"{self.first.dataset}/{self.first.trial}"

    @cached_property
    def labels(self) -> list[tuple[str, str]]:
        """Each dataset and id under which it has entries."""
        return sorted({(look.dataset, look.trial) for look in self.looks})

    def holds(self, look: Look) -> bool:
        return any(one.trial == look.trial for one in self.looks) or all(
            map(look.has_the_data_of, self.looks)
        )


class TrialLog:
    """A project's trials, as they were when first looked at or last written."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.entries = EntryLog(project.logs_folder / "trials")
        self.stamp = stamp(self.entries.folder)
        self._trials: dict[str, list[Trial]] = {}
        self._marks: dict[str, set[str]] = {}

    def on(self, dataset: str) -> list[Trial]:
        """Every trial on this dataset's bars, earliest first."""
        if dataset not in self._trials:
            looks = [look for name in self.datasets_like(dataset) for look in self.looks(name)]
            self._trials[dataset] = _as_trials(looks)
        return self._trials[dataset]

    def datasets_like(self, dataset: str) -> list[str]:
        """It, and those with trials that are on the same bars, even if since removed."""
        others = self.datasets - {dataset}
        return sorted({dataset, *(one for one in others if self.marks(one) & self.marks(dataset))})

    @property
    def datasets(self) -> set[str]:
        """Every name that has trials."""
        return {*self._format_1, *(entry.labels[1] for entry in self.entries.find("tried"))}

    def market(self, dataset: str) -> str:
        """The first by name of the datasets that are on its bars."""
        return self.datasets_like(dataset)[0]

    def marks(self, dataset: str) -> set[str]:
        if dataset not in self._marks:
            self._marks[dataset] = self._remembered(dataset) | current_marks(self.project, dataset)
        return self._marks[dataset]

    def looks(self, dataset: str) -> list[Look]:
        """All that are logged under this name."""
        return [*self._looks_of_format_1(dataset), *self._stored_looks(dataset)]

    def require_whole(self, dataset: str) -> None:
        for name in self.datasets_like(dataset):
            self.entries.require_whole("tried", name)
            if name in self._format_1:
                self._format_1[name].require_whole()

    @cached_property
    def sound(self) -> bool:
        return self.entries.sound and all(log.sound for log in self._format_1.values())

    @property
    def notes(self) -> list[str]:
        unreadable = [path for log in self._format_1.values() for path in log.unreadable]
        return damage_notes(unreadable, []) + self.entries.notes

    def add(self, look: Look, code: Mapping[str, str], formerly: str = "") -> str:
        """Log a look, and return its trial's id. `formerly` is its settings in format 1."""
        self.mend()
        self.remember_bars(look.dataset)
        trial = self._id_of(look, formerly)
        if code and not self.entries.find("code", look.dataset, trial):
            files = pa.table({"file": list(code), "source": list(code.values())})
            self.entries.put(("code", look.dataset, trial), files)
        self._store(look.model_copy(update={"trial": trial}))
        return trial

    def remember_bars(self, dataset: str) -> None:
        """Keep a dataset's marks, for when its name and its stored bars are gone."""
        self._marks.clear()
        self._trials.clear()
        marks = self._remembered(dataset) | lasting_marks(self.project, dataset)
        if marks != self._stored_marks(dataset):
            table = pa.table({"mark": sorted(marks)})
            self.entries.put(("bars", dataset), table, self.entries.find("bars", dataset))

    def mend(self) -> None:
        """Repair what is damaged, and move the logs of format 1 into entries."""
        self.entries.mend()
        for dataset, log in self._format_1.items():
            log.mend()
            self.remember_bars(dataset)
            for look in self._looks_of_format_1(dataset):
                self._store(look)
            for path in log.paths:
                for file in (copy_of(path), path, path.with_suffix(".json")):
                    file.unlink(missing_ok=True)
        for name in ("_format_1", "sound"):
            vars(self).pop(name, None)

    def _id_of(self, look: Look, formerly: str) -> str:
        def is_it(trial: Trial) -> bool:
            return trial.holds(look) and any(trial_key(one.settings) in keys for one in trial.looks)

        keys = {trial_key(text) for text in (look.settings, formerly) if text}
        # An update finds its own first, and so reads no others.
        trials = sorted(self.on(look.dataset), key=lambda trial: trial.first.key not in keys)
        known = next(filter(is_it, trials), None)
        data = look.values, look.bar_size
        return known.first.trial if known else fingerprint(trial_key(look.settings), *data)

    def _store(self, look: Look) -> None:
        stamped = {"wfcv_version": _VERSION, "logged_key": trial_key(look.settings)}
        look = look.model_copy(update=stamped)
        labels = "tried", look.dataset, look.trial
        stored = self._stored_looks(look.dataset, look.trial)
        if (looks := _joined([*stored, look])) != stored:
            table = pa.Table.from_pylist([one.model_dump() for one in looks])
            self.entries.put(labels, table, self.entries.find(*labels))
            self._trials.clear()

    def _stored_looks(self, *labels: str) -> list[Look]:
        return [
            look for one in self.entries.read("tried", *labels).values() for look in _looks(one)
        ]

    def _stored_marks(self, dataset: str) -> set[str]:
        contents = self.entries.read("bars", dataset).values()
        return {mark for content in contents for mark in parse(content)["mark"].to_pylist()}

    def _remembered(self, dataset: str) -> set[str]:
        beside_the_log = read_json(self.entries.folder / f"{dataset}.json").get("marks", [])
        return self._stored_marks(dataset).union(beside_the_log)

    @cached_property
    def _format_1(self) -> dict[str, Log]:
        """It had one file for each dataset."""
        folder = self.entries.folder
        parts = (path.name.split(".") for path in folder.glob("*.parquet*"))
        names = {name for name, suffix, *_ in parts if name and suffix == "parquet"}
        return {name: Log(folder, name, "trials") for name in sorted(names)}

    def _looks_of_format_1(self, dataset: str) -> Iterator[Look]:
        """It did not say how far a trial was scored: at most, to the last bar that was issued."""
        log = self._format_1.get(dataset)
        for row in log.rows.to_dict("records") if log else ():
            experiment = row.pop("first_experiment")
            last = IssuedLog(self.project, experiment).until or row["scored_at"]
            yield Look(**row, dataset=dataset, experiment=experiment, last_session=last.date())


_shared: list[TrialLog] = []


def trial_log(project: Project) -> TrialLog:
    """One for all the plans of a loaded project, for as long as its folder stays the same."""
    for log in _shared:
        if log.project is project and log.stamp == stamp(log.entries.folder):
            return log
    _shared[:] = [log := TrialLog(project)]
    return log


@lru_cache(maxsize=10_000)
def _looks(content: bytes) -> list[Look]:
    return [Look(**row) for row in parse(content).to_pylist()]


def _as_trials(looks: Sequence[Look]) -> list[Trial]:
    trials: list[Trial] = []
    by_id: dict[str, Trial] = {}
    by_key: dict[str, list[Trial]] = defaultdict(list)
    for look in sorted(looks, key=lambda look: (look.scored_at, look.dataset, look.trial)):
        alike = by_key[look.key]
        trial = by_id.get(look.trial) or next((one for one in alike if one.holds(look)), None)
        if not trial:
            trials.append(trial := Trial([]))
        trial.looks.append(look)
        by_id[look.trial] = trial
        alike.append(trial)
    return trials


def _joined(looks: Sequence[Look]) -> list[Look]:
    """One for each state of the holdout: the earliest, with all that the others have added."""
    joined: dict[object, Look] = {}
    for look in sorted(looks, key=lambda look: look.scored_at):
        first = joined.get(state := (trial_key(look.settings), look.holdout, look.opened), look)
        added = {
            "values": first.values | look.values,
            "bar_size": first.bar_size or look.bar_size,
            "last_session": max(first.last_session, look.last_session),
        }
        joined[state] = first.model_copy(update=added)
    return list(joined.values())
