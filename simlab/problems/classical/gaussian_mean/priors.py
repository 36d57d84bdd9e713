"""Least favourable priors for one draw of N(θ, 1) with |θ| ≤ reach.

Each has a `lower` and an `upper` end for the minimax risk, which hold however the prior was found:
a Bayes risk or a bound on one, and the largest risk of an estimator.
"""

import functools
import math

import numpy as np

from simlab.base.arrays import Floats
from simlab.inequalities import van_trees
from simlab.problems.classical.gaussian_mean.atoms import AtomicPrior, affine_risk, solve
from simlab.problems.univariate import cosine_squared_angles

# Beyond this reach, two closed forms are within 0.1% of each other.
LARGEST_SOLVED = 100
# Means are drawn no further out. It stands for the whole line, to 1 part in 10⁷ of the risk.
WIDEST = 1e4


def cosine_bound(reach: float) -> float:
    """Van Trees under cos²(πθ / 2·reach), the prior on [−reach, reach] with least information."""
    return float(van_trees(fisher_info=1, prior_info=(math.pi / reach) ** 2))


class CosinePrior:
    """The cos² prior, which the least favourable one approaches as the reach grows."""

    def __init__(self, reach: float) -> None:
        self.lower, self.upper = cosine_bound(reach), affine_risk(reach)
        self.width = min(reach, WIDEST)

    def sample(self, size: int, rng: np.random.Generator) -> Floats:
        return cosine_squared_angles(rng, size) * (2 * self.width / np.pi)

    def posterior_mean(self, means: Floats) -> Floats:
        if self.width == WIDEST:
            return means  # The prior stands for a flat one.
        # Away from the ends, the marginal density is 1 + damping·cos(ωx). Apply Tweedie's formula.
        omega = np.pi / self.width
        damping = np.exp(-(omega**2) / 2)
        found: Floats = means - omega * np.sin(omega * means) / (
            1 / damping + np.cos(omega * means)
        )

        near = np.abs(means) > self.width - 8
        inward = np.linspace(0, 16, 161)
        atoms = self.width - inward
        edge = AtomicPrior(atoms, np.sin(omega * inward / 2) ** 2)
        found[near] = np.sign(means[near]) * edge.posterior_mean(np.abs(means[near]))
        return found


@functools.lru_cache(maxsize=1024)
def least_favourable_prior(reach: float) -> AtomicPrior | CosinePrior:
    return solve(reach) if reach <= LARGEST_SOLVED else CosinePrior(reach)
