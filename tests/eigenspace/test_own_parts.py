"""Users' generators, corruptions, priors and observations, and an unknown mean."""

from dataclasses import dataclass

import numpy as np
import pytest
from sklearn.decomposition import PCA, FastICA, TruncatedSVD
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

import simlab
from simlab.base.errors import BadInput, ReplicateFailed, Unsupported
from simlab.base.usercode import UserCode
from simlab.montecarlo.protocol import Method
from simlab.montecarlo.streams import Chunk
from tests.support import assert_close, assert_mean, mean_and_se, simulate

# PCA's exact risk for the eigenvalues (2, 1) and five rows, and the minimax risk there.
PLANE, PCA_RISK, MINIMAX = {"p": 2, "n": 5}, 0.5679012346, 0.3856889241


def mine(code, **parameters):
    return Method("mine", parameters, UserCode.load(code))


def by_svd(X, d):
    return np.linalg.svd(X, full_matrices=False)[2][:d].T


def spiked(rng, n, p, d, height=2):
    basis = np.linalg.qr(rng.standard_normal((p, d)))[0]
    scores = np.sqrt(height - 1) * rng.standard_normal((n, d))
    return scores @ basis.T + rng.standard_normal((n, p)), basis


@pytest.mark.slow
def test_a_generator_of_gaussian_rows_has_pcas_known_risk():
    assert_mean(simulate(simlab.problem(model=spiked, **PLANE), "pca", 12_000)["loss"], PCA_RISK)


@pytest.mark.slow
def test_a_generator_sweeps_and_pairs_every_kind_of_estimator():
    estimators = ["pca", "tyler", "shrunk_pca", "oja", "bayes", by_svd, TruncatedSVD]
    results = simlab.run(model=spiked, height=[3, 30], p=5, d=2, estimators=estimators, reps=64)
    assert results.failures.empty
    risks = results.risks.set_index(["estimator", "height"])
    assert (risks.loc[["by_svd", "TruncatedSVD"], "diff"].abs() < 1e-9).all()
    assert (risks.loc["tyler", "diff"] > 0).all()
    assert risks.loc[("pca", 30), "risk"] < risks.loc[("pca", 3), "risk"] / 5
    assert set(risks.index[risks["reason"] != ""].get_level_values(0)) == {"oja", "bayes"}


@pytest.mark.slow
def test_a_generators_data_may_hold_nan_or_be_any_array():
    def with_holes(rng):
        rows, basis = spiked(rng, 40, 4, 1, height=50)
        return np.where(rng.random(rows.shape) < 0.2, np.nan, rows), basis

    problem = simlab.problem(model=with_holes)
    assert (problem.parameters["p"], problem.parameters["d"]) == (4, 1)
    filled = make_pipeline(SimpleImputer(strategy="constant"), TruncatedSVD())
    np.testing.assert_allclose(
        simulate(problem, mine(filled), 8)["loss"], simulate(problem, "pca", 8)["loss"]
    )

    def tensor(rng):
        vector = rng.standard_normal(3)
        return np.einsum("i,j,k->ijk", vector, vector, vector), vector

    problem = simlab.problem(model=tensor)
    assert simulate(problem, mine(lambda X, d: X[0, 0]), 8)["loss"].max() < 1e-25
    with pytest.raises(Unsupported, match="rows of p = 3"):
        simulate(problem, "pca", 8)


