"""Which runs hold the state of these assets, as Dagster's UI and `defs/history.py` read it."""

import json
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator

import dagster as dg
import sqlalchemy as sql
from dagster._core.definitions.data_version import INPUT_EVENT_POINTER_TAG_PREFIX
from dagster._core.storage.event_log.schema import AssetCheckExecutionsTable as CHECKS
from dagster._core.storage.event_log.schema import SqlEventLogStorageTable as EVENTS

_MATERIALIZATION = dg.DagsterEventType.ASSET_MATERIALIZATION.value


def runs_with_state(events: sql.Connection, assets: Collection[dg.AssetKey]) -> set[str]:
    """Those of the latest event of each kind for each partition, and of each latest check."""
    keys = [key.to_string() for key in assets]
    latest_events = _latest(EVENTS, keys, "dagster_event_type", "partition")
    latest_checks = _latest(CHECKS, keys, "check_name", "execution_status")
    return {
        *events.scalars(sql.select(EVENTS.c.run_id).where(latest_events)),
        *events.scalars(sql.select(CHECKS.c.run_id).where(latest_checks)),
        *_runs_of_inputs(events, assets, latest_events),
    }


def _latest(table: sql.Table, keys: list[str], *groups: str) -> sql.ColumnElement[bool]:
    ids = sql.select(sql.func.max(table.c.id)).where(table.c.asset_key.in_(keys))
    return table.c.id.in_(ids.group_by(table.c.asset_key, *(table.c[name] for name in groups)))


def _runs_of_inputs(
    events: sql.Connection, assets: Collection[dg.AssetKey], latest: sql.ColumnElement[bool]
) -> Iterator[str]:
    """Dagster calls an asset unsynced if the materialization that it was made from is gone."""
    names = {key.to_string(): key.to_user_string() for key in assets}
    made = (EVENTS.c.dagster_event_type == _MATERIALIZATION) & EVENTS.c.asset_key.in_(names)
    every = sql.select(EVENTS.c.asset_key, EVENTS.c.partition, EVENTS.c.id, EVENTS.c.run_id).where(
        made
    )
    history: dict[str, dict[str | None, list[tuple[int, str]]]] = defaultdict(dict)
    for key, partition, number, run in events.execute(every.order_by(EVENTS.c.id)):
        history[names[key]].setdefault(partition, []).append((number, run))
    for partition, event in events.execute(
        sql.select(EVENTS.c.partition, EVENTS.c.event).where(made, latest)
    ):
        for name, pointer in _pointers(event):
            inputs = history[name]
            for earlier in [inputs[partition]] if partition in inputs else inputs.values():
                if count := bisect_right(earlier, pointer, key=lambda one: one[0]):
                    yield earlier[count - 1][1]


def _pointers(event: str) -> Iterator[tuple[str, int]]:
    """Each input of a materialization, and the id of the input's latest event at that time."""
    tags = json.loads(event)["dagster_event"]["event_specific_data"]["materialization"].get("tags")
    for tag, value in (tags or {}).items():
        if tag.startswith(INPUT_EVENT_POINTER_TAG_PREFIX) and value.isdigit():
            yield tag.removeprefix(f"{INPUT_EVENT_POINTER_TAG_PREFIX}/"), int(value)
