"""`model=svd`: a subspace of a rectangular signal, the signal itself and its inverse."""

import numpy as np
import pytest
from scipy import integrate, special, stats
from sklearn.decomposition import TruncatedSVD

import simlab
from simlab.base.errors import BadInput, Unsupported
from simlab.base.usercode import UserCode
from simlab.groups.haar import stiefel
from simlab.montecarlo.protocol import Method
from simlab.montecarlo.risk import risk_column
from simlab.montecarlo.streams import Chunk, stream
from simlab.problems.eigenspace import choices
from simlab.problems.eigenspace.sampling.data import Data
from simlab.problems.eigenspace.svd import reduction
from simlab.problems.eigenspace.svd.observations import mean_squared_overlap
from tests.support import SIGMAS, assert_close, assert_mean, mean_and_se, simulate

# Computed independently: the optimal risk and the truncated SVD's, with errors, and `laplacian`.
REFERENCE = [
    ({"spikes": [6], "p": 10, "q": 30}, (0.59297, 0.0035407), (0.78668, 0.013811), 0.45283),
    ({"spikes": [8, 6], "p": 12, "q": 20}, (0.86565, 0.0035851), (1.0782, 0.013363), 0.69252),
    ({"spikes": [7], "p": 25, "q": 8}, (0.61307, 0.0019865), (0.78264, 0.0078561), 0.51765),
    ({"spikes": [3], "p": 3, "q": 8}, (0.46604, 0.0032463), (0.63379, 0.018064), 0.36817),
]
SMALL = {"spikes": [8, 6], "p": 7, "q": 9, "sigma": 0.8}


def svd(**cell):
    return simlab.problem(model="svd", **cell)


def values(problem):
    return {bound.name: bound.value for bound in problem.bounds_with(False)}


def own(code, metrics=()):
    return Method("own", code=UserCode.load(code), metrics=tuple(map(UserCode.load, metrics)))


def bracket(problem, reps, sweeps=32):
    return simulate(problem, Method("bayes", {"sweeps": sweeps}), reps)


def middle(ends):
    return (ends["lower"] + ends["upper"]) / 2


def truncated(X, d):
    left, singular, right = np.linalg.svd(X, full_matrices=False)
    return left[:, :d] * singular[:d] @ right[:d]


@pytest.mark.slow
@pytest.mark.parametrize(("cell", "optimal", "plain", "laplacian"), REFERENCE, ids=str)
def test_reference_values(cell, optimal, plain, laplacian):
    problem = svd(**cell)
    ends = bracket(problem, 2000)
    assert_mean(middle(ends), *optimal)
    # The reference's own error is up to 3%. The next test is sharper.
    assert_mean(simulate(problem, "pca", 8000)["loss"], *plain, detects=0.15)
    assert_mean(ends["standard"], *plain, detects=0.15)
    assert values(problem)["laplacian"] == pytest.approx(laplacian, rel=1e-4)
    assert 1 < optimal[0] / values(problem)["paths"] < 1.25


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cell", "route"),
    [
        ({"spikes": [12, 9], "p": 64, "q": 20}, "band"),
        ({"spikes": [9, 8, 8], "p": 64, "q": 3}, "band"),
        ({"spikes": [20, 12], "p": 64, "q": 90, "d": 2, "target": "single"}, "band"),
        ({"spikes": [5, 3], "p": 4, "q": 9, "noise": 1, "d": 1}, "reduced"),
    ],
    ids=str,
)
def test_the_truncated_svd_has_the_risk_of_a_plain_script(cell, route):
    problem, rng, reps = svd(**cell), stream("script"), 1000 if route == "band" else 20_000
    model, rank = problem.model, min(cell["p"], cell["q"])
    X = rng.standard_normal((reps, cell["p"], cell["q"]))
    X[:, range(rank), range(rank)] += model.spectrum.eigenvalues[:rank]
    left = np.linalg.svd(X, full_matrices=False)[0][:, model.indices][:, :, model.indices]
    expected = 2 * (model.d - (left**2).sum(axis=(1, 2)))
    columns = simulate(problem, "pca", 2 * reps)
    assert problem.simulation(Method("pca")).route.name == route
    assert_mean(risk_column(columns), *mean_and_se(expected))
    assert stats.ks_2samp(columns["loss"], expected).pvalue > 1e-6


