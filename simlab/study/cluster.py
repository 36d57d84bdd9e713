"""Making calls on a running Dask cluster."""

import logging
import threading
from collections.abc import Iterator
from functools import cache, partial
from importlib.util import find_spec
from typing import Any

from simlab.base.errors import BadInput
from simlab.base.threads import one_blas_thread
from simlab.study.processes import Call, Processes, WorkerDied, map_on

# Studies that share a cluster would otherwise keep restarting each other's processes.
STUDIES_PER_THREAD = 2

_thread = threading.local()
_preparing = threading.Lock()


class Cluster:
    """A connection to the Dask scheduler at an address."""

    def __init__(self, address: str) -> None:
        if find_spec("distributed") is None:
            raise BadInput('scheduler needs Dask. Install the extra: pip install ".[dask]".')
        from distributed import Client

        try:
            self._address, self._client = address, Client(address, timeout=10)
        except (OSError, ValueError) as error:
            raise BadInput(
                f"No Dask scheduler answers at {address!r}: {error}. Check the address."
            ) from None

    def close(self) -> None:
        self._client.close()

    @property
    def threads(self) -> int:
        """How many calls its workers can make at once, or 1 while it has none."""
        return sum(self._client.nthreads().values()) or 1

    def wait_for_a_worker(self) -> None:
        if not self._client.nthreads():
            logging.getLogger("simlab").warning("Waiting for a worker to join %s.", self._address)
            self._client.wait_for_workers(1)

    def map(
        self, calls: Iterator[tuple[Any, Call]], width: int, may_crash: bool
    ) -> Iterator[tuple[Any, Any]]:
        """As `Processes.map`. Calls that `may_crash` are made in children of Dask's workers."""
        from distributed import KilledWorker

        study = self._client.id if may_crash else None
        calls = ((tag, partial(_on_worker, call, study)) for tag, call in calls)
        try:
            # A second call for each thread hides the network's delay.
            yield from map_on(self._client.get_executor(pure=False), calls, 2 * width)
        except KilledWorker as error:
            raise WorkerDied from error


def _on_worker(call: Call, study: str | None) -> Any:
    """Make a call on a Dask worker. For users' code, `study` is set and a child process runs it.

    Each Dask thread has its own child for each study. There the code shares no global generator
    with other calls, keeps nothing from an earlier study, and can be interrupted by a time limit.
    """
    with _preparing:
        _prepare()
    if study is None:
        return call()
    children = vars(_thread).setdefault("children", {})
    children[study] = children.pop(study, Processes())
    if len(children) > STUDIES_PER_THREAD:
        children.pop(next(iter(children))).stop()
    ((_, result),) = children[study].map([(0, call)], 1)
    return result


@cache
def _prepare() -> None:
    """Threads that import or inspect libraries at once can deadlock, so one does it for all."""
    import joblib  # noqa: F401

    one_blas_thread()  # Never restored: other threads may be in the middle of a call.
