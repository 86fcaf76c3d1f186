"""Run fits in parallel: on threads here, or on a Dask cluster, through the same joblib call."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import psutil
from joblib import Parallel, cpu_count, delayed, parallel_config
from pydantic import Field

from wfcv_assets.errors import WfcvError
from wfcv_assets.models.learner import Fit, Learner, TrainingSet
from wfcv_assets.validation import Settings

__all__ = [
    "ComputeSettings",
    "Job",
    "attempt",
    "fit_all",
    "in_threads",
    "local_workers",
    "usable_memory",
]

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
    parallel = Parallel(local_workers(compute), backend="threading", return_as="generator")
    return parallel(delayed(attempt)(work, item) for item in items)


def fit_all(jobs: Iterable[Job], compute: ComputeSettings) -> Iterator[tuple[str, Fit | Exception]]:
    """Fit each job, drawing the next only when a worker is free to take it."""
    jobs = iter(jobs)
    if (first := next(jobs, None)) is None:
        return
    with _backend(compute, first.data.features.nbytes * _MEMORY_PER_MATRIX):
        parallel = Parallel(return_as="generator_unordered", batch_size=1, pre_dispatch="n_jobs")
        tasks = (delayed(_fit)(*job, job.learner.version) for job in chain([first], jobs))
        yield from parallel(tasks)


def local_workers(compute: ComputeSettings, bytes_each: int = 1) -> int:
    """As many as this machine's, or its container's, cores and memory allow."""
    if compute.workers and not compute.dask:
        return compute.workers
    return max(min(cpu_count(), usable_memory() // 2 // bytes_each), 1)


def usable_memory(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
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
def _backend(compute: ComputeSettings, bytes_each: int) -> Iterator[None]:
    if not compute.dask:
        with parallel_config("threading", n_jobs=local_workers(compute, bytes_each)):
            yield
        return
    try:
        from wfcv_assets.cv.cluster import cluster_backend
    except ImportError:
        raise WfcvError("compute.dask needs wfcv's `dask` extra: pip install '.[dask]'.") from None
    with (
        cluster_backend(compute.dask) as backend,
        parallel_config(backend, n_jobs=compute.workers or -1),
    ):
        yield
