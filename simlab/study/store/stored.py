"""A row as the store holds it, from its chunks to its result. Nothing here writes."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from simlab.base.digest import digest
from simlab.montecarlo.protocol import METRIC, Columns
from simlab.montecarlo.repeats import first_repeat
from simlab.montecarlo.risk import Mean, Tally, averaged
from simlab.montecarlo.schedule import Precision, Schedule
from simlab.montecarlo.tails import Untrusted
from simlab.study.request.methods import label
from simlab.study.store.store import Record, Store

# An optimal risk that is less precise than the standard one runs on for this long, by its estimate.
SPARE_SECONDS = 0.5


def stored_result(store: Store, key: str) -> Record:
    """The result with this key if it and all its replicates are intact, and otherwise nothing."""
    result: Record = store.get("result", key)
    intact = result and all(store.has_chunk(result["series"], i) for i in _chunks_of(result))
    return result if intact else {}


def cut_name(index: int, needed: int) -> str:
    """The name of a chunk's first replicates, which no longer run can mistake for all of it."""
    return f"{index}:{needed}"


def _chunks_of(result: Record) -> list[int | str]:
    last = result["chunks"] - 1
    return [*range(last), result.get("last_chunk", last)]


class StoredRow:
    """A row's record, and its chunks read in order up to the first that meets its precision.

    So a result never depends on who computed which chunk, or on how many more there are.

    Attributes
    ----------
    key
        Names its result or failure in the store: a digest of its source and its precision.
    plan
        What is needed to finish it from chunks, or else the `reason` why it cannot run.
    repeat
        Set by `advance`, in place of a result: the replicate from which earlier ones recur.
    mark, tuned
        Set by `gather`: its name's suffix, and the tuned parameters if it competes for `(best)`.
    """

    repeat: int | None = None
    mark = ""
    tuned: tuple[str, ...] = ()

    def __init__(self, store: Store, record: Record) -> None:
        self.store, self.record = store, record
        self.key: str = record["key"]
        self.plan: Record = record["plan"]
        self._result: Record = {}
        self._tuning: Record | None = None if self.plan.get("tuning", True) else {}
        self._chunks, self._seconds = 0, 0.0
        self._covariances: dict[str, Record] = {}

    @property
    def result(self) -> Record:
        """The stored result, or the one that `advance` found. Empty if it is unfinished."""
        if not self._result:
            self._result = stored_result(self.store, self.key)
        return self._result

    @property
    def can_run(self) -> bool:
        return "reason" not in self.plan

    @property
    def estimator(self) -> str:
        return f"{self.record['estimator']}{' (best)' * self.record['best']}{self.mark}"

    @property
    def label(self) -> str:
        return label(self.estimator, self.record["parameters"])

    @cached_property
    def schedule(self) -> Schedule:
        return Schedule(*self.plan["chunks"])

    @property
    def tuning(self) -> Record | None:
        """What the pilots chose, or None while they have not run."""
        if self._tuning is None and self.can_run:
            self._tuning = self.store.get("tuning", self.plan["tuning"])
        return self._tuning

    @property
    def chosen(self) -> Record:
        """What the estimator's own pilot chose."""
        return dict((self.tuning or {}).get("own", {}))

    @property
    def progress(self) -> tuple[int, int]:
        """An unfinished row's replicates so far, and how many now look enough."""
        return (0, 0) if self.tuning is None else (self._tally.count, self._tally.wanted)

    @property
    def partial_risk(self) -> Mean:
        """An unfinished row's risk over those replicates."""
        return Mean(*[math.nan] * 4) if self.tuning is None else self._tally.so_far()

    @cached_property
    def series(self) -> str:
        """Names its chunks, once the pilots have run. Rows of different precision share them."""
        source: str = self.record["source"]
        return digest(source, self.tuning) if self.tuning else source

    @cached_property
    def standard(self) -> "StoredRow | None":
        """For an optimal row, the standard estimator's row, if sound and on the same truth."""
        if "standard" not in self.record:
            return None
        row = StoredRow(self.store, self.record["standard"])
        is_sound = row.advance() and not row.untrusted("risk")
        return row if is_sound and self.plan["truths"][0] in row.plan["truths"] else None

    @cached_property
    def _tally(self) -> Tally:
        reference = (self.tuning or {}).get("reference", {}).get("untrusted", {})
        return Tally(
            Precision(**self.record["precision"]),
            self.plan["ceiling"],
            max(self.plan["min_reps"], self.chosen.get("min_reps", 0)),
            self.plan["wary"],
            self.standard.mean("risk") if self.standard else None,
            int(SPARE_SECONDS / self.plan["seconds"]),
            self.chosen.get("untrusted", {}) | {"reference": reference.get("loss", "")},
        )

    def needed(self, index: int) -> int | None:
        """How many of a chunk's replicates are computed, if the row ends within it and `cuts`."""
        if not self.plan.get("cuts"):
            return None
        left = Precision(**self.record["precision"]).most - self.schedule.start(index)
        return left if 0 < left < self.schedule.size(index) else None

    def chunk_name(self, index: int) -> int | str:
        """Where the store keeps this chunk, or as much of it as is needed."""
        needed = self.needed(index)
        if needed is None or self.store.has_chunk(self.series, index):
            return index
        return cut_name(index, needed)

    def advance(self) -> Record:
        """Read the chunks that are ready, and return the result if they are enough."""
        if self.result or self.tuning is None or self.repeat is not None:
            return self._result
        store, tally = self.store, self._tally
        while store.has_chunk(self.series, name := self.chunk_name(self._chunks)):
            columns, seconds = store.chunk(self.series, name)
            tally.add(columns)
            self._chunks, self._seconds = self._chunks + 1, self._seconds + seconds
            if tally.count >= tally.wanted:
                self.repeat = self._first_repeat()
                if self.repeat is not None:
                    break
                seconds = self._seconds + (store.get("tuning_seconds", self.plan["tuning"]) or 0)
                where = {"series": self.series, "chunks": self._chunks, "seconds": seconds}
                where |= {"last_chunk": name} if isinstance(name, str) else {}
                summary = tally.summary()
                details = [str(self.chosen.get("detail", "")), *summary.pop("messages", ())]
                self._result = summary | where | {"detail": "; ".join(filter(None, details))}
                del self._tally  # It holds many losses.
                break
        return self._result

    def _first_repeat(self) -> int | None:
        """Users' code may keep a state of its own, of which every worker has the same copy."""
        if not self.plan.get("may_repeat"):
            return None
        names = map(self.chunk_name, range(self._chunks))
        chunks = [self.store.chunk(self.series, name)[0] for name in names]
        return first_repeat(np.concatenate([chunk["loss"] for chunk in chunks]))

    def missing(self) -> Iterator[int]:
        """The chunks worth computing next."""
        tally, wanted = self._tally, self._tally.wanted
        if tally.precision.reps is None and tally.count >= tally.min_reps:
            # An early forecast is rough, and chunks past the stopping point are wasted.
            wanted = min(wanted, 8 * tally.count)
        for index in range(self._chunks, self.schedule.count(wanted)):
            if not self.store.has_chunk(self.series, self.chunk_name(index)):
                yield index

    def mean(self, name: str) -> Mean:
        """One of the result's means, from this row's replicates alone."""
        return Mean(*self.result["means"][name])

    def untrusted(self, name: str) -> Untrusted:
        """What a heavy tail spoils of that mean."""
        spoilt: Untrusted = self.result.get("untrusted", {}).get(name, "")
        return spoilt

    @property
    def slope(self) -> float:
        """The multiple of the standard estimator's loss that its gaps subtract."""
        return float(self.result.get("slope", 1))

    def replicates(self) -> Iterator[Columns]:
        """The chunks behind the result, the last one cut to its number of replicates."""
        left = self.result["reps"]
        for chunk in _chunks_of(self.result):
            columns, _ = self.store.chunk(self.result["series"], chunk)
            yield {name: values[:left] for name, values in columns.items()}
            left -= len(columns["loss"])

    def covariance(self, name: str, other: "StoredRow", other_name: str) -> float:
        """The covariance of a mean of this finished row with one of another on the same draws."""
        key, pair = f"{self.key}/{other.key}", f"{name}/{other_name}"
        if pair not in self._covariances.get(key, ()):
            stored = self.store.get("covariance", key) or {}
            self._covariances[key] = stored if pair in stored else covariances(self, other)
        return float(self._covariances[key][pair])


def covariances(*rows: StoredRow) -> Record:
    """The covariances between two rows' means, from their replicates, under keys `MEAN/MEAN`."""
    names = [[name for name in r.result["means"] if not name.startswith(METRIC)] for r in rows]
    total = np.zeros((len(names[0]), len(names[1])))
    for chunks in zip(*(row.replicates() for row in rows), strict=False):
        shared = min(len(chunk["loss"]) for chunk in chunks)
        found = (averaged(chunk, row.slope) for chunk, row in zip(chunks, rows, strict=True))
        a, b = (
            np.array([values[name][:shared] - row.mean(name).value for name in own])
            for values, row, own in zip(found, rows, names, strict=True)
        )
        total += np.einsum("ik,jk->ij", a, b)  # Not BLAS, whose sums vary with its threads.
    total /= math.sqrt(math.prod(row.result["reps"] * (row.result["reps"] - 1) for row in rows))
    return {f"{a}/{b}": total[i, j] for i, a in enumerate(names[0]) for j, b in enumerate(names[1])}
