"""One thread per fit makes a result the same on any machine, and leaves the cores to the folds."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import Lock

from threadpoolctl import ThreadpoolController

_lock, _blas, _inside = Lock(), ExitStack(), 0


@contextmanager
def one_thread() -> Iterator[None]:
    """OpenMP's limit is each thread's own. BLAS's is the process's, so the last out lifts it."""
    global _inside
    libraries = ThreadpoolController()
    with _lock:
        if not _inside:
            _blas.enter_context(libraries.select(user_api="blas").limit(limits=1))
        _inside += 1
    try:
        with libraries.select(user_api="openmp").limit(limits=1):
            yield
    finally:
        with _lock:
            _inside -= 1
            if not _inside:
                _blas.close()
