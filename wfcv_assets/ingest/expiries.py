"""The days on which a continuous series of each family of CME products may roll.

Vendors roll on volume, a fixed number of days before first notice or expiry, or on the session
after expiry, so each window spans all of these.
"""

from typing import Literal, NamedTuple

import numpy as np

RollCycle = Literal[
    "index",
    "currency",
    "bonds",
    "gold",
    "silver",
    "platinum",
    "grains",
    "soybeans",
    "meal",
    "crude",
    "gas",
]


class Cycle(NamedTuple):
    """Rolls come from `before` days before to `after` days after a `day` of each of `months`.

    Many series skip the months in lower case. `day` counts from 1, or is the third such weekday of
    the month. `carry` bounds a roll's gap, where contracts differ only by interest and storage.
    """

    months: str
    day: int | Literal["FRI", "WED"]
    before: int
    after: int
    carry: float = np.inf

    @property
    def share_of_days(self) -> float:
        return sum(map(str.isupper, self.months)) * (self.before + self.after + 1) / 365

    def rows(self, sessions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows from and up to which each window runs, and whether they must hold a roll."""
        first, last = sessions[0], sessions[-1]
        months = np.arange(first.astype("M8[M]") - 1, last.astype("M8[M]") + 2)
        codes = np.array(list("FGHJKMNQUVXZ"))[months.astype(int) % 12]
        listed = np.isin(codes, list(self.months.upper()))
        firsts, liquid = months[listed].astype("M8[D]"), np.isin(codes[listed], list(self.months))
        if isinstance(self.day, int):
            days = firsts + (self.day - 1)
        else:
            days = np.busday_offset(firsts, 2, "forward", weekmask=self.day.title())
        starts, ends = days - self.before, days + self.after
        bounds = np.searchsorted(sessions, np.stack([starts, ends + 1], axis=1))
        bounds[1:, 0] = np.maximum(bounds[1:, 0], bounds[:-1, 1])
        has_bars = bounds[:, 0] < bounds[:, 1]
        return bounds[has_bars], (liquid & (starts > first) & (ends < last))[has_bars]


CYCLES: dict[RollCycle, Cycle] = {
    "index": Cycle("HMUZ", "FRI", 11, 4, carry=0.025),
    # Trading ends two business days before the third Wednesday.
    "currency": Cycle("HMUZ", "WED", 13, 2, carry=0.035),
    # First notice is the last business day before the delivery month.
    "bonds": Cycle("HMUZ", 1, 12, 3, carry=0.03),
    "gold": Cycle("GJMQvZ", 1, 10, 3, carry=0.035),
    "silver": Cycle("HKNUZ", 1, 14, 3, carry=0.035),  # and copper
    "platinum": Cycle("FJNV", 1, 14, 3, carry=0.035),
    # Trading ends on the business day before the 15th, and some series stay until then.
    "grains": Cycle("HKNUZ", 1, 24, 16),
    "soybeans": Cycle("FHKNquX", 1, 14, 15),
    "meal": Cycle("FHKNquvZ", 1, 14, 15),  # and soybean oil
    # Trading ends three business days before the 25th, or before the next month.
    "crude": Cycle("FGHJKMNQUVXZ", 20, 8, 4),
    "gas": Cycle("FGHJKMNQUVXZ", 1, 12, 2),  # and refined products
}
