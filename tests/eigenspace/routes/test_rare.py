"""Risks that lie in samples too rare to be met by chance."""

import numpy as np
import pytest
from scipy import integrate, special

import simlab
from simlab.base.errors import Unsupported
from simlab.base.usercode import UserCode
from simlab.montecarlo.measure import measure
from simlab.montecarlo.risk import risk_column
from simlab.montecarlo.schedule import Precision
from tests.support import assert_close, assert_mean, mean_and_se, simulate


def by_svd(X, d):
    return np.linalg.svd(X)[2][:d].T


@pytest.mark.slow
def test_the_bracket_finds_a_risk_that_lies_in_one_sample_in_a_billion():
    problem = simlab.problem(spikes=[1e18], p=2, n=1)
    columns = simulate(problem, "bayes", 250_000)
    exact = problem.optimal().lower
    assert columns["loss"].mean() < 0.01 * exact
    assert_mean(columns["lower"], exact)
    assert_mean(columns["upper"], exact)


@pytest.mark.slow
def test_a_users_estimator_is_measured_there_too():
    """With one row, the sine of PCA's angle has the mean square 1/(1 + √λ)."""
    problem = simlab.problem(spikes=[1e10], p=2, n=1)
    method = simlab.Method("mine", code=UserCode.load(by_svd))
    route = problem.simulation(method).route
    replayed = simulate(problem, "pca", 200_000, route)["estimate"]
    assert_mean(replayed, 2 / (1 + 1e5))
    own = simulate(problem, method, route.largest_chunk)["estimate"]
    assert own == pytest.approx(replayed[: len(own)], rel=1e-6, abs=1e-18)


@pytest.mark.slow
@pytest.mark.parametrize("df", [0.5, 5])
def test_one_t_row_has_the_risk_of_one_gaussian_row(df):
    """A row's length tells PCA nothing."""
    problem = simlab.problem(spectrum="explicit", values=[1e14, 1], n=1, df=df)
    assert_mean(simulate(problem, "pca", 150_000)["estimate"], 2 / (1 + 1e7))


@pytest.mark.slow
def test_the_tilt_keeps_the_mean_for_t_rows():
    columns = simulate(simlab.problem(spikes=[900, 900], p=4, n=3, df=4), "pca", 200_000)
    assert_close(*mean_and_se(columns["estimate"]), *mean_and_se(columns["loss"]), detects=0.07)


@pytest.mark.slow
def test_the_excess_meets_a_lost_strong_direction_with_fewer_rows_than_d():
    """The row misses e₁ by the angle R/(z√λ), and half of that is won back by the second vector.

    So the risk is λ·E[R²/(λz² + R²)]/2, or √(πλ/2)·E R/2, where R² = 2g₁² + g₂².
    """
    mean_radius = np.sqrt(2 / np.pi) * np.sqrt(2) * special.ellipe(0.5)
    problem = simlab.problem(spectrum="explicit", values=[1e14, 2, 1], d=2, n=1, loss="excess")
    expected = np.sqrt(np.pi * 1e14 / 2) * mean_radius / 2
    assert_mean(simulate(problem, "pca", 150_000)["estimate"], expected)


@pytest.mark.slow
def test_the_excess_meets_a_lost_strong_direction_behind_a_weak_one():
    """Two rows leave out the normal Λ^(−½)g, whose Rayleigh quotient is Σg²/Σ(g²/λ)."""
    values = np.array([1e14, 2, 1])

    def excess(log_sine):
        # g is uniform on the sphere. Its angle to the first axis has this sine.
        sine, angles = np.exp(log_sine), np.linspace(0, np.pi, 64, endpoint=False)
        spread = np.cos(angles) ** 2 / 2 + np.sin(angles) ** 2
        quotients = 1 / ((1 - sine**2) / values[0] + sine**2 * spread)
        return (quotients.mean() - 1) * sine**2 / np.sqrt(1 - sine**2)

    expected = integrate.quad(excess, -40, 0, points=[-16, -1], limit=200)[0]
    problem = simlab.problem(spectrum="explicit", values=values, d=2, n=2, loss="excess")
    assert_mean(simulate(problem, "pca", 200_000)["estimate"], expected)


def test_a_risk_that_lies_in_very_long_rows_is_refused():
    problem = simlab.problem(spikes=[1e12], p=3, n=50, df=1)
    for name in ("pca", "shrunk_pca"):
        with pytest.raises(Unsupported, match="too rare"):
            problem.simulation(simlab.Method(name))
    assert simulate(problem, "tyler", 10)["loss"].max() < 1e-11


@pytest.mark.slow
def test_a_run_meets_a_rare_missing_entry_that_carries_the_risk():
    """Zeroing an entry of one of three rows turns PCA by far more than the noise does."""

    def simulation(observed):
        problem = simlab.problem(spectrum="explicit", values=[1e10, 1], n=3, observed=observed)
        return problem.simulation(simlab.Method("pca"))

    assert simulation(0.9999).tune(simlab.Pilot("rare", rtol=0.05))["min_reps"] > 20 / 6e-4

    rng, size = np.random.default_rng(0), 600_000
    angles = rng.uniform(0, np.pi, size)
    truths = np.column_stack([np.cos(angles), np.sin(angles)])
    rows = rng.standard_normal((size, 3, 1)) * truths[:, None] * (rng.random((size, 3, 2)) < 0.965)
    direct = 2 - 2 * (np.linalg.eigh(rows.mT @ rows)[1][:, :, -1] * truths).sum(axis=1) ** 2
    found = measure(simulation(0.965), Precision(None, 0.007, 10**7))
    assert_close(found.risk, found.se, *mean_and_se(direct))


@pytest.mark.parametrize(
    "settings",
    [
        {"n": 3, "observed": 1 - 1e-8},
        {"n": 2, "df": 5, "mean": "unknown"},
    ],
)
def test_an_event_too_rare_for_any_run_is_refused(settings):
    cell = {"spectrum": "explicit", "values": [1e14, 1], "estimators": ["pca"], "certify": False}
    assert "once in" in simlab.run(**cell, **settings).risks["reason"].item()


@pytest.mark.parametrize("reps", [100, 1000])
@pytest.mark.parametrize("observed", [0.18, 0.19, 0.2, 0.22])
def test_rare_samples_that_could_add_little_are_no_reason_to_refuse(observed, reps):
    problem = simlab.problem(p=10, n=40, height=6, observed=observed)
    simulation = problem.simulation(simlab.Method("pca"))
    assert measure(simulation, Precision(reps, None)).reps == reps


def test_a_short_run_is_refused_where_rare_samples_carry_the_risk():
    problem = simlab.problem(spectrum="explicit", values=[1e10, 1], n=3, observed=0.9999)
    with pytest.raises(Unsupported, match="once in"):
        measure(problem.simulation(simlab.Method("pca")), Precision(100, None))


@pytest.mark.slow
def test_the_functional_meets_rare_losses_too():
    """With one row its risk falls as 1/√λ, and at λ = 1e4 plain draws still show it."""

    def scaled(height, reps):
        problem = simlab.problem(model="functional", p=2, n=1, height=height)
        return np.sqrt(height) * risk_column(simulate(problem, "plug_in", reps))

    assert_close(*mean_and_se(scaled(1e14, 600_000)), *mean_and_se(scaled(1e4, 2_000_000)))
