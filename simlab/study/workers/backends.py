"""The kinds of joblib backend, and how each is given batches."""

import os
import sys
import time
import warnings
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import replace
from itertools import islice
from typing import Any, ClassVar

import cloudpickle

from simlab.base.limits import available_cores
from simlab.study.workers import worker_process
from simlab.study.workers.libraries import call_with
from simlab.study.workers.work import Batch, Outcomes, perform
from simlab.study.workers.worker_process import IDLE_SECONDS, Caller, WorkerDied

Call = tuple[Callable[..., Outcomes], tuple[Any, ...]]
"""A function with its arguments."""
Ended = Generator[tuple[int, Outcomes], None, None]
"""The number of each call with its outcomes, in the order in which they end."""

# A backend that returns results only all together gets this many batches a worker at a time.
BATCHES_PER_WAVE = 4


class Backend:
    """Any joblib backend, such as Dask's or Ray's. Its workers may be on other machines."""

    is_local = False

    def __init__(self, joblib_backend: Any) -> None:
        self._joblib_backend = joblib_backend

    def size(self, n_jobs: int | None = None) -> int:
        """How many batches it can perform at once, given joblib's `n_jobs`."""
        everything = available_cores() if self.is_local else -1
        return max(int(self._joblib_backend.effective_n_jobs(n_jobs or everything)), 1)

    def call(self, caller: Caller, round_number: int, batch: Batch) -> Call:
        """What a worker calls to perform the batch."""
        return worker_process.serve_in_child, (caller, round_number, cloudpickle.dumps(batch))

    def map(self, calls: Iterator[tuple[int, Call]], workers: int, width: int) -> Ended:
        """Make calls, `width` at once on that many `workers`. Any thread may take the next call."""
        import joblib

        # A second call in each worker's queue hides the delay, unless some workers must stay idle.
        ahead = 2 * width if width == workers else width
        options = {"n_jobs": workers, "pre_dispatch": ahead, "batch_size": 1, "max_nbytes": None}
        tasks = (joblib.delayed(_numbered)(number, *call) for number, call in calls)
        if not self._streams():
            yield from self._parallel(**options)(list(islice(tasks, BATCHES_PER_WAVE * width)))
            return
        try:
            with ExitStack() as cleanup:
                with self._starting(workers):
                    ended = self._parallel(return_as="generator_unordered", **options)(tasks)
                    cleanup.callback(_abandon, ended)
                for result in ended:  # noqa: UP028 (`yield from` would close it, with a warning)
                    yield result
        except BrokenExecutor as error:
            raise WorkerDied from error

    def _starting(self, workers: int) -> AbstractContextManager[None]:
        return nullcontext()

    def _streams(self) -> bool:
        return bool(self._joblib_backend.supports_return_generator)

    def _parallel(self, **options: Any) -> Any:
        import joblib

        return joblib.Parallel(backend=self._joblib_backend, **options)


class Threads(Backend):
    """Threads of this process."""

    is_local = True

    def __init__(self, joblib_backend: Any = "threading") -> None:
        super().__init__(joblib_backend)

    def call(self, caller: Caller, round_number: int, batch: Batch) -> Call:
        return call_with, (caller.libraries, perform, batch)

    def _streams(self) -> bool:
        return True


class Loky(Backend):
    """loky's processes, which stay for the next study. Users may have configured them."""

    is_local = True
    _warm_until: ClassVar[float] = 0.0

    def __init__(self, joblib_backend: Any = None) -> None:
        super().__init__(joblib_backend)

    @classmethod
    def is_warm(cls) -> bool:
        """Whether its processes are likely to be running already."""
        return time.monotonic() < cls._warm_until

    def call(self, caller: Caller, round_number: int, batch: Batch) -> Call:
        caller = replace(caller, path=list(sys.path), environment=dict(os.environ))
        return worker_process.serve, (caller, round_number, cloudpickle.dumps(batch))

    def map(self, calls: Iterator[tuple[int, Call]], workers: int, width: int) -> Ended:
        worker_process.allow_children()
        if workers == 1:
            # joblib makes a single worker's calls in this process, where a crash would end the run.
            in_child = worker_process.serve_in_child
            calls = ((number, (in_child, arguments)) for number, (_, arguments) in calls)
        else:
            Loky._warm_until = time.monotonic() + IDLE_SECONDS
        return super().map(calls, workers, width)

    def _starting(self, workers: int) -> AbstractContextManager[None]:
        return worker_process.starting_workers() if workers > 1 else nullcontext()

    def _streams(self) -> bool:
        return True

    def _parallel(self, **options: Any) -> Any:
        import joblib

        if self._joblib_backend:
            return super()._parallel(**options)
        # At a deeper level of nesting, joblib might fall back to this process.
        with joblib.parallel_config("loky", inner_max_num_threads=1, nesting_level=0):
            return joblib.Parallel(
                initializer=worker_process.prepare, idle_worker_timeout=IDLE_SECONDS, **options
            )


def configured() -> tuple[Backend | None, int | None]:
    """The backend and the number of workers that `joblib.parallel_config` sets, if it does."""
    if "joblib" not in sys.modules:
        return None, None
    from joblib import effective_n_jobs
    from joblib.parallel import LokyBackend, get_active_backend

    active, n_jobs = get_active_backend()
    # joblib makes its default anew for each request, and sets a backend itself inside its workers.
    if active.nesting_level:
        return None, None
    if active is not get_active_backend()[0]:
        return None, n_jobs and effective_n_jobs(n_jobs)
    backend: Backend
    if isinstance(active, LokyBackend):
        backend = Loky(active)
    elif getattr(active, "uses_threads", False):
        backend = Threads(active)
    else:
        backend = Backend(active)
    return backend, backend.size(n_jobs)


def _abandon(ended: Ended) -> None:
    with warnings.catch_warnings(action="ignore"):  # That results were left unused.
        ended.close()


def _numbered(
    number: int, function: Callable[..., Outcomes], arguments: tuple[Any, ...]
) -> tuple[int, Outcomes]:
    return number, function(*arguments)
