"""Complex data, periods and unbounded boxes."""

import math

import numpy as np
import pytest
from scipy import integrate, stats

import simlab
from simlab import Box, ComplexNormal, Finite, Method
from simlab.base.usercode import UserCode
from simlab.problems.parametric.laws.likelihood import Product
from simlab.problems.parametric.losses.wrapped import Wrapped
from tests.parametric.engineers import Tone, TwoSources
from tests.parametric.models import assert_brackets, cell, model, reasons, values
from tests.support import assert_mean, simulate

MATRIX = np.array([[2, 1 - 1j], [1 + 1j, 3]])
CIRCLE = Box(-np.pi, np.pi, periodic=True)


def own(function, *metrics):
    return Method("own", code=UserCode.load(function), metrics=tuple(map(UserCode.load, metrics)))


def phasor(noise):
    return lambda phase: ComplexNormal(np.exp(1j * phase), noise)


@pytest.mark.parametrize("covariance", [0.7, MATRIX], ids=["number", "matrix"])
@pytest.mark.parametrize("scales", [(1, 1), (1, 3)], ids=["shared", "varying"])
def test_the_density_is_that_of_the_real_and_imaginary_parts(covariance, scales):
    rng = np.random.default_rng(0)
    means = rng.normal(size=(2, 3, 2)) + 1j * rng.normal(size=(2, 3, 2))
    laws = Product.of(
        [ComplexNormal(m, s * covariance) for m, s in zip(means, scales, strict=True)]
    )
    data, whole = (
        rng.normal(size=(5, 12)),
        covariance * (np.eye(2) if np.isscalar(covariance) else 1),
    )
    real = (np.kron(whole.real, np.eye(2)) + np.kron(whole.imag, [[0, -1], [1, 0]])) / 2
    errors = data.reshape(5, 3, 4) - means.view(float)[:, None]
    expected = [
        stats.multivariate_normal(cov=scale * real).logpdf(error).sum(axis=1)
        for error, scale in zip(errors, scales, strict=True)
    ]
    assert laws.crossed(data) == pytest.approx(np.array(expected))
    assert laws.paired(np.ones(5, dtype=int), data) == pytest.approx(expected[1])


def test_draws_are_circular_with_the_given_covariance():
    laws = Product.of([ComplexNormal([1j, 2], scale * MATRIX) for scale in (4, 1)])
    a, b = (
        laws.draw(np.ones(10**5, dtype=int), np.random.default_rng(0)).view(complex) - [1j, 2]
    ).T
    assert_mean(abs(a) ** 2, 2)
    assert_mean(abs(b) ** 2, 3)
    assert_mean((a * b.conj()).imag, -1)
    assert_mean(1 + (a * b).real, 1)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: cell(Box(0, 1), lambda t: ComplexNormal([t, 0], MATRIX.T * [1, 1j])), "Hermitian"),
        (lambda: cell(Box(0, 1), lambda t: ComplexNormal(t, -1)), "positive definite"),
        (lambda: cell(Box(0, 1), lambda t: ComplexNormal([t, 0], [1, 2])), "square matrix"),
        (lambda: cell(Box(0, 1), lambda t: ComplexNormal(t, np.nan)), "NaN"),
        (lambda: cell(Box(0, np.inf), stats.norm), "Set theta"),
        (lambda: Box(0, np.inf, periodic=True), "infinite side"),
        (lambda: Box([0, 0], 1, periodic=[True]), "each of its 2"),
        (lambda: cell(Box(0, 3, periodic=True), phasor(0.1)), "different laws"),
        (lambda: simlab.problem(model=type("T", (Tone,), {"period": (1, 2)})), "period is"),
        (lambda: simlab.problem(model=type("T", (Tone,), {"names": ("a", "b")})), "names is"),
    ],
)
def test_mistakes_are_named(make, words):
    with pytest.raises(simlab.BadInput, match=words):
        make()


