"""What the signals earned, and how sure that is. Returns are signed: a short gains on a fall."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from wfcv_assets.evaluation.benchmark import excess_over_like_bars
from wfcv_assets.evaluation.blocks import Blocks, Estimate, effective_count
from wfcv_assets.evaluation.evidence import Evidence
from wfcv_assets.evaluation.ranking import mean, share


@dataclass(frozen=True, eq=False)
class Earnings:
    """`prompt` enters at the signal's own close, and all else one bar late.

    `move_size` is the size of the move after a signal over that after any bar, less one.
    `signals` has a row for each signal with a late return: ts, fold, late_return, excess_return.
    """

    prompt: Estimate
    late: Estimate
    excess: Estimate
    per_trade: Estimate
    move_size: Estimate
    benchmark_signal_share: float
    trades: int
    effective_blocks: float
    block_sessions: int
    signals: pd.DataFrame


def measure_earnings(evidence: Evidence) -> Earnings:
    times, ends = evidence.instants("ts"), evidence.instants("late_end")
    days, opened, _ = evidence.session.locate(pd.DatetimeIndex(evidence.oos["ts"]))
    blocks, since_open = Blocks.lay(times, ends, days), times - opened
    del days, opened  # 200 MB on a decade of small bars

    fired, direction = evidence.oos["signal"].to_numpy(bool), evidence.task.direction
    late = direction * evidence.numbers("late_return")
    judged = fired & ~np.isnan(late)
    excess = excess_over_like_bars(late, judged, evidence.numbers("volatility"), since_open, blocks)
    rows = np.flatnonzero(judged)
    traded = np.zeros_like(judged)
    traded[rows[non_overlapping(evidence.instants("known_at")[rows], ends[rows])]] = True
    prompt = direction * evidence.numbers("forward_return")
    signals = evidence.oos[["ts", "fold"]].iloc[rows]
    return Earnings(
        prompt=blocks.mean_of(prompt, fired & ~np.isnan(prompt)),
        late=blocks.mean_of(late, judged),
        excess=excess.estimate,
        per_trade=blocks.mean_of(late, traded),
        move_size=_move_size(late, judged, blocks),
        benchmark_signal_share=excess.signal_share,
        trades=int(traded.sum()),
        effective_blocks=effective_count(blocks.sums(judged)),
        block_sessions=blocks.sessions,
        signals=signals.assign(late_return=late[rows], excess_return=excess.per_signal),
    )


def non_overlapping(starts: np.ndarray, ends: np.ndarray) -> list[int]:
    """The signals taken by someone who holds one position at a time."""
    next_free = starts.searchsorted(ends).tolist()
    taken, row = [], 0
    while row < len(next_free):
        taken.append(row)
        row = max(next_free[row], row + 1)
    return taken


def _move_size(returns: np.ndarray, signal: np.ndarray, blocks: Blocks) -> Estimate:
    sizes = np.abs(returns)
    sizes *= share(1, mean(sizes[~np.isnan(sizes)]))
    sizes -= 1
    return blocks.mean_of(sizes, signal)
