"""`target=matrix` and `target=inverse`, for samples of rows and for a noisy matrix."""

import numpy as np
import pytest
from scipy import stats
from sklearn.covariance import OAS, EmpiricalCovariance, LedoitWolf
from sklearn.decomposition import FactorAnalysis

import simlab
from simlab.base.errors import BadInput, ReplicateFailed, Unsupported
from simlab.base.usercode import UserCode
from simlab.montecarlo.protocol import Method
from simlab.montecarlo.streams import Chunk, stream
from simlab.problems.eigenspace import choices
from simlab.problems.eigenspace.estimators.covariance import nonlinear_weights
from simlab.problems.eigenspace.model.estimates import Matrix, Weighted
from simlab.problems.eigenspace.sampling import draws
from simlab.problems.eigenspace.sampling.data import Data
from tests.support import SIGMAS, assert_close, assert_mean, mean_and_se, simulate

DECAY = {"spectrum": "polynomial", "alpha": 1, "p": 20, "n": 50}
SHORT = {"spectrum": "polynomial", "alpha": 0.5, "p": 15, "n": 10}
STEPS = {"spikes": [10] * 8 + [3] * 8, "noise": 1, "p": 20, "n": 40}
NOISY = {"model": "denoising", "spikes": [8] * 4 + [4] * 4, "noise": 0, "p": 16, "sigma": 1}
# Computed independently: the optimal risk and the plain estimate's, with errors, and `laplacian`.
REFERENCE = [
    (DECAY, "matrix", (0.030869, 0.00010559), (0.071195, 0.00096006), 0.028433),
    (DECAY, "inverse", (95452, 84.618), None, 79680),
    (SHORT, "matrix", (0.29368, 0.001579), (0.57234, 0.0074123), 0.23504),
    (STEPS, "matrix", (120.45, 0.15432), (312.99, 0.96361), 82.292),
    (STEPS, "inverse", (1.0067, 0.0012064), None, 0.58185),
    (NOISY, "matrix", (102.11, 0.069314), (272.24, 0.51538), 83.2),
]


def values(problem):
    return {bound.name: bound.value for bound in problem.bounds_with(False)}


def best_bound(problem):
    return max(bound.value for bound in problem.bounds_with(False) if bound.established)


def own(code, **parameters):
    return Method("own", parameters, UserCode.load(code))


def bracket(problem, reps, sweeps=32):
    return simulate(problem, Method("bayes", {"sweeps": sweeps}), reps)


@pytest.mark.slow
@pytest.mark.parametrize(("cell", "target", "optimal", "plain", "laplacian"), REFERENCE)
def test_reference_values(cell, target, optimal, plain, laplacian):
    problem = simlab.problem(**cell, target=target)
    ends = bracket(problem, 2000 if cell is SHORT else 800 if cell is DECAY else 200)
    assert_mean((ends["lower"] + ends["upper"]) / 2, *optimal)
    assert values(problem)["laplacian"] == pytest.approx(laplacian, rel=1e-4)
    assert 1 < optimal[0] / best_bound(problem) < 1.25
    if plain:
        assert_close(simulate(problem, "pca", 2)["estimate"][0], 0, *plain, detects=0.07)


@pytest.mark.parametrize(
    "cell",
    [
        {"n": 7, "target": "matrix"},
        {"n": 8, "mean": "unknown", "target": "matrix"},
        {"n": 30, "df": 20, "target": "matrix"},
        {"n": 30, "target": "inverse"},
        {"n": 10**17, "target": "inverse"},
        {"model": "denoising", "sigma": 0.3, "target": "matrix"},
    ],
    ids=str,
)
def test_the_plain_estimate_has_its_exact_risk(cell):
    columns = simulate(simlab.problem(spikes=[4, 2], p=5, **cell), "pca", 40_000)
    assert_mean(columns["loss"], columns["estimate"][0])


@pytest.mark.parametrize(
    ("cell", "name", "reason"),
    [
        ({"n": 9}, "pca", "no inverse"),
        ({"n": 13}, "pca", "infinite mean"),
        ({"n": 17}, "pca", "no variance"),
        ({"n": 18, "mean": "unknown"}, "pca", "no variance"),
        ({"n": 18, "mean": "unknown", "df": 5}, "pca", "no variance"),
        ({"n": 13}, "nonlinear_shrinkage", "infinite mean"),
        ({"n": 3}, "ledoit_wolf", "nearly singular"),
        ({"observed": 0.9}, "pca", "missing or corrupted"),
        ({"corrupt": "numpy:round"}, "pca", "missing or corrupted"),
        ({"model": "denoising", "noise": 1}, "pca", "infinite risk"),
        ({"target": "matrix", "model": "denoising", "sigma": 1e-20}, "truncated_svd", "rounding"),
        ({"target": "matrix", "df": 4}, "pca", "infinite mean"),
        ({"target": "matrix", "df": 8}, "oas", "no variance"),
        ({}, "bayes_projection", "not a projection"),
        ({}, "shrunk_pca", "not this cell's target"),
    ],
    ids=str,
)
def test_a_risk_that_cannot_be_averaged_is_refused(cell, name, reason):
    problem = simlab.problem(**{"spikes": [4], "p": 10, "target": "inverse"} | cell)
    with pytest.raises(Unsupported, match=reason):
        problem.simulation(Method(name))


