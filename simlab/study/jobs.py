"""A job is one row to simulate: its request, and the recipe that computes its chunks."""

from dataclasses import dataclass, replace

from simlab.base.digest import digest
from simlab.base.errors import Unsupported
from simlab.base.limits import require_memory
from simlab.montecarlo.protocol import Method
from simlab.montecarlo.schedule import Precision, Schedule
from simlab.study.cells import Cell
from simlab.study.methods import label, method_identity
from simlab.study.series import Request, Role, stored_result
from simlab.study.store import Store
from simlab.study.work import Recipe

# Only more replicates reveal rare large losses, so draw them wherever they cost next to nothing.
CHEAP_REPS = 4096
CHEAP_SECONDS = 0.02


@dataclass
class Job:
    """`stripe` is (shard, shards) where the shards share this job's chunks."""

    cell: Cell
    recipe: Recipe
    request: Request
    pilot_precision: Precision
    finished: bool = False
    stripe: tuple[int, int] | None = None

    @property
    def total_seconds(self) -> float:
        request, precision = self.request, self.request.precision
        return request.seconds * (precision.reps or max(precision.rough_reps, request.min_reps))

    def as_evidence(self, reps: int) -> "Job":
        """The same replicates, and more of them."""
        request = replace(
            self.request,
            row=f"{self.request.key}/evidence",
            key=digest(self.request.key, reps),
            role="evidence",
            precision=Precision(reps, None),
        )
        return replace(self, request=request, finished=False)


def plan_job(
    cell: Cell,
    method: Method,
    seed: int,
    precision: Precision,
    role: Role = "plain",
    store: Store | None = None,
) -> Job:
    """Raises `BadInput` for an unknown estimator, or one that needs too much memory."""
    recipe = Recipe(cell.problem, method, cell.reference)
    fresh = role == "best"
    source = digest(cell.facts_key, method_identity(method), method_identity(cell.reference))
    source += f"/{seed}/{role}"
    key = digest(source, vars(precision))
    name = f"{method.name} (best)" if fresh else method.name
    row = f"{cell.id}/{seed}/{name if fresh else label(name, method.parameters)}"
    if store and (stored := store.get("request", row)) and stored["key"] == key:
        request = Request.from_json(stored)
        if stored_result(store, request):
            return Job(cell, recipe, request, precision, finished=True)

    request = Request(
        row, cell.id, name, dict(method.parameters), seed, role, source, key, precision
    )
    if method.code:
        request = replace(request, code=(method.name, method.code.version))
    try:
        own, both = recipe.simulation, recipe.simulations.values()
    except Unsupported as error:
        return Job(cell, recipe, replace(request, reason=str(error)), precision)

    memory = sum(simulation.memory for simulation in both)
    require_memory(memory, f"Simulating {method.name}", "Lower p or n, or set estimators=[].")
    tuning = ""
    if any(simulation.tune for simulation in both):
        tuning = key if any(simulation.tunes_to_precision for simulation in both) else source
    request = replace(
        request,
        tuning=tuning,
        route=own.route.name,
        draws=f"{seed}/{own.route.address}" + ("/fresh" if fresh else ""),
        schedule=Schedule(own.route.first_chunk, own.route.largest_chunk),
        truths=tuple(dict.fromkeys(own.truths)),
        traits=own.traits,
        ceiling=own.ceiling,
        min_reps=max(own.min_reps, int(min(CHEAP_REPS, CHEAP_SECONDS / max(own.seconds, 1e-9)))),
        reference=label(cell.reference.name, cell.reference.parameters),
        seconds=sum(simulation.seconds for simulation in both),
        memory=memory,
        threads=all(simulation.threads for simulation in both),
    )
    return Job(cell, recipe, request, precision)
