"""The pieces of work that a worker does. Each is a pure function of what it carries."""

import dataclasses
import json
import signal
import threading
import time
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from simlab.base.errors import BadOutput, ReplicateFailed, Unsupported
from simlab.montecarlo.protocol import Columns, Method, Problem, Simulation
from simlab.montecarlo.schedule import Precision, Schedule
from simlab.montecarlo.streams import Chunk, Pilot

# A task whose cost was underestimated hands the rest back, so that finished work gets stored.
TASK_SECONDS = 2.0

Memo = dict[Hashable, Any]


class OutOfTime(BaseException):
    """Not an Exception, so that users' code cannot swallow it."""


@dataclass(frozen=True)
class Failure:
    reason: str
    replicate: int | None = None
    unsupported: bool = False


@dataclass(frozen=True)
class Outcome:
    value: Any
    seconds: float


@dataclass
class Recipe:
    """An estimator on a cell. Simulations hold closures, so each process plans its own."""

    problem: Problem
    method: Method
    reference: Method

    @cached_property
    def simulation(self) -> Simulation:
        return self.problem.simulation(self.method)

    @cached_property
    def replay(self) -> Simulation | None:
        """The reference estimator on the same draws, if it is another and can run on them."""
        if self.method == self.reference:
            return None
        try:
            replay = self.problem.simulation(self.reference, self.simulation.route)
        except Unsupported:
            return None
        return replay if replay.route.address == self.simulation.route.address else None

    @property
    def simulations(self) -> dict[str, Simulation]:
        return {"own": self.simulation} | ({"reference": self.replay} if self.replay else {})

    def __getstate__(self) -> dict[str, Any]:
        return {"problem": self.problem, "method": self.method, "reference": self.reference}


@dataclass(frozen=True)
class Facts:
    """Compute a cell's bounds, and its optimal risk if that needs no simulation."""

    problem: Problem

    def __call__(self, memo: Memo) -> dict[str, Any]:
        optimal = self.problem.optimal()
        return {
            "bounds": [vars(bound) for bound in self.problem.bounds()],
            "optimal": optimal and vars(optimal),
            "details": dict(self.problem.details()),
        }


@dataclass(frozen=True)
class Tune:
    """Run the pilots of an estimator and of its reference."""

    recipe: Recipe
    draws: str
    precision: Precision

    def __call__(self, memo: Memo) -> dict[str, Any]:
        tuning = {}
        for role, simulation in self.recipe.simulations.items():
            if simulation.tune:
                pilot = Pilot(self.draws)
                if simulation.tunes_to_precision:
                    pilot = Pilot(self.draws, self.precision.rtol, self.precision.reps)
                tuning[role] = dict(simulation.tune(pilot))
        # As it will come back from the store, so that a resumed run computes the same.
        stored: dict[str, Any] = json.loads(json.dumps(tuning, default=lambda v: v.tolist()))
        return stored


@dataclass(frozen=True)
class Simulate:
    """Simulate one chunk, and the reference estimator on the same draws."""

    recipe: Recipe
    draws: str
    schedule: Schedule
    index: int
    tuning: Mapping[str, Any]
    only: int | None = None

    def __call__(self, memo: Memo) -> Columns:
        address = [self.draws, self.index]
        if memo.get("address") != address:
            memo.update(address=address, shared={})
        size, start = self.schedule.size(self.index), self.schedule.start(self.index)
        chunk = Chunk(address, size, self.tuning.get("own", {}), start, self.only, memo["shared"])
        columns = _checked(self.recipe.simulation.run(chunk), chunk)
        if not self.recipe.simulation.optimal:
            columns = {name: columns[name] for name in columns if name not in ("lower", "upper")}
        if self.recipe.replay and self.only is None:
            chunk = dataclasses.replace(chunk, tuning=self.tuning.get("reference", {}))
            # This row only loses its `diff`; the reference's own row reports the fault.
            with suppress(ReplicateFailed, Unsupported):
                replayed = _checked(self.recipe.replay.run(chunk), chunk)
                columns["reference"] = replayed.get("paired", replayed["loss"])
        return columns


@dataclass(frozen=True)
class Item:
    """A piece of work, the name of its row or cell, and the seconds that it may take."""

    work: Facts | Tune | Simulate
    owner: str
    time_limit: float | None = None


@dataclass
class Task:
    """Items that travel together, so that overhead is paid once."""

    items: list[Item] = field(default_factory=list)

    def perform(self) -> list[Outcome | None]:
        """An outcome for each item that was reached, and None for those of a failed owner."""
        outcomes: list[Outcome | None] = []
        failed: set[str] = set()
        memo: Memo = {}
        deadline = time.perf_counter() + TASK_SECONDS
        for item in self.items:
            start = time.perf_counter()
            if outcomes and start > deadline:
                break
            if item.owner in failed:
                outcomes.append(None)
                continue
            value = _attempt(item, memo)
            if isinstance(value, Failure):
                failed.add(item.owner)
            outcomes.append(Outcome(value, time.perf_counter() - start))
        return outcomes


def out_of_time() -> Failure:
    return Failure("the cell reached its time_limit; its finished chunks are kept for a rerun")


def _attempt(item: Item, memo: Memo) -> Any:
    try:
        with _alarm(item.time_limit):
            return item.work(memo)
    except OutOfTime:
        return out_of_time()
    except Unsupported as error:
        return Failure(str(error), unsupported=True)
    except ReplicateFailed as error:
        if isinstance(item.work, Tune):
            return Failure(f"in the pilot: {error.reason}", replicate=0)
        return Failure(str(error), error.replicate)
    except Exception as error:
        work = item.work
        first = work.schedule.start(work.index) if isinstance(work, Simulate) else 0
        return Failure(f"{type(error).__name__}: {error}", first)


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


def _checked(output: Columns, chunk: Chunk) -> dict[str, Any]:
    columns = {name: np.asarray(values, dtype=float) for name, values in output.items()}
    if "loss" not in columns:
        raise BadOutput(f"the simulation returned {list(columns)}, with no column 'loss'")
    for name, values in columns.items():
        if values.shape != (chunk.size,):
            raise BadOutput(f"column {name!r} has shape {values.shape}, not {(chunk.size,)}")
        if not (finite := np.isfinite(values)).all():
            position = int(np.argmin(finite))
            raise ReplicateFailed(chunk.start + position, f"its {name} is {values[position]}")
    return columns