@pytest.mark.slow
@pytest.mark.parametrize(("strength", "dimension"), [(0.5, 1), (2, 1), (2, 2), (3, 8), (9, 200)])
def test_the_overlap_against_quadrature(strength, dimension):
    def integrand(square):
        kappa, law = strength * np.sqrt(square), stats.ncx2(dimension, strength**2)
        ratio = special.ive(dimension / 2, kappa) / special.ive(dimension / 2 - 1, kappa)
        return ratio**2 * law.pdf(square)

    ends = stats.ncx2(dimension, strength**2).ppf([1e-10, 1 - 1e-10])
    expected = integrate.quad(integrand, *ends)[0]
    found = mean_squared_overlap(np.array([float(strength)]), dimension)[0]
    assert expected < found < expected * (1 + 1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(
    "cell",
    [
        {"spikes": [6, 4], "p": 5, "q": 30},
        {"spikes": [6, 4], "p": 30, "q": 4},
        {"spikes": [4, 4, 2], "p": 5, "q": 9},
        {"spikes": [4, 2], "p": 6, "q": 2},
        {"spikes": [3, 2], "noise": 0.5, "p": 3, "q": 3},
        {"spikes": [1e4, 4], "p": 4, "q": 10**4, "sigma": 0.3},
    ],
    ids=str,
)
def test_the_truth_has_a_uniform_rank_among_the_chains_draws(cell):
    problem, size, count = svd(**cell), 1500, 7
    sampler = problem.solver.chains(problem.solver.rule())
    chunk, rng = Chunk("sbc", size), stream("sbc")
    observed = reduction.decomposition(problem.model, chunk).values
    seen = observed.shape[1]

    def statistics(states):
        left, right = states[:, 0], states[:, 1]
        fits = (left * right)[:, :2, :seen] @ observed[..., None]
        unseen = (states[:, :, :2, seen:] ** 2).sum(axis=(1, 3))
        across = (states[:, :, 0, seen:] * states[:, :, 1, seen:]).sum(axis=(1, 2)) ** 2
        found = [*fits.T[0], left[:, 0, 0] ** 2, left[:, 1, 0] ** 2, right[:, 1, 1] ** 2]
        return np.array(found + ([*unseen.T, across] if unseen.any() else []))

    truth, states = statistics(sampler.truths(chunk)), sampler.guesses(chunk)
    sampler.advance(states, chunk, 16, rng)
    ranks = np.zeros(truth.shape, dtype=int)
    for _ in range(count):
        sampler.advance(states, chunk, 16, rng)
        ranks += statistics(states) < truth
    for row in ranks:
        assert stats.chisquare(np.bincount(row, minlength=count + 1)).pvalue > 1e-7
    assert np.abs(states @ states.mT - np.eye(states.shape[2])).max() < 1e-10


@pytest.mark.slow
@pytest.mark.parametrize(("q", "target"), [(3, "matrix"), (2, "inverse")])
def test_the_signals_bayes_risk_against_importance_sampling(q, target):
    singular, rng, count = np.array([2.0, 1.0]), stream("importance"), 4000
    left, right = stiefel(2, 2, count, rng), stiefel(q, 2, count, rng)
    signals = (left * singular @ right.mT).reshape(count, -1)
    targets = signals if target == "matrix" else (right / singular @ left.mT).reshape(count, -1)
    # Each of these prior draws is the truth once, and is then left out of the posterior mean.
    data = signals + rng.standard_normal(signals.shape)
    weights = np.exp(data @ signals.T)
    np.fill_diagonal(weights, 0)
    means = weights @ targets / weights.sum(axis=1, keepdims=True)
    expected = (targets**2 - means**2).sum(axis=1)
    problem = svd(spectrum="explicit", values=singular.tolist(), q=q, target=target)
    assert_mean(middle(bracket(problem, 4000)), *mean_and_se(expected))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(24))
def test_no_bound_exceeds_the_bayes_risk(seed):
    rng = stream("svd bounds", seed)
    levels = np.sort(rng.uniform(1, rng.choice([5, 12, 60]), rng.integers(1, 4)))[::-1]
    spikes = np.repeat(levels, rng.integers(1, 3, len(levels))).tolist()
    p, q = (len(spikes) + int(rng.choice(extra)) for extra in ([1, 3, 20], [0, 2, 40]))
    cell = [
        {},
        {"d": spikes.count(spikes[0])},
        {"target": "matrix"},
        {"target": "inverse", "noise": levels[-1] / 2, "p": len(spikes) + 1, "q": len(spikes) + 1},
    ][seed % 4]
    problem = svd(**{"spikes": spikes, "p": p, "q": q} | cell)
    upper, se = mean_and_se(bracket(problem, 500)["upper"])
    best = max(bound.value for bound in problem.bounds_with(False) if bound.established)
    assert upper / 3 < best < upper + SIGMAS * se


