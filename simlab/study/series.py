"""From a row's stored chunks to its result. This needs the store alone, and never writes."""

import math
from collections.abc import Iterator

import numpy as np

from simlab.base.digest import digest
from simlab.montecarlo.protocol import METRIC, Columns
from simlab.montecarlo.risk import Mean, Tally, averaged
from simlab.montecarlo.schedule import Precision, Schedule
from simlab.study.store import Record, Store


def stored_result(store: Store, key: str) -> Record | None:
    """The result with this key, if it and all its replicates are intact."""
    result: Record | None = store.get("result", key)
    if result and all(store.has_chunk(result["series"], i) for i in range(result["chunks"])):
        return result
    return None


def find_result(store: Store, row: Record) -> Record | None:
    """A row's stored result, or else the one that its chunks give, as when shards shared them."""
    if "reason" in row["plan"]:
        return None
    return stored_result(store, row["key"]) or Series(store, row).advance()


def replicates(store: Store, result: Record) -> Iterator[Columns]:
    """The chunks behind a result, the last one cut to its number of replicates."""
    left = result["reps"]
    for index in range(result["chunks"]):
        columns, _ = store.chunk(result["series"], index)
        yield {name: values[:left] for name, values in columns.items()}
        left -= len(columns["loss"])


def covariances(store: Store, first: Record, second: Record) -> dict[str, float]:
    """Between the means of two results on the same draws, under the keys `MEAN/MEAN`."""
    results = first, second
    names = [[n for n in r["means"] if n != "diff" and not n.startswith(METRIC)] for r in results]
    total = np.zeros((len(names[0]), len(names[1])))
    for chunks in zip(replicates(store, first), replicates(store, second), strict=False):
        shared = min(len(chunk["loss"]) for chunk in chunks)
        a, b = (
            np.array([values[name][:shared] - result["means"][name][0] for name in own])
            for values, result, own in zip(map(averaged, chunks), results, names, strict=True)
        )
        total += np.einsum("ik,jk->ij", a, b)  # Not BLAS, whose sums vary with its threads.
    total /= math.sqrt(math.prod(r["reps"] * (r["reps"] - 1) for r in results))
    return {f"{a}/{b}": total[i, j] for i, a in enumerate(names[0]) for j, b in enumerate(names[1])}


class Series:
    """A row's chunks, read in order up to the first that meets its precision.

    So a result never depends on who computed which chunk, or on how many more there are.

    Attributes
    ----------
    tuning
        What the pilots chose, or None while they have not run.
    key
        The name of the chunks. Rows that differ only in precision share it.
    """

    def __init__(self, store: Store, row: Record) -> None:
        self._store, self._plan = store, row["plan"]
        plan = self._plan
        self.tuning: Record | None = store.get("tuning", plan["tuning"]) if plan["tuning"] else {}
        self.key: str = digest(row["source"], self.tuning) if self.tuning else row["source"]
        self._chosen = (self.tuning or {}).get("own", {})
        precision = Precision(row["reps"], None) if "reps" in row else Precision(**row["precision"])
        standard = find_result(store, row["standard"]) if "standard" in row else None
        self.tally = Tally(
            precision,
            plan["ceiling"],
            max(plan["min_reps"], self._chosen.get("min_reps", 0)),
            plan["wary"],
            Mean(*standard["means"]["risk"]) if standard else None,
        )
        self.chunks, self.wanted = 0, self.tally.wanted()
        self._seconds = store.get("tuning_seconds", plan["tuning"]) or 0.0

    @property
    def finished(self) -> bool:
        return self.tally.count >= self.wanted

    def advance(self) -> Record | None:
        """Take the chunks that are ready. Returns the result if one of them finishes the row."""
        store = self._store
        while (
            self.tuning is not None and not self.finished and store.has_chunk(self.key, self.chunks)
        ):
            columns, seconds = store.chunk(self.key, self.chunks)
            self.tally.add(columns)
            self.chunks, self.wanted = self.chunks + 1, self.tally.wanted()
            self._seconds += seconds
            if self.finished:
                where = {"series": self.key, "chunks": self.chunks, "seconds": self._seconds}
                return (
                    self.tally.summary() | where | {"detail": str(self._chosen.get("detail", ""))}
                )
        return None

    def missing(self) -> Iterator[int]:
        """The chunks worth computing next."""
        wanted = self.wanted
        if self.tally.precision.reps is None and self.tally.count >= self.tally.min_reps:
            # An early forecast is rough, and chunks past the stopping point are wasted.
            wanted = min(wanted, 8 * self.tally.count)
        for index in range(self.chunks, Schedule(*self._plan["chunks"]).count(wanted)):
            if not self._store.has_chunk(self.key, index):
                yield index
