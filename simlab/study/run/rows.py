"""A row is one estimator on one cell, for one seed. This plans it and simulates its chunks."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from simlab.base.arrays import Floats
from simlab.base.digest import digest
from simlab.base.errors import InvalidCell, ReplicateFailed, Unsupported
from simlab.base.limits import require_memory
from simlab.base.usercode import UserCode
from simlab.montecarlo.measure import checked, run_pilot
from simlab.montecarlo.protocol import METRIC, Columns, Method, Simulation
from simlab.montecarlo.risk import risk_column
from simlab.montecarlo.schedule import Precision
from simlab.montecarlo.streams import Chunk
from simlab.study.request.cells import Cell
from simlab.study.request.methods import identity, label, row_name
from simlab.study.store.store import Record, Store
from simlab.study.store.stored import StoredRow
from simlab.users.incidents import incident_columns, noting_incidents
from simlab.users.seeding import whole_chunk

# Only more replicates reveal rare large losses, so draw them wherever they cost next to nothing.
CHEAP_REPS = 4096
CHEAP_SECONDS = 0.02


@dataclass(eq=False)
class Row(StoredRow):
    """One estimator on one cell, for one seed and precision: a stored row that can simulate.

    Making one plans it, and raises `BadInput` if it could never run.

    Attributes
    ----------
    fresh
        Whether it measures a sweep's winning parameters again, on draws of its own.
    stripe
        (shard, shards), where several shards share its chunks.
    extended
        If not 0, it extends the same replicates to this number, as evidence for a verdict.
    name
        Its place in the tables, which a later row of the same name takes.
    """

    store: Store
    cell: Cell
    method: Method
    seed: int
    precision: Precision
    fresh: bool = False
    stripe: tuple[int, int] | None = None
    extended: int = 0

    def __post_init__(self) -> None:
        store, cell, method = self.store, self.cell, self.method
        metrics = [[code.name, code.version] for code in method.metrics]
        own, reference = identity(method), identity(cell.reference)
        # The source names all that the replicates depend on. `recheck` revises it when users'
        # code gives other replicates without having been edited.
        source = digest(cell.id, cell.row_version, own, reference, metrics, self.seed, self.fresh)
        source = store.get("revision", source) or source
        self.record = record = {
            "cell": cell.id,
            "seed": self.seed,
            "estimator": method.shown,
            "own_name": bool(method.code) or method.shown != method.name,
            "parameters": dict(method.parameters),
            "formulas": dict(method.formulas),
            "tune": None if method.tune is None else list(method.tune),
            "best": self.fresh,
            "source": source,
            "key": (key := digest(source, vars(self.precision))),
            "precision": vars(self.precision),
            "reference": label(cell.reference.shown, cell.reference.parameters),
            "is_reference": own == reference,
        }
        self.name = row_name(record)
        # Planning a simulation is the slow part, and a finished row has its plan in the store.
        stored = store.has("result", key) and store.get("row", self.name)
        plan = record["plan"] = stored["plan"] if stored and stored["key"] == key else self._plan()
        whole = not (cell.problem.truncated or cell.problem.lower_end)
        if plan.get("optimal") and whole and identity(cell.standard) != own:
            record["standard"] = self.for_standard().record
        if reps := self.extended:
            record |= {"key": digest(key, reps), "precision": vars(Precision(reps, None))}
        super().__init__(store, record)

    def for_standard(self) -> "Row":
        """The standard estimator's row, whose risk reduces the error of an optimal one."""
        return replace(self, method=self.cell.standard, fresh=False, extended=0)

    @property
    def versions(self) -> dict[str, str]:
        """The version of each file and each piece of users' code that it depends on, by name."""
        method = self.method
        own = {each.shown: each.code.version for each in method.chain if each.code}
        return self.cell.inputs | own | {METRIC + m.name: m.version for m in method.metrics}

    @property
    def runs_users_code(self) -> bool:
        cell, method = self.cell, self.method
        return bool(cell.codes or method.code or method.metrics or cell.reference.code)

    @property
    def seconds(self) -> float:
        """A rough cost of the whole row."""
        plan, precision = self.plan, self.precision
        reps = precision.reps or max(precision.rough_reps, plan.get("min_reps", 0))
        return float(plan.get("seconds", 0) * reps)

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
            whose: dict(run_pilot(simulation, self.plan["draws"], self.precision))
            for whose, simulation in self.simulations.items()
            if simulation.tune
        }
        # As it will come back from the store, so that a resumed run computes the same.
        return dict(json.loads(json.dumps(tuning, default=lambda value: value.tolist())))

    def simulate(
        self,
        index: int,
        tuning: Mapping[str, Any],
        memo: dict[Any, Any],
        only: int | None = None,
        needed: int | None = None,
    ) -> Columns:
        """Simulate a chunk, or its first `needed`. `memo` caches what rows on its draws share."""
        if needed:
            memo = memo.setdefault(("first", needed), {})  # Users' code draws no more than these.
        address, schedule = [self.plan["draws"], index], self.schedule
        own, paired = self.simulations["own"], self.simulations.get("reference")
        size, start = schedule.size(index), schedule.start(index)
        chunk = Chunk(address, size, tuning.get("own", {}), start, only, memo, needed)
        columns = self._columns(self.method, own, chunk)
        if paired is None or (only is not None and not self.cell.reference.code):
            return columns
        chunk = replace(chunk, tuning=tuning.get("reference", {}))
        # If the reference fails, this row only loses its `diff`. The reference's row reports it.
        with suppress(ReplicateFailed, Unsupported):
            other = self._columns(self.cell.reference, paired, chunk)
            columns["reference"] = other.get("paired", other["loss"])
            if own.optimal and identity(self.cell.reference) == identity(self.cell.standard):
                # This has the standard estimator's mean, and differs from the risk by the `diff`.
                diff = columns.get("paired", columns["loss"]) - columns["reference"]
                columns.setdefault("standard", risk_column(columns) - diff)
        return columns

    def _columns(self, method: Method, simulation: Simulation, chunk: Chunk) -> dict[str, Floats]:
        def compute() -> dict[str, Floats]:
            with noting_incidents() as incidents:
                columns = self._run(simulation, chunk)
            counted = replace(chunk, size=len(columns["loss"]))
            return columns | incident_columns(counted, incidents)

        if not method.code or identity(method) != identity(self.cell.reference):
            return compute()
        # Every row of the cell runs the reference, and the user's own may be slow.
        key = digest(self.record["cell"], len(method.metrics), dict(chunk.tuning), chunk.only)
        return dict(chunk.shared(("reference", key), compute))

    def _run(self, simulation: Simulation, chunk: Chunk) -> dict[str, Floats]:
        model = self.cell.model
        if isinstance(model, UserCode) and model.is_object:
            return checked(whole_chunk(chunk, model, simulation.run), simulation, chunk)
        return checked(simulation.run(chunk), simulation, chunk)

    def _plan(self) -> Record:
        try:
            own, both = self.simulations["own"], self.simulations.values()
        except (Unsupported, InvalidCell) as error:  # A formula may leave its range in one cell.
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
            # A user's estimator may be slow, so it skips the replicates past the row's end.
            "cuts": bool(self.method.code or self.cell.reference.code),
            "may_repeat": bool(self.cell.codes),
            "optimal": own.optimal,
            "seconds": _rounded(sum(simulation.seconds for simulation in both)),
            "memory": memory,
            "threads": all(simulation.threads for simulation in both),
        }

    def __getstate__(self) -> dict[str, Any]:
        """Simulations hold closures, so each process plans its own."""
        return {key: vars(self)[key] for key in ("cell", "method", "precision", "record", "plan")}


def with_standards(rows: Sequence[Row]) -> list[Row]:
    """The rows, plus the standard estimator's rows that their optimal risks need."""
    by_key = {row.key: row for row in rows}
    for row in rows:
        if "standard" in row.record and (key := row.record["standard"]["key"]) not in by_key:
            by_key[key] = row.for_standard()
    return list(by_key.values())


def _rounded(seconds: float) -> float:
    """Round a cost, which decides replicates and shards, so that every processor agrees on it."""
    return max(float(f"{seconds:.3g}"), 1e-9)
