"""Running tasks here, on threads, in processes or on Dask, always with one BLAS thread."""

import logging
import pickle
import signal
import threading
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, ThreadPoolExecutor, wait
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from itertools import islice
from typing import Any, Protocol, Self, TypeVar

import cloudpickle

from simlab.base.errors import BadInput
from simlab.base.limits import available_cores, memory_budget
from simlab.base.threads import one_blas_thread
from simlab.base.usercode import UserCode
from simlab.study.processes import Call, Processes, WorkerDied, can_fork
from simlab.study.provenance import source_version

__all__ = ["BACKENDS", "Load", "WorkerDied", "Workers"]

BACKENDS = ("auto", "loky", "threading", "dask")
# The least work, in seconds, for which it pays to fork processes, and to spawn fresh ones.
WORTH_FORKING_SECONDS = 0.3
WORTH_SPAWNING_SECONDS = 4.0
# A first task may spend this long on imports, which says nothing about the others.
IMPORT_SECONDS = 1.0
# Studies that share a cluster would otherwise keep restarting each other's processes.
STUDIES_PER_DASK_THREAD = 2

Result_co = TypeVar("Result_co", covariant=True)
Result = TypeVar("Result")

_dask_thread = threading.local()
_dask_lock = threading.Lock()


class Task(Protocol[Result_co]):
    """Work that can be pickled."""

    def perform(self) -> Result_co: ...


@dataclass(frozen=True)
class Load:
    """What `Workers` needs to know about a round of work to choose where it runs.

    Attributes
    ----------
    tasks, seconds
        How many tasks there are, and a rough total of their time.
    threads
        Whether they release the GIL, so that threads will do.
    may_crash
        Whether they run users' code, whose crash must cost only a worker.
    memory
        The bytes that the largest needs.
    """

    tasks: int
    seconds: float
    threads: bool
    may_crash: bool = False
    memory: float = 0


class _Preempted(KeyboardInterrupt):
    """Carries what a job launcher's signal handler raised past the code that catches failures."""


