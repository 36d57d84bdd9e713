"""Laws, priors and targets reach the solvers as users wrote them, or are refused."""

import numpy as np
import pytest
from scipy import integrate, special, stats

from simlab import BadInput, Box, Finite, Method
from simlab.base.usercode import UserCode
from simlab.problems.parametric.estimation import Estimation
from simlab.problems.parametric.laws.densities import disagreement
from simlab.problems.parametric.laws.likelihood import Product
from tests.parametric.models import assert_brackets, cell, model
from tests.support import SIGMAS, assert_mean, simulate


@pytest.mark.slow
def test_a_periodic_prior_lies_where_scipy_draws_it():
    phase = cell(stats.vonmises(0.2), lambda t: stats.norm([np.cos(t), np.sin(t)], 3))
    assert_mean(simulate(phase, "bayes", 512)["upper"], 2.801)
    assert_mean(simulate(phase, "mle", 20_000)["loss"], 5.30)


@pytest.mark.slow
def test_a_wrapped_prior_is_one_prior_for_sums_and_draws():
    thetas, data = np.linspace(-np.pi, np.pi, 801), np.linspace(-10, 10, 801)
    joint = stats.vonmises.pdf(thetas, 2, 2.5) * stats.norm.pdf(data[:, None], thetas)
    mass, first, second = (integrate.simpson(joint * thetas**k, x=thetas) for k in range(3))
    risk = integrate.simpson(second - first**2 / mass, x=data)
    problem = cell(stats.vonmises(2, loc=2.5), stats.norm)
    columns = simulate(problem, "bayes", 2048)
    assert_mean(columns["upper"], risk, detects=0.15)
    assert_mean(columns["loss"], risk, detects=0.5)  # Draws from another prior give 1.8.


def test_angles_as_data_say_no_more_than_their_density():
    """The two laws cross at ±π/2."""
    error = 2 * stats.vonmises.cdf(-np.pi / 2, 1)
    problem = cell(Finite([0, np.pi]), lambda t: stats.vonmises(1, t), {"loss": "absolute"})
    assert_brackets(problem, np.pi * error, width=0.01)


class Misdrawn(stats.rv_continuous):
    def _pdf(self, x):
        return np.exp(-abs(x)) / 2

    def _rvs(self, size=None, random_state=None):
        return random_state.normal(0, 0.5, size)


class Miscounted(stats.rv_discrete):
    def _pmf(self, k):
        return 0.5 ** (k + 1)

    def _rvs(self, size=None, random_state=None):
        return random_state.poisson(size=size)


class Periodic(stats.rv_continuous):
    def _pdf(self, x):
        return np.ones_like(x)

    def _rvs(self, size=None, random_state=None):
        return random_state.random(size)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: stats.vonmises(2, scale=0.1), "never draws"),
        (lambda: stats.vonmises_line(2, loc=2.5), "outside its own support"),
        (lambda: Periodic()(), "never draws"),
        (lambda: Misdrawn()(), "do not follow its density"),
        (lambda: Miscounted()(), "more or less often"),
    ],
)
def test_draws_that_contradict_their_density_are_refused(make, words):
    with pytest.raises(BadInput, match=f"prior of Toy cannot be used: .*{words}"):
        cell(make(), stats.norm)
    with pytest.raises(BadInput, match=f"law cannot be used at .*{words}"):
        cell(Box(0, 1), lambda t: (stats.norm(t), make()))


def test_poles_tails_gaps_and_scales_raise_no_false_alarm():
    rng = np.random.default_rng(0)
    apart = [stats.Uniform(a=0, b=1), stats.Uniform(a=100, b=101)]
    laws = [stats.Mixture(apart), stats.norm(1e12), stats.norm(1e15), stats.zipf(1.5)]
    for shape, scale in 10 ** rng.uniform([-2.5, -9], [2, 9], (12, 2)):
        laws += [stats.beta(shape, shape, scale, scale), stats.gamma(shape, scale=scale)]
        laws += [stats.t(shape + 0.1, scale=scale), stats.dweibull(shape + 0.1, 0, scale)]
        laws += [stats.lognorm(min(shape, 20)), stats.poisson(scale), stats.binom(9, 0.01)]
    assert [law for law in laws if disagreement(Product.of([law]), rng)] == []


def test_a_list_or_an_array_that_the_model_refills():
    chances, out = [0, 0], np.zeros(1)

    def law(theta):
        chances[:] = theta, 1 - theta
        return stats.multinomial(10, chances)

    def target(theta):
        out[0] = theta
        return out

    assert_brackets(cell(Box(0.1, 0.9), law, target=target), 0.014408, 0.01441)

    def newer(theta):
        out[0] = theta
        return stats.Normal(mu=out, sigma=1)

    with pytest.raises(BadInput, match="another law"):
        cell(Box(0, 3), newer)
    likelihood = Estimation(model(Box(0, 3), lambda t: stats.Normal(mu=t, sigma=1))()).likelihood
    logs = likelihood.crossed(np.array([[0.0], [3.0]]), np.zeros((1, 1)))
    assert logs[:, 0] == pytest.approx(stats.norm.logpdf([0, 3]))


