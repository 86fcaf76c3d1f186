"""The trials log as the tables that users read."""

from collections.abc import Callable, Iterator
from functools import partial

import pyarrow as pa
import pyarrow.parquet

from wfcv_assets.store.published_trials import Row, distinct_rows
from wfcv_assets.store.trials import Trial, TrialLog

# A column of nulls alone would have no type.
_TYPES = {"holdout": pa.date32()}


def _trials(_: TrialLog, trial: Trial) -> Iterator[Row]:
    first = trial.first
    yield {
        "first_experiment": first.experiment,
        "scored_at": first.scored_at,
        "settings": first.settings,
    }


def _openings(_: TrialLog, trial: Trial) -> Iterator[Row]:
    opened = [look for look in trial.looks if look.opened]
    for day in dict.fromkeys(look.holdout for look in opened):
        first, *_later = looks = [look for look in opened if look.holdout == day]
        yield {
            "experiment": first.experiment,
            "opened_at": first.scored_at,
            "holdout": day,
            "last_session": max(look.last_session for look in looks),
        }


def _entries(kind: str, log: TrialLog, trial: Trial) -> Iterator[Row]:
    contents: list[bytes] = []
    for labels in trial.labels:
        log.entries.require_whole(kind, *labels)
        contents += log.entries.read(kind, *labels).values()
    yield from distinct_rows(*contents)


TRIAL_TABLES: dict[str, Callable[[TrialLog, Trial], Iterator[Row]]] = {
    "trials": _trials,
    "trial_results": partial(_entries, "results"),
    "trial_code": partial(_entries, "code"),
    "openings": _openings,
}


def trial_table(log: TrialLog, dataset: str, table: str) -> list[bytes]:
    """One of them, for all trials on a dataset's bars: a Parquet file, unless it has no row."""
    log.require_whole(dataset)
    rows = [
        {"trial": trial.first.trial} | row
        for trial in log.on(dataset)
        for row in TRIAL_TABLES[table](log, trial)
    ]
    if not rows:
        return []
    columns = {name: pa.array([row[name] for row in rows], _TYPES.get(name)) for name in rows[0]}
    pa.parquet.write_table(pa.table(columns), sink := pa.BufferOutputStream())
    return [sink.getvalue().to_pybytes()]
