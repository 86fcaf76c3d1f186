"""The `wfcv` command with timers around LightGBM and predictions. It prints their totals last."""

import json
import os
from collections.abc import Callable
from functools import wraps
from threading import Lock
from time import perf_counter, thread_time
from typing import Any

import lightgbm

from wfcv_assets.cli.main import wfcv
from wfcv_assets.models.lightgbm.forest import Forest

# Making a booster bins its rows or parses its model. None of these calls another.
_TIMED = ("__init__", "update", "model_to_string")


class _Timers:
    """Wall time during which any timed call is running, and the CPU time inside those calls."""

    def __init__(self) -> None:
        self.totals = {"seconds": 0.0, "cpu_seconds": 0.0}
        self._lock, self._running, self._busy_since = Lock(), 0, 0.0

    def around(self, method: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(method)
        def timed(*arguments: Any, **keywords: Any) -> Any:
            with self._lock:
                if not self._running:
                    self._busy_since = perf_counter()
                self._running += 1
            cpu_start = thread_time()  # wfcv gives each call one thread: the caller's
            try:
                return method(*arguments, **keywords)
            finally:
                with self._lock:
                    self.totals["cpu_seconds"] += thread_time() - cpu_start
                    self._running -= 1
                    if not self._running:
                        self.totals["seconds"] += perf_counter() - self._busy_since

        return timed


def main() -> None:
    timers = _Timers()
    for name in _TIMED:
        setattr(lightgbm.Booster, name, timers.around(getattr(lightgbm.Booster, name)))
    Forest.scores = timers.around(Forest.scores)
    status = wfcv.main(standalone_mode=False) or 0
    print(json.dumps(timers.totals), flush=True)
    os._exit(status)  # as the real command does


if __name__ == "__main__":
    main()