def identity(data):
    return data


IDENTITY = Method("identity", code=UserCode.load(identity))


@pytest.mark.slow
@pytest.mark.parametrize("theta", [0.1, 0.5])
@pytest.mark.parametrize(
    "methods",
    [
        {"law": lambda t: stats.rv_discrete(values=([-1, 0, 1], [0.25, 0.5, 0.25]))(loc=t)},
        {"law": lambda t: stats.binom(2, 0.5, loc=t - 1)},
        {
            "sample": lambda t, size, rng: rng.binomial(2, 0.5, size) + (t - 1 if t else -1),
            "log_likelihood": lambda t, x: stats.binom.logpmf(np.round(x - t + 1, 9), 2, 0.5),
        },
    ],
)
def test_discrete_data_that_are_not_whole_numbers(methods, theta):
    problem = cell(Finite([0, theta]), settings={"theta": theta}, **methods)
    assert_mean(simulate(problem, IDENTITY, 10_000)["loss"], 0.5)


def test_a_multinomial_for_each_of_several_sizes():
    def law(theta):
        return stats.multinomial([30, 50], [theta, 1 - theta])

    problem = cell(Box(0.01, 0.99), law, {"theta": 0.5})
    assert problem.estimate([[10, 20], [30, 20]], "mle") == pytest.approx(0.5, abs=1e-4)
    assert_mean(simulate(problem, "mle", 20_000)["loss"], 0.25 / 80)


@pytest.mark.slow
def test_a_singular_covariance_needs_one_rank_and_permission():
    def law(correlation, allowed):
        return lambda t: stats.multivariate_normal(
            [t, t], [[1, correlation(t)], [correlation(t), 1]], allow_singular=allowed
        )

    twice = cell(Box(-1, 1), law(lambda t: 1, True))
    assert twice.estimate([0.3, 0.3], "mle") == pytest.approx(0.3, abs=1e-3)
    for faulty in (law(lambda t: 1, False), law(lambda t: t, False), law(lambda t: t, True)):
        with pytest.raises(BadInput, match="covariance is singular"):
            cell(Box(-1, 1), faulty)


def test_a_narrow_box_far_from_zero():
    """The estimate is the draw, clipped to the box."""
    far = Box(1e12 - 1, 1e12 + 1)
    risk = special.gammainc(1.5, 0.5) + 2 * stats.norm.sf(1)
    assert_mean(simulate(cell(far, stats.norm, {"theta": 1e12}), "mle", 8192)["loss"], risk)
    assert not far.contains(np.array([1e12 + 1.5]))


def test_a_complex_target_keeps_its_imaginary_part():
    """Each part is a normal mean that is ±1, whose minimax risk is 0.4496."""
    corners = Finite([[1, 1], [1, -1], [-1, 1], [-1, -1]])
    problem = cell(corners, stats.norm, target=lambda t: t[0] + 1j * t[1])
    ends = problem.optimal()
    assert 0.88 < ends.lower - SIGMAS * ends.se < 0.8992 < ends.upper + SIGMAS * ends.se < 0.92
    assert problem.estimate([2, -3], "mle") == 1 - 1j


def test_a_sampler_may_draw_complex_data():
    problem = cell(
        Box(-9, 9),
        settings={"theta": 1},
        sample=lambda t, size, rng: 1j * rng.normal(t, 1, size) + rng.normal(size=size),
        log_likelihood=lambda t, z: -(abs(z - 1j * t) ** 2) / 2,
    )
    assert problem.estimate(5 + 2j, "mle") == pytest.approx(2, abs=1e-3)
    assert_mean(simulate(problem, "mle", 20_000)["loss"], 1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Box(0, np.array([1 + 1j])), "real numbers"),
        (lambda: Finite(np.exp([0j, 1j])), "two parts"),
        (lambda: cell(Box(0, 1), lambda t: stats.norm(np.exp(1j * t))), "complex"),
        (lambda: cell(Box(0, 1), lambda t: stats.multivariate_t(np.array([1j * t, 0]))), "omplex"),
        (lambda: cell(stats.norm(np.array([1j])), stats.norm), "complex"),
        (lambda: cell(Box(0, 1), stats.norm).estimate(np.complex128(1j)), "real numbers"),
        (lambda: cell(Box(0, 1), stats.norm, target=np.emath.log), "target fails"),
        (lambda: cell(Box(0, 1), stats.norm, {"loss": "absolute"}, target=complex), "complex"),
    ],
)
@pytest.mark.filterwarnings("ignore:Casting complex")
def test_nothing_is_cast_with_loss(make, words):
    with pytest.raises(BadInput, match=words):
        make()
