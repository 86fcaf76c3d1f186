"""An experiment's published series as one of the trials on its bars, and what it showed."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from functools import cached_property, lru_cache
from importlib.metadata import version
from itertools import groupby
from typing import TYPE_CHECKING, Any

import pandas as pd
import pyarrow as pa

from wfcv_assets.project import Project
from wfcv_assets.records import fingerprint
from wfcv_assets.store.entries import Entry, parse
from wfcv_assets.store.holdout import Holdout
from wfcv_assets.store.logs import now
from wfcv_assets.store.manifests import OosManifest
from wfcv_assets.store.snapshot import Snapshot
from wfcv_assets.store.trials import Trial, TrialLog, trial_log

if TYPE_CHECKING:
    from wfcv_assets.evaluation.series import SessionSeries
    from wfcv_assets.evaluation.verdict import Verdict

Row = dict[str, Any]


@dataclass(frozen=True)
class PublishedTrial:
    """The log is asked afresh each time, so what was just written counts."""

    project: Project
    experiment: str
    published: OosManifest

    @classmethod
    def of(cls, project: Project, experiment: str) -> "PublishedTrial":
        folder = project.experiment_folder(experiment) / "published"
        return cls(project, experiment, Snapshot(folder, OosManifest).manifest)

    @cached_property
    def dataset(self) -> str:
        settings = self.published.settings or self.project.experiments[self.experiment]
        return str(settings.get("dataset"))

    @property
    def trials(self) -> list[Trial]:
        """All that its verdict allows for: those on its bars, and on any market of its study."""
        log = self._log
        return list({one.name: one for name in self._searched for one in log.on(name)}.values())

    @property
    def name(self) -> str | None:
        """Its key in `series`. Format 1 did not say which trial it published."""
        own, trials = (self.dataset, self.published.trial), self._log.on(self.dataset)
        return next((trial.name for trial in trials if own in trial.labels), None)

    @property
    def holdout(self) -> Holdout | None:
        return Holdout.of(self.published, self._log.on(self.dataset))

    @property
    def key(self) -> str:
        """Stands for all that its verdict takes from the log."""
        series = {name: one and one.path.name for name, one in self._series_entries().items()}
        return fingerprint(series, self.holdout)

    @property
    def neighbours(self) -> list[str]:
        """The experiments that are set to run on the bars of its `trials`, itself among them."""
        datasets = {like for name in self._searched for like in self._log.datasets_like(name)}
        tables = self.project.experiments
        return [name for name, table in tables.items() if str(table.get("dataset")) in datasets]

    @property
    def lacks_series(self) -> bool:
        found = self._log.entries.find(*self._series_labels)
        return bool(self.published.trial) and not any(entry.whole for entry in found)

    def series(self) -> dict[str, "SessionSeries | None"]:
        """The latest of each of its `trials`. While it is sealed, none that saw the holdout."""
        entries, found = self._log.entries, {}
        for name, entry in self._series_entries().items():
            contents = entries.read(*entry.labels[:4]) if entry else {}
            # A run may have replaced it since.
            latest = self._latest(list(contents))
            found[name] = _series(contents[latest]) if latest else None
        return found

    def log_series(self, series: "SessionSeries") -> None:
        """It takes the place of this experiment's last, unless the holdout has changed since."""
        if self.lacks_series:
            entries, labels = self._log.entries, self._series_labels
            table = pa.Table.from_pandas(series.to_frame(), preserve_index=False)
            entries.put(labels, table.replace_schema_metadata(), entries.find(*labels[:4]))

    def log_result(self, verdict: "Verdict", metrics: pd.DataFrame) -> None:
        """Keep the verdict and the pooled metrics. A file holds one month of one trial."""
        if not self.published.trial:
            return
        row, entries = self._result(verdict, metrics), self._log.entries
        labels = "results", self.dataset, self.published.trial, f"{row['judged_at']:%Y-%m}"
        rows = distinct_rows(*entries.read(*labels).values())
        own = [one for one in rows if one["experiment"] == self.experiment]
        if not own or own[-1] | {"judged_at": row["judged_at"]} != row:
            others = [one for one in rows if one["experiment"] != self.experiment]
            table = pa.Table.from_pylist([*others, *_first_and_last_of_each_day([*own, row])])
            entries.put(labels, table, entries.find(*labels))

    @cached_property
    def _searched(self) -> list[str]:
        """Its dataset and its study's others, or the luckiest of many markets would be an edge."""
        study = self.project.study_of(self.experiment)
        tables = self.project.studies[study].tables.values() if study else ()
        named = {str(table.get("dataset")) for table in tables}
        return sorted({self.dataset, *named.intersection(self.project.datasets)})

    @property
    def _log(self) -> TrialLog:
        return trial_log(self.project)

    @property
    def _series_labels(self) -> tuple[str, ...]:
        found = self.published
        place = fingerprint(self.experiment, found.holdout, found.opened)[:8]
        return (
            "series",
            self.dataset,
            found.trial,
            place,
            str(found.last_session),
            found.edition[:12],
        )

    def _series_entries(self) -> dict[str, Entry | None]:
        find = self._log.entries.find
        return {
            trial.name: self._latest([e for one in trial.labels for e in find("series", *one)])
            for trial in self.trials
        }

    def _latest(self, entries: list[Entry]) -> Entry | None:
        """To cut a series short would not do: the drift that it beat is that of its whole span."""
        sealed_from = not self.published.opened and self.published.holdout
        usable = (e for e in entries if e.whole and e.labels[4] < str(sealed_from or date.max))
        return max(usable, key=lambda entry: (entry.labels[4], entry.path), default=None)

    def _result(self, verdict: "Verdict", metrics: pd.DataFrame) -> Row:
        pooled = metrics[metrics["fold"].isna() & metrics["item"].isna()]
        values = pooled.set_index("metric")["value"].replace([float("inf"), -float("inf")], None)
        return {
            "experiment": self.experiment,
            "judged_at": now().to_pydatetime(),
            "wfcv_version": version("wfcv"),
            "data_digest": self.published.data_digest,
            "last_session": self.published.last_session,
            "holdout": self.published.holdout,
            "opened": self.published.opened,
            "edge": verdict.edge,
            "headline": verdict.headline,
            "verdict": verdict.text,
            "metrics": json.dumps(values.dropna().to_dict()),
        }


def distinct_rows(*contents: bytes) -> list[Row]:
    """The rows of these entries, of which merged logs may both hold some. Results go by time."""
    rows = {tuple(row.values()): row for one in contents for row in parse(one).to_pylist()}
    return sorted(rows.values(), key=lambda row: row.get("judged_at", 0))


def _first_and_last_of_each_day(rows: list[Row]) -> Iterator[Row]:
    """So that a feed which updates every minute adds two rows a day."""

    def day(row: Row) -> tuple[Any, ...]:
        return row["judged_at"].date(), row["last_session"], row["holdout"], row["opened"]

    for _, group in groupby(rows, day):
        first, *rest = group
        yield from (first, *rest[-1:])


@lru_cache(maxsize=1_000)
def _series(content: bytes) -> "SessionSeries":
    from wfcv_assets.evaluation.series import SessionSeries

    return SessionSeries.from_frame(parse(content).to_pandas())
