import numpy as np
import pytest

import simlab
from simlab.base.errors import BadInput
from simlab.base.usercode import UserCode
from simlab.montecarlo.protocol import Method
from simlab.montecarlo.search import worst_of
from simlab.montecarlo.streams import Pilot
from tests.support import simulate

CELL = {"height": 20, "p": 8, "d": 1, "n": 50}
PLANTED = np.array([3, -1, 4, 1, -5, 9, 2, -6]) / np.sqrt(173)


def leading(X):
    return np.linalg.eigh(X.T @ X)[1][:, -1]


def blind_to_one_column(X, d):
    return leading(X * (np.arange(8) != 5))


def blind_to_one_direction(X, d):
    return leading(X - np.outer(X @ PLANTED, PLANTED))


def broken_near_the_diagonal(X, d):
    vector = leading(X)
    return np.eye(8)[0] - np.eye(8)[1] if vector.sum() ** 2 > 0.9 * 8 else vector


def test_halving_finds_the_largest_mean_within_its_budget():
    spent = []

    def losses(mean, chunk):
        spent.append(chunk.size)
        return (
            mean
            + chunk.rng("shared").normal(size=chunk.size) * 50
            + chunk.rng(mean).normal(size=chunk.size)
        )

    means = [7, 3, 11, 0, 12, 5, 9]
    assert worst_of(means, losses, Pilot("halving"), budget=900, largest_chunk=64) == 12
    assert 800 < sum(spent) <= 900
    assert max(spent) == 64
    assert worst_of([1], losses, Pilot("halving"), budget=900) == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    "code", [blind_to_one_column, blind_to_one_direction, broken_near_the_diagonal]
)
def test_the_search_finds_a_planted_bad_truth(code):
    """Each has the largest possible loss, 2, at its planted U, and does well on average."""
    method = Method("mine", {}, UserCode.load(code))
    assert simulate(simlab.problem(**CELL), method, 100)["loss"].mean() < 0.5
    assert simulate(simlab.problem(**CELL, at="worst"), method, 100)["loss"].mean() > 1.9


def test_bounds_are_compared_only_with_risks_that_they_bound():
    results = simlab.run(
        **CELL,
        at=["prior", "identity", "worst"],
        estimators=["diagonal_thresholding", "spatial_sign"],
        reps=200,
        n_jobs=1,
    )
    verdicts = results.verdicts.query("bound == 'laplacian'").fillna({"at": "prior"})
    compared = verdicts.set_index(["estimator", "at"])["verdict"] != "not_comparable"
    assert compared["spatial_sign"].all()
    assert compared["diagonal_thresholding"].to_dict() == {
        "prior": True,
        "identity": False,
        "worst": False,
    }


@pytest.mark.parametrize(("p", "indices", "support"), [(9, [1, 2], 4), (7, [2, 5, 6], 2)])
def test_a_sparse_frame_is_orthogonal_with_a_sparse_target(p, indices, support):
    cell = {"spectrum": "polynomial", "p": p, "indices": indices}
    frame = simlab.problem(**cell, at="sparse", support=support).at.frame
    np.testing.assert_allclose(frame.T @ frame, np.eye(p), atol=1e-14)
    assert (np.count_nonzero(frame, axis=0) <= support).all()
    np.testing.assert_allclose(frame[:support, indices[0] - 1], support**-0.5)


def test_a_file_gives_the_truth_by_its_values(tmp_path):
    paths = [tmp_path / name for name in ("rounded.csv", "copy.csv", "scaled.npy")]
    for path in paths[:2]:
        np.savetxt(path, PLANTED, fmt="%.4f", header="u", comments="")
    np.save(paths[2], 7 * PLANTED)
    problems = [simlab.problem(**CELL, at=str(path)) for path in paths]
    assert problems[0].at.law == problems[1].at.law != problems[2].at.law
    method = Method("mine", {}, UserCode.load(lambda X, d: PLANTED))
    for problem in problems:
        assert simulate(problem, method, 4)["loss"].max() < 1e-7


@pytest.mark.parametrize(
    ("basis", "settings", "message"),
    [
        (np.ones((8, 2)), {"d": 2}, "Columns 1 and 2 .* must be orthogonal"),
        (np.zeros((8, 1)), {}, "Column 1 .* is zero"),
        (np.eye(7), {}, r"must be \(8, 8\) or \(8, 1\)"),
        (np.eye(8)[:2], {"d": 2}, "as columns"),
        (np.eye(8)[:, :1], {"spectrum": "polynomial", "height": None}, "Give all 8 columns"),
    ],
)
def test_a_bad_basis_is_refused(tmp_path, basis, settings, message):
    np.save(tmp_path / "basis.npy", basis)
    with pytest.raises(BadInput, match=message):
        simlab.problem(**CELL | settings, at=str(tmp_path / "basis.npy"))


def test_a_misspelt_placement_is_refused():
    with pytest.raises(BadInput, match="Did you mean 'identity'"):
        simlab.problem(at="identiy")
