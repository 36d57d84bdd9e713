"""Closed-form divergences and Fisher forms against quadrature and their definitions."""

import math

import numpy as np
import pytest
from scipy import integrate, linalg, stats

from simlab import BadInput
from simlab import inequalities as ineq

SPECTRUM = np.array([3.0, 2.0, 1.0])


def turned(rotation):
    return rotation * SPECTRUM @ rotation.T


def test_kl_is_nonnegative_asymmetric_and_additive():
    """Chandak's Lemma 2."""
    p, q, r, s = np.random.default_rng(0).dirichlet(np.ones(5), 4)
    assert ineq.kl_divergence(p, q) == pytest.approx(stats.entropy(p, q))
    assert ineq.kl_divergence(p, p) == 0 < ineq.kl_divergence(p, q) != ineq.kl_divergence(q, p)
    assert ineq.kl_divergence(np.kron(p, r), np.kron(q, s)) == pytest.approx(
        ineq.kl_divergence(p, q) + ineq.kl_divergence(r, s)
    )
    assert ineq.gaussian_kl(0.7, covariance=2) == pytest.approx(0.7**2 / 4)


def test_chi2_of_products():
    """Wahl's (2.2)."""
    p, q, r, s = np.random.default_rng(1).dirichlet(np.ones(5), 4)
    one, other = ineq.chi2_divergence(p, q), ineq.chi2_divergence(r, s)
    assert one == pytest.approx(np.sum(p**2 / q) - 1)
    assert ineq.chi2_divergence(np.kron(p, r), np.kron(q, s)) == pytest.approx(
        (1 + one) * (1 + other) - 1
    )
    assert ineq.product_chi2(one, 2) == pytest.approx(
        ineq.chi2_divergence(np.kron(p, p), np.kron(q, q))
    )
    assert ineq.product_chi2(1e-18, 1e18) == pytest.approx(math.e - 1)
    assert ineq.product_chi2(1, 1e6) == math.inf


def test_outcomes_of_probability_zero():
    for divergence in (ineq.kl_divergence, ineq.chi2_divergence):
        assert divergence([0.5, 0.5, 0], [1, 0, 0]) == math.inf
        assert 0 < divergence([1, 0, 0], [0.5, 0.5, 0]) < math.inf


def test_gaussian_divergences_match_quadrature():
    shift, first, second = [0.3, -0.5], [[1.2, 0.4], [0.4, 0.7]], [[1.0, -0.1], [-0.1, 1.5]]
    axis = np.arange(-16, 16, 0.2)
    grid = np.stack(np.meshgrid(axis, axis), axis=-1)
    log_p = stats.multivariate_normal(shift, first).logpdf(grid)
    log_q = stats.multivariate_normal([0, 0], second).logpdf(grid)
    kl, chi2 = np.sum(np.exp(log_p) * (log_p - log_q)), np.sum(np.exp(2 * log_p - log_q))
    assert ineq.gaussian_kl(shift, first, second) == pytest.approx(kl * 0.04)
    assert ineq.gaussian_chi2(shift, first, second) == pytest.approx(chi2 * 0.04 - 1)
    assert ineq.gaussian_chi2(0, covariance=2, other_covariance=1) == math.inf

    half, _ = integrate.quad(lambda x: stats.norm.pdf(x) - stats.norm.pdf(x, 1.3), -10, 0.65)
    assert ineq.gaussian_tv(1.3) == pytest.approx(half)


def test_gaussian_mutual_information_matches_a_fine_histogram():
    means = np.array([-1.0, 0.2, 0.5, 6.0])
    laws = np.diff(stats.norm.cdf(np.arange(-10, 15, 0.002), means[:, None]))
    assert ineq.gaussian_mutual_information(means) == pytest.approx(ineq.mutual_information(laws))
    assert ineq.gaussian_mutual_information([0, 1e4]) == pytest.approx(math.log(2))


