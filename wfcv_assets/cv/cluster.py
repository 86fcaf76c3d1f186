"""joblib's Dask backend, connected to the user's scheduler. It needs the `dask` extra."""

import logging
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

import dask
from distributed import Client
from joblib._dask import DaskDistributedBackend

from wfcv_assets.errors import WfcvError

__all__ = ["cluster_backend"]

_SECONDS_TO_CONNECT = 5
_SECONDS_FOR_A_WORKER = 30


@contextmanager
def cluster_backend(address: str) -> Iterator[DaskDistributedBackend]:
    # The client logs a traceback for each failure that is reported here anyway.
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=_SECONDS_TO_CONNECT)
    except (OSError, ValueError) as error:
        raise WfcvError(
            f"Cannot reach the Dask scheduler at {address} ({error}). "
            "Start it, or remove compute.dask to fit on this machine."
        ) from None
    # Inputs travel inside their tasks. Scattered ones would be lost with a worker that dies.
    with client, dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
        try:
            client.wait_for_workers(1, timeout=_SECONDS_FOR_A_WORKER)
        except TimeoutError:
            raise WfcvError(f"The Dask scheduler at {address} has no worker.") from None
        yield _Backend(client=client)


class _Backend(DaskDistributedBackend):
    """Reports the cluster's own failures, for which joblib's generators would wait for ever."""

    def submit(self, func: Any, callback: Any = None) -> Future[Any]:
        future = super().submit(func, callback)
        future.add_done_callback(lambda done: done.exception() and callback(done.exception()))
        return future

    def retrieve_result_callback(self, out: Any) -> Any:
        if isinstance(out, BaseException):
            raise WfcvError(
                f"The Dask cluster failed ({type(out).__name__}: {out}). Check that its workers "
                "have wfcv installed and enough memory. Finished fits are kept."
            )
        return super().retrieve_result_callback(out)
