"""The competitors' shortcuts, each against the plain computation."""

import numpy as np
import pytest
from scipy import stats

import simlab
from simlab.base.usercode import UserCode
from simlab.montecarlo.measure import measure
from simlab.montecarlo.protocol import Method
from simlab.montecarlo.schedule import Precision
from simlab.montecarlo.streams import Chunk, Pilot
from simlab.problems.eigenspace.estimators.oja_kernel import oja_pass
from simlab.problems.eigenspace.model.frames import Identity
from simlab.problems.eigenspace.sampling import draws
from tests.support import assert_close, mean_and_se, replicates, simulate

CELL = {"spectrum": "polynomial", "p": 5, "d": 2, "n": 120}
ALPHA = 1e-5


def by_full_decomposition(problem, chunk):
    vectors = draws.decomposition(problem.model, chunk).vectors
    return problem.loss.of_basis(vectors[:, :, problem.model.indices])


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("shrunk_pca", CELL),
        ("shrunk_pca", {"model": "denoising", "p": 5, "d": 2, "height": 9}),
        ("divide_and_conquer", CELL | {"loss": "excess"}),
        ("spatial_sign", CELL | {"n": 40, "loss": "operator"}),
    ],
)
def test_controls_lower_the_variance_and_keep_the_mean(name, settings):
    columns = simulate(simlab.problem(**settings), name, 10_000)
    loss, estimate = columns["loss"], columns["estimate"]
    assert estimate.std() < 0.95 * loss.std()
    assert_close(estimate.mean(), mean_and_se(estimate - loss)[1], loss.mean())


@pytest.mark.parametrize(
    ("method", "settings"),
    [
        (Method("mine", code=UserCode.load(lambda X, d: np.linalg.svd(X)[2][:d].T)), {}),
        (Method("oja"), {}),
        (Method("randomized", {"oversamples": 1}), {}),
        (Method("divide_and_conquer", {"machines": 20}), {}),
        (Method("shrunk_pca"), {"n": 4}),
        (Method("tyler"), {"df": 5}),
    ],
)
def test_what_can_fail_rarely_gets_no_controls_in_a_short_run(method, settings):
    tune = simlab.problem(**CELL | settings).simulation(method).tune
    assert not tune or not (tune(Pilot("short", rtol=0.2)) or tune(Pilot("short", reps=10**6)))


@pytest.mark.slow
def test_intervals_cover_with_controls_and_adaptive_stopping():
    request = CELL | {"n": 40, "estimators": ["shrunk_pca"], "n_jobs": 1, "out": None}
    truth = simlab.run(**request, reps=20_000, seed=100).risks.risk.item()
    risks = simlab.run(**request, rtol=0.04, seed=list(range(100))).risks
    assert (risks.detail == "control variates").mean() > 0.5
    covered = ((risks.ci_low <= truth) & (truth <= risks.ci_high)).sum()
    assert covered >= stats.binom.ppf(1e-4, 100, 0.93)


def test_compressed_shares_have_the_law_of_the_rows_shares():
    model, chunk = simlab.problem(**CELL | {"p": 3, "n": 17}).model, Chunk("shares", 8000)
    compressed = draws.compressed_shares(model, chunk, range(chunk.size), 3)
    np.testing.assert_allclose(compressed.mT @ compressed, draws.observed(model, chunk), atol=1e-11)
    rows = np.random.default_rng(0).standard_normal((chunk.size, 17, 3)) * model.spectrum.roots

    def statistics(sample):
        first, _, last = (share.mT @ share for share in np.array_split(sample, 3, axis=1))
        return first[:, 0, 0], last[:, 2, 2], last[:, 0, 1], np.linalg.det(first - last)

    for ours, direct in zip(statistics(compressed), statistics(rows), strict=True):
        assert stats.ks_2samp(ours, direct).pvalue > ALPHA


def test_dividing_a_sample_too_long_to_write_out_costs_nothing():
    problem, chunk = simlab.problem(**CELL | {"n": 10**12}), Chunk("long", 5)
    divided = problem.simulation(Method("divide_and_conquer")).run(chunk)["loss"]
    plain = by_full_decomposition(problem, chunk)
    np.testing.assert_allclose(divided, plain, rtol=1e-3)