def test_rotation_divergences_are_the_gaussian_ones():
    rotation = linalg.expm(np.tensordot([0.3, -0.1, 0.2], ineq.plane_generators(3), 1))
    pair = 0, turned(rotation), np.diag(SPECTRUM)
    assert ineq.pca_kl(SPECTRUM, rotation, 7) == pytest.approx(7 * ineq.gaussian_kl(*pair))
    assert ineq.pca_chi2(SPECTRUM, rotation, 7) == pytest.approx(
        (1 + ineq.gaussian_chi2(*pair)) ** 7 - 1
    )
    upper = np.triu_indices(3)
    shift, noise = (pair[1] - pair[2])[upper], np.diag(0.25 * (1 + np.eye(3))[upper])
    assert ineq.denoising_kl(SPECTRUM, rotation, 0.5) == pytest.approx(
        ineq.gaussian_kl(shift, noise)
    )
    assert ineq.denoising_chi2(SPECTRUM, rotation, 0.5) == pytest.approx(
        ineq.gaussian_chi2(shift, noise)
    )


@pytest.mark.parametrize(
    ("chi2", "information"),
    [(ineq.pca_chi2, ineq.pca_information), (ineq.denoising_chi2, ineq.denoising_information)],
)
def test_chi2_tends_to_the_fisher_form(chi2, information):
    """Wahl's Lemmas 1 and 3."""
    direction = np.tensordot([1.0, -2.0, 0.5], ineq.plane_generators(3), 1)
    form = ineq.fisher_form(information(SPECTRUM, 5), [direction]).item()
    assert chi2(SPECTRUM, linalg.expm(1e-5 * direction), 5) / 1e-10 == pytest.approx(form, rel=1e-4)


def test_fisher_forms_are_the_covariances_of_the_scores():
    """Wahl's Lemmas 2 and 4, at a rotation other than the identity."""
    rng = np.random.default_rng(2)
    directions = np.tensordot(rng.normal(size=(2, 3)), ineq.plane_generators(3), 1)
    start = stats.special_ortho_group.rvs(3, random_state=rng)
    steps = [start @ linalg.expm(1e-6 * direction) for direction in directions]
    slopes = [(turned(step) - turned(start)) / 1e-6 for step in steps]
    whitened = [np.linalg.solve(turned(start), slope) for slope in slopes]

    pca = [[4 * np.trace(a @ b) / 2 for a in whitened] for b in whitened]
    assert ineq.fisher_form(ineq.pca_information(SPECTRUM, 4), directions) == pytest.approx(
        np.array(pca), rel=1e-4
    )
    denoising = [[np.sum(a * b) / (2 * 0.5**2) for a in slopes] for b in slopes]
    assert ineq.fisher_form(ineq.denoising_information(SPECTRUM, 0.5), directions) == (
        pytest.approx(np.array(denoising), rel=1e-4)
    )
    pairs = ineq.pca_information(SPECTRUM, 4)
    assert ineq.fisher_form(pairs) == pytest.approx(
        ineq.fisher_form(pairs, ineq.plane_generators(3))
    )


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: ineq.kl_divergence([0.5, 0.6], [0.5, 0.5]), "add up to 1, got 1.1"),
        (lambda: ineq.total_variation([0.5, 0.5], [1.0]), "same outcomes"),
        (lambda: ineq.averaged_information([0.1, 0.2]), "N×N"),
        (lambda: ineq.gaussian_kl([1, 1], [[1, 2], [2, 1]]), "negative eigenvalue"),
        (lambda: ineq.gaussian_kl([1, 1], [[1, 1], [1, 1]]), "singular"),
        (lambda: ineq.gaussian_kl([1, 1], [[1, 0.5], [0, 1]]), "symmetric"),
        (lambda: ineq.gaussian_kl([1, 1, 1], np.eye(2)), "shape"),
        (lambda: ineq.pca_chi2([2, 1], [[1, 1], [0, 1]], 1), "orthogonal"),
        (lambda: ineq.pca_information([1, 0], 1), "positive"),
        (lambda: ineq.fisher_form(np.ones((2, 2)), [np.eye(2)]), "skew-symmetric"),
    ],
)
def test_impossible_input_is_refused(call, words):
    with pytest.raises(BadInput, match=words):
        call()
