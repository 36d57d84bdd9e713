"""Choosing where steps run, and seeing them through crashes and pre-emption."""

import signal
import threading
import uuid
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, Self

from simlab.base.limits import available_cores, memory_budget
from simlab.base.threads import one_blas_thread
from simlab.base.usercode import UserCode
from simlab.study.versions import source_version
from simlab.study.workers.backends import Backend, Call, Loky, Threads, configured
from simlab.study.workers.libraries import library_settings
from simlab.study.workers.work import (
    DIED,
    LONGEST_BATCH_SECONDS,
    Backlog,
    Batch,
    Outcomes,
    Step,
    perform,
)
from simlab.study.workers.worker_process import Caller, WorkerDied

BACKENDS = ("auto", "loky", "threading", "dask")
# The least work, in seconds, for which it pays to use running processes, and to start them.
WORTH_SENDING_SECONDS = 0.3
WORTH_STARTING_SECONDS = 2.5


class _Preempted(KeyboardInterrupt):
    """Carries what a job launcher's signal handler raised past the code that catches failures."""


class Workers:
    """Performs steps in any order, always with one BLAS thread.

    `models` are the users' problems, whose modules a worker imports before it unpickles a step.
    """

    def __init__(
        self, n_jobs: int | None, backend: str, scheduler: str | None, models: Iterable[UserCode]
    ) -> None:
        self._n_jobs, self._scheduler = n_jobs, scheduler
        self._caller = Caller(
            uuid.uuid4().hex, source_version(), list(models), str(Path.cwd()), library_settings()
        )
        self._rounds = count()
        self._cleanup = ExitStack()
        self._preemption: BaseException | None = None
        users_backend, users_count = configured() if backend == "auto" else (None, None)
        self._backend = {"loky": Loky(), "threading": Threads()}.get(backend, users_backend)
        self.count = n_jobs or users_count or available_cores()

    def __enter__(self) -> Self:
        if self._scheduler:
            from simlab.study.workers.cluster import Cluster

            self._backend = Backend(self._cleanup.enter_context(closing(Cluster(self._scheduler))))
            self.count = self._n_jobs or self._backend.size()
        self._cleanup.enter_context(one_blas_thread())
        if threading.current_thread() is threading.main_thread():
            for name in ("SIGUSR1", "SIGUSR2"):
                self._relay(getattr(signal, name, None))
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()
        if self._preemption:
            raise self._preemption from None

    def load_everywhere(self, codes: Collection[UserCode]) -> None:
        """Have loky's processes import users' code side by side, and not each at its first step.

        A failure is left for the row that needs the code to report.
        """
        if codes and self.count > 1 and isinstance(self._backend or Loky(), Loky):
            step = Step("", partial(_load, codes), LONGEST_BATCH_SECONDS)
            list(self.run([step] * self.count, may_crash=True))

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
        # If the caller stops early, closing this stops the workers.
        return self._cleanup.enter_context(closing(self._run(waiting, width, threads, may_crash)))

    def _run(
        self, waiting: Backlog, width: int, threads: bool, may_crash: bool
    ) -> Generator[tuple[Step, Any, float], None, None]:
        deaths = 0
        while True:
            # After two deaths, steps go one at a time to find the one that kills.
            alone = deaths >= 2
            if not (first := waiting.take(alone)):
                return
            backend = self._choose(waiting.seconds if width > 1 else 0, threads, may_crash)
            if backend is None:
                yield from self._settle(waiting, first, perform(first))
                continue
            try:
                yield from self._send(backend, waiting, first, alone, width)
            except WorkerDied:
                self._backend = backend  # What killed a worker must never be tried here.
                deaths = 0 if alone else deaths + 1
                if alone:
                    yield from self._settle(waiting, first, [(DIED, 0.0)])
            waiting.take_back()

    def _choose(self, seconds: float, threads: bool, may_crash: bool) -> Backend | None:
        """A backend, or None for this thread, given the seconds of work that others could take."""
        if self._backend:
            return None if isinstance(self._backend, Threads) and not seconds else self._backend
        if may_crash:
            return Loky()
        if threads:
            return Threads() if seconds else None
        worthwhile = WORTH_SENDING_SECONDS if Loky.is_warm() else WORTH_STARTING_SECONDS
        return Loky() if seconds > worthwhile else None

    def _send(
        self, backend: Backend, waiting: Backlog, first: Batch, alone: bool, width: int
    ) -> Iterator[tuple[Step, Any, float]]:
        """Have a backend perform the first batch and, unless it goes `alone`, those that wait."""
        if not backend.is_local:  # A cluster may have grown, and its memory is not this machine's.
            self.count = width = self._n_jobs or backend.size()
        round_number, sent = next(self._rounds), {0: first}
        # joblib asks for calls in a thread of its own, which must not read the backlog or the rows
        # while this one changes them.
        turn, stopped = threading.Lock(), threading.Event()

        def calls() -> Iterator[tuple[int, Call]]:
            yield 0, backend.call(self._caller, round_number, first)
            for number in count(1):
                with turn:
                    if alone or stopped.is_set() or not (batch := waiting.take()):
                        return
                    sent[number] = batch
                    call = backend.call(self._caller, round_number, batch)
                yield number, call

        with closing(backend.map(calls(), self.count, width)) as ended:
            try:
                for number, outcomes in ended:
                    with turn:
                        yield from self._settle(waiting, sent.pop(number), outcomes)
            finally:
                with turn:
                    stopped.set()

    def _settle(
        self, waiting: Backlog, batch: Batch, outcomes: Outcomes
    ) -> Iterator[tuple[Step, Any, float]]:
        if self._preemption:
            raise _Preempted  # Some code caught the first, so the batch is suspect.
        waiting.settle(batch, outcomes)
        for step, (value, seconds) in zip(batch, outcomes, strict=False):
            yield step, value, seconds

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


def _load(codes: Iterable[UserCode]) -> None:
    for code in codes:
        _ = code.target
