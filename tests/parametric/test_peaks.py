"""Likelihoods and posteriors with well-separated peaks get the right risk, or are refused."""

import numpy as np
import pytest
from scipy import integrate, special, stats

from simlab import Box, Method, Unsupported
from simlab.problems.parametric.estimation import Estimation
from simlab.problems.parametric.solve.peaks import survey
from tests.parametric.models import binomial, cell, model
from tests.support import SIGMAS, assert_mean, mean_and_se, simulate

pytestmark = pytest.mark.slow

TOO_LARGE = Box(-1e4, 1e4)


def mixture(domain, weights, signs, shifts, **settings):
    """One draw from Σ weight·N(sign·θ + shift, 1)."""
    signs, shifts = np.array(signs), np.array(shifts)

    def sample(theta, size, rng):
        parts = rng.choice(len(weights), size, p=weights)
        return rng.normal(signs[parts] * theta + shifts[parts])

    def log_likelihood(theta, data):
        parts = zip(np.log(weights), signs, shifts, strict=True)
        logs = [log - (data - sign * theta - shift) ** 2 / 2 for log, sign, shift in parts]
        return np.logaddexp.reduce(logs)

    return cell(domain, settings=settings, sample=sample, log_likelihood=log_likelihood)


def squares(means, sigma, **settings):
    """θ is normal, and θ² is observed with little noise, so only the prior tells the signs."""
    return cell(stats.norm(means), lambda t: stats.norm(t * t, sigma), settings)


def risk_of_a_sign(mean):
    """The Bayes risk of θ from N(mean, 1) given θ², by quadrature."""

    def integrand(t):
        return 4 * t * t * stats.norm.pdf(-t, mean) * special.expit(2 * mean * t)

    return integrate.quad(integrand, 0, 12)[0]


@pytest.mark.parametrize(
    ("space", "weights", "signs", "shifts", "theta"),
    [
        (TOO_LARGE, [0.6, 0.4], [1, -1], [0, 0], 5000),
        (TOO_LARGE, [0.6, 0.4], [1, 1], [0, 20], -777),
        (Box(-300, 400), [0.52, 0.48], [1, -1], [0, 0], 100),
    ],
)
def test_maximum_likelihood_takes_the_higher_peak(space, weights, signs, shifts, theta):
    """The estimate is the draw itself, which explains it by the heavier part."""
    problem = mixture(space, weights, signs, shifts, theta=theta)
    risk = 1 + weights[1] * (signs[1] * theta + shifts[1] - theta) ** 2
    assert_mean(simulate(problem, "mle", 16_384)["loss"], risk)
    assert problem.estimate(-theta, "mle") == pytest.approx(-theta, abs=0.01)


def test_the_bayes_risk_of_a_mixture_under_a_wide_prior():
    problem = mixture(stats.norm(0, 1e3), [0.7, 0.3], [1, -1], [0, 0])
    assert_mean(simulate(problem, "bayes", 20_000)["upper"], 4 * 0.7 * 0.3 * 1e6)


def test_chains_cross_between_the_peaks():
    problem, risk = squares([0.5, 0.5], 0.01), 2 * risk_of_a_sign(0.5)
    columns = simulate(problem, Method("bayes", {"steps": 512}), 512)
    (lower, lower_se), (upper, upper_se) = map(mean_and_se, (columns["lower"], columns["upper"]))
    assert lower - SIGMAS * lower_se < risk < upper + SIGMAS * upper_se
    assert upper - lower < 0.1 * risk
    # Given θ² = t², the posterior mean is t·tanh(t/2).
    assert problem.estimate([1, 4]) == pytest.approx([np.tanh(0.5), 2 * np.tanh(1)], abs=0.3)


def test_a_risk_that_lies_in_a_seldom_met_peak_is_refused():
    """A short run would see only the error within the right peak, under a tenth of the risk."""
    assert risk_of_a_sign(4.5) > 1e-6
    for problem, estimator in (
        (squares(4.5, 1e-3), Method("bayes", {"steps": 16})),
        (squares([4.5, 4.5], 1e-3), Method("bayes", {"steps": 16})),
        (mixture(TOO_LARGE, [1 - 1e-6, 1e-6], [1, -1], [0, 0], theta=5000), "mle"),
    ):
        with pytest.raises(Unsupported, match="would miss"):
            simulate(problem, estimator, 16)


def test_a_peak_that_carries_no_risk_changes_nothing():
    """The error in θ is that in θ² over 2θ."""
    risk = 0.1**2 / 4 * stats.norm(12).expect(lambda t: t**-2, lb=4, ub=20)
    assert_mean(simulate(squares(12, 0.1), "bayes", 2048)["upper"], risk)


def test_a_likelihood_with_too_many_peaks_is_refused():
    problem = cell(TOO_LARGE, lambda t: stats.norm([np.sin(t), t], [0.1, 30]), {"theta": 3})
    with pytest.raises(Unsupported, match="too many peaks"):
        simulate(problem, "mle", 16)


def test_a_cliff_or_a_pole_is_no_second_peak():
    for domain, law in (
        (Box(-9, 9), lambda t: stats.uniform(np.full(5, t), 1)),
        (stats.gamma(3), lambda t: stats.uniform(0, t)),
        (stats.beta(0.5, 0.5), binomial(10)),
    ):
        estimation = Estimation(model(domain, law)())
        assert survey(estimation, None) == survey(estimation, estimation.prior) == (1, True)
