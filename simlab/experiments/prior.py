"""The trace prior's concentration, as an estimation problem with no data."""

import numpy as np

from simlab.base.errors import unknown
from simlab.base.settings import Settings
from simlab.groups import TracePrior
from simlab.groups.trace_estimates import prefactor_floor
from simlab.groups.trace_prior import MAX_CONCENTRATION, MAX_DIMENSION
from simlab.montecarlo.protocol import Bound, Columns, Method, Optimal, Problem, Route, Simulation
from simlab.montecarlo.streams import Chunk

TRUTHS = ("trace",)


class Rotation(Problem):
    """Guess U, drawn from the trace prior, by a rotation. The loss is ‖Û − U‖²/(2p).

    The prior's mean is a multiple of the identity, so the identity is the best guess, and its risk
    is 1 − E tr U/p: the δ of Proposition 4.
    """

    reference = "identity"

    def __init__(self, settings: Settings) -> None:
        p = settings.integer("p", 10, minimum=2, maximum=MAX_DIMENSION)
        h = settings.number("h", 1, positive=True, maximum=MAX_CONCENTRATION)
        self.prior = TracePrior(p, h)
        self.parameters = {"p": p, "h": h}

    def bounds(self) -> list[Bound]:
        h = self.prior.h
        limit = 1 - h if h <= 1 / 2 else 1 / (4 * h)
        return [Bound("large_p", limit, "bayes", covers=(), proven=False)]

    def optimal(self) -> Optimal:
        risk = 1 - self.prior.mean_trace / self.prior.p
        return Optimal(risk, risk, TRUTHS)

    def details(self) -> dict[str, float]:
        prior, p = self.prior, self.prior.p
        return {
            "prefactor": prior.prefactor,
            "corollary5": prefactor_floor(p, prior.mean_trace / p),
            "free_energy": prior.log_normalizer / p**2,
        }

    def simulation(self, method: Method, route: Route | None = None) -> Simulation:
        if method.name != self.reference:
            raise unknown("estimator", method.name, [self.reference])
        method.settings()
        p = self.prior.p

        def run(chunk: Chunk) -> Columns:
            rotations = self.prior.sample(chunk.size, chunk.rng("rotations"))
            return {"loss": 1 - np.trace(rotations, axis1=1, axis2=2) / p}

        largest = max(min(2**21 // p**2, 4096), 1)
        route = route or Route("prior", ["rotation", self.parameters], min(32, largest), largest)
        seconds, memory = 1e-7 * p**2 + 1e-9 * p**3, 40 * largest * p**2
        return Simulation(route, TRUTHS, run, seconds, memory, ceiling=2)
