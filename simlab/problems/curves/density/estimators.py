"""The density estimators. Each turns a chunk's sample into values at the nodes of the loss."""

import math
from typing import Any

import numpy as np
from scipy.special import expit

from simlab.base.arrays import Floats
from simlab.montecarlo.streams import Chunk
from simlab.problems.curves.density import kde, pinsker
from simlab.problems.curves.density.bounds import Flip
from simlab.problems.curves.density.draws import BumpSample, Sample
from simlab.problems.curves.density.model import BumpFamily
from simlab.problems.fits import Fit
from simlab.problems.univariate import sums_by
from simlab.users.coordinates import fit_in_coordinates
from simlab.users.estimator import UserEstimator


def kernel(bandwidth: float, chunk: Chunk, sample: Sample, nodes: Floats) -> Fit:
    """Its risk is exact where a quadrature is quick. That has nothing in common with the bounds."""
    from simlab.problems.curves.density.kernel_sums import kernel_sums

    family = sample.family
    coefficients = kde.polynomials(nodes, bandwidth, family.model.order)
    sums = kernel_sums(np.sort(np.ascontiguousarray(sample.points)), nodes, bandwidth, coefficients)
    values = sums / (family.model.n * bandwidth)
    if isinstance(family, BumpFamily):
        risk = kde.exact_risk(family, bandwidth)
    elif family.model.loss == "pointwise":
        risk = kde.risk_at_point(family, bandwidth)
    else:
        return Fit(values)
    return Fit(values, np.full(chunk.size, risk))


def shrunk_cosines(chunk: Chunk, sample: Sample, nodes: Floats) -> Fit:
    from simlab.problems.curves.density.kernel_sums import cosine_sums

    model = sample.family.model
    weights = pinsker.weights(model)
    series = weights * cosine_sums(np.ascontiguousarray(sample.points), len(weights)) / model.n
    series = np.r_[np.full((1, chunk.size), 0.5), series.T]
    return Fit(np.asarray(np.polynomial.chebyshev.chebval(np.cos(np.pi / 2 * (nodes + 1)), series)))


def posterior_mean(chunk: Chunk, sample: Sample, nodes: Floats) -> Fit:
    """Its risk is the simulated posterior variance, and so a check on the exact Bayes risk."""
    assert isinstance(sample, BumpSample)
    family, weights = sample.family, 2 * np.arctanh(2 * sample.excess)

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


def users(user: UserEstimator, chunk: Chunk, sample: Sample, nodes: Floats) -> Fit:
    return Fit.by_user(user, chunk, lambda at: (sample.points[at], nodes), len(nodes))


def fit_and_score(estimator: Any, sample: Floats, points: Floats) -> Any:
    """The density from an object such as `KernelDensity`, whose `score_samples` gives its log."""
    back = fit_in_coordinates(estimator, sample[:, None]).invertible()
    # A pipeline gives the density of what its last step saw, without the change of variable.
    stretch = 1.0 if back is None else abs(back.item())
    return np.exp(estimator.score_samples(points[:, None])) / stretch
