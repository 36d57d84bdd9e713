"""Identities and corrections for Ghosh, *Cramer-Rao posterior bounds*."""

import numpy as np
import pytest
from scipy import stats

from simlab import inequalities as ineq


def test_the_posterior_error_is_the_variance_plus_the_outer_product_of_the_bias():
    rng = np.random.default_rng(0)
    chances, points, estimate = rng.dirichlet(np.ones(6)), rng.normal(size=(6, 2)), [1, -1]
    errors = points - estimate
    bias, variance = chances @ errors, np.cov(points.T, aweights=chances, ddof=0)
    assert chances * errors.T @ errors == pytest.approx(variance + np.outer(bias, bias))


def test_lemma_1_the_score_identity():
    posterior = stats.beta(5, 9)
    left = posterior.expect(lambda t: np.sin(3 * t) * (4 / t - 8 / (1 - t)))
    assert left == pytest.approx(-posterior.expect(lambda t: 3 * np.cos(3 * t)))


def test_remark_2_the_normal_score_has_a_minus_sign():
    noise, prior, centre = np.array([[2.0, 1], [1, 2]]), np.diag([1.0, 4]), np.array([1.0, -2])
    rows, theta = np.random.default_rng(1).normal(size=(5, 2)), np.array([0.3, 0.8])

    def log_posterior(point):
        likelihood = stats.multivariate_normal(point, noise).logpdf(rows).sum()
        return likelihood + stats.multivariate_normal(centre, prior).logpdf(point)

    score = [(log_posterior(theta + step) - log_posterior(theta - step)) / 2 for step in np.eye(2)]
    shrink = noise / 5 @ np.linalg.inv(noise / 5 + prior)
    mean = rows.mean(axis=0) - shrink @ (rows.mean(axis=0) - centre)
    assert score == pytest.approx(-np.linalg.solve((np.eye(2) - shrink) @ noise / 5, theta - mean))


def test_a9_theorem_2_squares_the_mean_and_not_the_trace():
    printed = stats.norm.expect(lambda t: (2 * t) ** 2) / stats.norm.expect(lambda t: t**2)
    variance = stats.chi2.var(1)
    corrected = ineq.ghosh_trace(information=1, jacobian=stats.norm.expect(lambda t: 2 * t))
    assert (printed, variance, corrected) == pytest.approx((4, 2, 0))


def test_a10_cauchy_schwarz_needs_its_left_side_squared():
    first = second = np.full(3, 0.5)
    left, right = np.mean(first * second), np.mean(first**2) * np.mean(second**2)
    assert left > right == left**2 == 1 / 16


def test_the_bound_is_false_without_its_boundary_condition():
    posterior = stats.beta(1, 10)
    formula = 1 / posterior.expect(lambda t: (9 / (1 - t)) ** 2)
    assert (formula, posterior.var()) == pytest.approx((0.00988, 0.00689), abs=5e-6)
