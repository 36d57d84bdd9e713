"""Fisher's scoring finds what other methods find, and leaves to them what it cannot settle."""

import numpy as np
import pytest
from scipy import optimize, special, stats

from simlab import Box, ComplexNormal, Unsupported
from simlab.problems.parametric.estimation import Estimation
from simlab.problems.parametric.laws.scores import has_scores, scores
from simlab.problems.parametric.solve.mle import most_likely
from tests.parametric.engineers import Emax, Tone, TwoSources
from tests.parametric.models import model
from tests.support import SIGMAS

X = np.linspace(0.2, 1, 3)


def drawn(estimation, theta, size):
    truths = np.tile(np.array(theta, dtype=float), (size, 1))
    return estimation.likelihood.draw(truths, np.arange(size), np.random.default_rng(0)), truths


def hermitian(t):
    steering = np.exp(3j * t[0] * X)
    return np.outer(steering, steering.conj()) + t[1] * np.eye(3)


@pytest.mark.parametrize(
    "law",
    [
        lambda t: stats.norm(t[0] * X, scale=t[1] ** X),
        lambda t: (stats.norm(scale=t[1] * X), stats.norm(t[0]), stats.norm(X, t[0])),
        lambda t: (stats.poisson(t[0] * X * [0, 1, 1] + t[1] * X * [0, 0, 1]), stats.bernoulli(t)),
        lambda t: stats.binom([[3], [5]], t[0] * t[1] ** X),
        lambda t: stats.multinomial(9, [t[0] / 2, t[1] / 2, 1 - t.mean()]),
        lambda t: stats.multivariate_normal(t[0] * X, hermitian(t).real),
        lambda t: stats.multivariate_normal(t[0] * X + t[1], np.eye(3) + 1),
        lambda t: ComplexNormal(np.exp(1j * t[0] * X), t[1]),
        lambda t: ComplexNormal(np.exp(1j * np.outer(t, X)), hermitian(t)),
    ],
)
def test_the_score_is_the_slope_and_the_information_its_variance(law):
    estimation = Estimation(model(Box([0.1, 0.1], 0.9), law)())
    likelihood, step = estimation.likelihood, 1e-7
    assert has_scores(likelihood, estimation.probes)
    data, truths = drawn(estimation, [0.4, 0.6], 20_000)
    stencils = truths[:, None] + step * np.eye(3, 2, -1)
    score, information = scores(likelihood, stencils, data)
    logs = np.column_stack([likelihood.paired(stencils[:, at], data) for at in range(3)])
    slopes = (logs[:, 1:] - logs[:, :1]) / step
    np.testing.assert_allclose(score / step, slopes, rtol=1e-4, atol=1e-4)
    products = slopes[:, None] * slopes[:, :, None]
    errors = abs(products.mean(axis=0) - information[0] / step**2)
    assert (errors <= SIGMAS * stats.sem(products) + 1e-6).all()


@pytest.mark.slow
@pytest.mark.parametrize(("snr_db", "frequency"), [(-10, 0.7), (-3, 3.1), (10, -np.pi)])
def test_a_tone_is_found_at_the_top_of_its_periodogram(snr_db, frequency):
    estimation = Estimation(Tone(snr_db=snr_db))
    data, truths = drawn(estimation, [frequency, 3.1], 1000)
    found, signals = most_likely(estimation, data, truths), data.view(complex)
    fits = signals * np.exp(-1j * (found[:, :1] * np.arange(16) + found[:, 1:]))
    short = abs(np.fft.fft(signals, 2048)).max(axis=1) - fits.sum(axis=1).real
    assert (abs(found) <= np.pi).all()
    assert np.mean(short > 1e-3) < 0.005


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "theta"), [(Emax(per=3), [0, 2, 30, 1.5]), (TwoSources(), [-0.1, 0.15, 1, 1, 1])]
)
def test_scipy_finds_nothing_higher_from_the_truth(kind, theta):
    estimation = Estimation(kind, theta=np.array(theta))
    data, truths = drawn(estimation, theta, 8)
    paired, space = estimation.likelihood.paired, estimation.space

    def cost(point, row):
        return -paired(point[None], row[None])[0]

    bounds = optimize.Bounds(space.low, space.high)
    tops = [-optimize.minimize(cost, theta, args=(row,), bounds=bounds).fun for row in data]
    assert (paired(most_likely(estimation, data, truths), data) > np.array(tops) - 1e-3).all()


def test_a_kink_in_the_mean_and_an_estimate_on_the_boundary():
    places, grid = np.arange(8.0), np.linspace(2, 4.2, 2201)
    estimation = Estimation(model(Box(2, 4.2), lambda t: stats.norm(abs(places - t)))())
    data, truths = drawn(estimation, [4], 200)
    paired, crossed = estimation.likelihood.paired, estimation.likelihood.crossed
    found = most_likely(estimation, data, truths)
    assert np.mean(paired(found, data) < crossed(grid[:, None], data).max(axis=0) - 0.05) == 0
    assert 0.1 < np.mean(found == 4.2) < 0.5


@pytest.mark.slow
def test_a_likelihood_that_rises_for_ever_is_refused():
    kind = model(Box(-np.inf, np.inf), lambda t: stats.binom(3, special.expit(t)))
    estimation = Estimation(kind(), theta=np.ones(1))
    assert most_likely(estimation, np.array([[2.0]])) == pytest.approx(np.log(2), abs=1e-3)
    with pytest.raises(Unsupported, match="no maximum"):
        most_likely(estimation, *drawn(estimation, [1], 64))


@pytest.mark.slow
def test_a_ridge_that_levels_off_towards_infinity_is_refused():
    """Lomax's law tends to the exponential, which fits light-tailed data better."""
    kind = model(Box([0, 0], [np.inf] * 2), lambda t: stats.lomax(np.full(4, t[0]), scale=t[1]))
    estimation = Estimation(kind(), theta=np.array([3.0, 2]))
    assert most_likely(estimation, np.array([[0.1, 0.3, 1, 30]])).max() < 1
    with pytest.raises(Unsupported, match="no maximum"):
        most_likely(estimation, np.array([[0.3, 0.5, 1, 3]]))


@pytest.mark.slow
@pytest.mark.parametrize("theta", [0, 1e-9, 2e-16])
def test_a_theta_of_nearly_zero_does_not_confine_the_search(theta):
    kind = model(Box(-np.inf, np.inf), lambda t: stats.norm(np.full(3, t)))
    estimation = Estimation(kind(), theta=np.array([float(theta)]))
    data, truths = drawn(estimation, [theta], 200)
    found = most_likely(estimation, data, truths)
    np.testing.assert_allclose(found[:, 0], data.mean(axis=1), atol=0.01)
