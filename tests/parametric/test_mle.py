"""Maximum likelihood is found in any box and any units, and the truth only checks it."""

import numpy as np
import pytest
from scipy import optimize, stats

from simlab import Box, Method, Unsupported
from simlab.montecarlo.streams import Pilot
from simlab.problems.parametric.estimation import Estimation
from simlab.problems.parametric.numerics import newton
from simlab.problems.parametric.solve import mle
from tests.parametric.models import cell, model
from tests.support import assert_mean, simulate


def normal(theta):
    return stats.norm(np.full(10, theta[0]), theta[1])


def drawn(estimation, theta, size):
    truths = np.tile(np.array(theta, dtype=float), (size, 1))
    return estimation.likelihood.draw(truths, np.arange(size), np.random.default_rng(0)), truths


@pytest.mark.slow
def test_the_risk_in_a_generous_box():
    """It is 1/10 for the mean, and E(χ₉/√10 − 1)² for the scale."""
    problem = cell(Box([-1e4, 0.01], [1e4, 1e4]), normal, {"theta": [1, 1]})
    risk = 0.1 + 1.9 - 2 * stats.chi(9).mean() / 10**0.5
    assert_mean(simulate(problem, "mle", 10_000)["loss"], risk)


@pytest.mark.parametrize("seed", range(4))
def test_the_estimate_ignores_the_box_and_the_units(seed):
    unit, low, high, wide = 10 ** np.random.default_rng(seed).uniform([-9, 1, 1, 1], 9)
    box = Box([-wide * unit, unit / low], [high * unit, high * unit])
    estimation = Estimation(model(box, normal)())
    data, _ = drawn(estimation, [unit, unit], 64)
    exact = np.column_stack([data.mean(axis=1), data.std(axis=1)])
    assert mle.most_likely(estimation, data) == pytest.approx(exact, abs=2e-3 * unit)


@pytest.mark.slow
def test_a_kink_and_a_narrow_ridge_in_a_generous_box():
    box = Box([-1e6, 1e-3], [1e6, 1e6])
    laplace = Estimation(model(box, lambda t: stats.laplace(np.full(9, t[0]), t[1]))())
    data, _ = drawn(laplace, [1, 1], 32)
    medians = np.median(data, axis=1)
    exact = np.column_stack([medians, abs(data - medians[:, None]).mean(axis=1)])
    assert mle.most_likely(laplace, data) == pytest.approx(exact, abs=0.01)

    design = np.column_stack([np.ones(6), 1e5 + np.arange(6)])
    line = Estimation(model(Box([-1e9, -1e9], 1e9), lambda t: stats.norm(design @ t))())
    data, _ = drawn(line, [3, 2], 32)
    slopes = np.polyfit(np.arange(6), data.T, 1)[0]
    assert mle.most_likely(line, data)[:, 1] == pytest.approx(slopes, abs=0.002)


def test_the_corner_between_two_cliffs():
    box = Box([-1e6, 1e-6], [1e6, 1e6])
    uniform = Estimation(model(box, lambda t: stats.uniform(np.full(8, t[0]), t[1]))())
    data, _ = drawn(uniform, [3, 2], 16)
    exact = np.column_stack([data.min(axis=1), np.ptp(data, axis=1)])
    assert mle.most_likely(uniform, data) == pytest.approx(exact, abs=1e-3)


@pytest.mark.parametrize("size", [2, 4, 8])
def test_oblique_kinks_against_a_linear_programme(size):
    rng, slack = np.random.default_rng(size), np.eye(15)
    design, data = rng.normal(1, 1, (15, size)), rng.laplace(size=(8, 15))
    costs = np.r_[np.zeros(size), np.ones(15)]
    signed = np.block([[design, -slack], [-design, -slack]])
    least = [optimize.linprog(costs, signed, np.r_[y, -y], bounds=(None, None)).fun for y in data]

    def height(searches, points):
        return -abs(data[searches] - points @ design.T).sum(axis=1)

    _, tops = newton.maximise(height, np.full((8, size), 5.0), Box([-99] * size, 99), np.ones(size))
    assert -tops == pytest.approx(least, abs=0.01)


def test_a_likelihood_that_rises_to_the_boundary():
    problem = cell(Box(-200, 200), lambda t: stats.binom(3, 1 / (1 + np.exp(-t))))
    assert problem.estimate(3, "mle") > 36  # From there on, the chance is 1 as a float.
    assert problem.estimate(0, "mle") == -200


def hidden(theta):
    """A slope that leads to −5, and at θ = 3 a well whose data no other θ comes near."""
    return stats.norm(100 if abs(theta - 3) < 1e-9 else -theta / 10)


def test_the_truth_is_never_taken_for_the_estimate():
    with pytest.raises(Unsupported, match="higher near the true θ"):
        simulate(cell(Box(-5, 4.99), hidden, {"theta": 3}), "mle", 64)


def test_a_missed_peak_gets_more_searches():
    def law(theta):
        return stats.norm([theta / 100, 30 * np.exp(-(((theta - 3.1) / 0.004) ** 2))])

    estimation = Estimation(model(Box(-5, 5), law)())
    data, truths = drawn(estimation, [3.1], 64)
    assert mle.most_likely(estimation, data, truths) == pytest.approx(truths, abs=0.002)


def test_chains_that_cannot_reach_the_peak_are_refused():
    problem = cell(stats.norm([0, 0]), lambda t: (hidden(t[0]), hidden(t[1])), {"theta": [3, 3]})
    with pytest.raises(Unsupported, match="too narrow"):
        simulate(problem, Method("bayes", {"steps": 16}), 16)


@pytest.mark.slow
@pytest.mark.parametrize("size", [2, 12])
def test_rare_data_under_a_prior_of_several_coordinates(size):
    """The risk of the counts is the sum of the prior's means, but nearly every count is 0."""

    def counts(scale):
        return cell(stats.gamma(np.full(size, 3), scale=scale / size), stats.poisson)

    with pytest.raises(Unsupported, match="would miss"):
        simulate(counts(1e-7), "mle", 64)
    tuning = counts(1e-3).simulation(Method("mle")).tune(Pilot(0, rtol=0.1))
    assert 0.5 < tuning["min_reps"] * 3e-3 / 100 < 2