@pytest.mark.parametrize(
    ("cell", "reason"),
    [
        ({"model": "denoising"}, "singular"),
        ({"spectrum": "exponential", "p": 400}, "double precision"),
        ({"spectrum": "polynomial", "p": "inf"}, "finite p"),
        ({"indices": [1]}, "only one"),
        ({"loss": "excess"}, "loss=hs"),
    ],
    ids=str,
)
def test_bad_cells(cell, reason):
    with pytest.raises(BadInput, match=reason):
        simlab.problem(**cell, target="inverse")


@pytest.mark.parametrize("target", ["matrix", "inverse"])
def test_the_loss_and_its_ceiling(target):
    settings = {"model": "denoising", "spectrum": "explicit", "values": [5, 2, 2, 1, -1, -3, -3]}
    loss, rng = simlab.problem(**settings, target=target).loss, stream("loss")
    y = np.array(settings["values"], dtype=float) ** (1 if target == "matrix" else -1)
    vectors = np.linalg.qr(rng.standard_normal((3, 7, 4)))[0]
    estimate = Weighted(vectors, rng.standard_normal((3, 4)), rng.standard_normal(3))
    expected = ((estimate.matrices() - np.diag(y)) ** 2).sum(axis=(1, 2))
    assert loss.of(estimate) == pytest.approx(expected)
    assert loss.of(Matrix(estimate.matrices())) == pytest.approx(expected)
    assert loss.ceiling == pytest.approx(((np.sort(y) - np.sort(y)[::-1]) ** 2).sum())


def estimates(method, **cell):
    """Three samples, with an estimator's estimates from them."""
    problem = simlab.problem(**cell)
    data = Data(problem.model, Chunk("samples", 3), problem.model.prior)
    estimator = choices.estimator_for(method, problem.loss, problem.known)
    return data.observed(), estimator.estimate(data).matrices()


@pytest.mark.parametrize("n", [12, 25, 60])
@pytest.mark.parametrize("mean", ["zero", "unknown"])
def test_nonlinear_shrinkage_agrees_with_the_published_code(n, mean):
    authors = pytest.importorskip("nonlinshrink")
    cell = {"spikes": [10] * 8 + [3] * 8, "p": 20, "n": n + 1, "mean": mean, "target": "matrix"}
    for sample, ours in zip(*estimates(Method("nonlinear_shrinkage"), **cell), strict=True):
        theirs = authors.shrink_cov(sample, k=0 if mean == "zero" else None)
        assert ours == pytest.approx(theirs, abs=1e-5)


def test_nonlinear_shrinkage_keeps_its_digits_on_a_steep_spectrum():
    """Eigenvalues far apart do not interact, so their ratios stop mattering."""
    steep, steeper = (ratio ** np.arange(4.0)[None] for ratio in (1e-6, 1e-30))
    factors = [nonlinear_weights(v, 50, 4, inverse=False)[0] / v for v in (steep, steeper)]
    assert factors[0] == pytest.approx(factors[1], rel=1e-5)


@pytest.mark.parametrize(
    ("cell", "most"),
    [
        ({"target": "matrix", "n": 360}, 1.06),
        ({"target": "matrix", "n": 60}, 1.12),
        ({"target": "inverse", "n": 360}, 1.15),
        ({"target": "matrix", "model": "denoising", "sigma": 0.4}, 1.06),
    ],
    ids=str,
)
def test_nonlinear_shrinkage_nears_the_limit_of_the_optimal_risk(cell, most):
    problem = simlab.problem(spikes=[10] * 48 + [3] * 48, noise=1, p=120, **cell)
    risk = simulate(problem, "nonlinear_shrinkage", 30)["loss"].mean()
    assert 1 < risk / values(problem)["large_p"] < most


@pytest.mark.parametrize("target", ["matrix", "inverse"])
@pytest.mark.parametrize(
    ("name", "kind"), [("ledoit_wolf", LedoitWolf), ("oas", OAS), ("pca", EmpiricalCovariance)]
)
def test_a_class_gives_what_the_built_in_estimator_does(name, kind, target):
    cell = {"spikes": [4], "p": 5, "n": 30, "target": target}
    theirs = estimates(own(kind, assume_centered=True), **cell)[1]
    assert estimates(Method(name), **cell)[1] == pytest.approx(theirs)


