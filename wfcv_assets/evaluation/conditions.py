"""The time of day and the volatility of each bar, and whether an edge belongs to one of them."""

from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Literal, NamedTuple, Self

import numpy as np
import pandas as pd

from wfcv_assets.evaluation.benchmark import Matched, Sample, excess_over_matched
from wfcv_assets.evaluation.ranking import mean
from wfcv_assets.evaluation.trades import Market
from wfcv_assets.market.prices import trailing_volatility

SourceKind = Literal["time of day", "volatility", "time of day and volatility"]

# Finer at the ends, where signals gather.
_PERCENTILES = (0, 5, 10, 20, 40, 60, 80, 90, 95, 97, 99, 100)
_BANDS = len(_PERCENTILES)  # the last is for bars whose volatility is not known yet
_VOLATILITY_BARS = 30
_QUANTILE_ROWS = 200_000
_DAY_MINUTES, _SLOT_MINUTES = 24 * 60, 30
_SLOTS = _DAY_MINUTES // _SLOT_MINUTES
_MOSTLY = 2 / 3
_SHARE_DESCRIBED = 0.95


class Source(NamedTuple):
    """What an edge belongs to, and `where` in it the signals lie: "09:00 to 10:00 UTC".

    `matched` compares them with bars that are alike in that respect.
    """

    kind: SourceKind
    where: str
    matched: Matched


@dataclass(frozen=True, eq=False)
class Conditions:
    """Each bar's half hour on each clock, the exchange's first, and its band of volatility."""

    slots: dict[str, np.ndarray]
    band: np.ndarray
    bar_minutes: int

    @classmethod
    def of(cls, market: Market, rows: np.ndarray, zone: str) -> Self:
        minutes = market.bar_size // pd.Timedelta(minutes=1)
        # Much of the world does not follow the exchange's summer time.
        zones = (zone, "UTC") if minutes < _DAY_MINUTES else ()
        band = _bands(trailing_volatility(market.closes, _VOLATILITY_BARS, market.unit)[rows])
        return cls({name: _slots(market.index, name)[rows] for name in zones}, band, minutes)

    @property
    def cells(self) -> np.ndarray:
        """Bars match if they have the same half hour at the exchange, and the same band."""
        return next(iter(self.slots.values()), 0) * _BANDS + self.band.astype(np.int16)

    def usual_sizes(self, sample: Sample) -> np.ndarray:
        """The mean size of a return in each bar's band, times a factor for its half hour.

        Odd blocks take theirs from even ones, and the reverse, or a crash would discount itself.
        """
        sizes = np.abs(sample.returns - mean(sample.returns))
        average = mean(sizes) or 1.0  # one such bar joins each group, so that none is empty
        fitted, usual = np.full((2, len(sizes)), average)
        odd = sample.blocks.block % 2
        for group in (self.band, *islice(self.slots.values(), 1)):
            own = 2 * group + odd
            found, expected = (np.bincount(own, of, 2 * _SLOTS) + average for of in (sizes, fitted))
            fitted *= (found / expected)[own]
            usual *= (found / expected)[own ^ 1]
        return usual

    def source_of(self, sample: Sample, excess: float, in_cells: Matched) -> Source | None:
        """What all but decides the signals, or else earns most of `excess` without them."""
        signal, match = sample.direction != 0, partial(excess_over_matched, sample)
        single = [
            Source("time of day", self._hours(slots[signal], zone), match(slots))
            for zone, slots in self.slots.items()
        ]
        single.append(Source("volatility", _levels(self.band[signal]), match(self.band)))
        single.sort(key=lambda source: -source.matched.explained)
        both = Source("time of day and volatility", "", in_cells)
        return next((one for one in (*single, both) if _accounts_for(one.matched, excess)), None)

    def _hours(self, slots: np.ndarray, zone: str) -> str:
        """The shortest part of the day, which may span midnight, that holds most signals."""
        counts = np.bincount(slots, minlength=_SLOTS)
        sums = np.append(0, np.tile(counts, 2).cumsum())
        stops = sums.searchsorted(sums[: len(counts)] + _SHARE_DESCRIBED * len(slots))
        first = np.argmin(stops - np.arange(len(counts)))
        overhang = max(self.bar_minutes - _SLOT_MINUTES, 0)
        bounds = first * _SLOT_MINUTES, stops[first] * _SLOT_MINUTES + overhang
        start, end = (f"{minute // 60 % 24:02}:{minute % 60:02}" for minute in bounds)
        return f"{start} to {end} {zone}" if bounds[1] - bounds[0] < 0.7 * _DAY_MINUTES else ""


def _accounts_for(matched: Matched, excess: float) -> bool:
    little_left = matched.excess.mean < excess / 2 and not matched.excess.interval()[0] > 0
    return matched.explained > _MOSTLY or little_left


def _slots(times: pd.DatetimeIndex, zone: str) -> np.ndarray:
    minutes = times.tz_convert(zone).tz_localize(None).to_numpy("M8[m]").view(np.int64)
    return (minutes % _DAY_MINUTES // _SLOT_MINUTES).astype(np.int16)


def _bands(volatility: np.ndarray) -> np.ndarray:
    sample = volatility[:: 1 + len(volatility) // _QUANTILE_ROWS]
    sample, band = sample[~np.isnan(sample)], np.zeros(len(volatility), np.int8)
    for edge in np.percentile(sample, _PERCENTILES[1:-1]) if len(sample) else ():
        band += volatility > edge
    band[np.isnan(volatility)] = _BANDS - 1
    return band


def _levels(bands: np.ndarray) -> str:
    known, tail = bands[bands < _BANDS - 1], (1 - _SHARE_DESCRIBED) / 2
    if not len(known):
        return ""
    first, last = np.quantile(known, [tail, 1 - tail], method="nearest")
    low, high = _PERCENTILES[first], _PERCENTILES[last + 1]
    if high - low > 70:
        return ""
    if high == 100:
        return f"the busiest {100 - low}% of bars"
    return f"percentiles {low} to {high}" if low else f"the calmest {high}% of bars"
