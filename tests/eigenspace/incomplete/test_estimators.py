"""The competitors, against plain statements of their papers' algorithms or against scikit-learn."""

import numpy as np
import pytest
from scipy import optimize, stats

import simlab
from simlab.base.errors import Unsupported
from simlab.montecarlo.protocol import Method
from simlab.problems.eigenspace import choices
from tests.eigenspace.estimators.test_competitors import assert_less
from tests.eigenspace.incomplete.support import drawn
from tests.support import simulate

SPIKES = {"spikes": [14, 9], "p": 12, "n": 150}
MISSING = SPIKES | {"observed": 0.6}
UNEQUAL = SPIKES | {"variances": np.linspace(0, 4, 12)}
SPARSE = SPIKES | {"prior": "sparse", "support": 4}
NAMES = [
    *("ipw", "ppca", "prime_pca", "diagonal_deletion", "hetero_pca", "factor_analysis"),
    *("truncated_power", "covariance_thresholding", "deflated_hetero_pca", "soft_impute"),
]


def assert_agrees(name, settings, plain, atol, size=4, **parameters):
    problem = simlab.problem(**settings)
    data = drawn(problem, size)
    estimator = choices.estimator_for(Method(name, parameters), problem.loss, problem.known)
    for sample, found in zip(data.observed(), estimator.estimate(data).matrices(), strict=True):
        basis = np.linalg.qr(plain(sample))[0]
        np.testing.assert_allclose(found, basis @ basis.T, atol=atol)


def leading(matrix):
    return np.linalg.eigh(matrix)[1][:, -2:]


def pairwise(X):
    return np.nanmean(X[:, :, None] * X[:, None, :], axis=0)


def test_ipw_averages_the_pairs_that_were_seen():
    assert_agrees("ipw", MISSING, lambda X: leading(pairwise(X)), 1e-10)


def test_ipw_is_unbiased_for_the_matrix_where_zeros_are_not():
    problem = simlab.problem(spikes=[4], p=4, n=4000, observed=0.5, target="matrix")
    assert (
        simulate(problem, "ipw", 20)["loss"].mean()
        < 0.1
        < simulate(problem, "pca", 20)["loss"].min()
    )


@pytest.mark.slow
def test_ppca_maximises_the_likelihood():
    def maximum(X):
        patterns = {tuple(seen) for seen in ~np.isnan(X) if seen.any()}

        def deviance(point):
            loadings = point[:-1].reshape(4, 2)
            covariance, total = loadings @ loadings.T + np.exp(point[-1]) * np.eye(4), 0
            for seen in map(np.array, patterns):
                rows, block = (
                    X[(np.isnan(X) != seen).all(axis=1)][:, seen],
                    covariance[seen][:, seen],
                )
                total += len(rows) * np.linalg.slogdet(block)[1]
                total += np.vdot(rows.T, np.linalg.solve(block, rows.T))
            return total

        start = np.append(3 * leading(pairwise(X)), 0)
        return optimize.minimize(deviance, start).x[:-1].reshape(4, 2)

    assert_agrees("ppca", MISSING | {"p": 4, "observed": 0.8}, maximum, 1e-3, size=1)


@pytest.mark.slow
@pytest.mark.parametrize("screen", [10, 2])
def test_prime_pca_follows_its_paper(screen):
    def refined(X):
        basis = leading(pairwise(X))
        for _ in range(6):
            filled = []
            for row in X:
                seen = ~np.isnan(row)
                least = np.sqrt(seen.mean()) / screen
                if seen.sum() > 2 and np.linalg.svd(basis[seen])[1][-1] >= least:
                    scores = np.linalg.lstsq(basis[seen], row[seen])[0]
                    filled.append(np.where(seen, row, basis @ scores))
            basis = np.linalg.svd(filled, full_matrices=False)[2][:2].T
        return basis

    assert_agrees("prime_pca", MISSING, refined, 1e-3, size=2, steps=6, screen=screen)


def hollow(X):
    return X.T @ X * (1 - np.eye(X.shape[1]))


def test_diagonal_deletion():
    assert_agrees("diagonal_deletion", UNEQUAL, lambda X: leading(hollow(X)), 1e-10)


@pytest.mark.slow
def test_hetero_pca_follows_its_paper():
    def refilled(X):
        matrix = hollow(X)
        for _ in range(10):
            left, values, right = np.linalg.svd(matrix)
            np.fill_diagonal(matrix, np.diag(left[:, :2] * values[:2] @ right[:2]))
        return np.linalg.svd(matrix)[0][:, :2]

    assert_agrees("hetero_pca", UNEQUAL, refilled, 1e-3, steps=10, signed=False)


