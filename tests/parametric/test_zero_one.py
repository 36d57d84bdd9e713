"""Tests between finitely many targets, against error rates in closed form."""

import math

import numpy as np
import pytest
from scipy import integrate, optimize, special, stats

import simlab
from simlab import BadInput, Box, Finite
from simlab.problems.parametric.bounds import bayes_risk
from tests.parametric.models import assert_brackets, binomial, cell, reasons, values
from tests.support import SIGMAS, assert_mean, simulate

ZERO_ONE = {"loss": "zero_one"}


def test_two_normal_laws_meet_le_cams_bound():
    problem, error = cell(Finite([0, 2]), stats.norm, ZERO_ONE), stats.norm.cdf(-1)
    assert_brackets(problem, error)
    found = values(problem)
    assert 0.9999 * error < found["le_cam"] <= error
    assert set(reasons(problem)) == {"van_trees", "chapman_robbins", "assouad"}
    assert (problem.estimate(0.9), problem.estimate(1.1)) == (0, 2)


def test_a_symmetric_channel_meets_fanos_bound():
    problem = cell(
        Finite(range(5)),
        lambda k: stats.multinomial(1, 0.05 + 0.75 * (np.arange(5) == k)),
        ZERO_ONE,
    )
    assert_brackets(problem, 0.2)
    assert 0.1999 < values(problem)["fano"] <= 0.2
    assert_mean(simulate(problem, "mle", 40_000)["loss"], 0.2)


def test_the_minimax_test_levels_its_errors_where_maximum_likelihood_does_not():
    """The middle of three means is kept within ±c."""
    c = optimize.brentq(lambda c: 2 * special.ndtr(-c) - special.ndtr(c - 2), 0, 2)
    assert_brackets(
        cell(Finite([-2, 0, 2]), stats.norm, ZERO_ONE), 2 * special.ndtr(-c), width=3e-3
    )


def test_the_minimax_test_may_need_a_coin():
    """One toss has the chance 0 or 1/2 of heads. After tails, say 1/2 one time in three."""
    assert_brackets(cell(Finite([0, 0.5]), binomial(1), ZERO_ONE), 1 / 3, width=3e-3)


@pytest.mark.slow
def test_eight_orthogonal_signals():
    right = integrate.quad(lambda x: stats.norm.pdf(x - 2) * special.ndtr(x) ** 7, -9, 12)[0]
    problem = cell(Finite(range(8)), lambda k: stats.norm(2.0 * (np.arange(8) == k)), ZERO_ONE)
    ends, found = problem.optimal(), values(problem)
    assert ends.lower - SIGMAS * ends.se < 1 - right < ends.upper + SIGMAS * ends.se
    assert ends.upper < 1.02 * ends.lower
    assert 0.95 < found["le_cam"] / special.ndtr(-math.sqrt(2)) < 1
    assert found["le_cam"] < found["fano"] < found["least_favourable"] < 1 - right


@pytest.mark.slow
def test_unequal_weights_are_fitted_on_simulated_data():
    c = optimize.brentq(lambda c: 2 * special.ndtr(-c) - special.ndtr(c - 2), 0, 2)
    ends = cell(Finite([-2, 0, 2]), lambda t: stats.norm([t, 0]), ZERO_ONE).optimal()
    assert ends.lower - SIGMAS * ends.se < 2 * special.ndtr(-c) < ends.upper + SIGMAS * ends.se
    assert ends.upper < 1.03 * ends.lower


def levelled_error(count, sd):
    """The minimax error rate for the means 0, 1, …: each cut in turn leaves its mean that rate."""

    def last_excess(log_rate):
        rate, below = math.exp(log_rate), 0.0
        for _ in range(count - 1):
            below = special.ndtr(-special.ndtri(max(rate - below, 1e-300)) - 1 / sd)
        return below - rate

    return math.exp(optimize.brentq(last_excess, -40, -0.5))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("side", "sd", "width"), [(2, 0.16, 1.02), (2, 0.08, 1.03), (4, 0.155, 1.06)]
)
def test_a_square_constellation_down_to_rare_errors(side, sd, width):
    """The product of the two axes' minimax tests has level risks, and so is minimax."""
    error = 1 - (1 - levelled_error(side, sd)) ** 2
    problem = cell(Finite(range(side**2)), lambda k: stats.norm(divmod(k, side), sd), ZERO_ONE)
    ends = problem.optimal()
    assert ends.lower - SIGMAS * ends.se < error < ends.upper + SIGMAS * ends.se
    assert ends.upper < width * ends.lower
    assert 0.9 * error < values(problem)["least_favourable"] < error


@pytest.mark.slow
def test_many_levels_on_a_line():
    problem = cell(Finite(range(40)), lambda k: stats.norm(k, 0.25), ZERO_ONE)
    assert_brackets(problem, levelled_error(40, 0.25))


def test_rare_errors_in_counts_under_a_prior():
    """The total is sufficient, and the Bayes test errs by the smaller joint probability."""
    rates = np.array([0.5, 3])
    problem = cell(
        stats.bernoulli(0.2), lambda k: stats.poisson(np.full(30, rates[int(k)])), ZERO_ONE
    )
    joint = [[0.8], [0.2]] * stats.poisson.pmf(np.arange(300), 30 * rates[:, None])
    estimation, rule = problem._solved.estimation, problem._solved.rule
    error = joint.min(axis=0).sum()
    assert 0.9 * error < bayes_risk.by_confusions(estimation, rule).value < error < 1e-7


@pytest.mark.parametrize("noise", [1, pytest.param(np.ones(2) * 2**0.5, marks=pytest.mark.slow)])
def test_a_discrete_prior_and_a_target_that_two_atoms_share(noise):
    """The law and the target depend only on whether θ > 0, which has the chance 3/4."""
    problem = cell(
        stats.binom(2, 0.5), lambda t: stats.norm(2.0 * (t > 0), noise), ZERO_ONE, target=np.sign
    )
    cut = 1 - math.log(3) / 2
    error, found = special.ndtr(-cut) / 4 + 3 * special.ndtr(cut - 2) / 4, values(problem)
    for name in ("bayes_risk", "le_cam"):
        assert (0.95 if np.ndim(noise) else 0.999) * error < found[name] <= error
    assert 0.5 * error < found["fano"] < error
    columns = simulate(problem, "bayes", 80_000)
    assert_mean(columns["loss"] * columns.get("weight", 1), error)


def test_an_answer_is_right_up_to_rounding_and_whole_turns():
    angles = 2 * np.pi * np.arange(3) / 3
    problem = cell(Finite(angles), stats.norm, ZERO_ONE)
    between = problem._solved.estimation.loss.between
    assert between(np.array([[0.1 * 3], [0.3001]]), np.array([0.3])).tolist() == [0, 1]

    class Turning(simlab.Model):
        period = 2 * np.pi

        def space(self):
            return Finite(angles)

        def law(self, theta):
            return stats.norm(theta)

    between = simlab.problem(model=Turning, **ZERO_ONE)._solved.estimation.loss.between
    assert between(np.array([[-angles[1]], [angles[1]]]), angles[2:]).tolist() == [0, 1]


def test_laws_that_never_overlap_have_no_lower_bound():
    problem = cell(Finite([0, 2]), stats.uniform, ZERO_ONE)
    assert problem.optimal().lower == 0
    assert not values(problem)


def test_a_continuous_parameter_is_refused():
    with pytest.raises(BadInput, match="needs a Finite space or a discrete prior"):
        cell(Box(0, 1), stats.norm, ZERO_ONE)
