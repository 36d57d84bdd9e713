"""Estimate θ from n draws of N(θ, σ²) under squared error, perhaps knowing that |θ| ≤ radius.

The sample mean is sufficient. In units of its standard deviation σ/√n, every cell is the same
problem: one draw of N(θ, 1), with |θ| ≤ `reach`. The other files of this folder work there.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.errors import InvalidCell
from simlab.base.settings import Setting, Settings
from simlab.montecarlo.protocol import Bound, BuiltIn, Method, Optimal, Problem, Route, Simulation
from simlab.montecarlo.streams import Chunk
from simlab.problems.classical.gaussian_mean.atoms import AtomicPrior, affine_risk
from simlab.problems.classical.gaussian_mean.bounds import TRUTH, all_bounds
from simlab.problems.classical.gaussian_mean.priors import LARGEST_SOLVED, least_favourable_prior
from simlab.problems.classical.means import MeanModel, recentred
from simlab.problems.parametric.numerics.batches import records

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


@dataclass(frozen=True, kw_only=True)
class _Rule(BuiltIn):
    """A built-in estimator, as a function of the sample means in standard errors and the reach."""

    of: Callable[[Floats, float], Floats]


RULES = {
    "sample_mean": _Rule("The sample mean.", of=lambda means, reach: means),
    "clipped_mean": _Rule(
        "The sample mean, moved into [−radius, radius].",
        of=lambda means, reach: np.clip(means, -reach, reach),
    ),
    "affine": _Rule(
        "The multiple of the sample mean with the least worst-case risk.",
        of=lambda means, reach: affine_risk(reach) * means,
    ),
    "bayes": _Rule(
        "The posterior mean under the least favourable prior.",
        of=lambda means, reach: least_favourable_prior(reach).posterior_mean(means),
    ),
}


class GaussianMean(MeanModel, Problem):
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
        self.offered = {"n": self.n, "sigma": self.sigma, "radius": self.radius}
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
        weights = np.bincount(which, prior.weights).astype(float)
        return records(self.unit * atoms[weights > 1e-6, None], weight=weights[weights > 1e-6])

    def details(self) -> dict[str, float]:
        if self.radius == math.inf:
            return {}
        return {"affine_minimax": affine_risk(self.reach) * self.unit**2}

    def built_in(self) -> Mapping[str, BuiltIn]:
        return RULES

    def default_estimators(self) -> list[str]:
        return [self.reference] if self.radius == math.inf else list(RULES)

    def simulation(self, method: Method, route: Route | None = None) -> Simulation:
        name = None if method.code else method.name
        # The sample mean has the same risk at every θ.
        everywhere = (TRUTH,) if name == "sample_mean" else ()
        plotted = name and not route and self.theta is None and self.reach <= LARGEST_SOLVED
        return self.plan(
            method,
            {name: partial(self._estimate, name) for name in RULES},
            route,
            law=["gaussian_mean", self.parameters],
            truths=(TRUTH,) if self.theta is None else ("theta", *everywhere),
            # Moving an estimate into [−radius, radius] lowers its loss, to at most this.
            ceiling=(2 * self.radius) ** 2,
            tune=(lambda _: self._risk_function(method.name)) if plotted else None,
        )

    def draw(self, chunk: Chunk) -> tuple[Floats, Floats]:
        if self.theta is None:
            prior = least_favourable_prior(self.reach)
            truths = self.unit * prior.sample(chunk.size, chunk.rng("truth"))[:, None]
        else:
            truths = np.full((chunk.size, 1), self.theta)
        return truths, truths + self.unit * chunk.rng("noise").standard_normal(truths.shape)

    def samples(self, means: Floats, rng: np.random.Generator) -> Floats:
        return recentred(self.sigma * rng.standard_normal((len(means), self.n, 1)), means)

    def _estimate(self, name: str, means: Floats) -> Floats:
        return self.unit * RULES[name].of(means[:, 0] / self.unit, self.reach)[:, None]

    def _risk_function(self, name: str) -> dict[str, Any]:
        """A built-in rule's risk across the interval, by quadrature, for the report."""
        truths = np.linspace(-self.reach, self.reach, 65)
        nodes = np.arange(-self.reach - 7, self.reach + 7, 0.04)
        errors = self.unit * (RULES[name].of(nodes, self.reach) - truths[:, None])
        risks = np.average(errors**2, axis=1, weights=np.exp(-((nodes - truths[:, None]) ** 2) / 2))
        return {"risk_function": records(self.unit * truths[:, None], risk=risks, se=0 * risks)}
