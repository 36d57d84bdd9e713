"""Bounds and limits for missing entries, unequal noise and sparse spikes."""

import numpy as np
import pytest

import simlab
from simlab.groups.haar import haar
from simlab.problems.eigenspace.incomplete.bounds.simulated_laplacian import SimulatedLaplacian
from tests.eigenspace.incomplete.support import REFERENCES, bracket, named, references
from tests.support import SIGMAS, assert_mean, mean_and_se, simulate


def values(certify=False, **settings):
    found = simlab.problem(**settings).bounds_with(certify)
    return {bound.name: bound.value for bound in found if not bound.reason}


@pytest.mark.slow
@references([row for row in REFERENCES if row.laplacian])
def test_the_laplacian_bound_is_the_reference_less_its_margin(row):
    (bound,) = SimulatedLaplacian.bounds(simlab.problem(**row.settings).loss, [], False)
    assert 0.95 < bound.value / row.laplacian < 1.005
    assert (bound.proven, bound.certified) == (False, 1e-9)
    assert 0.65 < values(**row.settings)["jensen"] / row.laplacian < 1
    if "observed" in row.settings:
        assert row.optimal[0] < 1.4 * bound.value


@pytest.mark.slow
@references([REFERENCES[3], REFERENCES[6]])
def test_the_certified_bound_is_within_a_tenth_of_the_optimum(row):
    risk, se = row.optimal
    assert risk / 1.1 < values(None, **row.settings)["certified"] < risk + 2 * se


def test_jensen_becomes_the_clean_bound_as_nothing_goes_missing():
    settings = {"spikes": [4], "p": 9, "n": 50}
    nearly = values(**settings, observed=1 - 1e-9)["jensen"]
    assert nearly == pytest.approx(values(**settings)["laplacian"], rel=1e-7)


def test_a_noisy_matrix_keeps_the_information_of_its_entries():
    variances, rng = np.array([0, 0, 1, 5, 9.0]), np.random.default_rng(0)
    vectors = haar(5, 20_000, rng)
    turn = vectors[:, :, :1] * vectors[:, None, :, 1]
    shares = 0.6 * ((turn + turn.mT) ** 2 / (2 + np.add.outer(variances, variances))).sum(
        axis=(1, 2)
    )
    bound = values(model="denoising", height=8, p=5, observed=0.6, variances=variances)["laplacian"]
    # For one spike the bound is 1/(p/(p − 1) + I/(2(p − 1))).
    assert_mean(8**2 * shares, (1 / bound - 5 / 4) * 8, detects=0.02)


def test_equal_variances_get_the_bounds_and_limits_of_a_raised_spectrum():
    noisy = values(spikes=[6, 4], p=12, n=40, variances=[2] * 12)
    raised = values(spikes=[8, 6], noise=3, p=12, n=40)
    for name in ("paths", "fano", "large_p", "large_p_pca"):
        assert noisy[name] == pytest.approx(raised[name])


def test_the_sparse_prior_gets_the_bounds_of_its_support():
    sparse = values(spikes=[6, 4], p=50, n=40, prior="sparse", support=5)
    small = values(spikes=[6, 4], p=5, n=40)
    assert [sparse[name] for name in ("laplacian", "paths")] == [small["laplacian"], small["paths"]]
    assert "asymptotic" not in sparse


def test_fano_over_supports_finds_the_factor_log_p():
    """One active coordinate has the divergence n·θ²/(1 + θ)/2 from none, and hides among p."""
    for p in (10**3, 10**6):
        found = 1 - values(spikes=[2], p=p, n=16, prior="sparse", support=1)["support_fano"]
        divergence = found * np.log(found * p) + (1 - found) * np.log((1 - found) / (1 - 1 / p))
        assert divergence == pytest.approx(4, rel=0.01)


def random_problem(seed):
    rng = np.random.default_rng(seed)
    p, spikes = int(rng.integers(4, 10)), int(rng.integers(1, 3))
    settings = {"p": p, "spikes": sorted(1 + 10 ** rng.uniform(-0.5, 1.2, spikes), reverse=True)}
    settings["n"] = int(2 ** rng.uniform(2, 6))
    if seed % 4 == 3:
        settings |= {"model": "denoising", "noise": 1, "n": None}
    kinds = rng.permutation(3)[: rng.integers(1, 3)]
    if 0 in kinds:
        settings["observed"] = rng.uniform(0.2, 1)
    if 1 in kinds:
        settings["variances"] = 10 ** rng.uniform(-1, 1, p)
    if 2 in kinds:
        settings |= {"prior": "sparse", "support": int(rng.integers(spikes, p // 2 + 1))}
    variants = [{}, {"d": 1}, {"target": "matrix"}, {"target": "inverse"}, {"loss": "excess"}]
    return simlab.problem(**settings, **variants[seed % 5])


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(20))
def test_no_bound_is_above_the_bayes_risk(seed):
    problem = random_problem(seed)
    upper, se = mean_and_se(bracket(problem, 200)["upper"])
    bounds = problem.bounds_with(None if seed % 7 == 3 else False)  # Certifying takes seconds.
    best = max(b.value for b in bounds if b.established)
    assert best <= upper + SIGMAS * se + 1e-12
    # Spikes that fill their support are known with it, which leaves only Fano's bound.
    assert best > 0 or problem.parameters["support"] == problem.model.spectrum.above_bulk


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {"spikes": [5], "n": 300, "observed": 0.5},
        {"spikes": [9], "n": 300, "observed": 0.8, "variances": [0, 3] * 75},
        {"model": "denoising", "spikes": [30], "observed": 0.5},
    ],
    ids=lambda settings: named(settings)[:50],
)
def test_pca_meets_its_limit(settings):
    losses = simulate(simlab.problem(p=150, **settings), "pca", 150)["loss"]
    assert losses.mean() == pytest.approx(values(p=150, **settings)["large_p_pca"], rel=0.1)


@pytest.mark.parametrize(
    "settings",
    [
        {"spikes": [7], "observed": 0.7, "variances": [0, 4] * 40},
        {"spikes": [3], "prior": "sparse", "support": 24},
    ],
    ids=["both channels", "sparse"],
)
def test_the_optimal_risk_meets_its_limit(settings):
    middle = bracket(simlab.problem(p=80, n=160, **settings), 60)["middle"].mean()
    assert middle == pytest.approx(values(p=80, n=160, **settings)["large_p"], rel=0.12)


def test_the_sparse_limit_becomes_the_dense_one():
    settings = {"spikes": [3], "p": 10**5, "n": 10**5}
    nearly = values(**settings, prior="sparse", support=10**5 - 1)["large_p"]
    assert nearly == pytest.approx(values(**settings)["large_p"], rel=1e-3)
