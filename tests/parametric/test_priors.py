"""Bayes risks under a given prior."""

import math

import numpy as np
import pytest
from scipy import stats

from simlab import BadInput, Method, Unsupported
from simlab.montecarlo.streams import Pilot
from tests.parametric.models import assert_brackets, binomial, cell, values
from tests.support import SIGMAS, assert_mean, mean_and_se, simulate


def assert_encloses(columns, risk, width):
    (lower, lower_se), (upper, upper_se) = map(mean_and_se, (columns["lower"], columns["upper"]))
    assert lower - SIGMAS * lower_se < risk < upper + SIGMAS * upper_se
    assert upper - lower + SIGMAS * upper_se < width * risk


@pytest.mark.slow
def test_sums_give_the_bayes_risk_of_a_scalar():
    beta = cell(stats.beta(3, 5), binomial(20))
    assert_brackets(beta, 15 / 72 / 28)
    assert beta.estimate(7) == pytest.approx(10 / 28)
    assert_mean(simulate(beta, "bayes", 30_000)["loss"], 15 / 72 / 28)
    assert_brackets(cell(stats.gamma(3), lambda t: stats.poisson(2 * t)), 1)
    median = cell(stats.norm(0, 2), stats.norm, {"loss": "absolute"})
    assert_brackets(median, math.sqrt(1.6 / math.pi), width=2e-3)
    # Thinning: given X, the rest of θ is Poisson with mean 3.
    assert_brackets(cell(stats.poisson(4), lambda t: stats.binom(int(t), 0.25)), 3)


@pytest.mark.slow
def test_maximum_likelihood_far_in_the_priors_tail():
    uniform = cell(stats.gamma(3), lambda t: stats.uniform(0, t))
    assert uniform.estimate(14, "mle") == pytest.approx(14, abs=1e-3)
    assert cell(stats.poisson(4), lambda t: stats.binom(int(t), 0.4)).estimate(7, "mle") == 17


@pytest.mark.slow
def test_a_gaussian_linear_model_in_20_dimensions():
    design = np.random.default_rng(0).normal(size=(30, 20))
    covariance = np.linalg.inv(design.T @ design + np.eye(20))
    problem = cell(stats.norm(np.zeros(20)), lambda t: stats.norm(design @ t))
    risk = np.trace(covariance)
    assert_encloses(simulate(problem, "bayes", 96), risk, width=0.04)
    assert 0.88 * risk < values(problem)["van_trees"] < risk

    data = design @ np.ones(20)
    assert problem.estimate(data, "mle") == pytest.approx(np.ones(20), abs=0.01)


@pytest.mark.slow
def test_the_bracket_holds_when_the_chains_cannot_mix():
    """The data give |θ| closely and say nothing of its signs, so the Bayes risk is E‖θ‖²."""
    problem = cell(stats.norm(np.zeros(14)), lambda t: stats.norm(abs(t), 0.01))
    columns = simulate(problem, Method("bayes", {"steps": 16}), 64)
    assert columns["lower"].mean() < 0.1
    assert columns["upper"].mean() > 14
    with pytest.raises(BadInput, match="too many peaks"):
        problem.estimate(np.ones(14))


@pytest.mark.slow
def test_chains_and_resampling_on_a_simplex():
    problem = cell(stats.dirichlet([3, 4, 5]), lambda t: stats.multinomial(10, t))
    risk = 94 / 144 / 13 * 12 / 22
    assert_encloses(simulate(problem, "bayes", 256), risk, width=0.05)
    assert_encloses(simulate(problem, Method("bayes", {"steps": 320}), 256), risk, width=0.07)


@pytest.mark.slow
def test_a_posterior_narrower_than_the_quadrature_is_left_to_the_chains():
    problem = cell(stats.norm(0, 1e4), stats.norm)
    assert problem.optimal() is None
    assert_encloses(simulate(problem, "bayes", 256), 1, width=0.06)


def test_a_risk_that_lies_in_rare_data_is_met_or_refused():
    """The risk of the count as an estimate is the prior's mean, but nearly every count is 0."""
    with pytest.raises(Unsupported, match="by sums it is") as refusal:
        simulate(cell(stats.gamma(3, scale=1e-6), stats.poisson), "mle", 64)
    assert float(str(refusal.value).split()[-1]) == pytest.approx(3e-6, rel=1e-3)
    simulation = cell(stats.gamma(3, scale=1e-4), stats.poisson).simulation(Method("mle"))
    assert simulation.tune(Pilot(0, rtol=0.1))["min_reps"] == pytest.approx(100 / 3e-4, rel=0.01)
