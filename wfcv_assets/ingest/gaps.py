"""How far each bar opens from the last close, against what the sessions before made usual."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from wfcv_assets.ingest.rows import Rows, rows_above, run_of, run_starts, ticks, usual

_HOUR = np.timedelta64(1, "h")
_FEW_QUIET_BARS = np.timedelta64(10, "m")
_TIMES_THE_USUAL_GAP = 10
# The rest are in units of an hour's usual move.
_SMALLEST_JUMP = 0.6
_LARGE = 2.5
_USUAL_GAP_THAT_HIDES_ROLLS = 0.7


@dataclass(frozen=True)
class Gaps:
    """A value for each bar. Where a file has no open, the gap is the bar's whole move."""

    gap: np.ndarray
    after_pause: np.ndarray
    after_weekend: np.ndarray
    notable: np.ndarray  # the gap is a good part of an hour's usual move, as all below imply
    jumps: np.ndarray  # and far beyond the usual gap
    large: np.ndarray  # and would matter to a label
    lasts: np.ndarray  # neither this close takes it back, nor does it take back the last
    sudden: np.ndarray  # the bar moved much further by itself, as it does on news
    why_hidden: str | None  # why these bars cannot tell a roll's gap from the market's move

    @classmethod
    def of(cls, rows: Rows, size: np.timedelta64, *, in_points: bool) -> Self:
        opening, close, days, has_open = (rows[n] for n in ("open", "close", "session", "has_open"))
        starts = run_starts(days)
        counts = np.diff(starts, append=len(close))

        def change(start: np.ndarray, end: np.ndarray) -> np.ndarray:
            return end - start if in_points else end / start - 1

        def share(marks: np.ndarray) -> float:
            return np.count_nonzero(marks) / len(marks)

        last = np.append(opening[0], close[:-1])
        gap, move = change(last, opening), np.abs(change(last, close))
        width = np.abs(gap)
        moves = np.add.reduceat(move, starts) / counts * np.sqrt(_HOUR / size)
        hourly = usual(moves)
        lately = np.maximum(hourly, np.roll(moves, 1))  # a crash outruns the median
        stress = np.fmax(lately / np.where(hourly > 0, 2 * hourly, np.inf), 1)
        within = (np.add.reduceat(width, starts) - width[starts]) / np.maximum(counts - 1, 1)
        floor = np.maximum(_TIMES_THE_USUAL_GAP * usual(within), _SMALLEST_JUMP * hourly)
        # Prices move while the market is closed, and further over a weekend.
        rested = np.diff(days[starts], prepend=days[0]) > np.timedelta64(1, "D")
        at_open = floor.copy()
        for kind in (rested, ~rested):
            usually = usual(width[starts[kind]], least=3) * stress[kind]
            at_open[kind] = np.maximum(floor[kind], _TIMES_THE_USUAL_GAP * usually)
        longest_step = (size + _FEW_QUIET_BARS) // np.timedelta64(1, "us")
        after_pause = np.append(True, np.diff(ticks(rows["ts"])) > longest_step)
        after_weekend = np.zeros_like(after_pause)
        after_pause[starts], after_weekend[starts] = True, rested
        overnight = width[starts] > _USUAL_GAP_THAT_HIDES_ROLLS * hourly
        reasons = {
            "daily bars": size >= np.timedelta64(1, "D"),
            "no opens": share(opening != close) < 0.02 or share(has_open) < 0.5,
            "prices that move overnight": overnight[~rested].sum() > 0.5 * (~rested).sum(),
        }

        at = rows_above(width, _SMALLEST_JUMP * hourly, starts)
        session, wide, body = run_of(at, starts), width[at], np.abs(change(opening[at], close[at]))
        undoes_a_bad_close = np.abs(gap[at] + change(opening[at - 1], close[at - 1])) < wide / 8
        lasts = has_open[at] & (body <= move[at]) & ~undoes_a_bad_close

        def notable_and(holds: np.ndarray | bool) -> np.ndarray:
            marks = np.zeros(len(close), dtype=bool)
            marks[at] = holds
            return marks

        return cls(
            gap,
            after_pause,
            after_weekend,
            notable=notable_and(True),
            jumps=notable_and(
                wide > np.where(at == starts[session], at_open[session], floor[session])
            ),
            # An open that the close takes back is more often a bad print than a roll.
            large=notable_and(wide > _LARGE * lately[session] * np.where(lasts, 1, 1.5)),
            lasts=notable_and(lasts),
            sudden=notable_and(body > 3 * wide),
            why_hidden=next((reason for reason, holds in reasons.items() if holds), None),
        )

    def widest(self, rows: np.ndarray) -> int | None:
        return int(rows[np.abs(self.gap[rows]).argmax()]) if len(rows) else None
