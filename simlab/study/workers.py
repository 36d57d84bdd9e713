"""Running steps here, on threads, in processes or on Dask, always with one BLAS thread."""

import logging
import pickle
import signal
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, ThreadPoolExecutor, wait
from contextlib import ExitStack
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from itertools import chain, islice
from typing import Any, Self

import cloudpickle

from simlab.base.errors import BadInput
from simlab.base.limits import available_cores, memory_budget
from simlab.base.threads import one_blas_thread
from simlab.base.usercode import UserCode
from simlab.study.processes import Call, Processes, WorkerDied, can_fork
from simlab.study.provenance import source_version
from simlab.study.work import DIED, Backlog, Step, cost, perform

BACKENDS = ("auto", "loky", "threading", "dask")
# The least work, in seconds, for which it pays to fork processes, and to spawn fresh ones.
WORTH_FORKING_SECONDS = 0.3
WORTH_SPAWNING_SECONDS = 4.0
# A first batch may spend this long on imports, which says nothing about the others.
IMPORT_SECONDS = 1.0
# Studies that share a cluster would otherwise keep restarting each other's processes.
STUDIES_PER_DASK_THREAD = 2

_dask_thread = threading.local()
_dask_lock = threading.Lock()


class _Preempted(KeyboardInterrupt):
    """Carries what a job launcher's signal handler raised past the code that catches failures."""


class Workers:
    """Performs steps in any order, and leaves no process behind.

    `models` are the users' problems, whose modules a worker imports before it unpickles a step.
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
        self,
        steps: Sequence[Step],
        is_needed: Callable[[Step], bool] = lambda _: True,
        *,
        threads: bool = False,
        may_crash: bool = False,
        memory: float = 0,
    ) -> Iterator[tuple[Step, Any, float]]:
        """Yield each step that is still needed at its turn, with its value and its seconds.

        Parameters
        ----------
        threads
            Whether the steps release the GIL, so that threads will do.
        may_crash
            Whether they run users' code, whose crash must cost only a worker.
        memory
            The bytes that the largest needs.
        """
        width = int(max(1, min(self.count, memory_budget() // max(memory, 1))))
        waiting = Backlog(steps, is_needed, self.count, unreliable=may_crash)
        deaths, slowness, imports = 0, 1.0, IMPORT_SECONDS
        # After two deaths, steps go one at a time to find the one that kills.
        while first := waiting.take(alone := deaths >= 2):
            shareable = slowness * waiting.seconds if waiting and width > 1 else 0
            backend = self._choose(shareable, threads, may_crash)
            batches = chain([first], [] if alone else iter(waiting.take, []))
            ended: Iterable[tuple[list[Step], list[tuple[Any, float]]]]
            if backend == "here":
                ended = [(first, perform(first))]
            else:
                ended = self._elsewhere(backend, batches, width, may_crash)
            try:
                for batch, outcomes in ended:
                    if self._preemption:
                        raise _Preempted  # Some code caught the first, so the batch is suspect.
                    waiting.settle(batch, len(outcomes))
                    for step, (value, seconds) in zip(batch, outcomes, strict=False):
                        yield step, value, seconds
                    # Work that proves slower than its estimate may be worth processes after all.
                    taken = sum(seconds for _, seconds in outcomes) - imports
                    slowness, imports = max(taken / cost(batch[: len(outcomes)]), 1), 0
            except WorkerDied:
                self._backend = backend  # What killed a worker must never be tried here.
                deaths = 0 if alone else deaths + 1
                if alone:
                    waiting.settle(first, 1)
                    yield first[0], DIED, 0.0
                waiting.take_back()

    def _choose(self, seconds: float, threads: bool, may_crash: bool) -> str:
        """A backend or "here", given the seconds of work that other workers could take over."""
        on_threads = "threading" if seconds else "here"
        if self._backend != "auto":
            return on_threads if self._backend == "threading" else self._backend
        if may_crash or (self._processes and self.count > 1):
            return "loky"
        if threads:
            return on_threads
        pays = seconds > WORTH_SPAWNING_SECONDS or (seconds > WORTH_FORKING_SECONDS and can_fork())
        return "loky" if pays else "here"

    def _elsewhere(
        self, backend: str, batches: Iterator[list[Step]], width: int, may_crash: bool
    ) -> Iterator[tuple[list[Step], Any]]:
        """Yield each batch with its outcomes as it ends, taking batches only as there is room."""
        if backend == "dask":
            yield from self._run_on_dask(batches, may_crash)
        elif backend == "loky":
            calls = ((batch, self._packed(batch)) for batch in batches)
            # The tables will need pandas, whose import is a good part of a short study's time.
            yield from self._processes.map(calls, width, partial(import_module, "pandas"))
        else:
            threads = ThreadPoolExecutor(width)
            try:
                yield from _map(
                    threads, ((each, partial(perform, each)) for each in batches), width
                )
            finally:
                threads.shutdown(wait=False, cancel_futures=True)

    def _packed(self, batch: list[Step]) -> Call:
        packed = cloudpickle.dumps(batch)
        return partial(_unpack_and_perform, source_version(), self._models, packed)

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

    def _run_on_dask(self, batches: Iterator[list[Step]], may_crash: bool) -> Iterator[Any]:
        from distributed import KilledWorker

        if not self._count_dask_threads():
            logging.getLogger("simlab").warning("Waiting for a worker to join %s.", self._scheduler)
            self._client.wait_for_workers(1)
            self._count_dask_threads()
        study = self._client.id if may_crash else None
        calls = ((batch, partial(_on_dask, self._packed(batch), study)) for batch in batches)
        try:
            # A second batch for each thread hides the network's delay.
            yield from _map(self._client.get_executor(pure=False), calls, 2 * self.count)
        except KilledWorker as error:
            raise WorkerDied from error


def _map(executor: Executor, calls: Iterator[tuple[Any, Call]], width: int) -> Iterator[Any]:
    """As `Processes.map`, on an executor."""
    running = {executor.submit(call): tag for tag, call in islice(calls, width)}
    while running:
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            running |= {executor.submit(call): tag for tag, call in islice(calls, 1)}
            yield running.pop(future), future.result()


def _unpack_and_perform(version: str, models: list[UserCode], batch: bytes) -> Any:
    if version != source_version():
        raise BadInput("A worker has another version of simlab. Install the same one everywhere.")
    for model in models:
        _ = model.target
    return perform(pickle.loads(batch))


def _on_dask(call: Call, study: str | None) -> Any:
    """Make a call on a Dask worker. For users' code, `study` is set and a child process runs it.

    Each Dask thread has its own child for each study. There the code shares no global generator
    with other steps, keeps nothing from an earlier study, and can be interrupted by a time limit.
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
