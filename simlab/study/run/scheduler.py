"""Filling the store: rounds in which every unfinished row asks for its next chunks."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Any

from simlab.base.data_files import begin_study
from simlab.montecarlo.protocol import Problem
from simlab.study.request.cells import Cell
from simlab.study.run.opened import (
    Codes,
    Files,
    WithFiles,
    call_noting_files,
    codes_of,
    files_opened,
    store_files,
)
from simlab.study.run.replay import replay_command
from simlab.study.run.rows import Row
from simlab.study.store.store import Store
from simlab.study.store.stored import cut_name
from simlab.study.workers.work import TOO_LATE, Failure, Step
from simlab.study.workers.workers import Workers

Progress = Callable[[str, float, int], None]
"""A callback that gets the stage's name, how many of its items are done, and their total."""

# These two keep memory flat, however many rows and replicates a study has.
ROWS_PER_WORKER = 128
CHUNKS_PER_WORKER = 256
# Bounds that took longer are reused even on a user's model, as long as its rows check out.
SLOW_FACTS_SECONDS = 3.0
PILOT = -1
"""The index of a row's pilot, which comes before its chunks."""


class Scheduler:
    """Sends steps to the workers, and stores what comes back."""

    def __init__(
        self, store: Store, workers: Workers, time_limit: float | None, progress: Progress
    ) -> None:
        begin_study()
        self.store, self._workers = store, workers
        self._time_limit, self._progress = time_limit, progress
        self._spent: defaultdict[str, float] = defaultdict(float)
        # For the rows in progress: the chunks that failed, and a replicate's measured time.
        self._failures: defaultdict[Row, dict[int, Failure]] = defaultdict(dict)
        self._seconds_each: dict[Row, float] = {}

    def perform(
        self, stage: str, steps: list[Step], **needs: Any
    ) -> Iterator[tuple[str, Any, float]]:
        """Run every step, and yield its owner, value and seconds. See `Workers.run` for `needs`."""
        if steps:
            self._progress(stage, 0, len(steps))
        for done, (step, value, seconds) in enumerate(self._workers.run(steps, **needs), start=1):
            yield step.owner, value, seconds
            self._progress(stage, done, len(steps))

    def compute_facts(self, cells: Iterable[Cell]) -> None:
        """Store these cells' bounds."""
        by_key = {cell.facts_key: cell for cell in cells}
        # Bounds take a millisecond. But a small study may certify them, so its cells go singly.
        each = max(1e-3, 0.2 / (len(by_key) + 1))
        steps = [
            Step(k, _noting({"reference": c.codes}, c.facts), each, self.time_left(c, k))
            for k, c in by_key.items()
        ]
        users = any(cell.codes for cell in by_key.values())
        for key, value, seconds in self.perform("bounds", steps, may_crash=users):
            self._spent[by_key[key].id] += seconds
            value, files = _with_files(value, {"reference": by_key[key].codes})
            if isinstance(value, Failure):
                self.store.put("failure", key, value._asdict())
                self.store.put("facts", key, None)
            else:
                self.store.put(
                    "facts", key, value | {"slow": seconds > SLOW_FACTS_SECONDS, "files": files}
                )

    def simulate(self, rows: Iterable[Row]) -> None:
        """Bring each row to its result or its failure."""
        todo = {row.key: row for row in rows if row.can_run and not row.result}
        for key in todo.keys() & self.store.keys("failure"):
            self.store.put("failure", key, None)  # It is about to be tried again.
        # Neighbours in this order can share their draws and decompositions.
        waiting = deque(sorted(todo.values(), key=lambda row: row.plan["draws"]))
        active: dict[Row, float] = {}  # With the share of each that is done.
        while waiting or active:
            while waiting and len(active) < ROWS_PER_WORKER * self._workers.count:
                row = waiting.popleft()
                active[row] = self._start(row)
            steps = self._next_steps(active)
            done = len(todo) - len(waiting) - len(active) + sum(active.values())
            self._progress("risks", done, len(todo))
            for step, value, seconds in self._workers.run(
                steps,
                lambda step: self._is_needed(todo[step.owner], _index(step)),
                threads=all(row.plan["threads"] for row in active),
                may_crash=any(row.runs_users_code for row in active),
                memory=max((row.plan["memory"] for row in active), default=0),
            ):
                self._absorb(row := todo[step.owner], _index(step), value, seconds)
                share = self._advance(row)
                done, active[row] = done + share - active[row], share
                self._progress("risks", done, len(todo))

    def time_left(self, cell: Cell, owner: str) -> float | None:
        """The seconds left of a cell's time limit, or None if there is no limit.

        Each row is guaranteed an equal share, so one that hangs cannot starve the others.
        """
        if self._time_limit is None:
            return None
        share = self._time_limit / max(len(cell.methods), 1)
        return max(self._time_limit - self._spent[cell.id], share - self._spent[owner])

    def _start(self, row: Row) -> float:
        # Solutions are loaded only now, because a recheck that used a stale one would pass.
        if type(problem := row.cell.problem).resume is not Problem.resume:
            facts = self.store.get("facts", row.cell.facts_key)
            if facts and facts["solution"]:
                problem.resume(facts["solution"])
        return self._advance(row)

    def _advance(self, row: Row) -> float:
        """Store the row's result if its chunks are enough, and return the share that is done."""
        if result := row.advance():
            self.store.put("result", row.key, result)
            return 1
        if row.repeat is not None:
            reason = (
                f"from replicate {row.repeat} its losses repeat earlier ones, so its error would "
                "be too small. Some code draws from a generator or seed of its own: give it a "
                "parameter rng, and draw only from that"
            )
            self._fail(row, 0, Failure(reason))
        reps, wanted = row.progress
        return reps / max(wanted, 1)

    def _next_steps(self, active: dict[Row, float]) -> list[Step]:
        """The next round's work. Rows that want none are dropped."""
        most = max(32, CHUNKS_PER_WORKER * self._workers.count // len(active))
        steps: list[Step] = []
        for row in list(active):
            steps += (wanted := list(islice(self._wanted(row), most)))
            if not wanted:
                del active[row]
                self._failures.pop(row, None)
        return sorted(steps, key=lambda step: step.chunk or ("", PILOT))

    def _wanted(self, row: Row) -> Iterator[Step]:
        if row.result:
            return
        tuning, (shard, shards) = row.tuning, row.stripe or (0, 1)
        indices = [PILOT] if tuning is None else (i for i in row.missing() if i % shards == shard)
        left, codes = self.time_left(row.cell, row.key), codes_of(row)
        each: float = self._seconds_each.get(row) or row.plan["seconds"]
        for position, index in enumerate(indices):
            # A failure counts only once the row needs that chunk, as it would in a serial run.
            if failure := self._failures[row].get(index) or (TOO_LATE if self._late(row) else None):
                if position == 0:
                    self._fail(row, index, failure)
                return
            if tuning is None:
                yield Step(row.key, _noting(codes, row.tune), 128 * each, left)
            else:
                needed = row.needed(index)
                call = partial(row.simulate, index, tuning, needed=needed)
                seconds = (needed or row.schedule.size(index)) * each
                yield Step(row.key, _noting(codes, call), seconds, left, (row.plan["draws"], index))

    def _absorb(self, row: Row, index: int, value: Any, seconds: float) -> None:
        store, pilot = self.store, row.plan["tuning"]
        self._spent[row.cell.id] += seconds
        self._spent[row.key] += seconds
        value, files = _with_files(value, codes_of(row))
        store_files(row, files)  # First, so that no stored work is ever without its files.
        if isinstance(value, Failure):
            self._failures[row][index] = value
        elif index == PILOT:
            store.put("tuning", pilot, value)
            store.put("tuning_seconds", pilot, seconds)
        else:
            if pilot and row.runs_users_code:
                store.put("last_tuning", row.record["source"], pilot)
            stored_as = cut_name(index, needed) if (needed := row.needed(index)) else index
            store.put_chunk(row.series, stored_as, value, seconds)
            # The least, because a first chunk also pays for imports and compilation.
            each = seconds / len(value["loss"])
            self._seconds_each[row] = min(self._seconds_each.get(row, each), each)

    def _is_needed(self, row: Row, index: int) -> bool:
        before_failures = all(index < failed for failed in self._failures[row])
        return before_failures and not row.result and not self._late(row)

    def _late(self, row: Row) -> bool:
        left = self.time_left(row.cell, row.key)
        return left is not None and left <= 0

    def _fail(self, row: Row, index: int, failure: Failure) -> None:
        command = ""
        if failure.replicate is not None:
            command = replay_command(row, max(failure.replicate, row.schedule.start(index)))
        self.store.put("failure", row.key, failure._asdict() | {"replay": command})


def _noting(codes: Codes, call: Callable[..., Any]) -> Callable[..., Any]:
    return partial(call_noting_files, codes, call) if any(codes.values()) else call


def _with_files(value: Any, codes: Codes) -> tuple[Any, Files]:
    """A step's own value, and the files opened for it: in its worker, or here to build its cell."""
    if not isinstance(value, WithFiles):
        return value, []
    return value.value, sorted({*value.files, *files_opened(codes)})


def _index(step: Step) -> int:
    return step.chunk[1] if step.chunk else PILOT
