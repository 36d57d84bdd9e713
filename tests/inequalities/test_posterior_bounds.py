"""Ghosh's posterior bounds, in closed form and from draws."""

import math

import numpy as np
import pytest
from scipy import signal

from simlab import BadInput
from simlab import inequalities as ineq
from tests.support import assert_close

WEIGHT = np.diag([1.0, 4.0])
SHAPES = np.array([6.0, 8.0, 10.0])


def dirichlet_draws(size):
    draws = np.random.default_rng(0).dirichlet(SHAPES, size)
    terms = (SHAPES - 1) / draws
    return {"draws": draws[:, :2], "scores": terms[:, :2] - terms[:, 2:]}


def test_normal_posterior_attains_theorem_1():
    """Remarks 1 and 2, and Remark 4 with B proportional to V."""
    noise, prior = np.array([[2.0, 1.0], [1.0, 2.0]]), np.diag([1.0, 4.0])
    variance = prior - prior @ np.linalg.solve(prior + noise / 5, prior)
    given = {"information": ineq.normal_information(covariance=noise, prior_covariance=prior, n=5)}
    assert ineq.ghosh_matrix(**given) == pytest.approx(variance)
    assert ineq.ghosh_weighted(weight=3 * variance, **given) == pytest.approx(2 / 3)
    assert ineq.ghosh_trace(**given) == pytest.approx(0.5053, abs=5e-5)
    assert np.trace(variance) == pytest.approx(0.6209, abs=5e-5)
    assert ineq.ghosh_weighted(weight=WEIGHT, **given) == pytest.approx(0.2143, abs=5e-5)
    assert np.trace(np.linalg.solve(WEIGHT, variance)) == pytest.approx(0.3660, abs=5e-5)


def test_conjugate_reference_values():
    given = {"information": ineq.dirichlet_information(SHAPES)}
    assert ineq.ghosh_trace(**given) == pytest.approx(0.01186, abs=5e-6)
    assert np.trace(ineq.ghosh_matrix(**given)) == pytest.approx(0.01405, abs=5e-6)
    assert ineq.ghosh_weighted(weight=WEIGHT, **given) == pytest.approx(0.00513, abs=5e-6)
    beta, gamma = ineq.dirichlet_information([5, 9]), ineq.gamma_information(shape=9, rate=4)
    assert ineq.ghosh_trace(information=beta) == pytest.approx(0.01346, abs=5e-6)
    assert ineq.ghosh_trace(information=gamma) == pytest.approx(0.4375)


def test_small_shapes_give_zero_or_a_refusal():
    for shapes in ([1.5, 9], [9, 2], [5, 5, 1.2]):
        information = ineq.dirichlet_information(shapes)
        assert ineq.ghosh_trace(information=information) == 0
        assert not ineq.ghosh_matrix(information=information).any()
    assert ineq.gamma_information(shape=2, rate=1) == math.inf
    with pytest.raises(BadInput, match="does not vanish on the boundary"):
        ineq.dirichlet_information([1, 10])
    with pytest.raises(BadInput, match="does not vanish on the boundary"):
        ineq.gamma_information(shape=0.5, rate=1)


def test_draws_reproduce_the_dirichlet_values():
    found = ineq.ghosh_from_draws(**dirichlet_draws(200_000), weight=WEIGHT)
    assert_close(*found.trace, 0.01186)
    assert_close(*found.weighted, 0.00513)
    assert_close(np.trace(found.matrix.value), np.trace(found.matrix.se), 0.01405)
    assert_close(np.trace(found.variance.value), np.trace(found.variance.se), 0.01639)
    assert_close(found.variance.value.diagonal() @ [1, 0.25], np.trace(found.variance.se), 0.00972)


def test_matrix_bound_for_a_nonlinear_target_of_another_dimension():
    given = dirichlet_draws(200_000)
    found = ineq.ghosh_from_draws(**given, targets=given["draws"].prod(axis=1))
    exact = ineq.ghosh_matrix(
        information=ineq.dirichlet_information(SHAPES), jacobian=[8 / 24, 6 / 24]
    )
    assert_close(found.matrix.value.item(), found.matrix.se.item(), exact.item())
    assert found.matrix.value < found.variance.value
    assert found.trace is None


def test_equality_in_logit_coordinates_for_any_shape():
    theta = np.random.default_rng(1).beta(1, 10, 400_000)
    found = ineq.ghosh_from_draws(
        draws=np.log(theta / (1 - theta)), scores=1 - 11 * theta, targets=theta
    )
    assert_close(*found.trace, 10 / (11**2 * 12))
    assert found.trace.value == pytest.approx(found.variance.value.item(), rel=1e-3)


def test_errors_allow_for_a_markov_chain():
    noise = np.random.default_rng(2).normal(size=500_000) * math.sqrt(1 - 0.9**2)
    chain = signal.lfilter([1], [1, -0.9], noise)
    found = ineq.ghosh_from_draws(draws=chain, scores=-chain)
    assert_close(*found.trace, 1.0)
    assert found.trace.se > 2 * math.sqrt(2 / len(chain))


def test_draws_that_break_lemma_1_are_refused():
    rng = np.random.default_rng(3)
    theta, normal = rng.beta(1, 10, 5000), rng.normal(size=5000)
    for draws, scores in [(theta, -9 / (1 - theta)), (normal, normal), (normal, -normal / 2)]:
        with pytest.raises(BadInput, match="does not vanish on its boundary"):
            ineq.ghosh_from_draws(draws=draws, scores=scores)
    with pytest.raises(BadInput, match="too few"):
        ineq.ghosh_from_draws(draws=normal[:50], scores=-normal[:50])


def test_the_trace_needs_a_square_jacobian():
    with pytest.raises(BadInput, match="Use ghosh_matrix"):
        ineq.ghosh_trace(information=np.eye(2), jacobian=[1, 1])