def refill_signed(matrix, rank, steps):
    for _ in range(steps):
        values, vectors = np.linalg.eigh(matrix)
        np.fill_diagonal(matrix, vectors[:, -rank:] ** 2 @ values[-rank:].clip(0))
    return matrix


@pytest.mark.parametrize("spikes", [[14, 9], [60, 4]])
def test_hetero_pca_keeps_the_leading_eigenvalues(spikes):
    def refilled(X):
        return leading(refill_signed(hollow(X), 2, 10))

    assert_agrees("hetero_pca", UNEQUAL | {"spikes": spikes}, refilled, 1e-3, steps=10)


@pytest.mark.parametrize("spikes", [[14, 9], [400, 9], [40, 12]])
def test_deflated_hetero_pca_fits_a_strong_spike_first(spikes):
    def deflated(X):
        matrix = hollow(X)
        first, second, third = np.linalg.eigvalsh(matrix)[:-4:-1]
        together = first <= 4 * second and second - third >= second / 2
        if not together and first - second >= first / 2:
            refill_signed(matrix, 1, 3)
        return leading(refill_signed(matrix, 2, 3))

    settings = UNEQUAL | {"spikes": spikes}
    assert_agrees("deflated_hetero_pca", settings, deflated, 1e-3, size=12, steps=3)


def uneven_vectors(rng, p, k):
    return rng.random((p, 1)) * rng.standard_normal((p, k))


@pytest.mark.parametrize(
    ("name", "spikes"), [("hetero_pca", [5, 4, 3, 2, 1]), ("deflated_hetero_pca", [2e6, 3e3, 2])]
)
def test_hetero_pca_beats_pca_under_unequal_noise(name, spikes):
    noise = {"noise": 0, "variances": np.linspace(0, 1, 30) ** 2}
    problem = simlab.problem(spikes=spikes, p=30, n=600, prior=uneven_vectors, **noise)
    assert_less(2 * simulate(problem, name, 48)["loss"], simulate(problem, "pca", 48)["loss"])


def test_factor_analysis_is_that_of_scikit_learn():
    from sklearn.decomposition import FactorAnalysis

    def fitted(X):
        start = np.full(12, X.var(axis=0).mean())
        return (
            FactorAnalysis(2, svd_method="lapack", noise_variance_init=start).fit(X).components_.T
        )

    assert_agrees("factor_analysis", UNEQUAL | {"mean": "unknown"}, fitted, 5e-3)


def test_truncated_power_follows_its_paper():
    def deflated(X):
        matrix, found = X.T @ X, []
        for _ in range(2):
            vector = np.eye(12)[np.diag(matrix).argmax()]
            for _ in range(300):
                vector = matrix @ vector
                vector[stats.rankdata(-np.abs(vector)) > 4] = 0
                vector /= np.linalg.norm(vector)
            found.append(vector)
            away = np.eye(12) - np.outer(vector, vector)
            matrix = away @ matrix @ away
        return np.transpose(found)

    assert_agrees("truncated_power", SPARSE, deflated, 1e-3)


def test_covariance_thresholding_follows_its_paper():
    def thresholded(X):
        covariance = X.T @ X / 150
        noise = np.median(np.diag(covariance))
        excess = covariance - noise * np.eye(12)
        return leading(np.sign(excess) * np.maximum(np.abs(excess) - 3 * noise / np.sqrt(150), 0))

    assert_agrees("covariance_thresholding", SPARSE, thresholded, 1e-7, threshold=3)


@pytest.mark.parametrize("name", NAMES)
def test_units_do_not_matter_and_empty_data_do_no_harm(name):
    small = MISSING | {"spikes": [14 * 2.0**-40, 9 * 2.0**-40], "noise": 2.0**-40}
    data = [drawn(simlab.problem(**settings), 3) for settings in (MISSING, small)]
    estimator = choices.estimator_for(Method(name), simlab.problem(**MISSING).loss, dict)
    np.testing.assert_allclose(*(estimator.estimate(each).matrices() for each in data), atol=1e-5)
    nearly_empty = simlab.problem(p=5, n=3, d=2, observed=0.1)
    assert np.isfinite(simulate(nearly_empty, name, 64)["loss"]).all()


def test_too_low_a_rank_is_refused():
    with pytest.raises(Unsupported, match="rank=1 must reach"):
        simlab.problem(**MISSING).simulation(Method("ppca", {"rank": 1}))
