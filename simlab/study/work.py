"""What a worker does: the steps of a task, in order, each within its time limit."""

import signal
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from simlab.base.errors import ReplicateFailed, Unsupported

# A task whose cost was underestimated hands the rest back, so that finished work gets stored.
TASK_SECONDS = 2.0


class OutOfTime(BaseException):
    """Not an Exception, so that users' code cannot swallow it."""


class Failure(NamedTuple):
    """What a step gives in place of its value."""

    reason: str
    replicate: int | None = None
    unsupported: bool = False


TOO_LATE = Failure("the cell reached its time_limit; its finished chunks are kept for a rerun")


class Step(NamedTuple):
    """One call for a worker to make: a cell's bounds, a row's pilot, or one of its chunks.

    Attributes
    ----------
    owner
        The key of the cell or row.
    call
        For a chunk it is given a dictionary, which neighbouring steps on the same draws share.
    seconds, time_limit
        A rough cost, and the most that it may take.
    chunk
        The chunk's number, or −1.
    """

    owner: str
    call: Callable[..., Any]
    seconds: float
    time_limit: float | None
    draws: str = ""
    chunk: int = -1


@dataclass
class Task:
    """Steps that travel together, so that overhead is paid once."""

    steps: list[Step] = field(default_factory=list)

    def perform(self) -> dict[int, tuple[Any, float]]:
        """The value and the seconds of each step that was made, by its position."""
        done: dict[int, tuple[Any, float]] = {}
        failed: set[str] = set()
        memo: dict[Hashable, Any] = {}
        shared_by, deadline = None, time.perf_counter() + TASK_SECONDS
        for position, step in enumerate(self.steps):
            start = time.perf_counter()
            if done and start > deadline:
                break
            if step.owner in failed:
                continue
            if shared_by != (step.draws, step.chunk):
                memo, shared_by = {}, (step.draws, step.chunk)
            try:
                with _alarm(step.time_limit):
                    value = step.call(memo) if step.chunk >= 0 else step.call()
            except OutOfTime:
                value = TOO_LATE
            except Unsupported as error:
                value = Failure(str(error), unsupported=True)
            except ReplicateFailed as error:
                value = Failure(str(error), error.replicate)
                if step.chunk < 0:
                    value = Failure(f"in the pilot: {error.reason}", replicate=0)
            except Exception as error:
                value = Failure(f"{type(error).__name__}: {error}", replicate=0)
            if isinstance(value, Failure):
                failed.add(step.owner)
            done[position] = value, time.perf_counter() - start
        return done


@contextmanager
def _alarm(seconds: float | None) -> Iterator[None]:
    """Interrupt code that hangs. Without signals, the limit is checked between chunks only."""
    in_main_thread = threading.current_thread() is threading.main_thread()
    if seconds is None or not in_main_thread or not hasattr(signal, "SIGALRM"):
        yield
        return

    def interrupt(*_: object) -> None:
        raise OutOfTime

    previous = signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, max(seconds, 1e-3))
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
