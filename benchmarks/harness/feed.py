"""A vendor's program, which appends each bar to one CSV file."""

import time
from pathlib import Path
from threading import Thread

import pandas as pd

_LINES_BETWEEN_TORN_ONES = 7


class Feed(Thread):
    """`written` has the time at which each line so far was whole."""

    def __init__(self, bars: pd.DataFrame, path: Path, pace: float) -> None:
        super().__init__(daemon=True)
        self.written: list[float] = []
        self._header, *self._lines = bars.to_csv().encode().splitlines(keepends=True)
        self._path, self._pace = path, pace

    def run(self) -> None:
        with self._path.open("ab", buffering=0) as file:
            file.write(self._header + self._lines[0])
            self.written.append(time.time())
            for number, line in enumerate(self._lines[1:], start=1):
                # Each torn line is cut somewhere else: in its stamp, a price, or its volume.
                torn = number % _LINES_BETWEEN_TORN_ONES == 0
                cut = number % len(line) if torn else 0
                for part in (line[:cut], line[cut:]):
                    time.sleep(self._pace / 2)
                    file.write(part)
                self.written.append(time.time())
