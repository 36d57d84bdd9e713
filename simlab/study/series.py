"""One row's way from stored chunks to its result. It needs the store alone, not the problem."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from simlab.base.digest import digest
from simlab.montecarlo.protocol import Columns, Scalar
from simlab.montecarlo.risk import Tally
from simlab.montecarlo.schedule import Precision, Schedule
from simlab.study.store import Store

Role = Literal["plain", "best", "evidence"]


@dataclass(frozen=True)
class Request:
    """A row that was asked for. A later request for the same `row` replaces it in the tables.

    Attributes
    ----------
    role
        `best` is a sweep's winning parameters on fresh draws. `evidence` is a longer run of a
        row that seemed to break a bound, which only its verdicts use.
    source
        Names all that the replicates depend on: cell, estimator, reference, seed and code.
    key
        Names the result: the source and the precision.
    tuning
        Names the pilot's choices, if there is a pilot.
    draws
        Rows with the same one are paired.
    reason
        Why the estimator cannot run on this cell, if so.
    code
        The name and version of a user's estimator.
    seconds, memory, threads
        The simulation's own estimates, with the reference's replay included.
    """

    row: str
    cell: str
    estimator: str
    parameters: dict[str, Scalar]
    seed: int
    role: Role
    source: str
    key: str
    precision: Precision
    reason: str = ""
    tuning: str = ""
    route: str = ""
    draws: str = ""
    schedule: Schedule = Schedule(1, 1)  # noqa: RUF009
    truths: tuple[str, ...] = ()
    traits: tuple[str, ...] = ()
    ceiling: float = 0.0
    min_reps: int = 0
    reference: str = ""
    code: tuple[str, str] | None = None
    seconds: float = 0.0
    memory: float = 0.0
    threads: bool = False

    @property
    def origin(self) -> str:
        """The source apart from the role: a winner shares it with the row that it won as."""
        return self.source.rpartition("/")[0]

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"precision": vars(self.precision), "schedule": vars(self.schedule)}

    @classmethod
    def from_json(cls, value: dict[str, Any]) -> "Request":
        fields = dict(value)
        fields["precision"] = Precision(**value["precision"])
        fields["schedule"] = Schedule(**value["schedule"])
        return cls(**fields)


def stored_result(store: Store, request: Request) -> dict[str, Any] | None:
    """The request's result, if it and all its replicates are intact."""
    result: dict[str, Any] | None = store.get("result", request.key)
    if result and all(store.has_chunk(result["series"], i) for i in range(result["chunks"])):
        return result
    return None


def replicates(store: Store, result: dict[str, Any]) -> Iterator[Columns]:
    """The chunks behind a result, the last one cut to its number of replicates."""
    left = result["reps"]
    for index in range(result["chunks"]):
        columns, _ = store.chunk(result["series"], index)
        yield {name: values[:left] for name, values in columns.items()}
        left -= len(columns["loss"])


class Series:
    """Reads chunks in order and stops at the first that meets the precision.

    So a result never depends on who computed which chunk, or on how many more there are.
    """

    def __init__(self, request: Request, store: Store) -> None:
        self.request, self._store = request, store
        self.tuning = store.get("tuning", request.tuning) if request.tuning else {}
        self.key = digest(request.source, self.tuning) if self.tuning else request.source
        min_reps = max(request.min_reps, self.tuning.get("own", {}).get("min_reps", 0))
        self.tally = Tally(request.precision, request.ceiling, min_reps)
        self.chunks = 0
        self.seconds = 0.0
        self.finished = False

    @staticmethod
    def is_tuned(request: Request, store: Store) -> bool:
        return not request.tuning or store.has("tuning", request.tuning)

    def advance(self) -> None:
        """Take the chunks that are ready, and store the result when they are enough."""
        while not self.finished and self._store.has_chunk(self.key, self.chunks):
            columns, seconds = self._store.chunk(self.key, self.chunks)
            self.tally.add(columns)
            self.chunks += 1
            self.seconds += seconds
            if self.tally.count >= self.tally.wanted():
                self.finished = True
                self._store.put("result", self.request.key, self._result())

    def missing(self) -> Iterator[int]:
        """The chunks worth computing next."""
        wanted = self.tally.wanted()
        if self.request.precision.reps is None and self.tally.count >= self.tally.min_reps:
            # An early forecast is rough, and chunks past the stopping point are wasted.
            wanted = min(wanted, 8 * self.tally.count)
        for index in range(self.chunks, self.request.schedule.count(wanted)):
            if not self._store.has_chunk(self.key, index):
                yield index

    def _result(self) -> dict[str, Any]:
        return self.tally.summary() | {
            "series": self.key,
            "chunks": self.chunks,
            "seconds": self.seconds + self._pilot_seconds(),
            "detail": str(self.tuning.get("own", {}).get("detail", "")),
        }

    def _pilot_seconds(self) -> float:
        return self._store.get("tuning_seconds", self.request.tuning) or 0.0
