"""Estimate θ from n draws of N(θ, σ²), under squared error."""

import math

from simlab.base.errors import unknown
from simlab.base.settings import Settings
from simlab.inequalities import van_trees
from simlab.montecarlo.protocol import Bound, Columns, Method, Optimal, Problem, Route, Simulation
from simlab.montecarlo.streams import Chunk

TRUTH = "least_favourable"


class GaussianMean(Problem):
    reference = "sample_mean"
    least_favourable = TRUTH

    def __init__(self, settings: Settings) -> None:
        self.n = settings.integer("n", 100)
        self.sigma = settings.number("sigma", 1, positive=True)
        self.parameters = {"n": self.n, "sigma": self.sigma}
        self.variance = self.sigma**2 / self.n

    def bounds(self) -> list[Bound]:
        value = van_trees(n=self.n, fisher_info=self.sigma**-2, prior_info=0)
        return [Bound("van_trees", value, "minimax", covers=(TRUTH,))]

    def optimal(self) -> Optimal:
        return Optimal(self.variance, self.variance, (TRUTH,))

    def simulation(self, method: Method, route: Route | None = None) -> Simulation:
        if method.name != "sample_mean":
            raise unknown("estimator", method.name, ["sample_mean"])
        method.settings()

        def run(chunk: Chunk) -> Columns:
            error = math.sqrt(self.variance) * chunk.rng("noise").standard_normal(chunk.size)
            return {"loss": error**2}

        route = route or Route("sufficient", ["gaussian_mean", self.n, self.sigma], 256, 65536)
        return Simulation(route, (TRUTH,), run, seconds=2e-8)