@pytest.mark.parametrize("step", [0.1, 3.0, 300.0])
def test_ojas_rule_is_as_if_orthonormalised_after_each_row(step):
    rng = np.random.default_rng(0)
    rows, plain = rng.standard_normal((200, 6)), np.linalg.qr(rng.standard_normal((6, 3)))[0]
    vectors = plain.T[None].copy()
    oja_pass(rows[None], vectors, step, np.eye(3)[None])
    for t, row in enumerate(rows, start=1):
        plain = np.linalg.qr(plain + step / t * np.outer(row, row @ plain))[0]
    np.testing.assert_allclose(np.abs(vectors[0] @ plain), np.eye(3), atol=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{}, {"spectrum": "spiked", "spikes": [900, 1.5], "n": 30}])
def test_ojas_many_starts_lower_the_variance_and_keep_the_mean(settings):
    columns = simulate(simlab.problem(**CELL | settings), "oja", 30_000)
    loss, estimate = columns["loss"], columns["estimate"]
    assert estimate.std() < 0.9 * loss.std()
    assert_close(estimate.mean(), mean_and_se(estimate - loss)[1], loss.mean())


@pytest.mark.parametrize("settings", [{"n": 300}, {"n": 50}, {"n": 100, "df": 1}])
def test_tyler_equals_the_long_iteration_on_the_sample(settings):
    problem, chunk = simlab.problem(**CELL | {"p": 40} | settings), Chunk("tyler", 3)
    rows, scatter = draws.rows(problem.model, chunk, range(3), Identity(3, 40)), np.eye(40)
    for _ in range(150):
        lengths = (rows @ np.linalg.inv(scatter) * rows).sum(axis=2, keepdims=True)
        scatter = rows.mT @ (rows / lengths) * 40 / settings["n"]
    plain = problem.loss.of_basis(np.linalg.eigh(scatter)[1][..., -2:])
    np.testing.assert_allclose(
        problem.simulation(Method("tyler")).run(chunk)["loss"], plain, rtol=1e-3
    )


@pytest.mark.parametrize("settings", [{}, {"n": 40}, {"df": 4}])
def test_the_partial_replay_of_pca_equals_the_full_one(settings):
    problem = simlab.problem(**CELL | {"p": 70} | settings)
    route = problem.simulation(Method("spatial_sign")).route
    chunk = Chunk("replay", 4)
    replayed = problem.simulation(Method("pca"), route).run(chunk)["loss"]
    assert "decomposition" not in chunk.memo
    plain = by_full_decomposition(problem, chunk)
    np.testing.assert_allclose(replayed, plain, rtol=1e-5)


def slightly_noisy(X, d, rng):
    return np.linalg.eigh(X.T @ X)[1][:, -d:] + 0.01 * rng.standard_normal((X.shape[1], d))


def test_pca_as_a_control_shortens_a_users_long_run_and_keeps_its_mean():
    problem = simlab.problem(**CELL)
    simulation = problem.simulation(Method("mine", code=UserCode.load(slightly_noisy)))
    found = measure(simulation, Precision(None, 0.004, 10**6))
    plain = replicates(simulation, 15_000)["loss"]
    assert_close(found.risk, found.se, *mean_and_se(plain))
    needed = (plain.std() / plain.mean() / 0.004) ** 2
    assert 3 * simulation.ceiling / plain.mean() / 2 < found.reps < needed / 3


def test_sparse_pca_is_scikit_learns():
    """Its solver centres, so it is given mirrored rows, which have the same XᵀX."""
    from sklearn.decomposition import SparsePCA

    def theirs(X, d):
        rows = X / np.sqrt(np.median((X**2).mean(axis=0)))
        solver = SparsePCA(d, alpha=np.sqrt(2 * np.log(X.shape[1])), tol=1e-6, method="cd")
        return solver.fit(np.vstack([rows, -rows]) / np.sqrt(2)).components_.T

    problem = simlab.problem(spikes=[9, 5], p=20, n=80, at="sparse")
    expected = simulate(problem, Method("mine", code=UserCode.load(theirs)), 6)["loss"]
    np.testing.assert_allclose(simulate(problem, "sparse_pca", 6)["loss"], expected, rtol=0.01)
