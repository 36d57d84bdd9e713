"""The cheap forms of U, against U written out."""

import tracemalloc

import numpy as np
import pytest
from scipy import stats

import simlab
from simlab.base.usercode import UserCode
from simlab.groups.haar import haar, stiefel
from simlab.montecarlo.protocol import Method
from simlab.montecarlo.streams import Chunk
from simlab.problems.eigenspace.model.frames import Frames, Revealed
from simlab.problems.eigenspace.sampling import eigen
from tests.support import assert_close, mean_and_se, simulate

ALPHA = 1e-6


def near_the_axes(distance):
    columns = np.linalg.qr(np.eye(9, 4) + distance * np.random.default_rng(0).normal(size=(9, 4)))[
        0
    ]
    return (columns * np.sign(np.diag(columns)))[None]


@pytest.mark.parametrize(
    "columns",
    [
        *(stiefel(9, k, 4, np.random.default_rng(0)) for k in (0, 1, 3, 7)),
        *(sign * near_the_axes(distance) for sign in (1, -1) for distance in (0, 1e-15, 1e-8)),
    ],
)
def test_reflections_make_an_orthogonal_matrix_with_the_given_columns(columns):
    frames, rows = Frames.of(columns), np.random.default_rng(1).normal(size=(len(columns), 5, 9))
    matrices = frames.matrices
    np.testing.assert_allclose(matrices[:, :, : columns.shape[2]], columns, atol=1e-14)
    np.testing.assert_allclose(matrices @ matrices.mT - np.eye(9), 0, atol=1e-14)
    np.testing.assert_allclose(frames.turn(rows), rows @ matrices.mT, atol=1e-13)
    np.testing.assert_allclose(frames.back(frames.turn(rows).mT), rows.mT, atol=1e-13)
    np.testing.assert_allclose(frames[0].turn(rows[:1]), frames.turn(rows)[:1])


@pytest.mark.parametrize("decay", [0.1, 6])
def test_a_revealed_u_keeps_inner_products_and_brings_the_sample_home(decay):
    rng = np.random.default_rng(0)
    sample = rng.normal(size=(3, 4, 20)) * np.exp(-decay * np.arange(20))
    frames = Revealed(sample, np.array([0, 2]), rng)
    turned, others = frames.turn(sample), rng.normal(size=(3, 20, 2))
    np.testing.assert_allclose(frames.back(turned.mT), sample.mT, atol=1e-12)
    home = frames.back(others)
    np.testing.assert_allclose(home.mT @ home, others.mT @ others)
    np.testing.assert_allclose(sample @ home, turned @ others, atol=1e-12)


def biased(X, d):
    """Neither equivariant nor within the span of the rows."""
    return np.linalg.svd(X, full_matrices=False)[2][:d].T + 0.5 * np.eye(X.shape[1], d)


@pytest.mark.slow
@pytest.mark.parametrize("loss", ["hs", "excess"])
@pytest.mark.parametrize("cell", [{"spectrum": "polynomial", "alpha": 0.2}, {"spikes": [60, 30]}])
def test_a_short_sample_has_the_losses_of_a_full_rotation(cell, loss):
    problem = simlab.problem(**cell, p=64, n=12, d=2, loss=loss)
    method = Method("mine", code=UserCode.load(biased))
    assert problem.simulation(method).route.name == "plain"
    rng, eigenvalues = np.random.default_rng(0), problem.model.spectrum.eigenvalues
    direct = []
    for u in haar(64, 2500, rng):
        basis = np.linalg.qr(biased(rng.normal(size=(12, 64)) * np.sqrt(eigenvalues) @ u.T, 2))[0]
        kept = ((u.T @ basis) ** 2).sum(axis=1)
        direct.append(
            2 * kept[2:].sum() if loss == "hs" else eigenvalues[:2].sum() - kept @ eigenvalues
        )
    ours = simulate(problem, method, 2500)["loss"]
    assert stats.ks_2samp(ours, direct).pvalue > ALPHA
    assert_close(*mean_and_se(ours), *mean_and_se(direct))


BUILT_IN = ["pca", "shrunk_pca", "randomized", "oja", "divide_and_conquer", "spatial_sign"]
BUILT_IN += ["sparse_pca", "diagonal_thresholding", "constant", "prior_mean"]


@pytest.mark.slow
@pytest.mark.parametrize("cell", [{"height": 500}, {"spectrum": "polynomial"}])
def test_nothing_of_size_p_squared_is_formed_for_a_short_sample(cell):
    """A p×p matrix would take 300 GiB."""
    problem = simlab.problem(**cell, p=200_000, n=8, d=2)
    mine = Method("mine", code=UserCode.load(lambda X, d: X[:d].T))
    route = problem.simulation(mine).route
    for method in [mine, *map(Method, BUILT_IN)]:
        simulation = problem.simulation(method, route)
        assert simulation.memory < 2**29
        assert 0 < simulation.run(Chunk("wide", 1))["loss"][0] <= 4


@pytest.mark.parametrize("decay", [0, 0.02, 3])
def test_partial_solvers_agree_with_the_full_one(decay):
    rows = np.random.default_rng(0).normal(size=(3, 200, 120)) * np.exp(-decay * np.arange(120))
    for sample in (rows, rows[:, :100], rows[:, :, :40]):
        ours = eigen.principal_axes(sample, 3, Chunk("axes", 3))
        overlaps = np.linalg.svd(sample)[2][:, :3] @ ours
        np.testing.assert_allclose(np.abs(overlaps) - np.eye(3), 0, atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cell", "single"),
    [
        ({"height": 5, "p": 600, "n": 150}, True),
        ({"spikes": [3, 3, 2.99999], "p": 90, "n": 1500, "d": 2}, True),
        ({"spectrum": "polynomial", "p": 90, "n": 1500, "loss": "excess"}, True),
        ({"spikes": [1e9, 3, 3], "p": 90, "n": 1500}, False),
        ({"height": 5e40, "noise": 1e40, "p": 600, "n": 150}, False),
        ({"height": 5, "p": 600, "n": 150, "df": 1}, False),
    ],
)
def test_pca_on_a_users_rows_has_the_losses_of_their_svd(cell, single):
    problem = simlab.problem(**{"d": 3} | cell)
    assert eigen.suits_single_precision(problem.model) == single
    by_svd = UserCode.load(lambda X, d: np.linalg.svd(X, full_matrices=False)[2][:d].T)
    theirs = problem.simulation(Method("mine", code=by_svd))
    ours, chunk = problem.simulation(Method("pca"), theirs.route), Chunk("rows", 8)
    np.testing.assert_allclose(ours.run(chunk)["loss"], theirs.run(chunk)["loss"], rtol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cell", "name"),
    [({"observed": 0.5}, "ipw"), ({"prior": "trace", "corrupt": "numpy:round"}, "constant")],
)
def test_a_chunk_of_very_short_samples_keeps_to_its_stated_memory(cell, name):
    """Few rows make room for many replicates, each of which may need a p×p matrix."""
    simulation = simlab.problem(**cell, height=9, p=120, n=2).simulation(Method(name))
    tracemalloc.start()
    simulation.run(Chunk("short", simulation.route.largest_chunk))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < simulation.memory < 2**29