def test_the_forms_of_a_users_estimator():
    class OnlyCovariance:
        def fit(self, X):
            self.covariance_ = X.T @ X / len(X)

    cell = {"spikes": [4], "p": 5, "n": 30, "target": "inverse"}
    plain = estimates(Method("pca"), **cell)[1]
    for code in (
        OnlyCovariance,
        lambda X, d: d * len(X) * np.linalg.inv(X.T @ X),
        lambda covariance, n: np.linalg.inv(covariance) * n / 30,
    ):
        assert estimates(own(code), **cell)[1] == pytest.approx(plain)
    samples, fitted = estimates(own(FactorAnalysis, n_components=1, svd_method="lapack"), **cell)
    direct = FactorAnalysis(1, svd_method="lapack").fit(samples[0]).get_precision()
    assert fitted[0] == pytest.approx(direct)
    with pytest.raises(ReplicateFailed, match="singular"):
        estimates(own(OnlyCovariance), **cell | {"n": 4})
    with pytest.raises(ReplicateFailed, match="not symmetric"):
        estimates(own(lambda X: X[:5]), **cell)


@pytest.mark.slow
@pytest.mark.parametrize(
    "cell",
    [
        {"values": [8, 4, 2, 1], "n": 10, "target": "matrix"},
        {"values": [9, 3, 3, 2, 1], "n": 3, "target": "inverse"},
        {"values": [4, 3, 1, -1], "model": "denoising", "sigma": 0.7, "target": "inverse"},
    ],
    ids=str,
)
def test_the_truth_has_a_uniform_rank_among_the_chains_draws(cell):
    problem, size, count = simlab.problem(spectrum="explicit", **cell), 2000, 7
    sampler = problem.solver.chains(problem.solver.rule())
    chunk, rng = Chunk("sbc", size), stream("sbc")
    observed = draws.decomposition(problem.model, chunk).values

    def statistics(states):
        return np.vstack([sampler.offsets(states).T[:2], (states**2 @ observed[..., None]).T[0]])

    truth, states = statistics(sampler.truths(chunk)), sampler.guesses(chunk)
    ranks = np.zeros(truth.shape, dtype=int)
    for _ in range(count):
        sampler.advance(states, chunk, 32, rng)
        ranks += statistics(states) < truth
    for row in ranks:
        assert stats.chisquare(np.bincount(row, minlength=count + 1)).pvalue > 1e-7


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(16))
def test_no_bound_exceeds_the_bayes_risk(seed):
    rng = stream("matrix bounds", seed)
    levels = np.sort(np.exp(rng.normal(size=rng.integers(2, 5)) * rng.choice([0.3, 1])))[::-1]
    cell = [
        {"n": int(rng.choice([2, 12, 300]))},
        {"n": 20, "df": 4},
        {"n": 20, "prior": "trace", "h": 1},
        {"model": "denoising", "sigma": float(rng.choice([0.05, 0.5]))},
    ][seed % 4] | {"target": str(rng.choice(["matrix", "inverse"]))}
    spectrum = np.repeat(levels, rng.integers(1, 3, len(levels))).tolist()
    problem = simlab.problem(spectrum="explicit", values=spectrum, **cell)
    upper, se = mean_and_se(bracket(problem, 800)["upper"])
    truth = problem.model.prior.name
    best = max(b.value for b in problem.bounds_with(False) if b.established and truth in b.covers)
    assert upper / 3 < best < upper + SIGMAS * se


def test_the_exact_risk_in_two_dimensions():
    problem = simlab.problem(spikes=[3], p=2, n=6, target="inverse")
    assert_mean(bracket(problem, 6000)["upper"], problem.optimal().upper)


@pytest.mark.slow
def test_the_certified_bound_is_near_the_optimal_risk():
    bounds = {b.name: b for b in simlab.problem(**SHORT, target="matrix").bounds_with(None)}
    assert bounds["certified"].established
    assert 0.9 * 0.29368 < bounds["certified"].value < 0.29368 + SIGMAS * 0.001579


@pytest.mark.parametrize("n", [10**5, 10**6, 10**7])
def test_the_limit_for_a_spike_is_its_closed_form(n):
    gamma, excess = 10**6 / n, 5
    overlap = (1 - gamma / excess**2) / (1 + gamma / excess)
    found = values(simlab.problem(spikes=[1 + excess], p=10**6, n=n, target="matrix"))
    assert found["large_p"] == pytest.approx(excess**2 * (1 - overlap**2), rel=0.003)
    assert found["paths"] == pytest.approx(found["large_p"], rel=0.02)


def test_the_bayes_risk_keeps_its_digits_at_large_n():
    problem = simlab.problem(spectrum="polynomial", p=4, n=10**16, target="matrix")
    found = values(problem)
    assert found["paths"] == pytest.approx(found["asymptotic"], rel=1e-6)
    assert_mean(bracket(problem, 2000)["upper"], found["asymptotic"])
