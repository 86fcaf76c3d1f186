"""Whether an experiment's signals keep coming, by the market's hours."""

from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

import pandas as pd

from wfcv_assets.market.schedule import Schedule
from wfcv_assets.store import logs
from wfcv_assets.store.plan import Plan
from wfcv_assets.validation import describe_duration, parse_duration

_BARS_ALLOWED, _LEAST_LIMIT = 2, timedelta(minutes=5)


class Freshness:
    """Of a plan whose bars are stored. Its last published row has this `ts` and `known_at`."""

    def __init__(self, plan: Plan, ts: datetime, known_at: datetime) -> None:
        self._plan, self._known_at, self._now = plan, pd.Timestamp(known_at), logs.now()
        bars, hours = plan.dataset.bars.manifest, plan.settings.canonical("returns")["hours"]
        self._bar_size = bars.bar_size
        self._schedule = Schedule(plan.session, bars.bar_size, pd.Timestamp(ts), hours, bars.pauses)

    def between(self, start: datetime, end: datetime) -> timedelta:
        """In market time."""
        return self._schedule.between(pd.Timestamp(start), pd.Timestamp(end))

    @cached_property
    def age(self) -> timedelta:
        """The market time since the last signal was known."""
        return self.between(self._known_at, self._now)

    @cached_property
    def limit(self) -> timedelta:
        if stated := self._plan.settings.max_age:
            return parse_duration(stated)
        return max(_BARS_ALLOWED * min(self._bar_size, self._plan.session.length), _LEAST_LIMIT)

    @cached_property
    def is_live(self) -> bool:
        """Whether more signals are expected: the settings say so, or one has come in good time."""
        if self._plan.dataset.is_sealed_at(self._now):
            return False
        if (stated := self._plan.settings.max_age) is not None:
            return bool(stated)
        issued = self._issued
        prompt = issued["issued_at"][issued["issued_at"] - issued["known_at"] <= self.limit]
        # Any download of daily bars ends with a recent one, so it takes a second to tell a feed.
        return prompt.nunique() > self._schedule.is_daily

    @cached_property
    def stall(self) -> str | None:
        """Why signals have stopped, if they have. It stays the same as time passes."""
        plan, limit = self._plan, describe_duration(self.limit)
        if plan.settings.max_age is False:
            return None
        overdue = self.is_live and self.age > self.limit
        if plan.waiting and (overdue or self._waited > self.limit):
            return " ".join(
                [f"An input has stalled, by over {limit} of market time.", *plan.waiting]
            )
        if not overdue:
            return None
        cause = (
            f"The feed of {plan.dataset.name} has stalled"
            if plan.current
            else "Updates have stalled"
        )
        return (
            f"{cause}: the last signal was known at {self._known_at:%Y-%m-%d %H:%M} UTC, over "
            f"{limit} of market time ago. If that is normal, set `max_age`."
        )

    def facts(self) -> dict[str, Any]:
        """Its keys of the status."""
        return {
            "live": self.is_live,
            "stalled": self.stall,
            "market_age_seconds": _seconds(self.age),
            "max_age_seconds": _seconds(self.limit) if self.is_live else None,
        } | (self._delays() if len(self._issued) else {})

    @cached_property
    def _issued(self) -> pd.DataFrame:
        return recently_issued(self._plan)

    @property
    def _waited(self) -> timedelta:
        """How far the bars have run ahead of a late input. This needs no clock."""
        scored = min(one.known_until for one in self._plan.brought if one.known_until)
        last = self._plan.dataset.bars.last + self._bar_size
        return self.between(scored, last)

    def _delays(self) -> dict[str, float | None]:
        """How long after its bar closed, and after its data came, the last row was issued."""
        known_at, issued_at = self._issued[["known_at", "issued_at"]].iloc[-1]
        times = (path.stat().st_mtime for path in self._plan.watched_files if path.exists())
        written = pd.Timestamp(max(times, default=0), unit="s", tz="UTC")
        return {
            "delay_seconds": _seconds(issued_at - known_at),
            "publish_seconds": _seconds(issued_at - written) if written <= issued_at else None,
        }


def recently_issued(plan: Plan) -> pd.DataFrame:
    """The last two folds of its log, which may hold years."""
    log = plan.issued
    parts = [logs.Log(log.folder, path.stem, "issued").rows for path in log.paths[-2:]]
    return pd.concat(found) if (found := [part for part in parts if len(part)]) else log.rows


def _seconds(length: timedelta) -> float:
    return round(length.total_seconds(), 1)
