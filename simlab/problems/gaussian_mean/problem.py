"""Estimate θ from n draws of N(θ, σ²) under squared error, perhaps knowing that |θ| ≤ radius.

The sample mean is sufficient. In units of its standard deviation σ/√n, every cell is the same
problem: one draw of N(θ, 1), with |θ| ≤ `reach`. The other files of this folder work there.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.errors import InvalidCell, unknown
from simlab.base.settings import Setting, Settings
from simlab.montecarlo.protocol import Bound, Columns, Method, Optimal, Problem, Route, Simulation
from simlab.montecarlo.streams import Chunk
from simlab.problems.gaussian_mean.atoms import AtomicPrior
from simlab.problems.gaussian_mean.bounds import TRUTH, all_bounds
from simlab.problems.gaussian_mean.priors import LARGEST_SOLVED, affine_risk, least_favourable_prior
from simlab.problems.users import in_blocks, sufficient_route
from simlab.users.estimator import Extras, UserEstimator
from simlab.users.measures import metric_columns

_SCALES = {"minimum": 1e-50, "maximum": 1e50}
N = Setting.integer("n", 100, "The sample size.")
SIGMA = Setting.number("sigma", 1, "The standard deviation of one observation.", **_SCALES)
RADIUS = Setting.number(
    "radius", None, "The mean is known to lie in [−radius, radius].", unset="`inf`", **_SCALES
)
THETA = Setting.number(
    "theta",
    None,
    "Measure risks at this mean. A list gives the risk function.",
    unset="the least favourable prior",
)

# The built-in estimators, from the sample means and the reach.
RULES: dict[str, Callable[[Floats, float], Floats]] = {
    "sample_mean": lambda means, reach: means,
    "clipped_mean": lambda means, reach: np.clip(means, -reach, reach),
    "affine": lambda means, reach: affine_risk(reach) * means,
    "bayes": lambda means, reach: least_favourable_prior(reach).posterior_mean(means),
}


class GaussianMean(Problem):
    """Estimate the mean of a normal sample, anywhere or within a known radius."""

    reference = "sample_mean"
    least_favourable = TRUTH
    declared = (N, SIGMA, RADIUS, THETA)

    def __init__(self, settings: Settings) -> None:
        self.n, self.sigma = settings[N], settings[SIGMA]
        radius = None if settings.is_infinite(RADIUS) else settings.optional(RADIUS)
        self.radius, self.theta = radius or math.inf, settings.optional(THETA)
        given = {"n": self.n, "sigma": self.sigma, "radius": radius, "theta": self.theta}
        self.parameters = {key: value for key, value in given.items() if value is not None}
        self.unit = self.sigma / math.sqrt(self.n)
        self.reach = self.radius / self.unit
        # Far out, rounding would swallow the noise.
        if abs(self.theta or 0) > (limit := min(self.radius, 1e12 * self.unit)):
            raise InvalidCell(
                f"theta={self.theta:g} is beyond {limit:g}, the radius or 1e12 standard errors. "
                "Move it towards 0."
            )

    def bounds(self) -> list[Bound]:
        return all_bounds(self.reach, self.unit)

    def optimal(self) -> Optimal:
        prior = least_favourable_prior(self.reach)
        ends = prior.lower * self.unit**2, prior.upper * self.unit**2
        shared = () if isinstance(prior, AtomicPrior) else ("van_trees",)
        return Optimal(*ends, (TRUTH,), built_from=shared)

    def atoms(self) -> list[dict[str, float]]:
        if not isinstance(prior := least_favourable_prior(self.reach), AtomicPrior):
            return []
        atoms, which = np.unique(prior.atoms, return_inverse=True)
        pairs = zip(atoms.tolist(), np.bincount(which, prior.weights).tolist(), strict=True)
        return [{"theta_1": self.unit * at, "weight": mass} for at, mass in pairs if mass > 1e-6]

    def details(self) -> dict[str, float]:
        if self.radius == math.inf:
            return {}
        return {"affine_minimax": affine_risk(self.reach) * self.unit**2}

    def default_estimators(self) -> list[str]:
        return [self.reference] if self.radius == math.inf else list(RULES)

    def simulation(self, method: Method, route: Route | None = None) -> Simulation:
        offered = {"n": self.n, "sigma": self.sigma, "radius": self.radius}
        user = method.code and UserEstimator(method, ["X"], offered, shapes=[(), (1,)])
        if not user:
            if method.name not in RULES:
                raise unknown("estimator", method.name, RULES, "your own as module:function")
            method.settings()

        def run(chunk: Chunk) -> Columns:
            truths, means = chunk.shared("draws", lambda: self._draw(chunk))
            extras: list[Extras] = []
            if user:
                outputs, extras = user.outputs(chunk, self._samples(chunk, means))
                estimates = np.array(outputs) / self.unit
            else:
                estimates = RULES[method.name](means, self.reach)

            def pair(at: int) -> tuple[float, float]:
                return self.unit * estimates[at], self.unit * truths[at]

            metrics = metric_columns(method.metrics, chunk, pair, offered, extras)
            return {"loss": (self.unit * (estimates - truths)) ** 2} | metrics

        sample_size = self.n if user else 0
        # The sample mean has the same risk at every θ.
        everywhere = (TRUTH,) if method.name == "sample_mean" and not user else ()
        drawn = not (user or route) and self.theta is None and self.reach <= LARGEST_SOLVED
        return Simulation(
            route or sufficient_route(["gaussian_mean", self.parameters], sample_size),
            truths=(TRUTH,) if self.theta is None else ("theta", *everywhere),
            run=run,
            seconds=2e-5 + 1e-8 * sample_size if user or method.metrics else 1e-7,
            memory=32 * sample_size,
            # Moving an estimate into [−radius, radius] lowers its loss, to at most this.
            ceiling=(2 * self.radius) ** 2,
            tune=(lambda _: self._risk_function(method.name)) if drawn else None,
        )

    def _draw(self, chunk: Chunk) -> tuple[Floats, Floats]:
        if self.theta is None:
            truths = least_favourable_prior(self.reach).sample(chunk.size, chunk.rng("truth"))
        else:
            truths = np.full(chunk.size, self.theta / self.unit)
        return truths, truths + chunk.rng("noise").standard_normal(chunk.size)

    def _samples(self, chunk: Chunk, means: Floats) -> Callable[[int], list[Floats]]:
        def build(positions: slice, rng: np.random.Generator) -> Floats:
            # The residuals are independent of the mean, so it is the one that others see.
            centres = self.unit * means[positions, None]
            noise = self.sigma * rng.standard_normal((len(centres), self.n))
            rows: Floats = centres + (noise - noise.mean(axis=1, keepdims=True))
            return rows

        return in_blocks(chunk, self.n, build)

    def _risk_function(self, name: str) -> dict[str, Any]:
        """A built-in rule's risk across the interval, by quadrature, for the report."""
        truths = np.linspace(-self.reach, self.reach, 65)
        nodes = np.arange(-self.reach - 7, self.reach + 7, 0.04)
        errors = self.unit * (RULES[name](nodes, self.reach) - truths[:, None])
        risks = np.average(errors**2, axis=1, weights=np.exp(-((nodes - truths[:, None]) ** 2) / 2))
        pairs = zip(self.unit * truths, risks, strict=True)
        return {"risk_function": [{"theta_1": at, "risk": risk, "se": 0} for at, risk in pairs]}
