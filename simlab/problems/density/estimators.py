"""The density estimators. Each turns a chunk's sample under a family into columns of losses.

The built-in ones have an exact risk, which is their `estimate`. The simulated `loss` gives the
quantiles, the paired differences and the evidence against a bound.
"""

import math
from dataclasses import dataclass

import numpy as np

from simlab.base.arrays import Floats
from simlab.montecarlo.protocol import Columns, Method
from simlab.montecarlo.streams import Chunk
from simlab.problems.density import kde
from simlab.problems.density.bounds import Flip
from simlab.problems.density.draws import Sample, places
from simlab.problems.density.model import Family, Model
from simlab.problems.univariate import sums_by
from simlab.problems.users import UserEstimator


@dataclass(frozen=True)
class KernelDensity:
    bandwidth: float

    def __call__(self, family: Family, chunk: Chunk, sample: Sample) -> Columns:
        from simlab.problems.density.kernel_sums import kernel_sums

        nodes, weights = places(family, self.bandwidth)
        coefficients = kde.polynomials(nodes, self.bandwidth, family.model.order)
        points = np.sort(np.ascontiguousarray(sample.points))
        sums = kernel_sums(points, nodes, self.bandwidth, coefficients)
        errors = sums / (family.model.n * self.bandwidth) - family.density(sample.signs, nodes)
        risk = np.full(chunk.size, kde.exact_risk(family, self.bandwidth))
        return {"loss": np.sum(weights * errors**2, axis=1), "estimate": risk}


def posterior_mean(family: Family, chunk: Chunk, sample: Sample) -> Columns:
    evidence = np.copysign(2 * np.arctanh(2 * sample.heights), sample.points)
    log_odds = sums_by(sample.owner, evidence, family.bumps)
    log_odds += math.log(family.weight / (1 - family.weight))
    doubt = np.exp(-np.logaddexp(0, sample.signs * log_odds))
    flip = Flip(family.model, np.array(family.width))
    risk = np.full(chunk.size, flip.bayes_risk(family.weight))
    return {"loss": flip.cost * np.sum(doubt**2, axis=1), "estimate": risk}


class UsersDensity:
    """A function f(X, points) that returns the estimated density at the points."""

    def __init__(self, model: Model, method: Method) -> None:
        self.model, self.method = model, method
        self._user(1)  # A wrong signature is refused while planning.

    def __call__(self, family: Family, chunk: Chunk, sample: Sample) -> Columns:
        nodes, weights = places(family)
        estimates: Floats = self._user(len(nodes)).estimates(
            chunk, lambda position: (sample.points[position], nodes)
        )
        errors = estimates - family.density(sample.signs, nodes)
        return {"loss": np.sum(weights * errors**2, axis=1)}

    def _user(self, count: int) -> UserEstimator:
        offered = {"smoothness": self.model.smoothness, "holder": self.model.holder}
        shapes = [(count,), (count, 1), *[()] * (count == 1)]
        return UserEstimator(self.method, ("X", "points"), offered, shapes)