class Workers:
    """Does tasks in any order, and leaves no process behind.

    `models` are the users' problems, whose modules a worker imports before it unpickles a task.
    """

    def __init__(
        self, n_jobs: int | None, backend: str, scheduler: str | None, models: Iterable[UserCode]
    ) -> None:
        self._n_jobs, self._backend, self._scheduler = n_jobs, backend, scheduler
        self._models = list(models)
        self._cleanup = ExitStack()
        self._processes = Processes()
        self._client: Any = None
        self._preemption: BaseException | None = None
        self.count = n_jobs or available_cores()

    def __enter__(self) -> Self:
        if self._backend == "dask":
            self._connect()
        self._cleanup.enter_context(one_blas_thread())
        self._cleanup.callback(self._processes.stop)
        if threading.current_thread() is threading.main_thread():
            for name in ("SIGUSR1", "SIGUSR2"):
                self._relay(getattr(signal, name, None))
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()
        if self._preemption:
            raise self._preemption from None

    def run(
        self, tasks: Iterable[tuple[int, Task[Result]]], load: Load
    ) -> Iterator[tuple[int, Result]]:
        """Yield each task's number with its result. The caller plans again for any left out."""
        for finished in self._dispatch(tasks, load):
            if self._preemption:
                raise _Preempted  # Some code caught the first one, so this result is suspect.
            yield finished

    def _dispatch(self, tasks: Iterable[tuple[int, Task[Any]]], load: Load) -> Iterator[Any]:
        width = int(max(1, min(self.count, memory_budget() // max(load.memory, 1))))
        if self._backend == "dask":
            yield from self._run_on_dask(tasks, load)
        elif self._needs_processes(load, width):
            calls = ((number, self._packed(task)) for number, task in tasks)
            # The tables will need pandas, whose import is a good part of a short study's time.
            yield from self._processes.map(calls, width, partial(import_module, "pandas"))
        elif width > 1 and load.tasks > 1 and (load.threads or self._backend == "threading"):
            threads = ThreadPoolExecutor(width)
            try:
                yield from _map(threads, ((n, task.perform) for n, task in tasks), width)
            finally:
                threads.shutdown(wait=False, cancel_futures=True)
        else:
            yield from self._run_here(tasks, load, width)

    def _run_here(
        self, tasks: Iterable[tuple[int, Task[Any]]], load: Load, width: int
    ) -> Iterator[Any]:
        """Do tasks in this thread, until their pace shows that the rest are worth processes."""
        for done, (number, task) in enumerate(tasks, start=1):
            start = time.perf_counter()
            result = task.perform()
            seconds = time.perf_counter() - start
            yield number, result
            if done == 1:
                seconds -= IMPORT_SECONDS
            left = replace(load, tasks=load.tasks - done, seconds=seconds * (load.tasks - done))
            if self._needs_processes(left, width):
                self._backend = "loky"
                return

    def _needs_processes(self, load: Load, width: int) -> bool:
        if self._backend != "auto":
            return self._backend == "loky"
        if load.may_crash or (self._processes and self.count > 1):
            return True
        if load.threads or width == 1 or load.tasks <= 1 or load.seconds < WORTH_FORKING_SECONDS:
            return False
        return load.seconds > WORTH_SPAWNING_SECONDS or can_fork()

    def _packed(self, task: Task[Any]) -> Call:
        return partial(_unpack_and_perform, source_version(), self._models, cloudpickle.dumps(task))

    def _relay(self, number: int | None) -> None:
        """Wrap submitit's pre-emption handler, so that its exception is not blamed on a row."""
        if number is None or not callable(handler := signal.getsignal(number)):
            return

        def relay(*arguments: Any) -> None:
            try:
                handler(*arguments)
            except (Exception, SystemExit) as raised:
                self._preemption = raised
                raise _Preempted from None

        signal.signal(number, relay)
        self._cleanup.callback(signal.signal, number, handler)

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
        self._count_dask_threads()

    def _count_dask_threads(self) -> int:
        threads: int = sum(self._client.nthreads().values())
        self.count = self._n_jobs or max(threads, 1)
        return threads

    def _run_on_dask(self, tasks: Iterable[tuple[int, Task[Any]]], load: Load) -> Iterator[Any]:
        from distributed import KilledWorker

        if not self._count_dask_threads():
            logging.getLogger("simlab").warning("Waiting for a worker to join %s.", self._scheduler)
            self._client.wait_for_workers(1)
            self._count_dask_threads()
        study = self._client.id if load.may_crash else None
        calls = ((number, partial(_on_dask, self._packed(task), study)) for number, task in tasks)
        try:
            # A second task for each thread hides the network's delay.
            yield from _map(self._client.get_executor(pure=False), calls, 2 * self.count)
        except KilledWorker as error:
            raise WorkerDied from error


def _map(
    executor: Executor, calls: Iterator[tuple[int, Call]], width: int
) -> Iterator[tuple[int, Any]]:
    """Yield each call's number and result as it ends, taking calls only as there is room."""
    running = {executor.submit(call): number for number, call in islice(calls, width)}
    while running:
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            running |= {executor.submit(call): number for number, call in islice(calls, 1)}
            yield running.pop(future), future.result()


def _unpack_and_perform(version: str, models: list[UserCode], task: bytes) -> Any:
    if version != source_version():
        raise BadInput("A worker has another version of simlab. Install the same one everywhere.")
    for model in models:
        _ = model.target
    return pickle.loads(task).perform()


def _on_dask(call: Call, study: str | None) -> Any:
    """Make a call on a Dask worker. For users' code, `study` is set and a child process runs it.

    Each Dask thread has its own child for each study. There the code shares no global generator
    with other tasks, keeps nothing from an earlier study, and can be interrupted by a time limit.
    """
    with _dask_lock:
        _prepare_dask_worker()
    if study is None:
        return call()
    children = vars(_dask_thread).setdefault("children", {})
    children[study] = children.pop(study, Processes())
    if len(children) > STUDIES_PER_DASK_THREAD:
        children.pop(next(iter(children))).stop()
    ((_, result),) = children[study].map([(0, call)], 1)
    return result


@cache
def _prepare_dask_worker() -> None:
    """Threads that import or inspect libraries at once can deadlock, so one does it for all."""
    import joblib  # noqa: F401

    one_blas_thread()  # Never restored: other threads may be in the middle of a task.
