"""Identities and lemmas of Wahl, *Lower bounds for invariant statistical models*."""

import itertools
import math

import numpy as np
import pytest
from scipy import integrate, linalg, stats

from simlab import TracePrior
from simlab import inequalities as ineq
from simlab.groups.haar import haar, stiefel
from tests.support import assert_mean

SPECTRUM = np.array([4.0, 2.5, 1.5, 1.0])


def projector(rotation, d):
    return rotation[..., :d] @ rotation[..., :d].mT


def covariance(rotation):
    return rotation * SPECTRUM @ rotation.T


def symmetric_density(matrix, rotation):
    """The log density of UΛUᵀ + W at the matrix, entry by entry."""
    upper = np.triu_indices(4)
    scales = np.sqrt(1 + np.eye(4))
    return stats.norm.logpdf(matrix, covariance(rotation), scales)[upper].sum()


def test_fact_i_kl_between_spiked_models():
    first, second = haar(5, 2, np.random.default_rng(0))
    distance = np.sum((projector(first, 2) - projector(second, 2)) ** 2)
    kl = ineq.pca_kl([3, 3, 0.5, 0.5, 0.5], second.T @ first, n=7)
    assert kl == pytest.approx(7 * 2.5**2 / (4 * 3 * 0.5) * distance)


@pytest.mark.slow
def test_fact_ii_small_balls_of_the_grassmannian_have_its_dimension():
    """Covering numbers are within constants of 1/volume, and the volume grows as δ^(d(p − d))."""
    p, d = 4, 2
    corners = stiefel(p, d, 800_000, np.random.default_rng(1))[:, d:]
    distances = np.sqrt(2 * np.sum(corners**2, axis=(1, 2)))
    inside = distances[distances < 0.5]
    assert_mean(np.log(0.5 / inside), 1 / (d * (p - d)), detects=0.1)


def test_projector_distance_identities():
    first, second = haar(6, 2, np.random.default_rng(2))
    distance = np.sum((projector(first, 2) - projector(second, 2)) ** 2)
    sines = np.sin(linalg.subspace_angles(first[:, :2], second[:, :2]))
    overlaps = [
        np.sum((projector(first[:, [i]], 1) @ projector(second[:, [j]], 1)) ** 2)
        for i in range(2)
        for j in range(2, 6)
    ]
    assert distance == pytest.approx(2 * np.sum(sines**2))
    assert distance == pytest.approx(2 * sum(overlaps))


def test_submodel_reduction():
    """(1.6): the loss is at least its block. (1.7): the block's coordinates are sufficient."""
    rng = np.random.default_rng(3)
    block, rotation = np.ix_([1, 2], [1, 2]), np.eye(4)
    rotation[block] = haar(2, 1, rng)[0]
    error = rng.normal(size=(4, 4)) - projector(rotation, 2)
    assert projector(rotation, 2)[block] == pytest.approx(projector(rotation[block], 1))
    assert np.sum(error**2) >= np.sum(error[block] ** 2)

    def log_ratio(x, part):
        laws = [stats.multivariate_normal(cov=covariance(u)[part]) for u in (rotation, np.eye(4))]
        return laws[0].logpdf(x) - laws[1].logpdf(x)

    rows = rng.normal(size=(5, 4))
    assert log_ratio(rows, slice(None)) == pytest.approx(log_ratio(rows[:, 1:3], block))


def test_lemma_5_divergences_are_invariant():
    start, turn = haar(4, 2, np.random.default_rng(4))
    step = linalg.expm(0.1 * ineq.plane_generators(4).sum(axis=0))
    for frame in (start, turn @ start):
        chi2 = ineq.gaussian_chi2(0, covariance(frame @ step), covariance(frame))
        assert chi2 == pytest.approx(ineq.pca_chi2(SPECTRUM, step, n=1))


def test_lemma_6_averaging_makes_an_estimator_equivariant_and_no_worse():
    """On the cyclic group of order 5, where the data are the truth plus a random shift."""
    rng = np.random.default_rng(5)
    noise, estimates = rng.dirichlet(np.ones(5)), rng.normal(size=(5, 5))

    def risks(rule):
        laws = [np.roll(noise, truth) for truth in range(5)]
        return [laws[t] @ np.sum((rule - np.eye(5)[t]) ** 2, axis=1) for t in range(5)]

    averaged = np.mean([np.roll(estimates, (-g, -g), axis=(0, 1)) for g in range(5)], axis=0)
    assert np.roll(averaged, (1, 1), axis=(0, 1)) == pytest.approx(averaged)
    assert np.ptp(risks(averaged)) < 1e-12 < np.ptp(risks(estimates))
    assert risks(averaged)[0] < np.mean(risks(estimates))


