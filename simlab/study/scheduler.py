"""Filling the store: rounds in which every unfinished row asks for its next chunks."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice

from simlab.base.limits import memory_budget
from simlab.study.cells import Cell
from simlab.study.jobs import Job
from simlab.study.replay import replay_command
from simlab.study.series import Series, stored_result
from simlab.study.store import Store
from simlab.study.work import Facts, Failure, Item, Outcome, Simulate, Task, Tune, out_of_time
from simlab.study.workers import Load, WorkerDied, Workers

Progress = Callable[[str, float, int], None]
"""Told what is being done, how many of them are finished, and how many there are."""

TASK_TARGET_SECONDS = 0.5
ITEM_OVERHEAD_SECONDS = 1e-4
# These two keep memory flat, however many rows and replicates a study has.
ROWS_PER_WORKER = 128
CHUNKS_PER_WORKER = 256


@dataclass
class _Row:
    job: Job
    seconds_each: float
    series: Series | None = None
    failures: dict[int, Failure] = field(default_factory=dict)
    measured: bool = False


class _Clock:
    """The time limit of a cell. Each row is sure of an equal share, so that one that hangs does
    not starve the others."""

    def __init__(self, limit: float | None) -> None:
        self._limit = limit
        self._spent: defaultdict[str, float] = defaultdict(float)

    def charge(self, cell: Cell, owner: str, seconds: float) -> None:
        self._spent[cell.id] += seconds
        self._spent[owner] += seconds

    def left(self, cell: Cell, owner: str) -> float | None:
        if self._limit is None:
            return None
        share = self._limit / max(len(cell.methods), 1)
        return max(self._limit - self._spent[cell.id], share - self._spent[owner])


class Scheduler:
    def __init__(
        self, store: Store, workers: Workers, time_limit: float | None, progress: Progress
    ) -> None:
        self._store, self._workers = store, workers
        self._clock, self._progress = _Clock(time_limit), progress
        self._cores = workers.count
        self._deaths = 0

    def compute_facts(self, cells: Iterable[Cell]) -> None:
        """Store each cell's bounds, unless they are there."""
        waiting = {cell.facts_key: cell for cell in cells}
        waiting = {key: cell for key, cell in waiting.items() if not self._store.has("facts", key)}
        total = len(waiting)
        self._progress("bounds", 0, total)
        while waiting:
            items = [
                (Item(Facts(cell.problem), key, self._clock.left(cell, key)), 1e-3)
                for key, cell in waiting.items()
            ]
            for item, outcome in self._perform(items, {}):
                self._clock.charge(waiting.pop(item.owner), item.owner, outcome.seconds)
                if isinstance(outcome.value, Failure):
                    self._store.put("failure", item.owner, vars(outcome.value))
                else:
                    self._store.put("facts", item.owner, outcome.value)
                self._progress("bounds", total - len(waiting), total)

    def simulate(self, jobs: Iterable[Job]) -> None:
        """Bring each job to its result or its failure."""
        todo = [job for job in jobs if not (job.finished or job.request.reason)]
        todo = [job for job in todo if not stored_result(self._store, job.request)]
        largest = max((job.request.memory for job in todo), default=0)
        self._workers.count = int(max(1, min(self._cores, memory_budget() // max(largest, 1))))
        # Neighbours in this order can share their draws and decompositions.
        waiting = deque(sorted(todo, key=lambda job: job.request.draws))
        rows: dict[str, _Row] = {}
        while waiting or rows:
            while waiting and len(rows) < ROWS_PER_WORKER * self._workers.count:
                job = waiting.popleft()
                rows[job.request.row] = _Row(job, job.request.seconds)
            items = self._next_items(rows)
            done = len(todo) - len(waiting) - len(rows)
            shares = {owner: self._share(row) for owner, row in rows.items()}
            partly = sum(shares.values())
            self._progress("risks", done + partly, len(todo))
            for item, outcome in self._perform(items, rows):
                self._absorb(rows[item.owner], item, outcome)
                share = self._share(rows[item.owner])
                partly, shares[item.owner] = partly + share - shares[item.owner], share
                self._progress("risks", done + partly, len(todo))

    def _next_items(self, rows: dict[str, _Row]) -> list[tuple[Item, float]]:
        """The next round's work with its estimated seconds. Rows that want none are dropped."""
        most = max(32, CHUNKS_PER_WORKER * self._workers.count // len(rows))
        placed: list[tuple[tuple[str, int], Item, float]] = []
        for owner, row in list(rows.items()):
            wanted = list(islice(self._wanted(row), most))
            if not wanted:
                del rows[owner]
            for work in wanted:
                index = work.index if isinstance(work, Simulate) else -1
                size = work.schedule.size(index) if isinstance(work, Simulate) else 128
                item = Item(work, owner, self._clock.left(row.job.cell, owner))
                placed.append(((work.draws, index), item, size * row.seconds_each))
        placed.sort(key=lambda entry: entry[0])
        return [(item, seconds) for _, item, seconds in placed]

    def _wanted(self, row: _Row) -> Iterator[Tune | Simulate]:
        job, request = row.job, row.job.request
        if row.series is None and Series.is_tuned(request, self._store):
            row.series = Series(request, self._store)
            row.series.advance()
        series = row.series
        if series and series.finished:
            return
        indices = series.missing() if series else iter([-1])
        if series and job.stripe:
            indices = (index for index in indices if index % job.stripe[1] == job.stripe[0])
        for position, index in enumerate(indices):
            # A failure counts only once the row needs that chunk, as it would in a serial run.
            failure = row.failures.get(index) or (out_of_time() if self._late(row) else None)
            if failure:
                if position == 0:
                    self._fail(job, failure)
                return
            if series is None:
                yield Tune(job.recipe, request.draws, job.pilot_precision)
            else:
                yield Simulate(job.recipe, request.draws, request.schedule, index, series.tuning)

    def _absorb(self, row: _Row, item: Item, outcome: Outcome) -> None:
        request = row.job.request
        index = item.work.index if isinstance(item.work, Simulate) else -1
        self._clock.charge(row.job.cell, request.row, outcome.seconds)
        if isinstance(outcome.value, Failure):
            row.failures[index] = outcome.value
        elif row.series is None:
            self._store.put("tuning", request.tuning, outcome.value)
            self._store.put("tuning_seconds", request.tuning, outcome.seconds)
        else:
            self._store.put_chunk(row.series.key, index, outcome.value, outcome.seconds)
            row.series.advance()
            # The least, because a first chunk also pays for imports and compilation.
            each = outcome.seconds / request.schedule.size(index)
            row.seconds_each = min(row.seconds_each, each) if row.measured else each
            row.measured = True

    def _perform(
        self, items: list[tuple[Item, float]], rows: dict[str, _Row]
    ) -> Iterator[tuple[Item, Outcome]]:
        """Do some or all of the items, which belong to `rows` unless they are bounds."""
        if not items:
            return
        seconds = sum(cost + ITEM_OVERHEAD_SECONDS for _, cost in items)
        target = min(TASK_TARGET_SECONDS, max(seconds / (4 * self._workers.count), 0.01))
        # After two deaths in a row, go one item at a time to find the one that kills.
        suspicious = self._deaths >= 2
        tasks = [Task([items[0][0]])] if suspicious else _batch(items, target)

        def live_tasks() -> Iterator[tuple[int, Task]]:
            for number, task in enumerate(tasks):
                if rows:
                    task.items = [i for i in task.items if self._still_needed(rows[i.owner], i)]
                if task.items:
                    yield number, task

        threads = bool(rows) and all(row.job.request.threads for row in rows.values())
        codes = (row.job.recipe.method.code for row in rows.values())
        may_crash = any(code and code.directory for code in codes)
        load = Load(len(tasks), seconds, threads, simulates=bool(rows), may_crash=may_crash)
        try:
            for number, outcomes in self._workers.run(live_tasks(), load):
                for item, outcome in zip(tasks[number].items, outcomes, strict=False):
                    if outcome is not None:
                        yield item, outcome
            self._deaths = self._deaths if suspicious and len(items) > 1 else 0
        except WorkerDied:
            self._deaths = 0 if suspicious else self._deaths + 1
            if suspicious:
                reason = (
                    "its worker died, repeatedly: a crash in compiled code, or too little memory"
                )
                yield items[0][0], Outcome(Failure(reason), 0.0)

    def _still_needed(self, row: _Row, item: Item) -> bool:
        if self._late(row) or (row.series and row.series.finished):
            return False
        index = item.work.index if isinstance(item.work, Simulate) else -1
        return index < min(list(row.failures), default=index + 1)

    def _late(self, row: _Row) -> bool:
        left = self._clock.left(row.job.cell, row.job.request.row)
        return left is not None and left <= 0

    def _fail(self, job: Job, failure: Failure) -> None:
        replicate = None if failure.unsupported else failure.replicate
        command = "" if replicate is None else replay_command(job, replicate)
        self._store.put("failure", job.request.key, vars(failure) | {"replay": command})

    @staticmethod
    def _share(row: _Row) -> float:
        if row.series is None or row.series.finished:
            return float(row.series is not None)
        return row.series.tally.count / max(row.series.tally.wanted(), 1)


def _batch(items: list[tuple[Item, float]], target: float) -> list[Task]:
    """Tasks of about `target` seconds. Items on the same draws stay together a while longer."""
    tasks: list[Task] = []
    filled, previous = float("inf"), None
    for item, seconds in items:
        work = item.work
        draws = (work.draws, work.index) if isinstance(work, Simulate) else None
        if filled + seconds / 2 > (4 if draws and draws == previous else 1) * target:
            tasks.append(Task())
            filled = 0.0
        tasks[-1].items.append(item)
        filled, previous = filled + seconds + ITEM_OVERHEAD_SECONDS, draws
    return tasks
