"""The Dask cluster that `scheduler` names, as a joblib backend.

joblib's own backend for Dask would work in the submitting process while the cluster has one
thread, and wait for ever for a call that Dask gives up on. A cluster of queued jobs meets both.
"""

import logging
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

from joblib import ParallelBackendBase

from simlab.base.errors import BadInput
from simlab.study.workers.worker_process import WorkerDied


class Cluster(ParallelBackendBase):  # type: ignore[misc]
    """A connection to the Dask scheduler at an address."""

    supports_retrieve_callback = True

    def __init__(self, address: str) -> None:
        if find_spec("distributed") is None:
            raise BadInput('scheduler needs Dask. Install the extra: pip install ".[dask]".')
        from distributed import Client

        super().__init__(nesting_level=0)
        try:
            self._address, self._client = address, Client(address, timeout=10)
        except (OSError, ValueError) as error:
            raise BadInput(
                f"No Dask scheduler answers at {address!r}: {error}. Check the address."
            ) from None

    def close(self) -> None:
        self._client.close()

    def effective_n_jobs(self, n_jobs: int) -> int:
        """Its workers' threads, but at least 2, or joblib would not send it the calls."""
        return max(int(sum(self._client.nthreads().values())), 2)

    def start_call(self) -> None:
        if not self._client.nthreads():
            logging.getLogger("simlab").warning("Waiting for a worker to join %s.", self._address)
            self._client.wait_for_workers(1)

    def submit(self, func: Callable[[], Any], callback: Callable[[Any], None]) -> Any:
        future = self._client.submit(func, pure=False)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, future: Any) -> Any:
        from distributed import KilledWorker

        try:
            return future.result()
        except KilledWorker as error:
            raise WorkerDied from error
