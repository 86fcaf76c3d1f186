"""What signals earned, and how sure that is. Returns are signed: a short gains on a fall."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from wfcv_assets.evaluation.benchmark import Sample, excess_in_parts, excess_over_matched
from wfcv_assets.evaluation.blocks import Blocks, Estimate, effective_count
from wfcv_assets.evaluation.conditions import Conditions, Source
from wfcv_assets.evaluation.ranking import mean, share
from wfcv_assets.evaluation.series import SessionSeries
from wfcv_assets.evaluation.trades import Market, non_overlapping
from wfcv_assets.evaluation.waiting import bars_to_wait
from wfcv_assets.evaluation.wording import counted


@dataclass(frozen=True, eq=False)
class Earnings:
    """`pooled` holds metrics by name, and `decay` those of each further delay of the entry.

    `signals` has the signal, late and excess return of each signal that was judged, on `ts`,
    and `blocks` says where each lies.
    `source` is what the excess belongs to, if it is above zero and not the signals' own.
    `volatility` is that of a trade after any bar.
    """

    pooled: dict[str, float]
    excess: Estimate
    series: SessionSeries
    volatility: float
    decay: pd.DataFrame
    signals: pd.DataFrame
    blocks: Blocks
    source: Source | None


def measure_earnings(
    market: Market, rows: np.ndarray, direction: np.ndarray, zone: str, entry_delay: int
) -> Earnings:
    """`direction` is +1, 0 or -1 for each of `rows`, which are consecutive bars of `market`."""
    longs, shorts = (int(np.sum(direction == side)) for side in (1, -1))
    stale = market.stale_after(rows) & (entry_delay == 0)
    delay = np.maximum(bars_to_wait(market, rows, direction), np.int32(entry_delay))
    known, sample = _sample(market, rows, delay, direction)
    conditions = Conditions.of(market, rows[known], zone)
    excess, series = _excess(market, rows[known], sample, conditions)
    matched = excess_over_matched(sample, conditions.cells)

    judged = np.flatnonzero(known & (direction != 0))
    fired, sides, blocks = rows[judged], direction[judged], sample.blocks[sample.direction != 0]
    trades = market.trades(fired, delay[judged])
    gains, taken = sides * trades.returns, np.array(non_overlapping(*trades[:2]), int)

    def entered(delay: int, *, at_close: bool = False) -> Estimate:
        later = market.trades(fired, delay, at_close=at_close)
        return blocks.mean_of(sides * later.returns)

    late = sides * market.trades(fired, max(entry_delay, 1), at_close=True).returns
    size = blocks.mean_of(np.abs(gains) * share(1, mean(np.abs(sample.returns))) - 1)
    pooled = {
        "signals": longs + shorts,
        "long_signals": longs,
        "short_signals": shorts,
        **entered(0, at_close=True).metrics("prompt_return"),
        **blocks.mean_of(gains).metrics("signal_return"),
        **blocks.mean_of(late).metrics("late_return"),
        **excess.metrics("excess_return"),
        **matched.excess.metrics("matched_excess_return"),
        **blocks[taken].mean_of(gains[taken]).metrics("break_even_cost"),
        **size._replace(mean=1 + size.mean).metrics("move_ratio"),
        "benchmark_signal_share": matched.signal_share,
        "stale_open_share": mean(stale[judged]),
        "waiting_share": mean(delay[judged] > entry_delay),
        "hit_rate": mean(gains > 0),
        "trades": len(taken),
        "effective_blocks": effective_count(blocks.sums()),
        "block_sessions": blocks.sessions,
    }
    delays = [0, *(2**power for power in range(market.horizon.bars.bit_length() + 2))]
    decay = [{"delay": n} | entered(entry_delay + n).metrics("delayed_return") for n in delays]
    # Each signal gives up the drift, to the extent that makes their mean the estimate.
    beyond_drift = gains - sides * mean(sample.returns)
    excesses = beyond_drift - mean(beyond_drift) + excess.mean
    each = {"signal_return": gains, "late_return": late, "excess_return": excesses}
    gained = excess.interval()[0] > 0
    return Earnings(
        pooled=pooled,
        excess=excess,
        series=series,
        volatility=np.sqrt(mean(np.square(sample.returns))),
        decay=pd.DataFrame(decay, index=[counted(delay, "bar") for delay in delays]),
        signals=pd.DataFrame(each, index=market.index[fired]),
        blocks=blocks,
        source=conditions.source_of(sample, excess.mean, matched) if gained else None,
    )


def _excess(
    market: Market, rows: np.ndarray, sample: Sample, conditions: Conditions
) -> tuple[Estimate, SessionSeries]:
    session, usual = market.sessions[rows], conditions.usual_sizes(sample)
    excess, gain, size = excess_in_parts(sample, conditions.cells, usual, session)
    firsts = np.flatnonzero((np.diff(session, prepend=-1) > 0) & (excess.error > 0))
    kept, block = session[firsts], sample.blocks.block[firsts].astype(np.int64)
    return excess, SessionSeries(market.days[kept], block, gain[kept], size[kept])


def _sample(
    market: Market, rows: np.ndarray, delay: np.ndarray, direction: np.ndarray
) -> tuple[np.ndarray, Sample]:
    """Which of `rows` have a trade whose return is known, and those trades."""
    _, last, returns = market.trades(rows, delay)
    known = ~np.isnan(returns)
    blocks = Blocks.lay(market.sessions, rows[known], last[known])
    return known, Sample(direction[known], returns[known], blocks)