@pytest.mark.parametrize("target", ["leading", "matrix"])
@pytest.mark.parametrize("spikes", [[900], [4000, 2500, 2500]], ids=str)
def test_the_path_bound_meets_the_limit_at_large_p(target, spikes):
    found = values(svd(spikes=spikes, p=10**6, q=4 * 10**6, target=target))
    assert found["paths"] == pytest.approx(found["large_p"], rel=1e-3)
    assert found["laplacian"] < found["paths"]


@pytest.mark.slow
def test_the_risks_meet_their_limits():
    cell = {"spikes": [60, 40], "p": 2000, "q": 500, "sigma": 0.8}
    problem = svd(**cell)
    # Each limit is given an allowance for the finite size, as if that were its standard error.
    limit = values(problem)["large_p_pca"]
    assert_mean(risk_column(simulate(problem, "pca", 200)), limit, 0.002 * limit)

    cell = {"spikes": [30, 20], "p": 120, "q": 240, "sigma": 0.8}
    for target, name, key in [
        ("leading", "shrunk_svd", "large_p"),
        ("matrix", "optimal_shrinker", "large_p"),
        ("matrix", "truncated_svd", "large_p_truncated"),
    ]:
        problem = svd(**cell, target=target)
        limit = values(problem)[key]
        assert_mean(simulate(problem, name, 300)["loss"], limit, 0.005 * limit)


def estimates(method, **cell):
    """Some p×q matrices, with an estimator's estimates of their signals."""
    problem = svd(**cell, target="matrix")
    data = Data(problem.model, Chunk("samples", 20), problem.model.prior)
    estimator = choices.estimator_for(method, problem.loss, problem.known)
    return zip(data.observed(), estimator.estimate(data).matrices().mT, strict=True)


@pytest.mark.slow
@pytest.mark.parametrize("level", ["known", "median"])
@pytest.mark.parametrize(("p", "q"), [(30, 30), (20, 50), (50, 20)])
def test_the_hard_threshold_agrees_with_optht(p, q, level):
    optht = pytest.importorskip("optht").optht
    cell, ranks = {"spikes": [30, 6, 5, 5, 4], "p": p, "q": q, "sigma": 0.5}, []
    for X, ours in estimates(Method("hard_threshold", {"level": level}), **cell):
        singular = np.linalg.svd(X, compute_uv=False)
        # optht scales a known σ by the shorter side, where the paper has the longer one.
        sigma = 0.5 * np.sqrt(max(p, q) / min(p, q)) if level == "known" else None
        rank = np.linalg.matrix_rank(ours, tol=1e-8)
        ranks.append((rank, optht(X, singular, sigma)))
        assert ours == pytest.approx(truncated(X, rank))
    # Its median of the Marchenko–Pastur law has three digits, which can move one value across.
    assert sum(a != b for a, b in ranks) <= (level == "median")
    assert len(set(ranks)) > 1


def test_the_shrinker_is_the_papers_formula():
    for X, ours in estimates(Method("optimal_shrinker"), spikes=[9, 4], p=25, q=10, sigma=0.5):
        left, singular, right = np.linalg.svd(X, full_matrices=False)
        y, beta = singular / 2.5, 0.4
        shrunk = np.sqrt(((y**2 - beta - 1) ** 2 - 4 * beta).clip(0)) / y * (y > 1 + beta**0.5)
        assert ours == pytest.approx(left * 2.5 * shrunk @ right)


def test_the_observed_matrix_has_its_exact_risk():
    columns = simulate(svd(**SMALL, target="matrix"), "pca", 1000)
    assert columns["estimate"][0] == pytest.approx(7 * 9 * 0.8**2)
    assert_mean(columns["loss"], columns["estimate"][0])


@pytest.mark.slow
def test_users_are_shown_the_matrix_and_its_truth_as_p_by_q():
    def squared_error(estimate, truth):
        assert truth.shape == (7, 9)
        assert np.linalg.svd(truth, compute_uv=False)[:3] == pytest.approx([8, 6, 0])
        return ((estimate - truth) ** 2).sum()

    problem = svd(**SMALL, target="matrix")
    columns = simulate(problem, own(truncated, [squared_error]), 200)
    assert columns["loss"] == pytest.approx(simulate(problem, "truncated_svd", 200)["loss"])
    assert columns[next(key for key in columns if ":" in key)] == pytest.approx(columns["loss"])
    theirs = svd(**SMALL, target="matrix", loss=squared_error)
    assert simulate(theirs, own(truncated), 200)["loss"] == pytest.approx(columns["loss"])

    zeroed = svd(**SMALL, target="matrix", corrupt=lambda X: X * np.zeros(9))
    assert simulate(zeroed, "pca", 10)["loss"] == pytest.approx(8**2 + 6**2)
    with pytest.raises(Unsupported, match="p×q"):
        simulate(svd(**SMALL, target="matrix", corrupt=lambda X: X[:, :5]), "pca", 10)


