"""Dagster's own setting for ticks counts in days, and by default keeps most of them for ever."""

from collections.abc import Collection

import dagster as dg
from dagster._core.scheduler.instigation import TickStatus

RECENT_TICKS = 100  # of each sensor, for each way that a tick can end


def trim_ticks(instance: dg.DagsterInstance, location: str, sensors: Collection[str]) -> None:
    """Keep the recent ticks of these sensors of one code location."""
    for sensor in instance.all_instigator_state():
        if sensor.instigator_name in sensors and sensor.origin.location_name == location:
            ids = sensor.instigator_origin_id, sensor.selector_id
            for status in TickStatus:
                ticks = instance.get_ticks(*ids, limit=RECENT_TICKS, statuses=[status])
                if len(ticks) == RECENT_TICKS:
                    instance.purge_ticks(*ids, ticks[-1].timestamp, [status])
