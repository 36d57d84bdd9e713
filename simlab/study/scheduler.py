"""Filling the store: rounds in which every unfinished row asks for its next chunks."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Any

from simlab.study.cells import Cell
from simlab.study.replay import replay_command
from simlab.study.rows import Row
from simlab.study.store import Store
from simlab.study.stored import StoredRow, stored_result
from simlab.study.work import TOO_LATE, Failure, Step, Task
from simlab.study.workers import Load, WorkerDied, Workers

Progress = Callable[[str, float, int], None]
"""A callback that gets the stage's name, how many of its items are done, and their total."""

TASK_TARGET_SECONDS = 0.5
STEP_OVERHEAD_SECONDS = 1e-4
# These two keep memory flat, however many rows and replicates a study has.
ROWS_PER_WORKER = 128
CHUNKS_PER_WORKER = 256
# Bounds that took longer are reused even on a user's model, as long as its rows check out.
SLOW_FACTS_SECONDS = 3.0
DIED = Failure("its worker died, repeatedly: a crash in compiled code, or too little memory")


class Scheduler:
    """Sends steps to the workers, and stores what comes back."""

    def __init__(
        self, store: Store, workers: Workers, time_limit: float | None, progress: Progress
    ) -> None:
        self._store, self._workers = store, workers
        self._time_limit, self._progress = time_limit, progress
        self._spent: defaultdict[str, float] = defaultdict(float)
        self._deaths = 0
        # These are for the rows in progress, by their keys.
        self._stored: dict[str, StoredRow] = {}
        self._failures: defaultdict[str, dict[int, Failure]] = defaultdict(dict)
        self._seconds_each: dict[str, float] = {}

    def compute_facts(self, cells: Iterable[Cell]) -> None:
        """Store these cells' bounds."""
        by_key = {cell.facts_key: cell for cell in cells}
        steps = [Step(k, c.facts, 1e-3, self.time_left(c, k)) for k, c in by_key.items()]
        users = any(cell.codes for cell in by_key.values())
        for key, value, seconds in self.perform_all("bounds", steps, may_crash=users):
            self._spent[by_key[key].id] += seconds
            if isinstance(value, Failure):
                self._store.put("failure", key, value._asdict())
                self._store.put("facts", key, None)
            else:
                self._store.put("facts", key, value | {"slow": seconds > SLOW_FACTS_SECONDS})

    def perform_all(
        self, what: str, steps: list[Step], **load: Any
    ) -> Iterator[tuple[str, Any, float]]:
        """Run every step, and yield its owner, value and seconds. The owners must differ."""
        waiting = {step.owner: step for step in steps}
        while waiting:
            self._progress(what, len(steps) - len(waiting), len(steps))
            for step, value, seconds in self._round(list(waiting.values()), bool, **load):
                del waiting[step.owner]
                yield step.owner, value, seconds
                self._progress(what, len(steps) - len(waiting), len(steps))

    def simulate(self, rows: Iterable[Row]) -> None:
        """Bring each row to its result or its failure."""
        todo = {row.key: row for row in rows if row.can_run and not row.is_stored}
        todo = {key: row for key, row in todo.items() if not stored_result(self._store, key)}
        for key in todo.keys() & self._store.keys("failure"):
            self._store.put("failure", key, None)  # It is about to be tried again.
        # Neighbours in this order can share their draws and decompositions.
        waiting = deque(sorted(todo.values(), key=lambda row: row.record["plan"]["draws"]))
        active: dict[str, Row] = {}
        while waiting or active:
            while waiting and len(active) < ROWS_PER_WORKER * self._workers.count:
                self._start(row := waiting.popleft())
                active[row.key] = row
            steps = self._next_steps(active)
            shares = {key: self._share(key) for key in active}
            done = len(todo) - len(waiting) - len(active) + sum(shares.values())
            self._progress("risks", done, len(todo))
            plans = [row.record["plan"] for row in active.values()]
            for step, value, seconds in self._round(
                steps,
                lambda step: self._is_needed(active[step.owner], step.chunk),
                threads=all(plan["threads"] for plan in plans),
                may_crash=any(row.runs_users_code for row in active.values()),
                memory=max((plan["memory"] for plan in plans), default=0),
            ):
                self._absorb(active[step.owner], step.chunk, value, seconds)
                share = self._share(step.owner)
                done, shares[step.owner] = done + share - shares[step.owner], share
                self._progress("risks", done, len(todo))

    def time_left(self, cell: Cell, owner: str) -> float | None:
        """The seconds left of a cell's time limit, or None if there is no limit.

        Each row is guaranteed an equal share, so one that hangs cannot starve the others.
        """
        if self._time_limit is None:
            return None
        share = self._time_limit / max(len(cell.methods), 1)
        return max(self._time_limit - self._spent[cell.id], share - self._spent[owner])

    def _start(self, row: Row) -> None:
        self._stored[row.key] = StoredRow(self._store, row.record)
        self._advance(row.key)

    def _advance(self, key: str) -> None:
        self._stored[key].advance()
        if result := self._stored[key].result:
            self._store.put("result", key, result)

    def _next_steps(self, active: dict[str, Row]) -> list[Step]:
        """The next round's work. Rows that want none are dropped."""
        most = max(32, CHUNKS_PER_WORKER * self._workers.count // len(active))
        steps: list[Step] = []
        for key, row in list(active.items()):
            steps += (wanted := list(islice(self._wanted(row), most)))
            if not wanted:
                del active[key], self._stored[key]
        return sorted(steps, key=lambda step: (step.draws, step.chunk))

    def _wanted(self, row: Row) -> Iterator[Step]:
        key, plan = row.key, row.record["plan"]
        stored = self._stored[key]
        if stored.result:
            return
        indices = iter([-1]) if stored.tuning is None else stored.missing()
        if stored.tuning is not None and (stripe := row.stripe):
            indices = (index for index in indices if index % stripe[1] == stripe[0])
        left, each = self.time_left(row.cell, key), self._seconds_each.get(key, plan["seconds"])
        for position, index in enumerate(indices):
            # A failure counts only once the row needs that chunk, as it would in a serial run.
            if failure := self._failures[key].get(index) or (TOO_LATE if self._late(row) else None):
                if position == 0:
                    self._fail(row, index, failure)
                return
            if stored.tuning is None:
                yield Step(key, row.tune, 128 * each, left, plan["draws"])
            else:
                call = partial(row.simulate, index, stored.tuning)
                yield Step(key, call, row.schedule.size(index) * each, left, plan["draws"], index)

    def _absorb(self, row: Row, index: int, value: Any, seconds: float) -> None:
        key, store = row.key, self._store
        self._spent[row.cell.id] += seconds
        self._spent[key] += seconds
        if isinstance(value, Failure):
            self._failures[key][index] = value
        elif index < 0:
            store.put("tuning", row.record["plan"]["tuning"], value)
            store.put("tuning_seconds", row.record["plan"]["tuning"], seconds)
            self._start(row)
        else:
            if row.runs_users_code and row.record["plan"]["tuning"]:
                store.put("last_tuning", row.record["source"], row.record["plan"]["tuning"])
            store.put_chunk(self._stored[key].series, index, value, seconds)
            self._advance(key)
            # The least, because a first chunk also pays for imports and compilation.
            each = seconds / len(value["loss"])
            self._seconds_each[key] = min(self._seconds_each.get(key, each), each)

    def _round(
        self,
        steps: list[Step],
        is_needed: Callable[[Step], bool],
        threads: bool = False,
        may_crash: bool = False,
        memory: float = 0,
    ) -> Iterator[tuple[Step, Any, float]]:
        """Run some or all of the steps, and yield each with its value and its seconds."""
        if not steps:
            return
        seconds = sum(step.seconds + STEP_OVERHEAD_SECONDS for step in steps)
        # Users' code may be far slower than its estimate, so even a short round of it is shared.
        target = max(seconds / (6 * self._workers.count), 0 if may_crash else 0.01)
        # After two deaths in a row, go one step at a time to find the one that kills.
        suspicious = self._deaths >= 2
        tasks = [Task(steps[:1])] if suspicious else _batch(steps, min(target, TASK_TARGET_SECONDS))

        def live_tasks() -> Iterator[tuple[int, Task]]:
            for number, task in enumerate(tasks):
                task.steps = list(filter(is_needed, task.steps))
                if task.steps:
                    yield number, task

        load = Load(len(tasks), seconds, threads, may_crash=may_crash, memory=memory)
        try:
            for number, done in self._workers.run(live_tasks(), load):
                for position, (value, took) in done.items():
                    yield tasks[number].steps[position], value, took
            self._deaths = self._deaths if suspicious and len(steps) > 1 else 0
        except WorkerDied:
            self._deaths = 0 if suspicious else self._deaths + 1
            if suspicious:
                yield steps[0], DIED, 0.0

    def _is_needed(self, row: Row, index: int) -> bool:
        if self._late(row) or self._stored[row.key].result:
            return False
        return all(index < failed for failed in self._failures[row.key])

    def _late(self, row: Row) -> bool:
        left = self.time_left(row.cell, row.key)
        return left is not None and left <= 0

    def _fail(self, row: Row, index: int, failure: Failure) -> None:
        command = ""
        if failure.replicate is not None:
            command = replay_command(row, max(failure.replicate, row.schedule.start(max(index, 0))))
        self._store.put("failure", row.key, failure._asdict() | {"replay": command})

    def _share(self, key: str) -> float:
        return min(self._stored[key].tally.count / self._stored[key].tally.wanted, 1)


def _batch(steps: list[Step], target: float) -> list[Task]:
    """Group steps into tasks of about `target` seconds, or 4 times that if they share draws."""
    tasks: list[Task] = []
    filled, previous = float("inf"), None
    for step in steps:
        draws = (step.draws, step.chunk) if step.chunk >= 0 else None
        if filled + step.seconds / 2 > (4 if draws and draws == previous else 1) * target:
            tasks.append(Task())
            filled = 0.0
        tasks[-1].steps.append(step)
        filled, previous = filled + step.seconds + STEP_OVERHEAD_SECONDS, draws
    return tasks
