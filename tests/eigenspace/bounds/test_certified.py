"""The certified bound, and the bounds for the unsquared losses."""

import math

import numpy as np
import pytest
from scipy import stats

import simlab
from simlab.montecarlo.protocol import Method
from simlab.montecarlo.risk import risk_column
from simlab.problems.eigenspace.bounds import certified, certifying
from simlab.problems.eigenspace.model import plane
from tests.eigenspace.bounds.test_against_optimal import random_settings
from tests.support import SIGMAS, mean_and_se, simulate

EXPONENTIAL = {"spectrum": "exponential", "alpha": 1, "p": 12}
UNSQUARED = ["sin_theta", "sin_theta_operator"]


def bounds(certify=None, **settings):
    return {bound.name: bound for bound in simlab.problem(**settings).bounds_with(certify)}


@pytest.fixture
def brief(monkeypatch):
    monkeypatch.setattr(certifying, "_FORCED_BUDGET", 0.2)
    monkeypatch.setattr(certifying, "_FORCED_SHARE", 0.93)
    monkeypatch.setattr(certifying, "_LEAST_DRAWS", 256)


# The minimax risks were computed independently of this package, to under 1%.
@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "minimax"),
    [
        (EXPONENTIAL | {"d": 3, "n": 20}, 0.19667),
        (EXPONENTIAL | {"d": 8, "n": 5}, 1.7816),
        (EXPONENTIAL | {"d": 8, "n": 8}, 1.02),
        (EXPONENTIAL | {"alpha": 3, "d": 4, "n": 4}, 0.332),
        ({"height": 100, "p": 30, "d": 5, "n": 5}, 1.54),
        (
            {"spectrum": "explicit", "values": [2, *np.linspace(1.02, 0.98, 29)], "d": 1, "n": 100},
            0.70,
        ),
    ],
    ids=range(6),
)
def test_it_is_within_a_tenth_where_the_proven_bounds_are_not(settings, minimax):
    bound = bounds(**settings)["certified"]
    assert (bound.proven, bound.certified, bound.applies_to) == (False, 1e-9, "minimax")
    assert minimax / 1.1 < bound.value < minimax


def test_it_is_left_out_where_it_is_slow_or_not_needed_or_not_wanted():
    assert "little to gain" in bounds()["certified"].reason
    assert "certify=true" in bounds(spectrum="exponential", p=150, d=8, n=8)["certified"].reason
    assert "at this size" in bounds(True, height=9, p=10**9, d=5, n=5)["certified"].reason
    long_rows = {"spectrum": "polynomial", "p": 20, "d": 3, "n": 10**5, "df": 5}
    assert "at this size" in bounds(True, **long_rows)["certified"].reason
    assert "certified" not in bounds(False, **EXPONENTIAL, d=8, n=8)


def test_a_cell_always_gets_the_same_value():
    assert (
        bounds(**EXPONENTIAL, d=8, n=5)["certified"] == bounds(**EXPONENTIAL, d=8, n=5)["certified"]
    )


@pytest.mark.slow
@pytest.mark.parametrize("n", [1, 2, 10**18])
@pytest.mark.parametrize("ratio", [3, 1e14])
def test_it_is_just_under_the_exact_risk_in_the_plane(n, ratio, monkeypatch):
    """With one row and a huge ratio, the risk lies in draws that only the tilt meets."""
    monkeypatch.setattr(certifying, "_FORCED_BUDGET", 0.3)
    problem = simlab.problem(spectrum="explicit", values=[ratio, 1], d=1, n=n)
    exact = plane.minimax_risks(problem.model, np.array([0]), np.array([1]))[0]
    value = certified.certified_bound(problem.loss, [], True, True).value
    assert 0.8 * exact < value < exact


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
def test_it_never_exceeds_the_optimal_risk(seed, brief):
    settings = random_settings(np.random.default_rng(seed))
    problem = simlab.problem(**settings)
    (bound,) = (bound for bound in problem.bounds_with(True) if bound.name == "certified")
    if settings["loss"] == "operator":
        problem = simlab.problem(**{k: v for k, v in settings.items() if k not in ("prior", "h")})
    risk, se = mean_and_se(risk_column(simulate(problem, Method("bayes", {"sweeps": 32}), 640)))
    assert risk / (10 if settings["loss"] == "operator" else 2) < bound.value < risk + SIGMAS * se


@pytest.mark.slow
@pytest.mark.parametrize("loss", [*UNSQUARED, "operator"])
@pytest.mark.parametrize("n", [2000, 10**16])
def test_under_a_norm_it_reaches_the_risk_of_pca_in_large_samples(loss, n):
    settings = {"spectrum": "polynomial", "p": 8, "d": 3, "n": n, "loss": loss}
    risk, se = mean_and_se(risk_column(simulate(simlab.problem(**settings), "pca", 8000)))
    bound = bounds(**settings)["certified"]
    assert bound.needs == ()
    assert risk / 1.1 < bound.value < risk + SIGMAS * se


@pytest.mark.slow
@pytest.mark.parametrize("loss", UNSQUARED)
@pytest.mark.parametrize("seed", range(10))
def test_no_bound_for_an_unsquared_loss_exceeds_a_risk(loss, seed, brief):
    settings = random_settings(np.random.default_rng(seed)) | {"loss": loss}
    problem = simlab.problem(**{k: v for k, v in settings.items() if k not in ("prior", "h")})
    found = [bound for bound in problem.bounds_with(True) if bound.established]
    for name, traits in (("bayes", ()), ("bayes_projection", ("projection",))):
        risk, se = mean_and_se(simulate(problem, Method(name, {"sweeps": 16}), 400)["loss"])
        best = max(bound.value for bound in found if set(bound.needs) <= set(traits))
        assert risk / 3 < best < risk + SIGMAS * se


def test_the_unsquared_testing_bounds_have_their_closed_forms():
    """Two planes, each with the information 64: sin θ = t/4, and a test errs with chance Φ(−t)."""
    settings = {
        "model": "denoising",
        "spectrum": "explicit",
        "values": [8, 8, 0, 0],
        "sigma": 1,
        "d": 2,
    }
    thresholds = np.linspace(0.5, 1, 501)
    one_plane = (thresholds / 4 * stats.norm.sf(thresholds)).max()
    frobenius, operator = (bounds(False, **settings, loss=loss) for loss in UNSQUARED)
    for found in (frobenius, operator):
        assert found["le_cam"].value == pytest.approx(one_plane, rel=1e-3)
        assert found["le_cam"].needs == ()
    assert frobenius["assouad"].value == pytest.approx(math.sqrt(2) * one_plane, rel=1e-3)


@pytest.mark.parametrize("loss", UNSQUARED)
def test_the_unsquared_testing_bounds_fall_as_the_root_of_n(loss):
    small, large = (bounds(False, height=3, p=400, d=4, n=n, loss=loss) for n in (10**10, 10**18))
    for name in ("le_cam", "assouad", "fano"):
        assert small[name].value / large[name].value == pytest.approx(1e4, rel=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("loss", UNSQUARED)
@pytest.mark.parametrize(
    "data", [{"n": 10**7}, {"n": 10**18}, {"model": "denoising", "sigma": 1e-4}], ids=str
)
def test_the_score_bound_is_sharp_in_high_dimension(loss, data):
    problem = simlab.problem(height=3, p=20_000, d=2, loss=loss, **data)
    risk, se = mean_and_se(simulate(problem, "pca", 50)["loss"])
    (bound,) = (bound for bound in problem.bounds_with(False) if bound.name == "scores")
    assert risk / 1.12 < bound.value < risk + SIGMAS * se
