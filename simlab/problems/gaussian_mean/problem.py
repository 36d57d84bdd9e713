"""Estimate θ from n draws of N(θ, σ²) under squared error, perhaps knowing that |θ| ≤ radius.

The sample mean is sufficient. In units of its standard deviation σ/√n, every cell is the same
problem: one draw of N(θ, 1), with |θ| ≤ `reach`. The other files of this folder work there.
"""

import math
from collections.abc import Callable

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.errors import InvalidCell, unknown
from simlab.base.settings import Settings
from simlab.montecarlo.protocol import (
    Bound,
    Columns,
    Method,
    Optimal,
    Problem,
    Route,
    Scalar,
    Simulation,
)
from simlab.montecarlo.streams import Chunk
from simlab.problems.gaussian_mean.bounds import TRUTH, all_bounds
from simlab.problems.gaussian_mean.priors import affine_risk, least_favourable_prior
from simlab.problems.users import UserEstimator, in_blocks, sufficient_route

# The built-in estimators, from the sample means and the reach.
RULES: dict[str, Callable[[Floats, float], Floats]] = {
    "sample_mean": lambda means, reach: means,
    "clipped_mean": lambda means, reach: np.clip(means, -reach, reach),
    "affine": lambda means, reach: affine_risk(reach) * means,
    "bayes": lambda means, reach: least_favourable_prior(reach).posterior_mean(means),
}


class GaussianMean(Problem):
    """Risks are averaged over the least favourable prior, or taken at `theta` if that is set."""

    reference = "sample_mean"
    least_favourable = TRUTH

    def __init__(self, settings: Settings) -> None:
        self.n = settings.integer("n", 100)
        self.sigma = settings.number("sigma", 1, minimum=1e-50, maximum=1e50)
        self.parameters = {"n": self.n, "sigma": self.sigma}
        self.unit = self.sigma / math.sqrt(self.n)

        self.radius, self.theta = math.inf, None
        if settings.get("radius", math.inf) not in (math.inf, "inf"):
            self.radius = settings.number("radius", minimum=1e-50, maximum=1e50)
            self.parameters["radius"] = self.radius
        if "theta" in settings:
            self.theta = self.parameters["theta"] = settings.number("theta")
            # Far out, rounding would swallow the noise.
            if abs(self.theta) > (limit := min(self.radius, 1e12 * self.unit)):
                raise InvalidCell(
                    f"theta={self.theta:g} is beyond {limit:g}, the radius or 1e12 standard "
                    "errors. Move it towards 0."
                )
        self.reach = self.radius / self.unit

    def bounds(self) -> list[Bound]:
        return all_bounds(self.reach, self.unit)

    def optimal(self) -> Optimal:
        prior = least_favourable_prior(self.reach)
        return Optimal(prior.lower * self.unit**2, prior.upper * self.unit**2, (TRUTH,))

    def details(self) -> dict[str, Scalar]:
        if self.radius == math.inf:
            return {}
        return {"affine_minimax": affine_risk(self.reach) * self.unit**2}

    def default_estimators(self) -> list[str]:
        return [self.reference] if self.radius == math.inf else list(RULES)

    def simulation(self, method: Method, route: Route | None = None) -> Simulation:
        estimator = self._users(method) if method.code else self._built_in(method)

        def run(chunk: Chunk) -> Columns:
            truths, means = chunk.shared("draws", lambda: self._draw(chunk))
            return {"loss": (self.unit * (estimator(means, chunk) - truths)) ** 2}

        sample_size = self.n if method.code else 0
        best_route = sufficient_route(["gaussian_mean", self.parameters], sample_size)
        # The sample mean has the same risk at every θ.
        everywhere = (TRUTH,) if method.name == "sample_mean" and not method.code else ()
        return Simulation(
            route or best_route,
            truths=(TRUTH,) if self.theta is None else ("theta", *everywhere),
            run=run,
            seconds=2e-5 + 1e-8 * sample_size if method.code else 1e-7,
            memory=32 * sample_size,
            # Moving an estimate into [−radius, radius] lowers its loss, to at most this.
            ceiling=(2 * self.radius) ** 2,
        )

    def _draw(self, chunk: Chunk) -> tuple[Floats, Floats]:
        if self.theta is None:
            truths = least_favourable_prior(self.reach).sample(chunk.size, chunk.rng("truth"))
        else:
            truths = np.full(chunk.size, self.theta / self.unit)
        return truths, truths + chunk.rng("noise").standard_normal(chunk.size)

    def _built_in(self, method: Method) -> Callable[[Floats, Chunk], Floats]:
        if method.name not in RULES:
            raise unknown("estimator", method.name, RULES, "your own as module:function")
        method.settings()
        return lambda means, chunk: RULES[method.name](means, self.reach)

    def _users(self, method: Method) -> Callable[[Floats, Chunk], Floats]:
        offered = {"n": self.n, "sigma": self.sigma, "radius": self.radius}
        user = UserEstimator(method, data=["X"], offered=offered, shapes=[(), (1,)])

        def estimator(means: Floats, chunk: Chunk) -> Floats:
            def samples(positions: slice, rng: np.random.Generator) -> Floats:
                # The residuals are independent of the mean, so it is the one that others see.
                centres = self.unit * means[positions, None]
                noise = self.sigma * rng.standard_normal((len(centres), self.n))
                rows: Floats = centres + (noise - noise.mean(axis=1, keepdims=True))
                return rows

            return user.estimates(chunk, in_blocks(chunk, self.n, samples)) / self.unit

        return estimator
