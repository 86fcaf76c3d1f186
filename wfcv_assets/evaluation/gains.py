"""When the signals made their money: by year, early against recent, or in any other groups."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from wfcv_assets.evaluation.blocks import LEAST_BLOCKS, Blocks, Estimate, effective_count
from wfcv_assets.evaluation.earnings import Earnings
from wfcv_assets.evaluation.tidy import tidy
from wfcv_assets.market.sessions import Session

HALVES = ("early", "recent")


def gains_by(signals: pd.DataFrame, groups: Any, names: Any) -> pd.DataFrame:
    """A row for each of `names`, given the group of each of `Earnings.signals`."""
    grouped = signals.groupby(np.asarray(groups))
    totals = grouped[["signal_return", "excess_return"]].sum(skipna=False).add_suffix("_total")
    sums = totals.assign(judged_signals=grouped.size()).reindex(names, fill_value=0)
    return sums.join(grouped.mean()).astype(float)


@dataclass(frozen=True, eq=False)
class Gains:
    """The `halves` are of the calendar, and the recent one begins with the session `middle`.

    `change` is what a recent signal earned less an early one.
    """

    years: pd.DataFrame
    halves: pd.DataFrame
    middle: np.datetime64
    change: Estimate

    @classmethod
    def of(cls, earnings: Earnings, session: Session, period: pd.DatetimeIndex) -> Self:
        """`period` holds the first and the last bar. A signal belongs to its bar's session."""
        signals, (first, last) = earnings.signals, session.locate(period).day
        days, middle = session.locate(signals.index).day, first + (last - first + 1) // 2
        calendar = np.arange(first.astype("M8[Y]"), last.astype("M8[Y]") + 1)
        years = gains_by(signals, days.astype("M8[Y]").astype(int), calendar.astype(int))
        recent, returns = days >= middle, signals["signal_return"].to_numpy()
        early, late = (_mean(returns[half], earnings.blocks[half]) for half in (~recent, recent))
        bounds = pd.DataFrame([one.metrics("signal_return") for one in (early, late)])
        halves = gains_by(signals, recent.astype(int), [0, 1]).assign(**bounds)
        error, freedom = np.hypot(early.error, late.error), np.minimum(early.freedom, late.freedom)
        change = Estimate(late.mean - early.mean, error, freedom)
        return cls(years.set_axis(calendar.astype(str)), halves.set_axis(HALVES), middle, change)

    @property
    def metrics(self) -> pd.DataFrame:
        """Under names of their own, so that no reader takes one for a pooled number."""
        tables = (self.years.add_prefix("year_"), self.halves.add_prefix("half_"))
        change = tidy(pd.DataFrame([self.change.metrics("recent_less_early")]))
        return pd.concat([*(tidy(one, item=one.index) for one in tables), change])


def _mean(returns: np.ndarray, blocks: Blocks) -> Estimate:
    """With no error, on fewer blocks than a verdict needs."""
    found = blocks.mean_of(returns)
    return found if effective_count(blocks.sums()) >= LEAST_BLOCKS else Estimate(found.mean)