def test_example_1_pca_is_equivariant():
    rng = np.random.default_rng(6)
    (u, v), rows = haar(4, 2, rng), rng.normal(size=(3, 4))
    assert stats.multivariate_normal(cov=covariance(v @ u)).logpdf(rows @ v.T) == pytest.approx(
        stats.multivariate_normal(cov=covariance(u)).logpdf(rows)
    )


def test_example_2_denoising_is_equivariant():
    rng = np.random.default_rng(7)
    (u, v), noise = haar(4, 2, rng), rng.normal(size=(4, 4))
    matrix = noise + noise.T
    assert symmetric_density(v @ matrix @ v.T, v @ u) == pytest.approx(symmetric_density(matrix, u))


def test_derivatives_of_the_trace_prior_and_the_projector():
    """(3.5) and (4.1)."""
    rng = np.random.default_rng(8)
    u, xi = haar(4, 1, rng)[0], np.tensordot(rng.normal(size=6), ineq.plane_generators(4), 1)

    def derivative(function):
        return (function(u @ linalg.expm(1e-6 * xi)) - function(u @ linalg.expm(-1e-6 * xi))) / 2e-6

    assert derivative(lambda g: np.exp(np.trace(g) ** 2)) == pytest.approx(
        np.trace(u @ xi) * 2 * np.trace(u) * np.exp(np.trace(u) ** 2)
    )
    leading = projector(np.eye(4), 2)
    assert derivative(lambda g: projector(g, 2)) == pytest.approx(
        u @ (xi @ leading - leading @ xi) @ u.T
    )


def test_lemma_7_moments_are_the_same_for_all_distinct_pairs():
    prior = TracePrior(4, 1)
    u = prior.sample(40_000, 9)
    for i, j in itertools.combinations(range(4), 2):
        assert_mean(u[:, i, i], prior.mean_trace / 4)
        assert_mean(u[:, i, i] * u[:, j, j] + u[:, i, j] * u[:, j, i], prior.prefactor)
        assert_mean(4**2 * (u[:, i, j] - u[:, j, i]) ** 2, prior.information)


def test_the_two_steps_of_corollary_5():
    """(4.6) and (4.8)."""
    prior = TracePrior(4, 1)
    u, square = prior.sample(20_000, 10), (prior.mean_trace / 4) ** 2
    assert np.mean(u[:, 0, 0] * u[:, 1, 1]) >= square - (1 - square) / 3
    assert abs(np.mean(u[:, 0, 1] * u[:, 1, 0])) <= (1 - square) / 3


def test_the_normaliser_is_a_jacobi_ensemble_integral():
    """(4.9) at p = 2m = 4, by Gauss–Chebyshev quadrature."""
    m, h = 2, 0.7
    x = (1 + np.cos(np.pi * (np.arange(40) + 0.5) / 40)) / 2
    integrand = np.exp(8 * h * m * (x[:, None] + x) - 4 * h * m**2) * (x[:, None] - x) ** 2
    constant = 2 ** (2 * m**2 - 2 * m + 1) / (math.factorial(m) * (2 * np.pi) ** m)
    integral = constant * np.pi**m * integrand.mean()
    assert TracePrior(4, h).log_normalizer == pytest.approx(math.log(integral))


def test_lemma_8_and_its_three_cases():
    """(A.1) to (A.3) give the constant 1/8, and the smallest ratio is near 1/2."""
    ratios = []
    for m, x in itertools.product([1, 2, 5, 30, 1000, 5000], np.logspace(-5, 5, 41)):
        k = np.arange(1, m + 1)
        total = np.minimum(x / k, k / m).sum()
        if x >= m:
            assert total == pytest.approx((m + 1) / 2)
        elif x <= 1 / m:
            assert total >= x * math.log(m + 1)
        else:
            assert total >= x / 8 * (1 + math.log(m / x) / 2)
        ratios.append(total / min(m, x + x * max(math.log(min(m, math.sqrt(m / x))), 0)))
    assert min(ratios) == pytest.approx(0.5001, abs=5e-5)


def test_misprints_in_the_proof_of_proposition_4():
    assert integrate.quad(lambda t: (1 - t) * math.log(t), 0, 1)[0] == pytest.approx(-3 / 4)
    for m, h, delta in itertools.product([1, 2, 5], [0.5, 20], [0.1, 0.9]):
        gaps = [(j - i - 0.5) / (m + 1) for i, j in itertools.combinations(range(m), 2)]
        constant = 2 ** (m**2 - m + 1) / (math.factorial(m) * (2 * np.pi) ** m)
        rest = math.log(constant * (delta / 2 / (m + 1)) ** m * np.prod(gaps) ** 2)
        corrected = rest + 4 * h * m**2 * (1 - delta / 2) + (m**2 - m) * math.log(delta)
        assert corrected <= TracePrior(2 * m, h).log_normalizer
