"""What would change the sensor's mind. To watch that is far cheaper than to plan again."""

import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Self

from wfcv_assets.functions.seals import stamp

_LEAST_PAUSE = 0.1
_RESTS_PER_LOOK = 10  # so that an idle sensor takes a tenth of a core at most


class Watch:
    """It is filled in during a look at the project, and then `begun`."""

    def __init__(self, *files: Path) -> None:
        self._stamps: dict[Path, object] = {}
        self._conditions: list[Callable[[], bool]] = []
        self._made_at = self._recent_until = time.monotonic()
        self.add(files)

    def add(self, files: Iterable[Path]) -> None:
        """With their folders, in which new ones may appear."""
        for path in {path for file in files for path in (file, file.parent)} - self._stamps.keys():
            self._stamps[path] = stamp(path)

    def until(self, condition: Callable[[], bool]) -> None:
        self._conditions.append(condition)

    def begun(self) -> Self:
        self._recent_until = (now := time.monotonic()) + (now - self._made_at) * _RESTS_PER_LOOK
        return self

    @property
    def is_recent(self) -> bool:
        """After that, look again for what is not watched: stored results, history and time."""
        return time.monotonic() < self._recent_until

    def wait(self, deadline: float) -> bool:
        """Whether a file changed, or a condition came true, by this `time.monotonic`."""
        while True:
            started = time.monotonic()
            if any(stamp(path) != seen for path, seen in self._stamps.items()):
                return True
            if any(condition() for condition in self._conditions):
                return True
            pause = max(_LEAST_PAUSE, (time.monotonic() - started) * _RESTS_PER_LOOK)
            if time.monotonic() + pause > deadline:
                return False
            time.sleep(pause)