@pytest.mark.parametrize(
    ("generator", "message"),
    [
        (lambda rng: np.ones((5, 3)), "returned one ndarray"),
        (lambda rng, p: (np.ones((5, p)), np.eye(p + 1, 1)), r"shape \(31, 1\)"),
        (lambda rng, size: None, "needs size"),
        (lambda rng: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_a_bad_generator_is_refused_before_any_work(generator, message):
    with pytest.raises(BadInput, match=message):
        simlab.problem(model=generator)


def drop_rows(X, rng, keep):
    return X[:keep]


@pytest.mark.slow
def test_corruption_changes_the_risks_and_keeps_the_clean_bounds():
    """Keeping five rows of fifty gives PCA its known risk for five."""
    clean, problem = (
        simlab.problem(p=2, n=50, **more) for more in ({}, {"corrupt": drop_rows, "keep": 5})
    )
    assert_mean(simulate(problem, "pca", 12_000)["loss"], PCA_RISK)
    kept = {bound.name: bound.value for bound in problem.bounds() if bound.established}
    assert kept == {bound.name: bound.value for bound in clean.bounds() if bound.established}

    results = simlab.run(p=2, n=50, corrupt=drop_rows, keep=5, reps=100)
    optimal = results.optimal.iloc[0]
    assert optimal["lower"] == clean.optimal().lower
    assert np.isnan(optimal["upper"])
    assert list(results.risks["estimator"]) == ["pca"]


@pytest.mark.slow
def test_corrupted_samples_may_differ_in_length():
    def thinned(X, rng):
        return X[: rng.integers(3, len(X))]

    for cell in ({"p": 5}, {"p": 70, "spectrum": "polynomial"}):
        problem = simlab.problem(**cell, n=12, d=2, corrupt=thinned)
        np.testing.assert_allclose(
            simulate(problem, mine(by_svd), 20)["loss"], simulate(problem, "pca", 20)["loss"]
        )


def test_a_failing_corruption_names_its_replicate():
    def fragile(X, rng):
        return X if X[0, 0] < 2 else 1 / 0

    simulation = simlab.problem(p=3, corrupt=fragile).simulation(Method("pca"))
    with pytest.raises(
        ReplicateFailed, match="corrupt=fragile failed: ZeroDivisionError"
    ) as failure:
        simulation.run(Chunk("fragile", 500, start=1000))
    with pytest.raises(ReplicateFailed, match="corrupt=fragile failed"):
        simulation.run(Chunk("fragile", 500, start=1000, only=failure.value.replicate - 1000))


@pytest.mark.slow
def test_an_unknown_mean_costs_one_row_and_ruins_a_method_that_ignores_it():
    problem = simlab.problem(p=2, n=6, mean="unknown")
    assert problem.parameters["n"] == 6
    assert problem.optimal().lower == pytest.approx(MINIMAX)
    assert not problem.lower_end
    assert_mean(simulate(problem, "pca", 12_000)["loss"], PCA_RISK)

    def centred(X, d):
        assert len(X) == 6
        return by_svd(X - X.mean(axis=0), d)

    route = problem.simulation(mine(centred)).route
    pca = simulate(problem, "pca", 50, route)["loss"]
    for code in (centred, PCA, lambda covariance, d: np.linalg.eigh(covariance)[1][:, -1]):
        np.testing.assert_allclose(simulate(problem, mine(code), 50)["loss"], pca, rtol=1e-6)
    assert simulate(problem, mine(by_svd), 4000)["loss"].mean() > 0.9


def test_t_rows_with_an_unknown_mean_are_centred_too():
    rng = np.random.default_rng(0)
    rows = rng.standard_normal((15_000, 6, 2)) * [2, 1] / np.sqrt(rng.chisquare(3, (15_000, 6, 1)))
    rows -= rows.mean(axis=1, keepdims=True)
    direct = 2 * np.linalg.eigh(rows.mT @ rows)[1][:, 1, -1] ** 2
    problem = simlab.problem(p=2, n=6, height=4, df=3, mean="unknown")
    assert problem.lower_end
    ours = simulate(problem, "pca", 60_000)["loss"]
    assert_close(*mean_and_se(ours), *mean_and_se(direct), detects=0.06)


@pytest.mark.slow
def test_a_users_prior_places_the_truth_and_keeps_the_minimax_bounds():
    def near_an_axis(rng, p, k, spread):
        return np.eye(p, k) + spread * rng.standard_normal((p, k))

    problem = simlab.problem(**PLANE, prior=near_an_axis, spread=1e-3)
    assert_mean(simulate(problem, "constant", 20_000)["loss"], 2e-6)
    assert "haar" in problem.simulation(Method("pca")).truths
    assert problem.simulation(Method("constant")).truths == ("near_an_axis",)
    with pytest.raises(Unsupported, match="no Bayes rule"):
        problem.simulation(Method("bayes"))


@dataclass(frozen=True)
class Signed(simlab.Observation):
    """Rows with random signs, which PCA cannot notice."""

    declared = (simlab.Setting.integer("n", 5, "The number of rows."),)
    n: int

    def draw(self, truth, rng):
        white = rng.standard_normal((truth.size, self.n, truth.p))
        signs = rng.choice([-1, 1], (truth.size, self.n, 1))
        return signs * truth.frames.turn(white * truth.spectrum.roots)


class SignedPCA(simlab.Eigenspace):
    observation = Signed


def test_a_new_observation_is_right_on_the_plain_route_and_reaches_no_shortcut():
    problem = simlab.problem(model=SignedPCA, p=2)
    assert problem.simulation(Method("pca")).route.name == "plain"
    assert not [bound for bound in problem.bounds() if bound.established]
    assert_mean(simulate(problem, "pca", 12_000)["loss"], PCA_RISK)


def test_components_in_no_order_are_not_scored_on_one_of_them():
    problem = simlab.problem(spectrum="polynomial", p=6, d=3, n=200, target="single")
    with pytest.raises(Unsupported, match="no order"):
        simulate(problem, mine(FastICA, max_iter=2), 30)


def test_overlapping_sparse_vectors_are_refused():
    with pytest.raises(BadInput, match="Lower support to 20"):
        simlab.problem(at="sparse", p=100, d=5, support=40)


def test_one_cell_however_it_is_spelt():
    spellings = [{"height": 2}, {"height": 2.0}, {"spikes": [2]}, {"spikes": [2.0], "d": 1}]
    cells = {simlab.run(**spelling, estimators=[]).cells["cell"].item() for spelling in spellings}
    assert len(cells) == 1


@pytest.mark.slow
def test_metrics_read_extras_and_settings_and_built_ins_get_them_too():
    def with_radius(X, d):
        return by_svd(X, d), {"radius": 0.25}

    def distance(estimate, truth, n):
        return n * ((estimate - truth) ** 2).sum()

    def covered(estimate, truth, radius):
        return ((estimate - truth) ** 2).sum() <= radius

    results = simlab.run(
        **PLANE, estimators=["pca", with_radius], metrics=[distance, covered], reps=200
    )
    values = results.metrics.set_index(["estimator", "metric"])["value"]
    for name in ("pca", "with_radius"):
        assert values[name, "distance"] == pytest.approx(5 * results.losses(name).mean())
    assert values["with_radius", "covered"] == pytest.approx((results.losses("pca") <= 0.25).mean())


@pytest.mark.slow
def test_corruption_is_told_the_samples_own_length():
    def checked(X, n):
        assert len(X) == n == 9
        return X

    problem = simlab.problem(p=3, n=9, mean="unknown", observed=0.9, corrupt=checked)
    assert len(simulate(problem, "pca", 2)["loss"]) == 2


def test_pairwise_covariances_are_refused_where_their_risk_is_infinite():
    problem = simlab.problem(p=3, df=4, observed=0.9, target="matrix")
    with pytest.raises(Unsupported, match="raise df"):
        problem.simulation(Method("ipw"))
