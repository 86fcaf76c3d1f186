"""Whether a model that chooses among a rule's events did better than taking them all."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from wfcv_assets.errors import WfcvError
from wfcv_assets.evaluation.benchmark import Sample, excess_over_drift
from wfcv_assets.evaluation.blocks import (
    LEAST_BLOCKS,
    LEAST_TRADES,
    Blocks,
    Estimate,
    effective_count,
)
from wfcv_assets.evaluation.conditions import Conditions
from wfcv_assets.evaluation.evidence import Evidence
from wfcv_assets.evaluation.ranking import mean
from wfcv_assets.evaluation.trades import Market, non_overlapping
from wfcv_assets.evaluation.waiting import bars_to_wait
from wfcv_assets.evaluation.wording import amount, counted, interval, percent
from wfcv_assets.market.prices import ReturnUnit


class EventChoice(NamedTuple):
    """What taking only some events added to the return of each."""

    pooled: dict[str, float]
    gain: Estimate

    def metrics(self, trials: int) -> dict[str, float]:
        """Trials count in full, since their series tell only how alike their excesses are."""
        low, high = self.gain.interval(trials)
        return self.pooled | {
            **self.gain.metrics("choice_gain"),
            "choice_gain_corrected_low": low,
            "choice_gain_corrected_high": high,
            "choice_p_value_corrected": self.gain.p_value(trials),
            "beat_every_event": float(low > 0),
        }


def as_asked(evidence: Evidence) -> Evidence:
    """With outcomes and returns as the model was asked about them: of events, on their side."""
    oos = evidence.task.as_asked(evidence.oos)
    if evidence.task.side == "rule":
        oos = oos.assign(forward_return=oos["forward_return"] * oos["event"])
    return replace(evidence, oos=oos)


def sides_of_events(evidence: Evidence) -> pd.Series | None:
    """The side on which each event would be taken, if there are events and they have one."""
    if "event" not in evidence.oos or (task := evidence.task).side == "both":
        return None
    events = evidence.oos["event"].set_axis(evidence.oos["ts"])
    return events if task.side == "rule" else task.direction * events.abs()


def compare_with_every_event(
    market: Market,
    rows: np.ndarray,
    direction: np.ndarray,
    rule: pd.Series,
    zone: str,
    entry_delay: int,
) -> EventChoice:
    """`direction` is that of each of the consecutive `rows`, and `rule` has the events' sides.

    The events stand to the taken ones as all bars do to signals, so the verdict's own test serves.
    Their gains are net of the market's drift, or taking the longs of a rising market would win.
    """
    sides, taken = rule.reindex(market.index[rows], fill_value=0).to_numpy(np.int8), abs(direction)
    if (strays := rows[direction != taken * sides]).size:
        raise WfcvError(
            f"The signal at {market.index[strays[0]]} is not one of the `events`, on its side. "
            "Give the rule's side: +1 or -1, and else 0."
        )
    delay = np.maximum(bars_to_wait(market, rows, sides), np.int32(entry_delay))
    first, last, returns = market.trades(rows, delay)
    known = ~np.isnan(returns)
    events = np.flatnonzero(known & (sides != 0))
    gains, chosen = sides[events] * (returns[events] - mean(returns[known])), taken[events]
    blocks = Blocks.lay(market.sessions, rows[events], last[events])
    enough = all(
        len(non_overlapping(first[events[part]], last[events[part]])) >= LEAST_TRADES
        and effective_count(blocks[part].sums()) >= LEAST_BLOCKS
        for part in (chosen == 1, chosen == 0)
    )
    gain = Estimate()
    if enough:
        cells = Conditions.of(market, rows[events], zone).cells
        slope = excess_over_drift(Sample(chosen, gains, blocks), cells, np.ones(len(events)))
        # The slope is against the events that were left out; all of them include the taken.
        gain = slope.scaled(1 - mean(chosen))
    pooled = {
        "events": float(np.count_nonzero(sides)),
        "events_taken_share": mean(taken[sides != 0]),
        "every_event_return": mean(gains),
    }
    return EventChoice(pooled, gain)


def describe_choice(pooled: Mapping[str, float], unit: ReturnUnit) -> str:
    if not pooled["events"]:
        return "The rule found no event in this period."
    took = f"{percent(pooled['events_taken_share'], 0)} of {counted(pooled['events'], 'event')}"
    if np.isnan(pooled["choice_gain_low"]):
        return (
            f"The model took {took}: too few were taken, or left out, to tell whether it beat "
            "taking every event."
        )
    outcome = "was not shown to beat"
    if pooled["choice_gain_corrected_low"] > 0:
        outcome = "beat"
    elif pooled["choice_gain_corrected_high"] < 0:
        outcome = "did worse than"
    allowing = ", allowing for the settings tried" * (pooled["trials"] > 1)
    return (
        f"The model {outcome} taking every event. It took {took}, which changed what one earned "
        f"by {amount(pooled['choice_gain'], unit)} (95% interval "
        f"{interval(pooled, 'choice_gain_corrected', unit)}{allowing}); the rule alone earned "
        f"{amount(pooled['every_event_return'], unit)} over the drift."
    )
