"""Judge any signals on bars, for `wfcv.evaluate` and for an experiment's report alike."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from pydantic import Field

from wfcv_assets.errors import WfcvError, listing
from wfcv_assets.evaluation.earnings import Earnings, measure_earnings
from wfcv_assets.evaluation.events import EventChoice, compare_with_every_event, describe_choice
from wfcv_assets.evaluation.gains import Gains
from wfcv_assets.evaluation.series import SessionSeries
from wfcv_assets.evaluation.stamp import BarsStamp
from wfcv_assets.evaluation.tidy import tidy
from wfcv_assets.evaluation.trades import Market
from wfcv_assets.evaluation.trials import Trials
from wfcv_assets.evaluation.verdict import Verdict, reach_verdict
from wfcv_assets.market.prices import ReturnUnit, indexed_by_time
from wfcv_assets.market.sessions import Session, instants_of
from wfcv_assets.validation import Settings


class Terms(Settings):
    """The terms on which signals are judged."""

    horizon: str
    trials: int = Field(ge=1)
    entry_delay: int = Field(ge=0, le=100_000)
    session: Session
    unit: ReturnUnit

    def market(self, bars: pd.DataFrame | pd.Series) -> Market:
        return Market.of(bars, self.horizon, self.session, self.unit)


@dataclass(frozen=True, eq=False)
class Judgement:
    """A verdict on signals, and the numbers behind it. `pooled` holds them by name."""

    earnings: Earnings
    choice: EventChoice | None
    trials: Trials
    terms: Terms
    bar_size: pd.Timedelta
    first: pd.Timestamp
    last: pd.Timestamp
    bars: BarsStamp

    @classmethod
    def of(
        cls,
        direction: pd.Series,
        bars: pd.DataFrame | pd.Series,
        terms: Terms,
        events: pd.Series | None = None,
    ) -> Self:
        return cls.on(terms.market(bars), checked_signals(direction), terms, events)

    @classmethod
    def on(
        cls, market: Market, signals: pd.Series, terms: Terms, events: pd.Series | None = None
    ) -> Self:
        """The same, from prepared bars and `checked_signals`. `events` are a rule's sides."""
        rows, sides = _on_bars(signals, market.times)
        held = terms.session.timezone, terms.entry_delay
        earnings = measure_earnings(market, rows, sides, *held)
        choice = None
        if events is not None:
            choice = compare_with_every_event(market, rows, sides, checked_signals(events), *held)
        first, last = market.index[rows[[0, -1]]].tz_convert(terms.session.timezone)
        trials = Trials(terms.trials, terms.trials)
        return cls(
            earnings, choice, trials, terms, market.bar_size, first, last, BarsStamp.of(market)
        )

    def allowing_for(self, trials: Trials) -> Self:
        """The same measurements, in a verdict that allows for these trials instead."""
        return replace(self, trials=trials)

    @cached_property
    def verdict(self) -> Verdict:
        verdict = reach_verdict(self._tested, self.earnings.source, self.terms.unit)
        if not self.choice:
            return verdict
        chose = describe_choice(self._tested, self.terms.unit)
        return replace(verdict, reasons=(*verdict.reasons, chose))

    @cached_property
    def pooled(self) -> dict[str, float]:
        return self._tested | {"edge": float(self.edge)}

    @cached_property
    def _tested(self) -> dict[str, float]:
        excess, trials = self.earnings.excess, self.trials
        low, high = excess.interval(trials.effective)
        tested = self.earnings.pooled | {
            "excess_return_error": excess.error,
            "excess_return_corrected_low": low,
            "excess_return_corrected_high": high,
            "p_value": excess.p_value(),
            "p_value_corrected": excess.p_value(trials.effective),
            "trials": trials.count,
            "effective_trials": trials.effective,
        }
        tested |= self.choice.metrics(trials.count) if self.choice else {}
        return {name: float(value) for name, value in tested.items()}

    @property
    def edge(self) -> bool:
        return self.verdict.edge

    @property
    def headline(self) -> str:
        return self.verdict.headline

    @property
    def series(self) -> SessionSeries:
        return self.earnings.series

    @cached_property
    def gains(self) -> Gains:
        return Gains.of(
            self.earnings, self.terms.session, pd.DatetimeIndex([self.first, self.last])
        )

    @cached_property
    def metrics(self) -> pd.DataFrame:
        """Rows of `fold` (null here), `metric`, `item` and `value`, as in an experiment's table."""
        decay = self.earnings.decay.drop(columns="delay")
        parts = [
            tidy(pd.DataFrame([self.pooled])),
            tidy(decay, item=decay.index),
            self.gains.metrics,
        ]
        return pd.concat(parts, ignore_index=True)

    @cached_property
    def curve(self) -> pd.DataFrame:
        """The running total of the signals' returns, by day."""
        first, last = instants_of(pd.DatetimeIndex([self.first, self.last])).astype("M8[D]")
        days = np.arange(first, last + 2)
        signals = self.earnings.signals[["signal_return", "excess_return"]]
        # A day's signals count from the midnight after it, so that the curve starts at zero.
        day = days.searchsorted(instants_of(signals.index).astype("M8[D]")) + 1
        totals = {name: np.bincount(day, values, len(days)) for name, values in signals.items()}
        return pd.DataFrame(totals, index=days).cumsum(skipna=False)


def checked_signals(direction: pd.Series) -> pd.Series:
    """The values of `direction` that are not null, in order on a UTC index."""
    if not isinstance(direction, pd.Series):
        raise WfcvError('`direction` must be a series on `ts`: table.set_index("ts")["direction"].')
    given = indexed_by_time(direction.to_frame("direction"), "signals")["direction"].dropna()
    if given.empty:
        raise WfcvError("`direction` is empty, or all null.")
    if len(wrong := [value for value in given.unique() if value not in (-1, 0, 1)]):
        raise WfcvError(f"`direction` must be +1, 0, -1 or booleans, not {listing(wrong, 3)}.")
    return given


def _on_bars(given: pd.Series, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows of the bars that the signals span, and the direction at each."""
    stamps = instants_of(given.index)
    rows = np.minimum(times.searchsorted(stamps), len(times) - 1)
    if (strays := times[rows] != stamps).any():
        raise WfcvError(
            f"`direction` has times at which no bar opens: {listing(given.index[strays], 2)}. "
            "Put each signal on the `ts` of the bar whose close gave it."
        )
    sides = np.zeros(len(times), np.int8)
    sides[rows] = given.to_numpy(np.int8)
    # To stop a list of signals at its last would leave out the rise that ended the last dip.
    signals_alone = sides[rows].all() and len(rows) <= rows[-1] - rows[0]
    spanned = np.arange(rows[0], len(times) if signals_alone else rows[-1] + 1, dtype=np.int32)
    return spanned, sides[spanned]