def test_a_users_inverse_is_exact_without_noise():
    problem = svd(spectrum="explicit", values=[3, 2, 1], q=3, sigma=1e-9, target="inverse")
    assert simulate(problem, own(lambda X: np.linalg.inv(X)), 20)["loss"].max() < 1e-15


def test_a_users_subspace_is_the_left_one():
    problem = svd(**SMALL, observed=0.8, variances=[0, 0, 0, 1, 1, 2, 2])
    theirs = own(lambda X, d: np.linalg.svd(np.nan_to_num(X))[0][:, :d])
    ours = simulate(problem, "pca", 100)["loss"]
    assert simulate(problem, theirs, 100)["loss"] == pytest.approx(ours)
    assert values(problem)["paths"] == values(svd(**SMALL))["paths"]


def test_a_class_finds_the_left_subspace_too():
    problem, theirs = svd(**SMALL), own(TruncatedSVD)
    ours = simulate(problem, "pca", 20, problem.simulation(theirs).route)["loss"]
    assert simulate(problem, theirs, 20)["loss"] == pytest.approx(ours)


def test_the_bayes_estimate_is_written_out_for_another_loss():
    cell = {"spikes": [7], "p": 12, "q": 4}
    theirs = svd(**cell, loss=lambda estimate, truth: ((estimate - truth) ** 2).sum())
    assert bracket(theirs, 50)["loss"] == pytest.approx(bracket(svd(**cell), 50)["loss"], rel=0.1)


@pytest.mark.slow
def test_the_certified_bound_is_near_the_optimal_risk():
    problem = svd(spikes=[9, 7, 5], p=6, q=6, d=1)
    bounds = {bound.name: bound.value for bound in problem.bounds_with(None)}
    risk, se = mean_and_se(middle(bracket(problem, 3000)))
    assert bounds["paths"] < 0.88 * risk < bounds["certified"] < risk + SIGMAS * se


@pytest.mark.slow
@pytest.mark.parametrize(("target", "sigma"), [("leading", 1e-9), ("matrix", 1e-4)])
def test_the_bayes_risk_keeps_its_digits_in_faint_noise(target, sigma):
    problem = svd(**SMALL | {"sigma": sigma}, target=target)
    assert_close(*mean_and_se(middle(bracket(problem, 1000))), values(problem)["paths"])


@pytest.mark.parametrize(
    ("cell", "reason"),
    [
        ({"spikes": [3, 2], "q": 1}, "Raise q"),
        ({"spectrum": "polynomial", "p": 9, "q": 5}, "Raise q"),
        ({"noise": -1}, "negative"),
        ({"q": 0}, "q"),
        ({"target": "inverse", "p": 5, "q": 6, "noise": 1}, "no inverse"),
        ({"target": "inverse", "p": 5, "q": 5}, "singular"),
    ],
    ids=str,
)
def test_bad_cells(cell, reason):
    with pytest.raises(BadInput, match=reason):
        svd(**cell)


@pytest.mark.parametrize(("p", "q"), [(6, 30), (30, 6)])
@pytest.mark.parametrize(
    "method",
    [Method("pca"), Method("optimal_shrinker"), Method("hard_threshold", {"level": "median"})],
    ids=lambda method: method.name,
)
def test_the_short_side_has_the_law_of_the_plain_route(method, p, q, monkeypatch):
    problem = svd(spikes=[5, 3], p=p, q=q, sigma=0.5, target="matrix")
    plain = simulate(problem, method, 3000)["loss"]
    monkeypatch.setattr("simlab.problems.eigenspace.svd.problem._LEAST_ENTRIES", 0)
    quick = simulate(problem, method, 3000)["loss"]
    assert problem.simulation(method).route.name == "reduced"
    assert_mean(quick, *mean_and_se(plain))
    assert stats.ks_2samp(quick, plain).pvalue > 1e-6


def test_the_hard_threshold_runs_longer_where_it_is_rarely_crossed():
    cell, method = {"p": 50, "q": 200, "target": "matrix"}, Method("hard_threshold")
    near, far = (svd(spikes=[s], **cell).simulation(method).min_reps for s in (15, 40))
    assert near > 10 * far
