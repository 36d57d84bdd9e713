"""Running tasks here, on threads, in processes or on Dask, always with one BLAS thread."""

import os
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, Self

import cloudpickle
from threadpoolctl import threadpool_limits

from simlab.base.errors import BadInput
from simlab.base.usercode import UserCode
from simlab.study.provenance import source_version
from simlab.study.work import Outcome, Task

BACKENDS = ("auto", "loky", "threading", "dask")
# Processes take about two seconds to start, which shorter studies cannot earn back.
WORTH_PROCESSES_SECONDS = 4.0

Finished = tuple[int, list[Outcome | None]]


@dataclass(frozen=True)
class Load:
    """A round of work: its size, whether threads will do, whether it is more than bounds, and
    whether it runs a user's file, whose crash should cost only a worker."""

    tasks: int
    seconds: float
    threads: bool
    simulates: bool
    may_crash: bool


class WorkerDied(Exception):
    """A worker was killed, and the tasks in flight are lost."""


def available_cores() -> int:
    import joblib

    cores: int = joblib.cpu_count()
    # joblib misses a Slurm allocation that sets no CPU affinity.
    return min(cores, int(os.environ.get("SLURM_CPUS_PER_TASK", cores)))


def one_blas_thread() -> Any:
    """More threads change the last bits, and are slower on small matrices."""
    import scipy.linalg  # noqa: F401 (its BLAS is limited only if already loaded)

    return threadpool_limits(1)


class Workers:
    """Does tasks in any order, and leaves no process behind."""

    def __init__(
        self, n_jobs: int | None, backend: str, scheduler: str | None, models: Iterable[UserCode]
    ) -> None:
        self._n_jobs, self._backend, self._scheduler = n_jobs, backend, scheduler
        self._models = list(models)
        self._cleanup = ExitStack()
        self._client: Any = None
        self._has_processes = False
        self._seconds_here = 0.0
        self.count = n_jobs or available_cores()

    def __enter__(self) -> Self:
        if self._backend == "dask":
            self._connect()
        self._cleanup.enter_context(one_blas_thread())
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def run(self, tasks: Iterable[tuple[int, Task]], load: Load) -> Iterator[Finished]:
        """Yield each task's number with its outcomes. The caller plans again for any left out."""
        backend = self._choose(load)
        if backend is not None:
            yield from self._run_on_joblib(tasks, backend)
            return
        for number, task in tasks:
            start = time.perf_counter()
            yield number, task.perform()
            self._seconds_here += time.perf_counter() - start
            if self._choose(load) is not None:
                return

    def _choose(self, load: Load) -> str | None:
        """A joblib backend, or None to stay in this thread."""
        if self._backend != "auto":
            return self._backend
        if self.count == 1:
            return None
        if self._has_processes:
            return "loky"
        if load.threads:
            return "threading" if load.tasks > 1 else None
        asked = self._n_jobs is not None and load.simulates
        long = load.tasks > 1 and load.seconds + self._seconds_here > WORTH_PROCESSES_SECONDS
        return "loky" if asked or long or load.may_crash else None

    def _run_on_joblib(self, tasks: Iterable[tuple[int, Task]], backend: str) -> Iterator[Finished]:
        from joblib import Parallel, delayed, parallel_config
        from joblib.externals.loky import BrokenProcessPool

        options: dict[str, Any] = {}
        deaths: tuple[type[Exception], ...] = (BrokenProcessPool,)
        if backend == "threading":
            calls = (delayed(_perform_here)(*numbered) for numbered in tasks)
        else:
            calls = (
                delayed(_perform_remotely)(n, source_version(), self._models, cloudpickle.dumps(t))
                for n, t in tasks
            )
        if backend == "dask":
            from distributed import KilledWorker

            options, deaths = {"client": self._client}, (KilledWorker,)
        elif backend == "loky":
            options = {
                "inner_max_num_threads": 1,
                "max_nbytes": None,
                "initializer": _exit_with_parent,
                "initargs": (os.getpid(),),
            }
            if not self._has_processes and self.count > 1:
                self._has_processes = True
                self._cleanup.callback(_stop_processes)
        # With n_jobs=1 joblib would stay in this process, whatever the backend.
        n_jobs = max(self.count, 2) if backend == "dask" else self.count
        try:
            with parallel_config(backend, **options):
                yield from Parallel(n_jobs, return_as="generator_unordered", batch_size=1)(calls)
        except deaths as error:
            raise WorkerDied from error

    def _connect(self) -> None:
        if find_spec("distributed") is None:
            raise BadInput('scheduler needs Dask. Install the extra: pip install ".[dask]".')
        from distributed import Client

        try:
            self._client = self._cleanup.enter_context(Client(self._scheduler, timeout=10))
        except (OSError, ValueError) as error:
            raise BadInput(
                f"No Dask scheduler answers at {self._scheduler!r}: {error}. Check the address."
            ) from None
        self.count = self._n_jobs or max(sum(self._client.nthreads().values()), 2)


def _perform_here(number: int, task: Task) -> Finished:
    return number, task.perform()


def _perform_remotely(number: int, version: str, models: list[UserCode], task: bytes) -> Finished:
    if version != source_version():
        raise BadInput("A worker has another version of simlab. Install the same one everywhere.")
    for model in models:
        _ = model.target  # A user's problem cannot be unpickled until its module is imported.
    loaded = cloudpickle.loads(task)
    # Never restored: a Dask worker's other threads may be in the middle of a task.
    one_blas_thread()
    return number, loaded.perform()


def _exit_with_parent(parent: int) -> None:
    """A parent that gets SIGKILL cannot stop its workers, so they watch for it."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _stop_processes() -> None:
    from joblib.externals.loky import get_reusable_executor

    get_reusable_executor(reuse=True).shutdown(wait=True, kill_workers=True)