def test_complex_estimates_reach_losses_and_metrics_intact():
    def modulus(estimate, truth):
        return abs(estimate - truth)

    def imaginary(estimate, truth):
        return (estimate - truth).imag ** 2 + truth.imag

    problem = cell(
        Box([-5, -5], 5),
        lambda t: ComplexNormal(t[0] + 1j * t[1], 4),
        {"theta": [1, 2], "loss": modulus},
        target=lambda t: t[0] + 1j * t[1],
    )
    columns = simulate(problem, own(lambda z: z, imaginary), 20_000)
    assert_mean(columns["loss"], math.sqrt(math.pi))
    assert_mean(columns["metric:imaginary"], 4)


def test_mle_crosses_the_seam_and_the_loss_wraps():
    problem = cell(CIRCLE, phasor(0.01), {"theta": 3.14})
    for phase in (3.13, -3.13, -3.1415):
        assert problem.estimate(np.exp(1j * phase), "mle") == pytest.approx(phase, abs=1e-3)
    assert_mean(simulate(problem, "mle", 40_000)["loss"], 0.005025)


def test_a_field_named_period_is_only_a_setting():
    class Season(model(Box(0, 10), stats.norm)):
        period: float = 1

    assert_mean(
        simulate(simlab.problem(model=Season, theta=5), own(lambda x: x), 40_000)["loss"], 1
    )


@pytest.mark.parametrize("power", [1, 2])
def test_no_angle_beats_the_wrapped_rule(power):
    rng, loss = np.random.default_rng(0), Wrapped(np.array([3, np.inf]), power)
    targets, posterior = rng.uniform(-4, 4, (9, 2)), rng.dirichlet(np.full(9, 0.3), 50).T
    decider, grid = loss.decider(targets), np.linspace(-4, 4, 8001)[:, None]
    errors = [np.minimum(d := (grid - targets[:, 0]) % 3, 3 - d), abs(grid - targets[:, 1])]
    least = sum((error**power @ posterior).min(axis=0) for error in errors)
    assert decider.least(posterior) == pytest.approx(least, abs=1e-3)
    assert decider.own(posterior) == pytest.approx(least, abs=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize(("loss", "power"), [("squared", 2), ("absolute", 1)])
def test_the_minimax_risk_of_an_angle_is_that_of_the_observed_angle(loss, power):
    """By symmetry the flat prior is least favourable, and the observation is its Bayes rule."""
    problem = cell(CIRCLE, lambda angle: stats.vonmises(1.5, angle), {"loss": loss})
    risk = 2 * integrate.quad(lambda x: x**power * stats.vonmises.pdf(x, 1.5), 0, np.pi)[0]
    assert_brackets(problem, risk, width=0.03)
    assert risk / 4 < max(values(problem).values()) <= risk
    assert "period" in reasons(problem)["van_trees"]


@pytest.mark.slow
def test_a_period_joins_distant_targets():
    """The two points are 0.2 apart, and the minimax risk of a mean that is ±1 is 0.4496."""
    base = model(Finite([0.1, 2 * np.pi - 0.1]), lambda t: stats.norm(np.sign(np.sin(t))))
    problem = simlab.problem(model=type("T", (base,), {"period": 2 * np.pi}))
    assert_brackets(problem, 0.004495, 0.004497, width=0.01)
    assert max(values(problem).values()) < 0.004497


@pytest.mark.slow
def test_an_unbounded_box_lets_mle_go_anywhere():
    problem = cell(
        Box([-np.inf, 0], np.inf), lambda t: stats.norm(np.full(4, t[0]), t[1]), {"theta": [0, 2]}
    )
    assert problem.estimate([101, 99, 101, 99], "mle") == pytest.approx([100, 1], abs=0.01)
    assert_mean(simulate(problem, "mle", 20_000)["loss"], 1 + 7 - 8 * stats.chi(3).mean() / 2)


def test_sources_are_drawn_with_their_covariance():
    problem = simlab.problem(model=TwoSources, theta=[-0.1, 0.15, 1, 2, 1])
    power = own(lambda X: np.array([-0.1, 0.15 + np.sqrt(np.mean(abs(X) ** 2))]))
    assert_mean(simulate(problem, power, 200)["loss"], 4)
