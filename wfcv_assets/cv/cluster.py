"""The user's Dask cluster, as an executor. It needs the `dask` extra."""

import logging
from collections.abc import Iterator
from concurrent.futures import CancelledError, Executor
from contextlib import contextmanager

import dask
from distributed import Client, KilledWorker

from wfcv_assets.errors import WfcvError

_SECONDS_TO_CONNECT = 5
_SECONDS_FOR_A_WORKER = 30


@contextmanager
def cluster_workers(address: str, count: int | None) -> Iterator[tuple[Executor, int]]:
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
        try:
            yield client.get_executor(pure=False), count or sum(client.nthreads().values())
        except (KilledWorker, CancelledError, ImportError, ConnectionError) as error:
            raise WfcvError(
                f"The Dask cluster failed ({type(error).__name__}: {error}). Check that its "
                "workers have wfcv installed and enough memory. Finished fits are kept."
            ) from None
