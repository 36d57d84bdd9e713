"""A row is one estimator on one cell, for one seed. This plans it and simulates its chunks."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from simlab.base.digest import digest
from simlab.base.errors import InvalidCell, ReplicateFailed, Unsupported
from simlab.base.limits import require_memory
from simlab.montecarlo.measure import checked, run_pilot
from simlab.montecarlo.protocol import METRIC, Columns, Method, Simulation
from simlab.montecarlo.risk import risk_column
from simlab.montecarlo.schedule import Precision, Schedule
from simlab.montecarlo.streams import Chunk
from simlab.study.cells import Cell
from simlab.study.methods import identity, label, row_name
from simlab.study.store import Record, Store
from simlab.study.stored import stored_result

# Only more replicates reveal rare large losses, so draw them wherever they cost next to nothing.
CHEAP_REPS = 4096
CHEAP_SECONDS = 0.02


@dataclass(eq=False)
class Row:
    """One estimator on one cell, for one seed and precision.

    Attributes
    ----------
    fresh
        Whether it measures a sweep's winning parameters again, on draws of its own.
    is_stored
        Whether the store has both its result and its record, so that there is nothing to do.
    stripe
        (shard, shards), where several shards share its chunks.
    record
        What the store keeps about it. `plan` fills it in, and docs/code.md explains its digests.
    standard
        For a row that gives an optimal risk, the standard estimator's row, which reduces its error.
    """

    cell: Cell
    method: Method
    seed: int
    precision: Precision
    fresh: bool = False
    is_stored: bool = False
    stripe: tuple[int, int] | None = None
    record: Record = field(default_factory=dict)
    standard: "Row | None" = None

    def plan(self, store: Store) -> Self:
        """Fill in `record`, with its digests and plan. Raise `BadInput` if it could never run."""
        cell, method = self.cell, self.method
        metrics = [[code.name, code.version] for code in method.metrics]
        parts = identity(method), identity(cell.reference), metrics, self.seed, self.fresh
        origin = digest(cell.id, cell.version, *parts)
        source = store.get("revision", origin) or origin
        self.record = {
            "cell": cell.id,
            "seed": self.seed,
            "estimator": method.shown,
            "own_name": bool(method.code) or method.shown != method.name,
            "parameters": dict(method.parameters),
            "formulas": dict(method.formulas),
            "tune": None if method.tune is None else list(method.tune),
            "best": self.fresh,
            "origin": origin,
            "source": source,
            "key": digest(source, vars(self.precision)),
            "precision": vars(self.precision),
            "reference": label(cell.reference.shown, cell.reference.parameters),
            "is_reference": parts[0] == parts[1],
        }
        # Planning a simulation is the slow part, and a finished row has its plan in the store.
        stored = store.get("row", self.name)
        finished = stored and stored["key"] == self.key and stored_result(store, self.key)
        self.record["plan"] = stored["plan"] if finished else self._plan_simulation()
        whole = not (cell.problem.truncated or cell.problem.lower_end)
        if self.record["plan"].get("optimal") and whole and identity(cell.standard) != parts[0]:
            self.standard = Row(cell, cell.standard, self.seed, self.precision).plan(store)
            self.record["standard"] = self.standard.record
        self.is_stored = bool(finished) and stored == self.record | {"versions": self.versions}
        self.is_stored &= not self.runs_users_code
        return self

    @cached_property
    def name(self) -> str:
        """Its place in the tables, which a later row of the same name takes."""
        return row_name(self.record)

    @property
    def key(self) -> str:
        """The key of its result or failure in the store."""
        return str(self.record["key"])

    @property
    def can_run(self) -> bool:
        return "reason" not in self.record["plan"]

    @property
    def schedule(self) -> Schedule:
        return Schedule(*self.record["plan"]["chunks"])

    @property
    def versions(self) -> dict[str, str]:
        """The version of each file and each piece of users' code that it depends on, by name."""
        method = self.method
        own = {method.shown: method.code.version} if method.code else {}
        return self.cell.inputs | own | {METRIC + m.name: m.version for m in method.metrics}

    @property
    def runs_users_code(self) -> bool:
        cell, method = self.cell, self.method
        return bool(cell.codes or method.code or method.metrics or cell.reference.code)

    @property
    def seconds(self) -> float:
        """A rough cost of the whole row."""
        plan, precision = self.record["plan"], self.precision
        reps = precision.reps or max(precision.rough_reps, plan.get("min_reps", 0))
        return float(plan.get("seconds", 0) * reps)

    def longer(self, reps: int) -> "Row":
        """A copy of the row that extends the same replicates to `reps`."""
        changes = {"key": digest(self.key, reps), "reps": reps}
        return replace(self, record=self.record | changes, is_stored=False)

    @cached_property
    def simulations(self) -> dict[str, Simulation]:
        """The estimator's simulation, `own`, and the `reference`'s if it can use the same draws."""
        problem, reference = self.cell.problem, self.cell.reference
        found = {"own": (own := problem.simulation(self.method))}
        if not self.record["is_reference"]:
            with suppress(Unsupported):
                paired = problem.simulation(reference, own.route)
                if paired.route.address == own.route.address:
                    found["reference"] = paired
        return found

    def tune(self) -> Record:
        """Run the pilots."""
        tuning = {
            whose: dict(run_pilot(simulation, self.record["plan"]["draws"], self.precision))
            for whose, simulation in self.simulations.items()
            if simulation.tune
        }
        # As it will come back from the store, so that a resumed run computes the same.
        return dict(json.loads(json.dumps(tuning, default=lambda value: value.tolist())))

    def simulate(
        self, index: int, tuning: Mapping[str, Any], memo: dict[Any, Any], only: int | None = None
    ) -> Columns:
        """Simulate one chunk. `memo` caches what rows on the same draws share."""
        address, schedule = [self.record["plan"]["draws"], index], self.schedule
        own, paired = self.simulations["own"], self.simulations.get("reference")
        size, start = schedule.size(index), schedule.start(index)
        chunk = Chunk(address, size, tuning.get("own", {}), start, only, memo)
        columns = checked(own.run(chunk), own, chunk)
        if paired is None or (only is not None and not self.cell.reference.code):
            return columns
        chunk = replace(chunk, tuning=tuning.get("reference", {}))
        # If the reference fails, this row only loses its `diff`. The reference's row reports it.
        with suppress(ReplicateFailed, Unsupported):
            other = checked(paired.run(chunk), paired, chunk)
            columns["reference"] = other.get("paired", other["loss"])
            if own.optimal and identity(self.cell.reference) == identity(self.cell.standard):
                # This has the standard estimator's mean, and differs from the risk by the `diff`.
                diff = columns.get("paired", columns["loss"]) - columns["reference"]
                columns.setdefault("standard", risk_column(columns) - diff)
        return columns

    def _plan_simulation(self) -> Record:
        try:
            own, both = self.simulations["own"], self.simulations.values()
        except Unsupported as error:
            return {"reason": str(error)}
        except InvalidCell as error:
            # A parameter's formula has left its range, in this corner of the grid only.
            return {"reason": str(error)}
        memory = sum(simulation.memory for simulation in both)
        remedy = "Lower p or n, or set estimators=[]."
        require_memory(memory, f"Simulating {self.method.shown}", remedy)
        cheap = int(min(CHEAP_REPS, CHEAP_SECONDS / _rounded(own.seconds)))
        pilots = [simulation.tunes_to_precision for simulation in both if simulation.tune]
        return {
            "route": own.route.name,
            "draws": f"{self.seed}/{own.route.address}" + ("/fresh" if self.fresh else ""),
            "chunks": [own.route.first_chunk, own.route.largest_chunk],
            "tuning": self.record["key" if any(pilots) else "source"] if pilots else "",
            "truths": list(dict.fromkeys(own.truths)),
            "traits": own.traits,
            "ceiling": own.ceiling,
            "min_reps": max(own.min_reps, cheap),
            # A user's function that draws, such as a generator of data, may have rare draws too.
            "wary": bool(self.method.code) or any("rng" in c.names for c in self.cell.codes),
            "optimal": own.optimal,
            "seconds": _rounded(sum(simulation.seconds for simulation in both)),
            "memory": memory,
            "threads": all(simulation.threads for simulation in both),
        }

    def __getstate__(self) -> dict[str, Any]:
        """Simulations hold closures, so each process plans its own."""
        return {key: vars(self)[key] for key in ("cell", "method", "precision", "record")}


def with_standards(rows: Sequence[Row]) -> list[Row]:
    """The rows, plus the standard estimator's rows that their optimal risks need."""
    by_key = {row.key: row for row in rows}
    for row in rows:
        if row.standard and row.standard.key not in by_key:
            by_key[row.standard.key], row.standard.stripe = row.standard, row.stripe
    return list(by_key.values())


def _rounded(seconds: float) -> float:
    """Round a cost, which decides replicates and shards, so that every processor agrees on it."""
    return max(float(f"{seconds:.3g}"), 1e-9)
