"""Van Trees on the line and in ℝᵏ, from closed forms, densities and draws."""

import math

import numpy as np
import pytest
from scipy import stats

from simlab import BadInput
from simlab import inequalities as ineq
from tests.support import assert_close

NOISE, PRIOR = np.array([[2.0, 1.0], [1.0, 2.0]]), np.diag([1.0, 4.0])


def test_matrix_form_is_attained_for_a_linear_target_of_a_normal_mean():
    jacobian = np.array([[1.0, -2.0], [0.5, 0.0], [3.0, 1.0]])
    posterior = PRIOR - PRIOR @ np.linalg.solve(PRIOR + NOISE / 5, PRIOR)
    bound = ineq.van_trees_matrix(
        n=5, fisher_info=np.linalg.inv(NOISE), prior_info=np.linalg.inv(PRIOR), jacobian=jacobian
    )
    assert bound == pytest.approx(jacobian @ posterior @ jacobian.T)


def test_matrix_form_is_proposition_2_at_the_best_directions():
    rng = np.random.default_rng(0)
    jacobian = rng.normal(size=(3, 2))

    def along(directions):
        return ineq.equivariant_van_trees(
            slopes=np.sum(jacobian * directions, axis=-1),
            fisher_info=np.sum(directions @ NOISE * directions, axis=-1),
            prior_info=np.sum(directions @ PRIOR * directions, axis=-1),
        )

    best = np.trace(ineq.van_trees_matrix(fisher_info=NOISE, prior_info=PRIOR, jacobian=jacobian))
    assert along(jacobian @ np.linalg.inv(NOISE + PRIOR)) == pytest.approx(best)
    assert along(rng.normal(size=(1000, 3, 2))).max() < best


def test_units_do_not_matter_and_infinite_information_adds_nothing():
    bound = ineq.van_trees_matrix(fisher_info=np.diag([1e-20, 1e20]), prior_info=np.zeros((2, 2)))
    assert np.diagonal(bound) == pytest.approx([1e20, 1e-20], rel=1e-12, abs=0)
    bound = ineq.van_trees_matrix(fisher_info=np.eye(2), prior_info=np.diag([1, math.inf]))
    assert bound == pytest.approx(np.diag([0.5, 0]))
    assert ineq.van_trees(fisher_info=1, prior_info=math.inf) == 0


@pytest.mark.parametrize(("a", "b"), [(3, 3), (2.5, 9), (40, 3)])
def test_quadrature_matches_the_beta_binomial(a, b):
    fisher = (a + b - 1) * (1 / (a - 1) + 1 / (b - 1))
    prior = (a + b - 1) * (a + b - 2) * (1 / (a - 2) + 1 / (b - 2))
    bound = ineq.van_trees_from_density(
        density=stats.beta(a, b).pdf,
        support=(0, 1),
        fisher_info=lambda t: 1 / (t * (1 - t)),
        n=20,
        target=np.square,
    )
    assert bound == pytest.approx((2 * a / (a + b)) ** 2 / (20 * fisher + prior), rel=1e-5)


def test_quadrature_finds_the_information_of_a_shifted_cosine_prior():
    bound = ineq.van_trees_from_density(
        density=lambda t: 7 * np.cos(4 * (t - 1000)) ** 2,
        support=(1000 - math.pi / 8, 1000 + math.pi / 8),
        fisher_info=10,
    )
    assert bound == pytest.approx(1 / (10 + 4 * 4**2))


@pytest.mark.parametrize(
    ("density", "words"),
    [
        (stats.beta(1, 10).pdf, "vanish"),
        (lambda t: 1.0, "vanish"),
        (stats.beta(2, 5).pdf, "does not settle"),
        (stats.beta(5, 2).pdf, "does not settle"),
        (stats.beta(5, 1.5).pdf, "does not settle"),
        (lambda t: 1.0 * (abs(t - 0.5) < 0.2), "does not settle"),
        (lambda t: t * (t - 1), "density must lie"),
    ],
)
def test_unfit_priors_are_refused(density, words):
    with pytest.raises(BadInput, match=words):
        ineq.van_trees_from_density(density=density, support=(0, 1), fisher_info=1)


def test_draws_match_the_gamma_poisson_for_a_derived_parameter():
    draws = np.random.default_rng(1).gamma(8, 1 / 2, 100_000)
    bound = ineq.van_trees_from_draws(
        draws=draws, scores=7 / draws - 2, fisher_info=1 / draws, n=3, jacobians=2 * draws
    )
    assert_close(*bound, 8**2 / (3 * 2 / 7 + 2**2 / 6))


def test_draws_match_a_normal_prior_with_honest_errors():
    rng = np.random.default_rng(2)
    fisher = np.linalg.inv(NOISE) / 4
    exact = np.trace(np.linalg.inv(fisher + np.linalg.inv(PRIOR)))
    errors = []
    for _ in range(60):
        draws = rng.normal(size=(2000, 2)) * [1, 2]
        value, se = ineq.van_trees_from_draws(
            draws=draws, scores=-draws / [1, 4], fisher_info=fisher
        )
        errors.append((value - exact) / se)
    low, high = stats.chi2.interval(1 - 1e-5, 60)
    assert low < np.sum(np.square(errors)) < high


def test_draws_from_a_flat_prior_are_refused():
    draws = np.random.default_rng(3).random(5000)
    with pytest.raises(BadInput, match="does not vanish"):
        ineq.van_trees_from_draws(draws=draws, scores=0 * draws, fisher_info=1)


def test_a_heavy_tailed_score_does_not_inflate_the_bound():
    rng = np.random.default_rng(4)
    found = np.array(
        [
            ineq.van_trees_from_draws(draws=t, scores=2 / t - 2 / (1 - t), fisher_info=0)
            for t in rng.beta(3, 3, (30, 20_000))
        ]
    )
    errors = (found[:, 0] - 1 / 40) / found[:, 1]
    assert errors.mean() < 4.5 / math.sqrt(30)
    assert np.abs(errors).max() < 4.5

    theta = rng.beta(1.5, 5, 50_000)
    with pytest.raises(BadInput, match="information is infinite"):
        ineq.van_trees_from_draws(draws=theta, scores=0.5 / theta - 4 / (1 - theta), fisher_info=1)
