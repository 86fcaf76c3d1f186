"""Lets a tick of the sensor answer a change at once, and not at the daemon's next round."""

import time
from collections.abc import Callable, Iterable
from pathlib import Path

from wfcv_assets.functions.seals import stamp

_LEAST_PAUSE = 0.1
_PAUSES_PER_LOOK = 10  # so that watching many files takes a tenth of a core at most


class Watch:
    def __init__(self, *files: Path) -> None:
        self._stamps: dict[Path, object] = {}
        self._conditions: list[Callable[[], bool]] = []
        self.add(files)

    def add(self, files: Iterable[Path]) -> None:
        """With their folders, in which new ones may appear."""
        for path in {path for file in files for path in (file, file.parent)} - self._stamps.keys():
            self._stamps[path] = stamp(path)

    def until(self, condition: Callable[[], bool]) -> None:
        self._conditions.append(condition)

    def wait(self, deadline: float) -> bool:
        """Whether a file changed, or a condition came true, before this `time.monotonic`."""
        pause = _LEAST_PAUSE
        while time.monotonic() + pause < deadline:
            time.sleep(pause)
            started = time.monotonic()
            if any(stamp(path) != seen for path, seen in self._stamps.items()):
                return True
            if any(condition() for condition in self._conditions):
                return True
            pause = max(_LEAST_PAUSE, (time.monotonic() - started) * _PAUSES_PER_LOOK)
        return False
