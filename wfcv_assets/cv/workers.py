"""Run fits in parallel: on threads here, or on a Dask cluster, through one kind of executor."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from pydantic import Field

from wfcv_assets.errors import WfcvError
from wfcv_assets.models.learner import Fit, Learner, TrainingSet
from wfcv_assets.validation import Settings

Item = TypeVar("Item")
Result = TypeVar("Result")

_CGROUP_LIMITS = ("memory.max", "memory/memory.limit_in_bytes")
# A fit's matrix, the learner's copies of it, and the next input being prepared.
_MEMORY_PER_MATRIX = 3


class ComputeSettings(Settings):
    """The `[compute]` table: where fits run. It never changes a result."""

    workers: int | None = Field(None, ge=1, strict=True)
    dask: str | None = None


class Job(NamedTuple):
    key: str
    learner: Learner
    data: TrainingSet


def attempt(work: Callable[..., Result], *arguments: Any) -> Result | Exception:
    """Return an error in place of raising it, so that one fold's failure spares the others."""
    try:
        return work(*arguments)
    except Exception as error:
        return error


def in_threads(
    work: Callable[[Item], Result], items: list[Item], compute: ComputeSettings
) -> Iterator[Result | Exception]:
    """`attempt` each item, yielding results in order. Fits and Arrow release the GIL."""
    with _threads(local_workers(compute) if len(items) > 1 else 1) as (executor, _):
        yield from executor.map(partial(attempt, work), items)


def fit_all(jobs: Iterable[Job], compute: ComputeSettings) -> Iterator[tuple[str, Fit | Exception]]:
    """Fit each job, drawing the next only when a worker will soon be free."""
    jobs = iter(jobs)
    if (first := next(jobs, None)) is None:
        return
    jobs, running = chain([first], jobs), set[Future[Any]]()
    with _workers(compute, first.data.features.nbytes * _MEMORY_PER_MATRIX) as (executor, count):
        while True:
            # One more than there are workers, so that none waits while the next is prepared.
            for job in islice(jobs, count + 1 - len(running)):
                running.add(executor.submit(_fit, *job, job.learner.version))
            if not running:
                return
            done, running = wait(running, return_when=FIRST_COMPLETED)
            yield from (future.result() for future in done)


def local_workers(compute: ComputeSettings, bytes_each: int = 1) -> int:
    """As many as this machine's, or its container's, cores and memory allow."""
    if compute.workers and not compute.dask:
        return compute.workers
    from joblib import cpu_count  # slow to import, and most runs fit nothing

    return max(min(cpu_count(), usable_memory() // 2 // bytes_each), 1)


def usable_memory(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    import psutil

    limits = [psutil.virtual_memory().total]
    for name in _CGROUP_LIMITS:
        with suppress(OSError, ValueError):  # no such controller, or "max"
            limits.append(int((cgroup / name).read_text()))
    return min(limits)


def _fit(
    key: str, learner: Learner, data: TrainingSet, version: str
) -> tuple[str, Fit | Exception]:
    if version != learner.version:
        return key, WfcvError(
            f"A worker has results version {learner.version}, and this machine has {version}. "
            "Install the same wfcv and libraries on both."
        )
    return key, attempt(learner.fit, data)


@contextmanager
def _threads(count: int) -> Iterator[tuple[Executor, int]]:
    executor = ThreadPoolExecutor(count)
    try:
        yield executor, count
    finally:
        executor.shutdown(wait=False, cancel_futures=True)  # Ctrl-C waits for no fit


def _workers(
    compute: ComputeSettings, bytes_each: int
) -> AbstractContextManager[tuple[Executor, int]]:
    if not compute.dask:
        return _threads(local_workers(compute, bytes_each))
    try:
        from wfcv_assets.cv.cluster import cluster_workers
    except ImportError:
        raise WfcvError("compute.dask needs wfcv's `dask` extra: pip install '.[dask]'.") from None
    return cluster_workers(compute.dask, compute.workers)
