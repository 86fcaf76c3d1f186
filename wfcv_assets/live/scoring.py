"""The rows of `signals` for bars that the project has not scored."""

import numpy as np
import pandas as pd

from wfcv_assets.cv.signals import directions_of, nearer_threshold
from wfcv_assets.evaluation.positions import touch_times
from wfcv_assets.features.builtin import warm_up_rows
from wfcv_assets.ingest.rows import Rows
from wfcv_assets.live.given import refuse_bars
from wfcv_assets.live.inputs import Inputs
from wfcv_assets.live.rows import as_frame, cut, joined
from wfcv_assets.live.seams import STORE_IT
from wfcv_assets.live.stored import Stored
from wfcv_assets.market.sessions import instants_of
from wfcv_assets.targets.returns import compute_returns, is_tradable, within_hours

_BARS_TO_TELL_OPENS = 10
_NO_MODEL = (
    "is in a fold that has no model yet. A run makes one once it has seen the fold's first bar, "
    f"unless `wfcv status` calls the fold empty. {STORE_IT}"
)


def rows_read(stored: Stored) -> int:
    """How many bars before its own a row can depend on, users' functions aside."""
    barriers = stored.settings.outcome == "barrier"
    for_trades = stored.holding.memory + barriers * stored.settings.warm_up_rows(stored.bar_size)
    return max(warm_up_rows(stored.bar_size), for_trades)


def score(stored: Stored, own: Rows, recent: Rows, count: int, signals: Rows) -> Rows:
    """`signals`, and then the rows of the last `count` of the `recent` bars.

    `own` are all the bars that the project has not stored.
    """
    settings, dataset, bars = stored.settings, stored.dataset, as_frame(recent)
    has_row = np.ones(count, bool)
    if settings.hours:
        has_row = np.asarray(within_hours(bars.index[-count:], settings.hours, dataset.session))
    if has_row.any():
        new = cut(cut(recent, slice(-count, None)), has_row)
        refuse_bars(new["ts"] >= stored.fold_end, new, _NO_MODEL)
        inputs, rows = Inputs(stored, own, bars, count), len(new["ts"])
        last = bars.iloc[-count - _BARS_TO_TELL_OPENS :]
        tradable = is_tradable(last, stored.bar_size, settings, dataset.session, dataset.unit)
        new |= _predicted(stored, inputs.features()[has_row], inputs.events()[has_row]) | {
            "fold": np.full(rows, stored.fold, object),
            "contract": stored.contracts_at(new["ts"]),
            "tradable": tradable[-count:][has_row],
            "position": np.zeros(rows, np.int8),
            "passed_over": np.zeros(rows, bool),
        }
        signals = joined(signals, new)
    # Also on bars with no row, since a delayed entry may fall on one.
    return _with_positions(signals, stored, bars, count)


def _predicted(stored: Stored, features: pd.DataFrame, events: np.ndarray) -> Rows:
    model, predicted = stored.model, np.full(len(events), np.nan)
    if (asked := events != 0).any():
        predicted[asked] = model.predict(features[asked])
    levels = np.array([model.signal_threshold, model.short_signal_threshold])
    levels = levels[: len(stored.task.sides)]
    return {
        "prediction": predicted,
        "threshold": nearer_threshold(predicted, levels),
        "direction": directions_of(predicted, levels, stored.task, events),
    }


def _with_positions(signals: Rows, stored: Stored, bars: pd.DataFrame, count: int) -> Rows:
    """Those of the last `count` bars' rows, from the signals that can still bear on them."""
    signals = signals | {name: signals[name].copy() for name in ("position", "passed_over")}
    times = bars.index[-count - stored.holding.memory :]
    instants = instants_of(times)
    rows = slice(signals["ts"].searchsorted(instants[0]), None)
    places, live = instants.searchsorted(signals["ts"][rows]), cut(signals, rows)
    sides = np.zeros(len(times), np.int8)
    sides[places] = live["direction"] * (live["tradable"] & ~live["passed_over"])
    touched = None
    if stored.settings.outcome == "barrier" and sides[:-1].any():
        market = stored.dataset.session, stored.dataset.unit
        returns = compute_returns(bars, stored.bar_size, stored.settings, *market, last=len(times))
        touched = touch_times(returns.reindex(times))
    position, passed_over = stored.holding.follow(times, sides, touched)
    new = places >= len(times) - count
    live["position"][new] = position[places[new]]
    # Once flat, no trade that was entered matters any more, and its barriers need no finding.
    over = (position[-1] == 0) & (places + stored.holding.delay < len(times))
    live["passed_over"] |= passed_over[places] | over
    return signals
