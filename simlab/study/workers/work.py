"""Steps of work: how they are cut into batches, and how a worker performs a batch."""

import time
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from simlab.base.arrays import keep_freed_memory
from simlab.base.errors import ReplicateFailed, Unsupported
from simlab.study.workers.alarm import Alarm, OutOfTime

# A batch is meant to take this long: enough to hide its overhead, and little to lose in a crash.
SHORTEST_BATCH_SECONDS, LONGEST_BATCH_SECONDS = 0.01, 0.5
# One whose cost was underestimated stops after this long, so that its finished work gets stored.
OVERDUE_SECONDS = 2.0
STEP_OVERHEAD_SECONDS = 1e-4
# A first batch may spend this long on imports, which says nothing about the others.
IMPORT_SECONDS = 1.0
# Estimates of cost can be this many times too high, which only a finished batch shows.
OVERESTIMATE = 5


class Failure(NamedTuple):
    """What a step gives in place of its value."""

    reason: str
    replicate: int | None = None
    unsupported: bool = False


TOO_LATE = Failure("the cell reached its time_limit; its finished chunks are kept for a rerun")
DIED = Failure("its worker died, repeatedly: a crash in compiled code, or too little memory")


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
        The address of the draws and the chunk's number, if it simulates one.
    """

    owner: str
    call: Callable[..., Any]
    seconds: float = 0.0
    time_limit: float | None = None
    chunk: tuple[str, int] | None = None

    def after(self, spent: float) -> "Step":
        """The same step, once that many seconds of its time limit have gone."""
        return self._replace(time_limit=self.time_limit - spent) if self.time_limit else self


Batch = list[Step]
Outcomes = list[tuple[Any, float]]
"""The value and the seconds of each step of a batch, as far as it got."""


class Backlog:
    """Steps that wait for workers. The batches shrink, so that the workers end together.

    Users' code may be far slower than its estimate, so with `unreliable` costs even a short
    backlog is shared out.
    """

    def __init__(
        self,
        steps: Sequence[Step],
        is_needed: Callable[[Step], bool],
        workers: int,
        unreliable: bool,
    ) -> None:
        self._steps, self._is_needed, self._workers = deque(steps), is_needed, workers
        self._cost = _cost(steps)
        self._whole, self._shortest = self._cost, 0 if unreliable else SHORTEST_BATCH_SECONDS
        self._taken: dict[int, Batch] = {}
        self._slowness, self._imports = 1.0, IMPORT_SECONDS
        self._pace = 1 / OVERESTIMATE

    @property
    def seconds(self) -> float:
        """How long the waiting steps should take, at the last batch's pace."""
        return self._pace * self._cost if self._steps else 0

    def take(self, alone: bool = False) -> Batch:
        """The next batch, or just the next step. It is empty if no waiting step is needed."""
        share = self._slowness * max(self._cost / 3, self._whole / 16) / self._workers
        target = min(max(share, self._shortest), LONGEST_BATCH_SECONDS) / self._slowness
        batch: Batch = []
        filled = 0.0
        while self._steps:
            step = self._steps[0]
            # Steps on the same draws are cheaper together, so their batch may be longer.
            shares = batch and step.chunk and step.chunk == batch[-1].chunk
            if batch and (alone or filled + step.seconds / 2 > (4 if shares else 1) * target):
                break
            self._cost -= (seconds := _cost([self._steps.popleft()]))
            if self._is_needed(step):
                batch.append(step)
                filled += seconds
        self._taken[id(batch)] = batch
        return batch

    def settle(self, batch: Batch, outcomes: Outcomes) -> None:
        """Note that a batch has ended, and put back the steps that it did not reach."""
        del self._taken[id(batch)]
        done, left = batch[: len(outcomes)], batch[len(outcomes) :]
        self._steps.extendleft(reversed(left))
        self._cost += _cost(left)
        if done:
            taken, expected = sum(seconds for _, seconds in outcomes), _cost(done)
            self._slowness, self._imports = max((taken - self._imports) / expected, 1), 0
            self._pace = min(taken / expected, self._slowness)

    def take_back(self) -> None:
        """Put back every batch that has not ended."""
        for batch in reversed(list(self._taken.values())):
            self.settle(batch, [])


def _cost(steps: Sequence[Step]) -> float:
    return sum(step.seconds + STEP_OVERHEAD_SECONDS for step in steps)


def perform(batch: Batch) -> Outcomes:
    """Make the steps in order, until the batch is overdue or an owner that failed comes again."""
    keep_freed_memory()
    outcomes: Outcomes = []
    failed: set[str] = set()
    memo: dict[Hashable, Any] = {}
    chunk, deadline = None, time.perf_counter() + OVERDUE_SECONDS
    for step in batch:
        if (outcomes and time.perf_counter() > deadline) or step.owner in failed:
            break
        if step.chunk != chunk:
            memo, chunk = {}, step.chunk
        alarm = Alarm(step.time_limit)
        try:
            value = alarm.call(step.call, memo) if chunk else alarm.call(step.call)
        except (Exception, SystemExit, OutOfTime) as error:
            value = _failure(error, in_pilot=not chunk)
            failed.add(step.owner)
        outcomes.append((value, alarm.seconds))
    return outcomes


def _failure(error: BaseException, in_pilot: bool) -> Failure:
    match error:
        case OutOfTime():
            return TOO_LATE
        case Unsupported():
            return Failure(str(error), unsupported=True)
        case ReplicateFailed() if in_pilot:
            return Failure(f"in the pilot: {error.reason}", replicate=0)
        case ReplicateFailed():
            return Failure(str(error), error.replicate)
    return Failure(f"{type(error).__name__}: {error}", replicate=0)
