"""The trials log as the tables that users read."""

from collections.abc import Callable, Iterator
from functools import partial

import pyarrow as pa

from wfcv_assets.store.entries import serialize
from wfcv_assets.store.published_trials import Row, distinct_rows
from wfcv_assets.store.schemas import columns_of
from wfcv_assets.store.trials import Trial, TrialLog

_NOT_TEXT = {
    **dict.fromkeys(("scored_at", "judged_at", "opened_at"), pa.timestamp("us", "UTC")),
    **dict.fromkeys(("holdout", "last_session"), pa.date32()),
    **dict.fromkeys(("opened", "edge"), pa.bool_()),
}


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
    """One of them, for all trials on a dataset's bars: a Parquet file, once there is a trial."""
    log.require_whole(dataset)
    if not log.on(dataset):
        return []
    rows = [
        {"trial": trial.first.trial} | row
        for trial in log.on(dataset)
        for row in TRIAL_TABLES[table](log, trial)
    ]
    schema = pa.schema((name, _NOT_TEXT.get(name, pa.string())) for name in columns_of(table))
    return [serialize(pa.Table.from_pylist(rows, schema))]
