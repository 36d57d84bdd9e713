"""The density estimators. Each turns a chunk's sample into values at the nodes of the loss."""

import math
from typing import Any

import numpy as np
from scipy.special import expit

from simlab.base.arrays import Floats
from simlab.montecarlo.streams import Chunk
from simlab.problems.curves.density import kde
from simlab.problems.curves.density.bounds import Flip
from simlab.problems.curves.density.draws import DensitySample
from simlab.problems.curves.density.model import BumpFamily
from simlab.problems.fits import Fit
from simlab.problems.univariate import sums_by
from simlab.users.coordinates import fit_in_coordinates
from simlab.users.estimator import UserEstimator


def kernel(
    bandwidth: float, family: BumpFamily, chunk: Chunk, sample: DensitySample, nodes: Floats
) -> Fit:
    """Its risk is exact, by a quadrature that has nothing in common with the bounds."""
    from simlab.problems.curves.density.kernel_sums import kernel_sums

    coefficients = kde.polynomials(nodes, bandwidth, family.model.order)
    sums = kernel_sums(np.sort(np.ascontiguousarray(sample.points)), nodes, bandwidth, coefficients)
    risk = np.full(chunk.size, kde.exact_risk(family, bandwidth))
    return Fit(sums / (family.model.n * bandwidth), risk)


def posterior_mean(family: BumpFamily, chunk: Chunk, sample: DensitySample, nodes: Floats) -> Fit:
    """Its risk is the simulated posterior variance, and so a check on the exact Bayes risk."""
    weights = 2 * np.arctanh(2 * sample.excess)

    def chance(coins: Floats) -> Floats:
        """The posterior probability that each sign is +1."""
        evidence = weights * np.sign(0.5 + sample.excess - coins)
        for_the_truth = sums_by(sample.owner, evidence, family.bumps)
        prior = math.log(family.weight / (1 - family.weight))
        return np.asarray(expit(sample.signs * for_the_truth + prior))

    # The opposite coins are as likely, and their error mostly cancels that of the first.
    seen, opposite = chance(sample.coins), chance(1 - sample.coins)
    variance = np.sum(seen * (1 - seen) + opposite * (1 - opposite), axis=1) / 2
    risk = Flip.of(family).separation * variance
    return Fit(family.density(2 * seen - 1, nodes), risk)


def users(
    user: UserEstimator, family: BumpFamily, chunk: Chunk, sample: DensitySample, nodes: Floats
) -> Fit:
    return Fit.by_user(user, chunk, lambda at: (sample.points[at], nodes), len(nodes))


def fit_and_score(estimator: Any, sample: Floats, points: Floats) -> Any:
    """The density from an object such as `KernelDensity`, whose `score_samples` gives its log."""
    back = fit_in_coordinates(estimator, sample[:, None]).invertible()
    # A pipeline gives the density of what its last step saw, without the change of variable.
    stretch = 1.0 if back is None else abs(back.item())
    return np.exp(estimator.score_samples(points[:, None])) / stretch
