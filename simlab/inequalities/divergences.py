"""Divergences between finite distributions and between Gaussians, and mutual information.

A finite distribution lies along the last axis, and other axes broadcast. As in the papers,
KL(P, Q) = ∫ log(dP/dQ) dP and χ²(P, Q) = ∫ (dP/dQ)² dQ − 1.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from simlab.base.arrays import Floats
from simlab.base.errors import BadInput
from simlab.inequalities.checks import (
    Numbers,
    cholesky,
    finite,
    numbers,
    probabilities,
    quotient,
    shaped,
    symmetric,
    within,
)


def kl_divergence(p: ArrayLike, q: ArrayLike) -> Numbers:
    """KL(P, Q) for finite distributions. It is infinite if Q misses an outcome of P.

    >>> kl_divergence([1.0, 0.0], [0.5, 0.5]) == math.log(2)
    True
    """
    first, second = _distributions(p, q)
    with np.errstate(divide="ignore", invalid="ignore"):
        terms = np.where(first > 0, first * (np.log(first) - np.log(second)), 0)
    return numbers(np.maximum(terms.sum(axis=-1), 0))


def chi2_divergence(p: ArrayLike, q: ArrayLike) -> Numbers:
    """χ²(P, Q) for finite distributions. It is infinite if Q misses an outcome of P.

    >>> chi2_divergence([0.75, 0.25], [0.5, 0.5])
    0.25
    """
    first, second = _distributions(p, q)
    return numbers(quotient((first - second) ** 2, second).sum(axis=-1))


def total_variation(p: ArrayLike, q: ArrayLike) -> Numbers:
    """TV(P, Q) for finite distributions. By Scheffé's theorem, their affinity is 1 − TV.

    >>> total_variation([0.75, 0.25], [0.5, 0.5])
    0.25
    """
    first, second = _distributions(p, q)
    return numbers(np.minimum(np.abs(first - second).sum(axis=-1) / 2, 1))


def product_chi2(chi2: ArrayLike, n: ArrayLike) -> Numbers:
    """The χ² of n independent copies, (1 + χ²)ⁿ − 1: Wahl's (2.2).

    >>> round(product_chi2(1.0, n=3), 12)
    7.0
    """
    with np.errstate(over="ignore"):
        return numbers(np.expm1(finite("n", n, 1) * np.log1p(within("chi2", chi2))))


def gaussian_tv(distance: ArrayLike) -> Numbers:
    """TV between Gaussians of one covariance whose means are `distance` standard deviations apart.

    It is 2Φ(distance / 2) − 1. For the mean of n draws, the distance is √n·|Δ| / σ.

    >>> round(gaussian_tv(2.0), 4)
    0.6827
    """
    erf = np.vectorize(math.erf, otypes=[float])  # scipy.special would double the start-up time.
    return numbers(erf(within("distance", distance) / math.sqrt(8)))


def gaussian_kl(
    shift: ArrayLike, covariance: ArrayLike, other_covariance: ArrayLike | None = None
) -> float:
    """KL(N(shift, covariance), N(0, other_covariance)). The covariances are equal by default.

    >>> gaussian_kl(3.0, covariance=4.0)
    1.125
    """
    offset, excess = _whitened(shift, covariance, other_covariance)
    return float(np.sum(offset**2) + np.sum(excess - np.log1p(excess))) / 2


def gaussian_chi2(
    shift: ArrayLike, covariance: ArrayLike, other_covariance: ArrayLike | None = None
) -> float:
    """χ²(N(shift, covariance), N(0, other_covariance)). The covariances are equal by default.

    It is infinite unless 2·other_covariance − covariance is positive definite.

    >>> round(gaussian_chi2(1.0, covariance=1.0), 4)
    1.7183
    """
    return whitened_chi2(*_whitened(shift, covariance, other_covariance))


def whitened_chi2(offset: Floats | float, excess: Floats) -> float:
    """χ²(N(offset, Id + diag(excess)), N(0, Id))."""
    if np.abs(excess).max() >= 1:
        return math.inf
    with np.errstate(over="ignore"):
        return float(np.expm1(np.sum(offset**2 / (1 - excess) - np.log1p(-(excess**2)) / 2)))


def mutual_information(laws: ArrayLike) -> float:
    """The exact information in the data about a uniform hypothesis.

    Row j of `laws` is the finite distribution of the whole sample, or of a sufficient statistic,
    under hypothesis j.

    >>> mutual_information([[1.0, 0.0], [0.0, 1.0]]) == math.log(2)
    True
    """
    rows = probabilities("laws", shaped("laws", laws, None, None))
    return float(kl_divergence(rows, rows.mean(axis=0)).mean())


def gaussian_mutual_information(means: ArrayLike) -> float:
    """The exact information in N(mean, 1) about a uniform choice among real `means`.

    For n draws of variance σ², multiply the means by √n / σ.

    >>> round(gaussian_mutual_information([-1.0, 1.0]), 4)
    0.3368
    """
    centres = shaped("means", means, None)
    noise = np.linspace(-9, 9, 145)
    weights = np.exp(-(noise**2) / 2)
    total = 0.0
    for centre in centres:
        gaps = (centres - centre)[:, None]
        total -= weights @ np.log(np.exp(gaps * (noise - gaps / 2)).mean(axis=0))
    return max(float(total / weights.sum() / len(centres)), 0.0)


def averaged_information(kl: ArrayLike, n: int = 1) -> float:
    """An upper bound on the mutual information: n times the mean of `kl`.

    `kl[j, k]` is KL(P_j, P_k) for one of n independent observations. Chandak omits the factor n.

    >>> averaged_information([[0.0, 1.0], [1.0, 0.0]], n=10)
    5.0
    """
    return float(finite("n", n, 1) * _pairwise(kl).mean())


def maximal_information(kl: ArrayLike, n: int = 1) -> float:
    """A cruder bound than `averaged_information`: n times the largest entry of `kl`.

    >>> maximal_information([[0.0, 1.0], [1.0, 0.0]], n=10)
    10.0
    """
    return float(finite("n", n, 1) * _pairwise(kl).max())


def _distributions(p: ArrayLike, q: ArrayLike) -> tuple[Floats, Floats]:
    first, second = probabilities("p", p), probabilities("q", q)
    if first.shape[-1] != second.shape[-1]:
        raise BadInput(
            f"p has {first.shape[-1]} outcomes and q has {second.shape[-1]}. "
            "List the same outcomes in both."
        )
    return first, second


def _pairwise(kl: ArrayLike) -> Floats:
    matrix = within("kl", kl)
    if matrix.ndim != 2 or not 2 <= matrix.shape[0] == matrix.shape[1]:
        raise BadInput(f"kl must be an N×N matrix for N ≥ 2 hypotheses, got shape {matrix.shape}.")
    return matrix


def _whitened(
    shift: ArrayLike, covariance: ArrayLike, other_covariance: ArrayLike | None
) -> tuple[Floats, Floats]:
    """The mean and the variances less 1 of the first Gaussian, where the second is standard."""
    first = symmetric("covariance", covariance)
    second, factor = first, cholesky("covariance", first)
    if other_covariance is not None:
        second = symmetric("other_covariance", other_covariance, len(first))
        factor = cholesky("other_covariance", second)
    mean = np.atleast_1d(finite("shift", shift))
    mean = shaped("shift", mean, len(first)) if mean.any() else np.zeros(len(first))
    whiten = np.linalg.inv(factor)
    excess, axes = np.linalg.eigh(whiten @ (first - second) @ whiten.T)
    if excess.min() < 1e-12 - 1:
        raise BadInput("The covariances differ by a factor beyond 1e12, too much to compare them.")
    return axes.T @ whiten @ mean, excess
