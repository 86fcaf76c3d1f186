"""All that is known at one moment. Each step makes a new state, so a failed one changes nothing."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from wfcv_assets.ingest.resample import coarsen
from wfcv_assets.ingest.rows import Rows
from wfcv_assets.live import seams
from wfcv_assets.live.rows import BAR_COLUMNS, after, as_frame, cut, joined, rows_of_bars
from wfcv_assets.live.scoring import rows_read, score
from wfcv_assets.live.stored import Stored

_NONE = slice(0)


@dataclass(frozen=True)
class State:
    """What was given is kept until the project has stored it: at most one fold's bars."""

    stored: Stored
    bars: Rows  # of the dataset's size, after the stored ones
    waiting: Rows  # the finer bars of a resampled one that is not over
    times: Rows  # of both, as they were given
    labels: np.ndarray  # what the program has called their contract
    signals: Rows  # the last published rows, and those since
    scored_until: np.datetime64

    @classmethod
    def of(cls, stored: Stored) -> Self:
        found, last = stored.continuation, stored.last_signal
        waiting = {name: np.array(times, "M8[us]") for name, times in found.waiting_times.items()}
        waiting |= {name: np.array(values, float) for name, values in found.waiting_numbers.items()}
        first = stored.last_bars(stored.bars_after(last) + stored.holding.memory)["ts"][0]
        signals, no_bars = stored.signals_between(first, last), cut(waiting, _NONE)
        no_times = {name: no_bars[name] for name in ("ts", "known_at")}
        return cls(stored, no_bars, waiting, no_times, np.empty(0, object), signals, last)

    def upon(self, stored: Stored) -> Self:
        """On a newer version of the project. What that lacks is kept, if it still follows on."""
        state, then, now = self.of(stored), self.stored, stored
        if now.series != then.series or now.last_bar < then.last_bar:
            return state
        own = replace(self, stored=stored, bars=after(self.bars, stored.last_bar))
        if own._last("known_at") <= state._last("known_at"):
            return state
        times = after(self.times, stored.last_bar)
        return replace(state, bars=own.bars, waiting=self.waiting, times=times, labels=self.labels)

    def with_bars(self, given: Rows, size: pd.Timedelta, *, allow_holes: bool) -> Self:
        stored, is_fine = self.stored, size < self.stored.bar_size
        stored.refuse_the_holdout(given["ts"][-1])
        before = self._recent(rows_read(stored))
        is_old = given["ts"] <= before["ts"][-1]
        if is_fine:
            # Once their coarse bar is over, there is nothing to compare them with.
            given = cut(given, given["ts"] >= before["known_at"][-1])
            before = joined(before, self.waiting)
            is_old = given["ts"] <= before["ts"][-1]
        if is_old.any():
            old = cut(given, is_old)
            known = self.waiting if is_fine else self._bars_between(*old["ts"][[0, -1]])
            seams.refuse_revisions(old, known, stored.dataset.unit)
        if is_old.all():
            return self
        new, ended = cut(given, ~is_old), before["known_at"][-1]
        seams.refuse_odd_times(new, ended, size, stored.dataset.session)
        new = seams.continued(new, before, self.labels, stored)
        if not allow_holes:
            seams.refuse_holes(new, ended, size, stored)
        seams.refuse_volume_rolls(times := joined(self.times, new), size, stored)
        labels = np.array(list(dict.fromkeys([*self.labels, *new["label"]])), object)
        new, waiting = self._coarsened(new, size) if is_fine else (new, cut(self.waiting, _NONE))
        return replace(
            self, bars=joined(self.bars, new), waiting=waiting, times=times, labels=labels
        )

    def scored(self) -> Self:
        stored, until = self.stored, self.scored_until
        if not (count := stored.bars_after(until) + len(after(self.bars, until)["ts"])):
            return self
        recent = self._recent(count + rows_read(stored))
        signals = score(stored, self.bars, recent, count, self.signals)
        return replace(self, signals=signals, scored_until=recent["ts"][-1])

    def finished_by(self, given: Rows, size: pd.Timedelta, earlier: Self) -> np.ndarray:
        """The `ts` of the bars that these are, or that they bring to an end."""
        if size == self.stored.bar_size:
            return given["ts"]
        first, last = given["ts"][[0, -1]]
        near = self._bars_between(first - self.stored.bar_size.to_timedelta64(), last)
        ended = (near["known_at"] > first) & (near["known_at"] <= given["known_at"][-1])
        return np.union1d(near["ts"][ended], self.bars["ts"][len(earlier.bars["ts"]) :])

    def signals_at(self, times: np.ndarray) -> Rows:
        if not len(times):
            return cut(self.signals, _NONE)
        published = self.stored.last_signal
        rows = after(self.signals, max(published, times[0] - np.timedelta64(1, "us")))
        if times[0] <= published:
            rows = joined(self.stored.signals_between(times[0], times[-1]), rows)
        return cut(rows, np.isin(rows["ts"], times))

    @property
    def position(self) -> int:
        """On the last bar that is scored."""
        held = self.signals_at(np.array([self.scored_until]))["position"]
        return int(held[0]) if len(held) else 0

    def _last(self, column: str) -> np.datetime64:
        return joined(self._recent(1), self.waiting)[column][-1]

    def _recent(self, count: int) -> Rows:
        own = cut(self.bars, slice(-count, None))
        lacking = count - len(own["ts"])
        return joined(self.stored.last_bars(lacking), own) if lacking else own

    def _bars_between(self, first: np.datetime64, last: np.datetime64) -> Rows:
        own = cut(self.bars, (self.bars["ts"] >= first) & (self.bars["ts"] <= last))
        return joined(self.stored.bars_between(first, last), own)

    def _coarsened(self, new: Rows, size: pd.Timedelta) -> tuple[Rows, Rows]:
        """The coarse bars that are now over, and the fine ones that still wait."""
        fine, stored = joined(self.waiting, {name: new[name] for name in BAR_COLUMNS}), self.stored
        bars, _, waiting = coarsen(as_frame(fine), size, stored.bar_size, stored.dataset.session)
        return rows_of_bars(bars), cut(fine, slice(len(fine["ts"]) - waiting, None))
