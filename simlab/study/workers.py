"""Running steps here, on threads, in processes or on Dask, always with one BLAS thread."""

import pickle
import signal
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from importlib import import_module
from itertools import chain
from typing import Any, Self

import cloudpickle

from simlab.base.errors import BadInput
from simlab.base.limits import available_cores, memory_budget
from simlab.base.threads import one_blas_thread
from simlab.base.usercode import UserCode
from simlab.study.cluster import Cluster
from simlab.study.processes import Processes, WorkerDied, can_fork, map_on
from simlab.study.provenance import source_version
from simlab.study.work import DIED, Backlog, Batch, Outcomes, Step, perform

BACKENDS = ("auto", "loky", "threading", "dask")
# The least work, in seconds, for which it pays to fork processes, and to spawn fresh ones.
WORTH_FORKING_SECONDS = 0.3
WORTH_SPAWNING_SECONDS = 4.0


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
        self._cluster: Cluster | None = None
        self._preemption: BaseException | None = None
        self.count = n_jobs or available_cores()

    def __enter__(self) -> Self:
        if self._scheduler:
            self._cluster = self._cleanup.enter_context(closing(Cluster(self._scheduler)))
            self.count = self._n_jobs or self._cluster.threads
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
        deaths = 0
        # After two deaths, steps go one at a time to find the one that kills.
        while first := waiting.take(alone := deaths >= 2):
            backend = self._choose(waiting.seconds if width > 1 else 0, threads, may_crash)
            ended: Iterable[tuple[Batch, Outcomes]]
            if backend == "here":
                ended = [(first, perform(first))]
            else:
                batches = chain([first], [] if alone else iter(waiting.take, []))
                ended = self._elsewhere(backend, batches, width, may_crash)
            try:
                for batch, outcomes in ended:
                    if self._preemption:
                        raise _Preempted  # Some code caught the first, so the batch is suspect.
                    waiting.settle(batch, outcomes)
                    for step, (value, seconds) in zip(batch, outcomes, strict=False):
                        yield step, value, seconds
            except WorkerDied:
                self._backend = backend  # What killed a worker must never be tried here.
                deaths = 0 if alone else deaths + 1
                if alone:
                    waiting.settle(first, [(DIED, 0.0)])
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
        self, backend: str, batches: Iterator[Batch], width: int, may_crash: bool
    ) -> Iterator[tuple[Batch, Outcomes]]:
        """Yield each batch with its outcomes as it ends, taking batches only as there is room."""
        if backend == "threading":
            threads = ThreadPoolExecutor(width)
            try:
                yield from map_on(threads, ((one, partial(perform, one)) for one in batches), width)
            finally:
                threads.shutdown(wait=False, cancel_futures=True)
            return
        unpack = partial(_unpack_and_perform, source_version(), self._models)
        calls = ((batch, partial(unpack, cloudpickle.dumps(batch))) for batch in batches)
        if self._cluster:
            self._cluster.wait_for_a_worker()
            self.count = self._n_jobs or self._cluster.threads
            yield from self._cluster.map(calls, self.count, may_crash)
        else:
            # The tables will need pandas, whose import is a good part of a short study's time.
            yield from self._processes.map(calls, width, partial(import_module, "pandas"))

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


def _unpack_and_perform(version: str, models: list[UserCode], batch: bytes) -> Any:
    if version != source_version():
        raise BadInput("A worker has another version of simlab. Install the same one everywhere.")
    for model in models:
        _ = model.target
    return perform(pickle.loads(batch))
