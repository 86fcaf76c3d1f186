"""Time a command, and watch the memory of every process that it starts."""

import os
import resource
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from threading import Event, Thread
from typing import Self

import psutil

CHECKOUT = Path(__file__).resolve().parents[2]

_SECONDS_BETWEEN_SAMPLES = 0.05
_SAMPLES_BETWEEN_SEARCHES = 10  # finding descendants costs far more than reading their memory
_MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024


@dataclass(frozen=True)
class Measurement:
    """`other_cores` is how many cores, on average, the rest of the machine kept busy."""

    started_at: float
    seconds: float
    cpu_seconds: float
    other_cores: float
    peak_bytes: int
    stdout: str


class MemoryWatch:
    """The largest sum of resident memory seen in a process and its descendants."""

    def __init__(self, pid: int) -> None:
        self.peak_bytes = 0
        self._root, self._done = psutil.Process(pid), Event()
        self._thread = Thread(target=self._watch, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()

    def _watch(self) -> None:
        with suppress(psutil.NoSuchProcess):
            while True:
                tree = [self._root, *self._root.children(recursive=True)]
                for _ in range(_SAMPLES_BETWEEN_SEARCHES):
                    self.peak_bytes = max(self.peak_bytes, sum(map(_resident_bytes, tree)))
                    if self._done.wait(_SECONDS_BETWEEN_SAMPLES):
                        return


def measure(command: list[str | Path], folder: Path) -> Measurement:
    """Run `command` in `folder`. If it fails, so does the benchmark, with what it printed."""
    environment = os.environ | {"PYTHONPATH": str(CHECKOUT)}
    with TemporaryFile("w+") as stdout, TemporaryFile("w+") as stderr:
        started_at, start, busy = time.time(), time.perf_counter(), _busy_seconds()
        process = subprocess.Popen(
            command, cwd=folder, env=environment, stdout=stdout, stderr=stderr
        )
        try:
            with MemoryWatch(process.pid) as memory:
                _, status, usage = os.wait4(process.pid, 0)
                seconds = time.perf_counter() - start
        finally:
            process.kill()
        stdout.seek(0)
        stderr.seek(0)
        if status:
            sys.exit(f"`{' '.join(map(str, command))}` failed:\n{stderr.read()[-4000:]}")
        # The kernel's mark catches spikes between samples, but a child inherits its parent's.
        inherited = usage.ru_maxrss <= resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        peak = max(memory.peak_bytes, 0 if inherited else usage.ru_maxrss * _MAXRSS_BYTES)
        cpu_seconds = usage.ru_utime + usage.ru_stime
        other_cores = (_busy_seconds() - busy - cpu_seconds) / seconds
        return Measurement(started_at, seconds, cpu_seconds, other_cores, peak, stdout.read())


def _busy_seconds() -> float:
    times = psutil.cpu_times()
    return times.user + times.nice + times.system


def _resident_bytes(process: psutil.Process) -> int:
    try:
        return process.memory_info().rss
    except psutil.Error:
        return 0
