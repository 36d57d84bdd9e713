"""Importance sampling of the data that point to a far θ."""

import numpy as np
import pytest
from scipy import integrate, stats

import simlab
from simlab import Box, ComplexNormal
from simlab.problems.parametric.estimation import Estimation
from simlab.problems.parametric.laws.midway import Exponential
from tests.parametric.engineers import KnownPhase, Tone
from tests.parametric.models import model
from tests.parametric.test_signals import MATRIX, own
from tests.support import assert_close, assert_mean, simulate

LAWS = {
    "normal": lambda t: stats.norm([t, -t], 0.5),
    "normal scale": lambda t: stats.norm(loc=[t, 0], scale=t),
    "correlated": lambda t: stats.multivariate_normal([t, 0], MATRIX.real / 8),
    "correlation": lambda t: stats.multivariate_normal([t, 0], [[1, t], [t, 1]]),
    "complex": lambda t: ComplexNormal([1j * t, t], t),
    "complex rows": lambda t: ComplexNormal([[1j * t, t]] * 2, MATRIX / 4),
    "complex matrix": lambda t: ComplexNormal([[1j * t, t]] * 2, t * MATRIX + np.eye(2) / 4),
    "counts": lambda t: (stats.poisson([t, 5 * t]), stats.binom([1, 3], t), stats.bernoulli(t)),
    "multinomial": lambda t: stats.multinomial(4, [t / 2, t / 2, 1 - t]),
    "waits": lambda t: (stats.gamma(1 + t, scale=t), stats.expon(scale=[t, 1])),
}


@pytest.mark.parametrize("law", LAWS.values(), ids=LAWS)
def test_midway_draws_have_the_density_of_the_root(law):
    """Under √(pq)/ρ, both √(p/q) and √(q/p) have the mean 1/ρ, and log(p/q) is known from p."""
    likelihood, rng = Estimation(model(Box(0.1, 0.9), law)()).likelihood, np.random.default_rng(0)
    laws = Exponential.of(likelihood, points := np.array([[0.4], [0.7]]))
    affinity, picks = np.exp(laws[:1].log_affinities(laws[1:])).item(), np.zeros(10**5, dtype=int)
    assert laws.log_affinities(laws) == pytest.approx(np.log([[1, affinity], [affinity, 1]]))
    midway = np.diff(
        likelihood.crossed(points, laws[picks].draw_midway(laws[picks + 1], rng)), axis=0
    )
    plain = np.diff(likelihood.crossed(points, likelihood.draw(points, picks, rng)), axis=0)
    # The bounded share s = q/(p + q) stands in for any function of the data.
    for power in (0, 1):
        left = (1 + np.exp(midway[0])) ** -(1 + power) * affinity
        right = (1 + np.exp(plain[0])) ** -(1 + power) * np.exp(plain[0] / 2)
        assert_mean(left, right.mean(), stats.sem(right), detects=0.02)


def periodogram(batch):
    powers, rows = abs(np.fft.fft(batch, 256)), np.arange(len(batch))
    top = powers.argmax(axis=1)
    left, middle, right = (powers[rows, (top + step) % 256] for step in (-1, 0, 1))
    return 2 * np.pi / 256 * (top + (left - right) / (left - 2 * middle + right) / 2)


def first_two(batch):
    return np.angle(batch[:, 1] / batch[:, 0])


def outlier(estimate, truth):
    return np.cos(estimate - truth) < 0.9


@pytest.mark.slow
@pytest.mark.parametrize(
    ("snr_db", "risk", "se"),
    [(-2, 0.141238, 7.7e-4), (0, 0.0133184, 8.9e-5), (2, 1.15916e-3, 3.6e-6)],
)
def test_a_tone_through_the_threshold(snr_db, risk, se):
    """The values come from a separate script."""
    settings = {"theta": [[0.7, 0.3]], "snr_db": snr_db, "estimators": [periodogram]}
    row = simlab.run(model=Tone, **settings, rtol=0.01).risks.iloc[0]
    assert_close(row["risk"], row["se"], risk, se, detects=0.06)
    assert row["reps"] < 200_000
    assert "importance sampling" in row["detail"]


@pytest.mark.slow
def test_every_number_agrees_with_plain_draws():
    settings = {"theta": [[0.7, 0.3]], "snr_db": -2, "metrics": [outlier], "reps": 60_000}
    results = simlab.run(model=Tone, **settings, estimators=[periodogram, first_two])
    rng = np.random.default_rng(0)
    noise = rng.normal(0, (10**0.2 / 2) ** 0.5, (60_000, 32)).view(complex)
    data = np.exp(1j * (0.7 * np.arange(16) + 0.3)) + noise
    first, second = (np.angle(np.exp(1j * (f(data) - 0.7))) ** 2 for f in (periodogram, first_two))
    risks, metrics = (t.set_index("estimator") for t in (results.risks, results.metrics))

    assert_mean(second, *risks.loc["first_two", ["risk", "se"]])
    assert_mean(second - first, *results.difference("first_two", "periodogram"))
    assert_mean(
        np.cos(first**0.5) < 0.9, *metrics.loc["periodogram", ["value", "se"]], detects=0.15
    )
    for name, level in (("q25", 0.25), ("median", 0.5), ("q90", 0.9)):
        below = first < risks.loc["periodogram", name]
        assert_mean(below, level, 1.5 * stats.sem(below), detects=0.07)
    assert_mean(results.losses("first_two"), second.mean(), stats.sem(second))
    replicates = results.replicates("periodogram")
    assert replicates.prod(axis=1).mean() == pytest.approx(risks.loc["periodogram", "risk"])
    assert replicates["weight"].max() <= 2


@pytest.mark.slow
def test_under_a_prior_the_bayes_risk_keeps_its_value():
    columns = simulate(simlab.problem(model=KnownPhase), "bayes", 30_000)
    assert "weight" in columns
    for name in ("estimate", "lower", "upper"):
        assert_mean(columns[name], 7.66615e-4, 1.3e-5, detects=0.12)


@pytest.mark.slow
def test_the_two_ends_of_a_flat_prior_are_confused():
    """A normal error of σ crosses an end with the chance 2σ/√(2π) in 2π, and then costs (2π)²."""
    flat = model(stats.uniform(-np.pi, 2 * np.pi), lambda t: ComplexNormal(np.exp(1j * t), 2e-6))
    columns = simulate(simlab.problem(model=flat), own(lambda batch: np.angle(batch)), 60_000)
    crossing = 2e-3 * integrate.quad(stats.norm.sf, 0, np.inf)[0] / (2 * np.pi)
    assert_mean(columns["estimate"], crossing * (2 * np.pi) ** 2)


@pytest.mark.slow
def test_a_narrow_far_peak_is_found():
    """θ² gives the size of θ almost exactly, and the second number its sign, but for 1 in 10⁶."""
    mirror = model(Box(-50, 50), lambda t: stats.norm([t * t, t], [0.01, 1]))
    estimator = own(lambda batch: np.sign(batch[:, 1]) * batch[:, 0] ** 0.5)
    columns = simulate(simlab.problem(model=mirror, theta=4.75), estimator, 200_000)
    assert_mean(columns["estimate"], 9.5**2 * stats.norm.sf(4.75) + (0.01 / 9.5) ** 2)


@pytest.mark.parametrize("snr_db", [-10, 10])
def test_draws_stay_plain_far_from_the_threshold(snr_db):
    problem = simlab.problem(model=Tone, theta=[0.7, 0.3], snr_db=snr_db)
    assert "weight" not in simulate(problem, own(periodogram), 8)
