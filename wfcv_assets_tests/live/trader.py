"""`position` by a plain loop, which sees each bar only once it has closed."""

import pandas as pd

_HOLE = pd.Timedelta(days=5)


def positions(times, sides, horizon, delay=0, touched=None):
    """`horizon` is a count of bars or a duration. `touched` maps a signal's time to its exit's."""
    held, trade, since_hole, found = 0, None, 0, []
    for row, now in enumerate(times):
        if row and now - times[row - 1] > _HOLE:
            held, since_hole = 0, row
        if held:
            signalled, entered = trade
            age = row - entered if isinstance(horizon, int) else now - times[entered]
            if age >= horizon or (touched or {}).get(times[signalled]) == now:
                held = 0
        if not held and row - delay >= since_hole:
            held, trade = int(sides[row - delay]), (row - delay, row)
        found.append(held)
    return found
